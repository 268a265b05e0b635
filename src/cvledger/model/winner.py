"""A fitted model with all that it needs to label new rows. It loads without DVC or Hydra."""

import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cvledger.core import layout
from cvledger.core.errors import UserError
from cvledger.core.files import read_json
from cvledger.core.predictions import Outputs, apply_threshold
from cvledger.data.reading.conform import conform
from cvledger.data.table import Schema
from cvledger.engine.predicting import predict
from cvledger.model import cvledger_loader as loader

FORMAT = 2


@dataclass(frozen=True)
class Winner:
    estimator: Any
    schema: Schema
    threshold: float | None
    name: str
    trained_on: str  # a phrase for people
    search: str = ""  # the key of the search that chose it; format 1 has none
    release: bool = False  # fitted on the test rows too

    def predict(self, rows: Any) -> pd.DataFrame:
        """Label a frame, records or columns, with the columns in any order and of any types."""
        frame = rows if isinstance(rows, pd.DataFrame) else _as_frame(rows)
        return self.predict_features(conform(frame, self.schema)).set_axis(frame.index)

    def outputs(self, X: pd.DataFrame) -> Outputs:
        """Return what the estimator gives for features such as `Table.X`, before the threshold."""
        return predict(self.estimator, X, self.schema.n_classes)

    def predict_features(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the prediction in the user's spelling, and probabilities or a score."""
        classes = self.schema.classes
        outputs = apply_threshold(self.outputs(X), self.threshold)
        if not classes:
            return pd.DataFrame({"prediction": outputs["label"]})
        columns = {"prediction": np.array(classes, dtype=object)[outputs["label"]]}
        if (proba := outputs.get("proba")) is not None:
            proba = np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba
            columns |= {f"probability_{name}": proba[:, code] for code, name in enumerate(classes)}
        elif "score" in outputs and len(classes) == 2:
            columns[f"score_{classes[1]}"] = outputs["score"]
        return pd.DataFrame(columns)

    def describe(self) -> dict[str, Any]:
        """Return all but the estimator, as winner.json holds it."""
        about: dict[str, Any] = {
            "name": self.name,
            "trained_on": self.trained_on,
            "threshold": self.threshold,
        }
        about |= {"search": self.search, "release": self.release}
        return {"format": FORMAT, **about, "schema": self.schema.to_json()}

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Load the current project's own model, with the classes that this process imports.

        `saved.load_model` loads any model with the code that was saved with it.
        """
        folder, about = find_winner(folder)
        if str((folder / loader.CODE).resolve()) in sys.path:
            # The loader of a format 1 model has put it there, and calls this in place of its own.
            loader.restore_path(folder)
            return loader.LoadedModel(folder, UserError)  # type: ignore[return-value]
        return cls(
            pickle.loads((folder / loader.ESTIMATOR).read_bytes()),
            Schema.from_json(about["schema"]),
            about["threshold"],
            about["name"],
            about["trained_on"],
            about.get("search", ""),
            about.get("release", False),
        )


def _as_frame(rows: Any) -> pd.DataFrame:
    """Take records or columns. MLflow's server puts each single value of its JSON in an array."""
    if isinstance(rows, dict) and not any(map(np.ndim, rows.values())):
        rows = [rows]
    frame = pd.DataFrame(rows).astype(object)
    return frame.map(lambda v: v.item() if isinstance(v, np.ndarray) and not v.ndim else v)


def find_winner(folder: Path) -> tuple[Path, dict[str, Any]]:
    """Return the folder that holds winner.json, this one or one within, and the file's content."""
    for inner in (folder / layout.IN_MODEL, folder):
        if (inner / loader.ABOUT).is_file():
            about = read_json(inner / loader.ABOUT)
            if about["format"] > FORMAT:
                raise UserError(
                    f"The model in {folder} is from a newer cvledger. Upgrade to use it."
                )
            return inner, about
    raise UserError(f"{folder} holds no model. Run `dvc repro`, or fetch it with `dvc pull`.")
