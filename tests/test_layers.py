"""Imports point one way, and each heavy library has one home."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src/cvledger"
LAYERS = [
    {"__init__", "cli"},
    {"pipeline"},
    {"api"},
    {"project"},
    {"report"},
    {"ledger"},
    {"studies"},
    {"model"},
    {"strategies"},
    {"engine"},
    {"inference"},
    {"metrics", "data"},
    {"config"},
    {"core"},
]
HOMES = {
    "mlflow": {"ledger", "model"},
    "hydra": {"config"},
    "omegaconf": {"config"},
    "dvc": {"project"},
    "optuna": {"strategies"},
}


def imports():
    for file in PACKAGE.rglob("*.py"):
        part = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((part, file, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((part, file, [*node.module.split("."), a.name]) for a in node.names)


def test_imports_point_downwards():
    depth = {part: number for number, layer in enumerate(LAYERS) for part in layer}
    upwards = [
        f"{file} imports {'.'.join(name)}"
        for part, file, name in imports()
        if name[0] == "cvledger" and name[1:] and name[1] != part and depth[name[1]] <= depth[part]
    ]
    assert not upwards


def test_each_tool_is_imported_where_it_belongs():
    assert not [
        (file, name) for part, file, name in imports() if part not in HOMES.get(name[0], {part})
    ]


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("cli", "numpy pandas sklearn mlflow dvc hydra"),
        ("pipeline.compose", "sklearn mlflow dvc"),
        ("pipeline.prepare", "sklearn mlflow dvc"),
        ("model.winner", "mlflow dvc hydra omegaconf"),
    ],
)
def test_a_module_loads_only_what_it_needs(module, absent):
    script = f"import sys, cvledger.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(loaded) & set(absent.split())
