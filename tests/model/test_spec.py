"""An estimator's specification rebuilds it, also after a trip through JSON and conf/."""

import json
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from projects import OWN_CODE, table
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler

from cvledger.config.compose import compose_conf
from cvledger.config.documents import read_yaml, write_yaml
from cvledger.config.editing import editing, literal
from cvledger.config.objects import instantiate
from cvledger.core.errors import UserError
from cvledger.model.families import settle
from cvledger.model.features import table_features
from cvledger.model.spec import NotRebuildable, check_trusted, name_of, params_of, to_spec

KINDS = {"x0": "number", "x1": "number", "${c}": "category", "note": "text"}


def numbers(*steps):
    return make_pipeline(ColumnTransformer([("n", "passthrough", slice(0, 2))]), *steps)


def boosted():
    lightgbm = pytest.importorskip("lightgbm")
    return numbers(lightgbm.LGBMClassifier(n_estimators=5, max_bin=7, verbose=-1, n_jobs=1))


def resampled():
    pipeline = pytest.importorskip("imblearn.pipeline")
    from imblearn.over_sampling import SMOTE

    return pipeline.make_pipeline(table_features(KINDS), SMOTE(k_neighbors=2), LogisticRegression())


ESTIMATORS = {
    "columns": lambda: make_pipeline(
        ColumnTransformer(
            [
                ("n", MinMaxScaler((-1, 2)), make_column_selector(dtype_include=np.number)),
                ("c", OneHotEncoder(dtype=np.float32), pd.Index(["${c}"])),
            ]
        ),
        LogisticRegression(C=np.float64(0.1), class_weight={0: 1, 1: np.int64(3)}),
    ),
    "frames": lambda: make_pipeline(
        numbers(SimpleImputer(), StandardScaler()).set_output(transform="pandas"),
        ColumnTransformer([("one", "passthrough", ["n__x0"])]),
        LogisticRegression(C=np.inf),
    ),
    "functions": lambda: numbers(
        IterativeImputer(),
        FunctionTransformer(expit),
        FunctionTransformer(np.clip, kw_args={"min": 0.2, "max": np.array([0.6, 0.9])}),
        SelectKBest(partial(mutual_info_classif, random_state=0), k=1),
        GaussianProcessClassifier(2.0 * RBF(0.5), optimizer=None),
    ),
    "nested": lambda: numbers(
        StackingClassifier(
            [("forest", RandomForestClassifier(3, max_features=1.0))],
            GridSearchCV(
                LogisticRegression(),
                {"C": [0.1, 1]},
                scoring=make_scorer(fbeta_score, beta=2),
                cv=RepeatedStratifiedKFold(n_splits=2, n_repeats=1, random_state=0),
            ),
            cv=KFold(3, shuffle=True, random_state=1),
        )
    ),
    "table_features": lambda: make_pipeline(table_features(KINDS), LogisticRegression()),
    "later_step": lambda: make_pipeline(
        table_features(KINDS, is_first=False), LogisticRegression()
    ),
    "lightgbm": boosted,
    "imblearn": resampled,
}


def through_conf(spec, folder):
    (folder / "config.yaml").unlink(missing_ok=True)
    with editing(folder / "config.yaml") as content:
        content["value"] = literal(json.loads(json.dumps(spec, allow_nan=False)))
    write_yaml(folder / "params.yaml", compose_conf(folder))
    return instantiate(read_yaml(folder / "params.yaml")["value"], "value")


@pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)
def test_a_rebuilt_estimator_predicts_the_same(make, tmp_path):
    frame = table(60, columns=2)
    y = (frame.pop("y") == "yes").astype(int)
    X = frame.assign(**{"${c}": ["a", "b", "c"] * 20, "note": ["red sky", "blue sea"] * 30})
    spec = to_spec(original := make())
    check_trusted(spec, tmp_path)
    rebuilt = through_conf(spec, tmp_path)
    assert to_spec(rebuilt) == spec
    first, second = (settle(clone(e), 0).fit(X, y).predict_proba(X) for e in (original, rebuilt))
    np.testing.assert_array_equal(first, second)


