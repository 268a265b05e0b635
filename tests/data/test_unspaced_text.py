"""Text in scripts that put no spaces between words."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import Project
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from cvledger.model.features import table_features
from cvledger.model.text import JoinText

# Filler, and the two words of which each sentence holds one.
SCRIPTS = {
    "Chinese": ("我们今天在这家店点了很多菜味道服务环境", "好吃", "难吃"),
    "Chinese, one character": ("我们今天在这家店点了很多菜味道服务环境", "好", "差"),
    "Japanese": ("きょうはこの店でラーメンを食べました", "おいしい", "まずい"),
    "Thai": (["วันนี้", "อาหาร", "ร้าน", "ที่", "มาก", "กิน", "ครับ"], "อร่อย", "แย่"),
    "Thai, by a tone mark": (["วันนี้", "อาหาร", "ร้าน", "ที่", "มาก", "กิน"], "ข้าว", "ข่าว"),
    "Khmer": (["ថ្ងៃនេះ", "ម្ហូប", "ហាង", "ណាស់", "ខ្ញុំ"], "ឆ្ងាញ់", "អាក្រក់"),
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_word_inside_a_sentence_is_learnt(load, script):
    filler, *words = SCRIPTS[script]
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    sides = random.choice(list(filler), (200, 2, 3))
    texts = ["".join([*a, words[y], *b]) for (a, b), y in zip(sides, labels, strict=True)]
    table = load(pd.DataFrame({"review": texts, "y": labels})).table
    assert table.schema.features == {"review": "text"}
    for steps in ([table_features(table.schema.features)], [JoinText(), TfidfVectorizer()]):
        model = make_pipeline(*steps, LogisticRegression(C=10))
        assert cross_val_score(model, table.X, table.y, cv=3, scoring="roc_auc").mean() == 1


def test_phrases_of_four_characters_are_text(load, noise):
    phrases = map("".join, np.random.default_rng(0).choice(list("好吃难真"), (200, 4)))
    assert load(noise().assign(review=list(phrases))).table.schema.kinds["review"] == "text"


def test_a_few_place_names_are_categories(load, noise):
    frame = noise().assign(city=["北京", "乌鲁木齐", "กรุงเทพมหานคร", "さいたま"] * 50)
    assert load(frame).table.schema.kinds["city"] == "category"


@given(st.text(st.characters(max_codepoint=0xDFF)))
def test_text_in_spaced_scripts_passes_unchanged(text):
    texts = [text, "정말 맛있어요", f"{text} we ate at the 北京 café"]
    assert JoinText().transform(pd.DataFrame({"a": texts})).tolist() == texts


def test_a_model_stored_without_segmenting_reads_text_as_it_was_fitted():
    stored = JoinText()
    del stored.segment
    frame = pd.DataFrame({"a": ["很好吃"]})
    assert pickle.loads(pickle.dumps(stored)).transform(frame).tolist() == ["很好吃"]


@pytest.mark.slow
def test_chinese_reviews_without_a_header_from_init_to_predict(tmp_path):
    filler, *words = SCRIPTS["Chinese"]
    sides = np.random.default_rng(0).choice(list(filler), (200, 2, 3))
    texts = ["".join([*a, words[row % 2], *b]) for row, (a, b) in enumerate(sides)]
    rows = (f"{('good', 'bad')[row % 2]}\t{text}\n" for row, text in enumerate(texts))
    (tmp_path / "reviews.tsv").write_text("".join(rows), "utf-8")
    (tmp_path / "new.tsv").write_text("面条真难吃啊\n面条真好吃啊\n", "utf-8")
    init = ["init", "new", "--data", "reviews.tsv", "--target", "taste"]
    assert "--column-names" in Project(tmp_path).cvledger(*init, ok=False)
    Project(tmp_path).cvledger(*init, "--column-names", "taste,review")
    project = Project(tmp_path / "new")
    assert "bag_of_words" in project.run()
    project.cvledger("predict", "../new.tsv", "-o", "out.csv")
    assert pd.read_csv(project / "out.csv").prediction.tolist() == ["bad", "good"]
