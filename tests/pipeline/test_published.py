"""The bundled example and the published experiments, from a fresh copy of this repository."""

import gzip
import shutil

import pytest
from projects import fresh_checkout

pytestmark = pytest.mark.slow


@pytest.fixture
def clone(tmp_path):
    return fresh_checkout(tmp_path / "clone")


def test_two_fresh_clones_give_the_same_metrics(clone, tmp_path):
    other = fresh_checkout(tmp_path / "other")
    done = clone.dvc("repro")
    other.dvc("repro")
    assert clone.metrics == other.metrics
    assert (clone.metrics["test_rows"], clone.metrics["verdict"]) == (3954, "consistent")
    assert all(word in done for word in ("Winner", "Corrected", "Gap", "reports/report.html"))
    shown = (clone / "README.md").read_text().partition("```text\n")[2].partition("```")[0]
    assert not [line for line in shown.splitlines() if line not in done]
    assert clone.shell("git", "diff", "--stat").text == ""
    assert "cv_corrected" in clone.dvc("metrics", "show")
    clone.dvc("plots", "show")
    assert "vega" in (clone / "dvc_plots/index.html").read_text()


@pytest.mark.parametrize(
    ("name", "where"), [("imdb_optimism", "kaggle"), ("churn_families", "Pydsci")]
)
def test_without_its_file_an_experiment_says_where_to_get_it(clone, name, where):
    assert where in clone.dvc("exp", "run", "-S", f"experiment={name}", ok=False)


def test_imdb(clone, reference_data):
    content = gzip.decompress((reference_data / "imdb_master.csv.gz").read_bytes())
    (clone / "data/raw/imdb_master.csv").write_bytes(content)
    done = clone.dvc("exp", "run", "-S", "experiment=imdb_optimism")
    metrics = clone.metrics
    assert metrics["winner"] == "bag_of_words(max_df=0.2, C=0.1)"
    assert (metrics["candidates"], metrics["test_rows"]) == (200, 49_500)
    assert (round(metrics["cv_best"], 4), round(metrics["test"], 4)) == (0.842, 0.7672)
    assert metrics["cv_corrected"] < metrics["cv_best"]
    assert "8 test rows" in done
    assert len(clone.runs("candidate")) == 200

    clone.dvc("exp", "run", "-S", "experiment=imdb_test_curve")
    metrics = clone.metrics
    # Two of the 40 values of max_df keep the same words, and one model takes one look.
    assert (metrics["test_looks"], metrics["pool_tries"], metrics["looks_refused"]) == (40, 200, 0)


def test_churn(clone, reference_data):
    shutil.copyfile(reference_data / "telecom_churn.csv", clone / "data/raw/telecom_churn.csv")
    clone.dvc("exp", "run", "-S", "experiment=churn_families")
    scores = clone.candidates.set_index("family")["cv_score"].round(2)
    assert scores.to_dict() == {"logistic": 0.92, "boosting": 0.95}
