from itertools import count

import pytest

from cvledger.config.schema import Config
from cvledger.data.prepare import prepare
from cvledger.data.splitting.split import split_table
from cvledger.data.table import read_table, write_table
from cvledger.model.tuning import Tuning
from cvledger.studies.finished_search import FinishedSearch


@pytest.fixture(scope="session")
def searched(tmp_path_factory):
    """A function that searches one estimator's grid on a frame, and returns what studies take."""
    folder, numbers = tmp_path_factory.mktemp("studied"), count()

    def searched(frame, estimator, grid=None, *, data=None, fixed=None, **sections):
        path = folder / f"{next(numbers)}.csv"
        frame.to_csv(path, index=False)
        family = {
            "steps": {"clf": {"_target_": f"sklearn.{estimator}", **(fixed or {})}},
            "grid": {f"clf__{name}": list(values) for name, values in (grid or {}).items()},
        }
        config = Config.model_validate(
            {
                "data": {"path": path, "target": "y", **(data or {})},
                "model": {"family": family},
                "split": {"test_size": 0},
                "cv": {"n_splits": 5},
                "compute": {"n_jobs": 1},
                **sections,
            }
        )
        prepared = prepare(config.data)
        split = split_table(prepared.table, prepared.keys, config.split)
        write_table(path.with_suffix(".parquet"), split.test)
        test = read_table(path.with_suffix(".parquet"), labels=False)
        tuned = Tuning.of(config, split.train).run(config.compute, train_scores=False)
        scores = tuned.result.scores[tuned.tuning.metric.name]
        names = [str(values) for values in tuned.tuning.plan.values]
        return FinishedSearch(tuned.tuning, tuned.winner, scores, names, test, split.method)

    return searched


@pytest.fixture(scope="session")
def series():
    """A function that returns a finding's series by name."""
    return lambda finding: {one["name"]: one for one in finding.chart.to_json()["series"]}
