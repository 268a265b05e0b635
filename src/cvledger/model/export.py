"""A winner as an MLflow model that carries its own code."""

import logging
import shutil
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

import cvledger
from cvledger.core.code import libraries, own_files
from cvledger.model import cvledger_loader
from cvledger.model.winner import Winner

_REQUIRED = (
    "mlflow",
    "scikit-learn",
    "numpy",
    "scipy",
    "pandas",
    "pyarrow",
    "cloudpickle",
    "pydantic",
)


def save_model(folder: Path, winner: Winner, sample: pd.DataFrame, modules: list[str]) -> None:
    """Write the model. `sample` is only predicted, to learn the output's columns."""
    # Inputs take any type: MLflow would refuse whole numbers for a double, and the model reads
    # each column by its kind anyway.
    inputs = [ColSpec(AnyType(), name) for name in winner.schema.features]
    outputs = [
        ColSpec("double" if column.dtype.kind == "f" else "string", str(name))
        for name, column in winner.predict_features(sample).items()
    ]
    model = Model(
        signature=ModelSignature(Schema(inputs), Schema(outputs)),
        metadata={"trained_on": winner.trained_on, "features": dict(winner.schema.features)},
    )
    pinned = {name: version(name) for name in _REQUIRED}
    pinned |= {name: found for name, (found, _) in libraries(modules).items() if name != "cvledger"}
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial.") as scratch:
        data, built = Path(scratch, "winner"), Path(scratch, "model")
        winner.save(data)
        _zip_code(data / cvledger_loader.CODE, own_files(modules))
        mlflow.pyfunc.save_model(
            str(built),
            loader_module="cvledger_loader",
            data_path=str(data),
            code_paths=[cvledger_loader.__file__],
            pip_requirements=[f"{name}=={found}" for name, found in pinned.items()],
            mlflow_model=model,
        )
        shutil.rmtree(folder, ignore_errors=True)
        built.rename(folder)


def _zip_code(path: Path, own: dict[str, Path]) -> None:
    package = Path(cvledger.__file__).parent
    files = {str(file.relative_to(package.parent)): file for file in package.rglob("*.py")}
    for module, file in own.items():
        name = module.replace(".", "/")
        files[f"{name}/__init__.py" if file.stem == "__init__" else name + file.suffix] = file
    folders = {parent.as_posix() for name in files for parent in Path(name).parents[:-1]}
    with zipfile.ZipFile(path, "w") as archive:
        for folder in sorted(folders):  # A package without __init__.py is found by its entry.
            archive.writestr(zipfile.ZipInfo(f"{folder}/"), b"")
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name].read_bytes(), zipfile.ZIP_DEFLATED)
