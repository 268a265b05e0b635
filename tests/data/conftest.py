from itertools import count

import numpy as np
import pandas as pd
import pytest

from cvledger.config.schema import DataConfig, SplitConfig
from cvledger.data.prepare import prepare
from cvledger.data.reading.conform import find_features, read_features
from cvledger.data.reading.sources import read_cells
from cvledger.data.splitting.split import split_table


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Prepare a frame, the text or bytes of a file, or a path."""
    folder, numbers = tmp_path_factory.mktemp("tables"), count()

    def load(source, target="y", *, suffix=".csv", memory=None, **settings):
        path = folder / f"{next(numbers)}{suffix}"
        if isinstance(source, pd.DataFrame):
            source.to_csv(path, index=False)
        elif isinstance(source, str | bytes):
            path.write_bytes(source.encode() if isinstance(source, str) else source)
        else:
            path = source
        return prepare(DataConfig(path=path, target=target, **settings), memory=memory)

    return load


@pytest.fixture(scope="session")
def from_file():
    """Read a file's features as `cvledger predict` does."""

    def from_file(path, schema):
        wanted = list(schema.features)
        cells = read_cells(path, wanted, encoding="utf-8", sheet=None, layouts=schema.layouts)
        found = find_features(list(cells.columns), schema)
        columns = {feature: cells.columns[name] for feature, name in found.items()}
        return read_features(columns, schema, cells.rows, cells.separator)[0]

    return from_file


@pytest.fixture(scope="session")
def split():
    return lambda prepared, **settings: split_table(
        prepared.table, prepared.keys, SplitConfig(**settings)
    )


@pytest.fixture(scope="session")
def noise():
    """Make a table of numbers with an unrelated label."""

    def noise(rows=200, columns=6, seed=0):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(rows, columns)).round(5)).add_prefix("x")
        return frame.assign(y=random.choice(["no", "yes"], rows, p=[0.6, 0.4]))

    return noise


@pytest.fixture(scope="session")
def credit(credit_csv):
    return pd.read_csv(credit_csv).rename(columns={"Status": "y"})


@pytest.fixture(scope="session")
def monthly():
    """Forty customers in each month of 2023."""
    random = np.random.default_rng(0)
    months = pd.date_range("2023-01-01", periods=12, freq="MS")
    index = pd.MultiIndex.from_product([range(40), months], names=["customer", "month"])
    frame = index.to_frame(index=False)
    return frame.assign(spend=random.random(480).round(4), y=random.integers(0, 2, 480))
