PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: run test test-slow lint lock

run: .venv/runnable  ## The pipeline, on the bundled table
	"$(BIN)/dvc" repro

test: .venv/ready  ## The quick tests
	"$(BIN)/pytest" -q -n auto --maxprocesses 4 -m "not slow"

test-slow: .venv/ready  ## The rest: servers, clusters, faults, wheels and the published experiments
	"$(BIN)/pytest" -q -n auto --maxprocesses 4 -m slow

lint: .venv/ready
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

lock: .venv/ready  ## After a change of the dependencies in pyproject.toml
	"$(BIN)/uv" pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra dask --group dev pyproject.toml -o requirements.lock

# cvledger and its dependencies, without the packages that only the tests need.
.venv/runnable: requirements.lock pyproject.toml
	test -x "$(BIN)/pip" || $(PYTHON) -m venv .venv
	"$(BIN)/pip" install -q --disable-pip-version-check uv
	"$(BIN)/uv" pip install -q --python "$(BIN)/python" --compile-bytecode -c requirements.lock -e .
	touch $@

.venv/ready: .venv/runnable
	"$(BIN)/uv" pip install -q --python "$(BIN)/python" --compile-bytecode -r requirements.lock
	touch $@
