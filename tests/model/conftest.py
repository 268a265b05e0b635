import pytest

from cvledger.config.schema import Config, DataConfig
from cvledger.data.prepare import prepare
from cvledger.model.tuning import Tuning


@pytest.fixture
def tuning_of(tmp_path):
    """A function that gives the search of some families on all of a frame."""

    def tuning_of(frame, families, *, data=None, **sections):
        frame.to_csv(path := tmp_path / "table.csv", index=False)
        data = DataConfig(path=str(path), target="y", **data or {})
        usual = {"cv": {"n_splits": 3}, "search": {"stopping_size": 0.1}, "compute": {"n_jobs": 1}}
        sections = {name: usual[name] | sections.get(name, {}) for name in usual}
        config = Config(data=data, model=families, decision={"threshold": None}, **sections)
        return Tuning.of(config, prepare(data).table)

    return tuning_of
