"""`cvledger predict`: the winner's labels and probabilities for the rows of a file."""

from pathlib import Path

import pandas as pd

from cvledger.core import layout
from cvledger.core.console import counted, say
from cvledger.core.errors import UserError
from cvledger.core.files import replacing
from cvledger.data.export import write_csv
from cvledger.data.reading.names import Names, listed
from cvledger.data.reading.sources import Cells, read_cells
from cvledger.data.table import Schema
from cvledger.model.saved import load_model
from cvledger.project.locating import model_folder
from cvledger.project.membership import has_split, mark_rows
from cvledger.project.settings import current_config
from cvledger.project.workspace import note_prediction


def predict_file(
    file: Path,
    output: Path,
    model: Path | str | None,
    root: Path | None,
    *,
    encoding: str | None,
    sheet: str | None,
) -> None:
    """Write the predictions. `root` is the project around the command, if there is one."""
    if output.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"-o is {output.name}. Give a name that ends in .csv or .parquet.")
    protected = [file]
    if root is not None:
        config = current_config(root)
        protected += [layout.data_file(path, root).resolve() for path in config.data.files.values()]
        if model is None:
            encoding = encoding or config.data.encoding
    if output in protected:
        raise UserError(f"-o is {output}, which holds your data. Give another name.")

    with model_folder(model, root) as folder:
        winner = load_model(folder)
    wanted, layouts = list(winner.schema.features), winner.schema.layouts
    cells = read_cells(file, wanted, encoding=encoding or "utf-8", sheet=sheet, layouts=layouts)
    X, notes = winner.read_features(cells.columns, cells.rows, cells.separator)
    say(*notes)
    result = pd.concat([_ids(file, cells, winner.schema), winner.predict_features(X)], axis=1)
    if root is not None and has_split(root):
        marks = mark_rows(root, cells)
        result["split_" if "split" in result else "split"] = marks
        counts = {mark: int((marks == mark).sum()) for mark in ("training", "test", "new")}
        say("Rows: " + ", ".join(f"{count:,} {mark}" for mark, count in counts.items()) + ".")
        if counts["test"]:  # Before the output, so that none exists without its record.
            note_prediction(root, winner.name, counts["test"], str(file))
            say("The ledger records that test rows were predicted.")
    elif root is not None:
        say(f"Rows are not marked as training, test or new: {layout.TEST.parent} is missing.")
    if output.suffix.lower() == ".csv":
        write_csv(output, result)
    else:
        with replacing(output) as scratch:
            result.to_parquet(scratch, index=False)
    say(
        f"Wrote {counted(len(result), 'row')} to {output}.",
        f"Model: {winner.name}, fitted on {winner.trained_on}.",
    )


def _ids(file: Path, cells: Cells, schema: Schema) -> pd.DataFrame:
    """Return the data.id columns as the file writes them, or else those read as identifiers."""
    names = Names(cells.columns)
    if absent := [name for name in schema.id if names.get(name) is None]:
        say(f"{file} lacks the id {listed(absent)}, so the output lacks it too.")
    wanted = schema.id or [name for name, kind in schema.kinds.items() if kind == "identifier"]
    ids = {
        name: cells.columns[name].to_pandas(types_mapper=pd.ArrowDtype)
        for name in map(names.get, wanted)
        if name is not None
    }
    return pd.DataFrame(ids, index=range(len(cells.rows)))
