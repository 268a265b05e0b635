"""A fitted model with all that it needs to label new rows. It loads without DVC or Hydra."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd

from cvledger.core.errors import UserError
from cvledger.core.files import read_json, replacing, write_json
from cvledger.core.predictions import apply_threshold
from cvledger.data.reading.conform import conform
from cvledger.data.table import Schema
from cvledger.engine.fitting import predict

FORMAT = 1


@dataclass(frozen=True)
class Winner:
    estimator: Any
    schema: Schema
    threshold: float | None
    name: str
    trained_on: str  # a phrase for people

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """Label rows given in any column order. This is the method that MLflow calls."""
        frame = pd.DataFrame(model_input)
        return self.predict_features(conform(frame, self.schema)).set_axis(frame.index)

    def predict_features(self, X: pd.DataFrame) -> pd.DataFrame:
        classes = self.schema.classes
        outputs = apply_threshold(predict(self.estimator, X, len(classes)), self.threshold)
        if not classes:
            return pd.DataFrame({"prediction": outputs["label"]})
        columns = {"prediction": np.array(classes, dtype=object)[outputs["label"]]}
        if (proba := outputs.get("proba")) is not None:
            proba = np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba
            columns |= {f"probability_{name}": proba[:, code] for code, name in enumerate(classes)}
        elif "score" in outputs and len(classes) == 2:
            columns[f"score_{classes[1]}"] = outputs["score"]
        return pd.DataFrame(columns)

    def save(self, folder: Path) -> None:
        with replacing(folder / "estimator.pkl") as scratch:
            scratch.write_bytes(cloudpickle.dumps(self.estimator))
        about = {"name": self.name, "trained_on": self.trained_on, "threshold": self.threshold}
        write_json(
            folder / "winner.json", {"format": FORMAT, **about, "schema": self.schema.to_json()}
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        about = read_json(folder / "winner.json")
        if about["format"] > FORMAT:
            raise UserError(f"The model in {folder} is from a newer cvledger. Upgrade to use it.")
        return cls(
            pickle.loads((folder / "estimator.pkl").read_bytes()),
            Schema.from_json(about["schema"]),
            about["threshold"],
            about["name"],
            about["trained_on"],
        )
