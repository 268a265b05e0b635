"""The candidates that settings give, and those that a sample takes."""

import pytest
from projects import table
from sklearn.model_selection import ParameterGrid

from cvledger.config.schema import DataConfig, Family, SearchConfig
from cvledger.data.prepare import prepare
from cvledger.model.plan import make_plan

TREE = {"_target_": "sklearn.tree.DecisionTreeClassifier"}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    table().to_csv(path := tmp_path_factory.mktemp("plan") / "table.csv", index=False)
    train = prepare(DataConfig(path=str(path), target="y")).table

    def make(clf=TREE, grid=None, name="tree", **search):
        family = Family(steps={"clf": clf}, grid=grid or {})
        return make_plan({name: family}, SearchConfig(**search), train)

    return make


def test_an_unseeded_estimator_gets_the_searchs_seed(plan):
    assert plan(seed=5).candidates[0].build()["clf"].random_state == 5
    assert plan({**TREE, "random_state": 1}, seed=5).candidates[0].build()["clf"].random_state == 1


def test_a_candidates_spec_builds_it_alone(plan):
    whole = plan(grid={"clf__max_depth": [2, 3], "clf__max_features": [1, 1.0]})
    for record, candidate in zip(whole.records, whole.candidates, strict=True):
        (again,) = plan(record.spec["steps"]["clf"], record.spec["grid"]).candidates
        assert repr(again.build()) == repr(candidate.build())


def test_candidates_come_in_gridsearchcvs_order(plan):
    grid = {"clf__min_samples_leaf": [1, 2, 3], "clf__criterion": ["gini", "entropy"]}
    assert plan(grid=grid).values == list(ParameterGrid(grid))


def test_a_larger_sample_of_a_huge_grid_keeps_the_smaller_one(plan):
    wide = {"from": 2, "to": 5000, "step": 1}
    grid = dict.fromkeys(["clf__max_depth", "clf__min_samples_leaf", "clf__max_leaf_nodes"], wide)
    few, more = (set(map(str, plan(grid=grid, sample=count).values)) for count in (5, 20))
    assert (len(few), len(more)) == (5, 20)
    assert few < more
