import sys
from importlib.metadata import version

import pytest

from cvledger.core.code import libraries, own_files

FILES = {
    "shop/__init__.py": "",
    "shop/steps.py": "import json, numpy\nfrom . import rates\n\ndef late():\n    import extras\n",
    "shop/rates.py": "from sklearn.base import clone\nfrom .steps import late\n",
    "shop/unused.py": "import scipy\n",
    "extras.py": "import cvledger.model.text\nimport absent\nraise SystemExit\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write(tmp_path / "a", FILES)
    monkeypatch.syspath_prepend(tmp_path / "a")
    return tmp_path / "a"


def test_imports_are_followed_without_running_them(folder):
    assert list(own_files(["shop.steps"])) == ["extras", "shop", "shop.rates", "shop.steps"]
    assert "shop" not in sys.modules


def test_libraries_come_with_their_versions(folder):
    found = {name: number for name, (number, _) in libraries(["shop.steps"]).items()}
    assert found == {name: version(name) for name in ("numpy", "scikit-learn")}
    assert own_files(["sklearn.svm", "json", "__main__"]) == {}


def test_a_file_that_does_not_compile_still_counts(folder):
    write(folder, {"extras.py": "def broken(:"})
    assert "extras" in own_files(["shop.steps"])
