from itertools import count

import pytest

from cvledger.config.schema import Config
from cvledger.data.prepare import prepare
from cvledger.data.splitting.split import split_table
from cvledger.model.given import plan_for
from cvledger.model.tuning import Tuning


@pytest.fixture(scope="session")
def tuning_of(tmp_path_factory):
    """A function that returns the tuning of an estimator's grid on a frame, with five folds."""
    folder, numbers = tmp_path_factory.mktemp("tuned"), count()

    def tuning(frame, estimator, grid, *, data=None, cv=None, decision=None, **search):
        path = folder / f"{next(numbers)}.csv"
        frame.to_csv(path, index=False)
        config = Config.model_validate(
            {
                "data": {"path": path, "target": "y", **(data or {})},
                "model": {"unused": {}},
                "split": {"test_size": 0},
                "cv": cv or {"scheme": "stratified_kfold"},
                "decision": decision or {},
                "compute": {"n_jobs": 1},
                "search": search,
            }
        )
        prepared = prepare(config.data)
        train = split_table(prepared.table, prepared.keys, config.split).train
        return Tuning.of(config, train, plan_for(estimator, grid, config.search, train))

    return tuning
