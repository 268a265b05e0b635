"""`cvledger predict`: the winner's labels and probabilities for new rows."""

import json
from contextlib import suppress
from pathlib import Path

import pandas as pd

from cvledger.core import layout
from cvledger.core.console import counted, say
from cvledger.core.errors import UserError
from cvledger.core.files import read_json, replacing
from cvledger.data.export import write_csv
from cvledger.data.prepare import read_new_rows
from cvledger.model.cvledger_loader import _load_pyfunc
from cvledger.project.settings import current_config


def predict_file(
    file: Path, output: Path, model: Path | None, *, encoding: str | None, sheet: str | None
) -> None:
    if output.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"-o is {output.name}. Give a name that ends in .csv or .parquet.")
    protected = [file]
    if model is None:
        layout.enter_project()
        config = current_config()
        encoding = encoding or config.data.encoding
        model = layout.RELEASE if config.release.refit_on_all else layout.WINNER
        _check_is_current()
        protected.append(layout.data_file(config.data.path).resolve())
    if output in protected:
        raise UserError(f"-o is {output}, which holds your data. Give another name.")
    if not (model / layout.IN_MODEL).is_dir():
        raise UserError(f"{model} holds no model. Run `dvc repro`, or fetch it with `dvc pull`.")

    winner = _load_pyfunc(str(model / layout.IN_MODEL))
    ids, X = read_new_rows(file, winner.schema, encoding=encoding, sheet=sheet)
    result = pd.concat([ids, winner.predict_features(X).set_axis(ids.index)], axis=1)
    if output.suffix.lower() == ".csv":
        write_csv(output, result)
    else:
        with replacing(output) as scratch:
            result.to_parquet(scratch, index=False)
    say(
        f"Wrote {counted(len(result), 'row')} to {output}.",
        f"Model: {winner.name}, fitted on {winner.trained_on}.",
    )


def _check_is_current() -> None:
    """git changes the metrics with the branch, and leaves DVC's outputs as they were."""
    with suppress(FileNotFoundError, json.JSONDecodeError):
        if read_json(layout.SEARCH / layout.RECORD)["key"] != read_json(layout.METRICS)["search"]:
            raise UserError(
                f"The model here is not the one that {layout.METRICS} describes. Run "
                "`dvc checkout` or `dvc repro`, or name it with --model."
            )