TEXTS = st.sampled_from(["${a}", r"\${a}", "???", "no", "1e3", "~", "_target_", "", "a.b", "é\n"])
PLAIN = st.none() | st.booleans() | st.integers() | st.floats() | TEXTS


@given(
    st.recursive(
        PLAIN,
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.tuples(inner, inner)
            | st.dictionaries(TEXTS | st.integers(), inner, max_size=3)
        ),
        max_leaves=6,
    )
)
def test_any_plain_value_comes_back_with_its_types(tmp_path_factory, value):
    assert repr(through_conf(to_spec(value), tmp_path_factory.mktemp("conf"))) == repr(value)


def test_a_specification_is_public_names_and_changed_parameters():
    assert to_spec(RandomForestClassifier(100, min_samples_leaf=1.0, max_depth=3)) == {
        "_target_": "sklearn.ensemble.RandomForestClassifier",
        "max_depth": 3,
        "min_samples_leaf": 1.0,
    }


def test_the_global_choice_of_output_is_kept():
    with sklearn.config_context(transform_output="pandas"):
        spec = to_spec(StandardScaler())
    assert isinstance(instantiate(spec, "step").fit_transform([[1.0], [2.0]]), pd.DataFrame)


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        (FunctionTransformer(lambda X: X), "lambda.*src/"),
        (type("Mine", (BaseEstimator,), {"__module__": "__main__"})(), "Mine.*notebook.*src/"),
        (FunctionTransformer(StandardScaler().fit_transform), "fit_transform.*src/"),
        (FunctionTransformer(kw_args={"lookup": table(3)}), "DataFrame.*src/"),
        (FrozenEstimator(StandardScaler()), "fitted model"),
        (LogisticRegression(random_state=np.random.RandomState(0)), "whole number"),
    ],
)
def test_what_has_no_name_is_refused_and_can_still_be_shown(value, advice):
    with pytest.raises(NotRebuildable, match=advice):
        to_spec(value)
    assert name_of(value).startswith(type(value).__name__)
    json.dumps(params_of(value), allow_nan=False)


def test_names_and_parameters_show_what_was_chosen():
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, random_state=1))
    assert name_of(model) == "StandardScaler > LogisticRegression(C=0.1)"
    assert params_of(model) == {
        "standardscaler": "StandardScaler",
        "logisticregression": "LogisticRegression",
        "logisticregression__C": 0.1,
        "logisticregression__random_state": 1,
    }
    wide = table_features({f"text{n}": "text" for n in range(9)})
    assert (
        name_of(make_pipeline(wide, model[-1])) == "ColumnTransformer > LogisticRegression(C=0.1)"
    )


@pytest.mark.parametrize(
    "spec",
    [
        {"_target_": "os.getcwd"},
        {"_target_": "this.s"},
        {"_target_": "numpy.load"},
        {"_target_": "sklearn.datasets.load_iris"},
        {"_target_": "sklearn.pipeline.deepcopy"},
        {"_target_": "cvledger.model.export.save_model"},
        {"_target_": "mine.BaseEstimator"},
        {"_target_": "mine.Absent"},
        {"_target_": "hydra.utils.get_object", "path": "builtins.print"},
        {"_target_": "hydra.utils.get_object", "_args_": ["builtins.print"]},
        {"_target_": "sklearn.svm.SVC", "kernel": "${oc.env:HOME}"},
        {"_target_": "sklearn.pipeline.Pipeline", "steps": [], "memory": "cache"},
    ],
    ids=str,
)
def test_a_specification_may_name_only_estimators_and_own_code(spec, tmp_path):
    (tmp_path / "dvc.yaml").touch()
    (tmp_path / "src/parts").mkdir(parents=True)
    (tmp_path / "src/mine.py").write_text(OWN_CODE)
    (tmp_path / "src/parts/__init__.py").write_text("from mine import Columns as Picked")
    check_trusted([{"_target_": "mine.Columns"}, {"_target_": "parts.Picked"}], tmp_path)
    with pytest.raises(UserError, match=r"is not run|cannot be imported"):
        check_trusted({"steps": {"first": {"_target_": "mine.Columns", "inner": [spec]}}}, tmp_path)
    assert not {"mine", "parts", "this"} & set(sys.modules)
