"""Loads a saved winner so that it runs the code that was saved with it, and no other.

Each MLflow model carries a copy of this file as its loader module, so it imports no part of
cvledger. The modules in a model's code.zip become submodules of a package of their own, and their
`import` statements are led there, as torch.package does it. The caller's modules of the same
names, and those of other models, are left alone.
"""

import builtins
import hashlib
import importlib
import io
import json
import pickle
import sys
import tempfile
import threading
import zipfile
from collections.abc import Callable
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

CODE = "code.zip"
ESTIMATOR = "estimator.pkl"
ABOUT = "winner.json"

_OPENING = threading.Lock()


class SavedCode(SourceLoader):
    """Finds and loads the modules of one code.zip."""

    def __init__(self, package: str, content: bytes, path: Path) -> None:
        self.package, self.root = package, path
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # Kept in memory, since the next run may replace the file while the model is in use.
            self.files = {name: archive.read(name) for name in archive.namelist()}
            if not all(name.endswith((".py", "/")) for name in self.files):
                # Modules open the other files by a path next to their own.
                self._unpacked = tempfile.TemporaryDirectory(prefix="cvledger-model-")
                self.root = Path(self._unpacked.name)
                archive.extractall(self.root)
        self.top_names = {name.split("/")[0].split(".")[0] for name in self._code_files()}
        self.builtins = {**vars(builtins), "__import__": self._import}

    @classmethod
    def open(cls, path: Path) -> "SavedCode":
        """Return the importer of this file. Models with equal code share one."""
        content = path.read_bytes()
        package = f"_saved_model_{hashlib.sha256(content).hexdigest()[:16]}"
        with _OPENING:
            if package not in sys.modules:
                code = cls(package, content, path.resolve())
                module = sys.modules[package] = ModuleType(package)
                module.__path__, module.__loader__ = [str(code.root)], code
                sys.meta_path.insert(0, code)
            return sys.modules[package].__loader__  # type: ignore[return-value]

    def import_module(self, name: str) -> ModuleType:
        saved = name.partition(".")[0] in self.top_names
        return importlib.import_module(f"{self.package}.{name}" if saved else name)

    def unpickle(self, content: bytes) -> Any:
        return _Unpickler(content, self).load()

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or top not in self.top_names:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else self.import_module(top)

    def _code_files(self) -> list[str]:
        return [name for name in self.files if name.endswith((".py", ".so", ".pyd"))]

    def _file_of(self, module: str) -> str | None:
        stem = module.removeprefix(f"{self.package}.").replace(".", "/")
        choices = (f"{stem}/__init__.py", f"{stem}.py", f"{stem}/")
        return next((name for name in choices if name in self.files), None)

    # What follows is called by Python's import system.

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not fullname.startswith(f"{self.package}.") or not (file := self._file_of(fullname)):
            return None
        spec = ModuleSpec(fullname, self, origin=str(self.root / file))
        spec.has_location = True
        if file.endswith(("/", "/__init__.py")):
            spec.submodule_search_locations = [str(self.root / file.rpartition("/")[0])]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self.builtins
        super().exec_module(module)

    def get_filename(self, fullname: str) -> str:
        return str(self.root / str(self._file_of(fullname)))

    def get_data(self, path: str) -> bytes:
        return self.files.get(Path(path).relative_to(self.root).as_posix(), b"")


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, code: SavedCode) -> None:
        super().__init__(io.BytesIO(content))
        self.code = code

    def find_class(self, module: str, name: str) -> Any:
        # cloudpickle rebuilds a lambda, and the modules that it refers to, through these two.
        if module.startswith("cloudpickle") and name == "subimport":
            return self.code.import_module
        if module.startswith("cloudpickle") and name == "_make_function":
            return self._make_function
        if module.partition(".")[0] in self.code.top_names:
            module = f"{self.code.package}.{module}"
        return super().find_class(module, name)

    def _make_function(self, code: Any, namespace: dict[str, Any], *rest: Any) -> FunctionType:
        namespace["__builtins__"] = self.code.builtins
        if str(namespace.get("__package__")).partition(".")[0] in self.code.top_names:
            namespace["__package__"] = f"{self.code.package}.{namespace['__package__']}"
        return FunctionType(code, namespace, *rest)


class LoadedModel:
    """A `Winner` of the cvledger that saved it. A user's mistakes are raised as `error`."""

    def __init__(self, folder: Path, error: Callable[[str], Exception]) -> None:
        about = json.loads((folder / ABOUT).read_bytes())
        self.code, self.error = SavedCode.open(folder / CODE), error
        winner = self.code.import_module("cvledger.model.winner")
        self.winner = winner.Winner(
            self.code.unpickle((folder / ESTIMATOR).read_bytes()),
            winner.Schema.from_json(about["schema"]),
            about["threshold"],
            about["name"],
            about["trained_on"],
        )

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function of the saved code."""
        from joblib import parallel_config

        try:
            with parallel_config(backend="threading"):  # Other processes lack the saved modules.
                return function(*arguments)
        except ValueError as error:
            if type(error).__name__ != "UserError":
                raise
            raise self.error(str(error)) from None

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """Label the rows of a frame. MLflow calls this."""
        return self.call(self.winner.predict, model_input)

    def get_raw_model(self) -> Any:
        """Return the fitted scikit-learn estimator. MLflow calls this."""
        return self.winner.estimator


def restore_path(folder: Path) -> None:
    """Take off `sys.path` what MLflow, and the loader of format 1, put there for this model."""
    added = {folder.resolve() / CODE, folder.resolve().parents[1] / "code"}
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() not in added]


def _load_pyfunc(folder: str) -> LoadedModel:
    from mlflow.exceptions import MlflowException

    restore_path(Path(folder))
    # The scoring server passes on the message of this error alone.
    return LoadedModel(Path(folder), MlflowException.invalid_parameter_value)
