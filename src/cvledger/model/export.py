"""A winner as an MLflow model that carries its own code."""

import logging
import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import ColSpec, Schema

from cvledger.core.code import libraries
from cvledger.core.digest import digest
from cvledger.core.files import write_json
from cvledger.model import cvledger_loader
from cvledger.model.packing import pickled, zip_code
from cvledger.model.winner import Winner

_REQUIRED = ("mlflow", "scikit-learn", "numpy", "scipy", "pandas", "pyarrow", "cloudpickle")


def save_model(folder: Path, winner: Winner, sample: pd.DataFrame, modules: list[str]) -> None:
    """Write the model. `sample` is only predicted, to learn the output's columns.

    `modules` are packed or pinned along with those that the fitted estimator refers to.
    """
    outputs = [
        ColSpec("double" if column.dtype.kind == "f" else "string", str(name))
        for name, column in winner.predict_features(sample).items()
    ]
    # With inputs in the signature, MLflow would refuse a header such as `Age ` for `Age` before
    # the model sees it. The model checks its columns itself, and the metadata lists them.
    model = Model(
        signature=ModelSignature(outputs=Schema(outputs)),
        metadata={"trained_on": winner.trained_on, "features": dict(winner.schema.features)},
    )
    content, referred_to = pickled(winner.estimator)
    modules = [name for name in (*modules, *referred_to) if not name.startswith("hydra.")]
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=folder.parent, prefix=f".{os.getpid()}.partial."
    ) as scratch:
        data, built = Path(scratch, "winner"), Path(scratch, "model")
        write_json(data / cvledger_loader.ABOUT, winner.describe())
        (data / cvledger_loader.ESTIMATOR).write_bytes(content)
        imported = zip_code(data / cvledger_loader.CODE, modules)
        loader = _copy_loader(Path(scratch))
        mlflow.pyfunc.save_model(
            str(built),
            loader_module=loader.stem,
            data_path=str(data),
            code_paths=[str(loader)],
            pip_requirements=_requirements([*modules, *imported]),
            mlflow_model=model,
        )
        shutil.rmtree(folder, ignore_errors=True)
        built.rename(folder)


def _copy_loader(folder: Path) -> Path:
    """Name the copy by its content: a process imports only the first module of each name."""
    source = Path(cvledger_loader.__file__).read_bytes()
    copy = folder / f"cvledger_loader_{digest(source)[:8]}.py"
    copy.write_bytes(source)
    return copy


def _requirements(modules: list[str]) -> list[str]:
    pinned = {name: version(name) for name in _REQUIRED}
    pinned |= {name: found for name, (found, _) in libraries(modules).items() if name != "cvledger"}
    return [f"{name}=={found}" for name, found in pinned.items()]
