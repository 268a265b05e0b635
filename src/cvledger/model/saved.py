"""A saved model of any format, as cvledger's own commands use it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cvledger.core.errors import UserError
from cvledger.core.predictions import Outputs
from cvledger.data.table import Schema
from cvledger.model.cvledger_loader import LoadedModel
from cvledger.model.winner import find_winner

# Where each format's code keeps `find_features` and `read_features`.
_READERS = {1: "cvledger.data.conform", 2: "cvledger.data.reading.conform"}


class SavedModel:
    """A `Winner` that runs the code saved with it, the user's and cvledger's.

    The classes in `estimator` are the saved ones. `Winner.load` gives an estimator of the classes
    that this process imports, which can be cloned, pickled and compared with others.
    """

    def __init__(self, folder: Path) -> None:
        folder, about = find_winner(folder)
        try:
            self._loaded = LoadedModel(folder, UserError)
        except ImportError as error:
            raise UserError(
                f"The model in {folder} cannot be loaded: {error}. "
                "Install the packages in its requirements.txt."
            ) from None
        self._reader = self._loaded.code.import_module(_READERS[about["format"]])
        self._winner = self._loaded.winner
        self.estimator: Any = self._winner.estimator
        self.schema = Schema.from_json(about["schema"])
        self.threshold: float | None = about["threshold"]
        self.name: str = about["name"]
        self.trained_on: str = about["trained_on"]

    def read_features(
        self, columns: dict[str, pa.ChunkedArray], rows: np.ndarray, separator: str | None
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return the features in a file's `Cells`, with notes on cells that cannot be used."""
        schema, call = self._winner.schema, self._loaded.call
        found = call(self._reader.find_features, list(columns), schema)
        cells = {feature: columns[name] for feature, name in found.items()}
        return call(self._reader.read_features, cells, schema, rows, separator)

    def outputs(self, X: pd.DataFrame) -> Outputs:
        """As `Winner.outputs`."""
        predict = self._loaded.code.import_module("cvledger.model.winner").predict
        return self._loaded.call(predict, self.estimator, X, self.schema.n_classes)

    def predict_features(self, X: pd.DataFrame) -> pd.DataFrame:
        """As `Winner.predict_features`."""
        return self._loaded.call(self._winner.predict_features, X)

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """As `Winner.predict`."""
        return self._loaded.predict(frame)


def load_model(folder: Path) -> SavedModel:
    """Load a model's folder, such as models/winner."""
    return SavedModel(folder)
