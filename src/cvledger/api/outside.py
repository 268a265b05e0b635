"""Predictions that were made elsewhere, brought into the form of the engine's own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cvledger.api.aligning import by_id, check_covers, check_length, check_once, locate
from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.core.predictions import Outputs, Predictions
from cvledger.data.reading.labels import label_key
from cvledger.data.reading.names import listed
from cvledger.data.splitting.folds import Folds
from cvledger.data.table import Schema, Table
from cvledger.metrics.metric import Metric

FOLD, LABEL, PREDICTION, PROBABILITY, TRAINS_FROM = (
    "fold",
    "label",
    "prediction",
    "probability_",
    "trains_from",
)
_WHAT = "The table of predictions"


@dataclass(frozen=True)
class Outside:
    predictions: Predictions
    folds: str  # in words
    obeys_rules: bool


def out_of_fold(
    given: Any, their_folds: Any, train: Table, test_ids: pd.Index, folds: Folds, metric: Metric
) -> Outside:
    """Read one model's out-of-fold predictions. Without folds, they are taken for the project's."""
    frame, row = _rows(given, train.index, test_ids, train.schema, "training")
    ours = np.full(len(train), -1)  # Under repeated folds, the first that validates each row.
    for number in reversed(range(len(folds.splits))):
        ours[folds.splits[number][1]] = number
    described, obeys = folds.description, True
    if their_folds is not None:
        numbers, obeys = _fold_numbers(their_folds, train, test_ids)
        frame = frame.assign(**{FOLD: numbers[row]})
    if own_folds := FOLD in frame:
        fold = pd.factorize(frame[FOLD], sort=True)[0]
        repeated = pd.DataFrame({"row": row, "fold": fold}).duplicated().to_numpy()
        check_once(repeated, frame.index, _WHAT, " in each fold")
    else:
        check_once(pd.Index(row).duplicated(), frame.index, _WHAT, ", or add a column `fold`")
        fold = ours[row]
    # Forward in time, no scheme validates the earliest rows, and schemes differ in how many.
    needed = np.flatnonzero(ours >= 0)
    if own_folds and train.time is not None and (fold >= 0).any():
        needed = np.flatnonzero(train.time >= train.time[row[fold >= 0]].min())
    check_covers(row[fold >= 0], needed, train.index, _WHAT)
    order = np.flatnonzero(fold >= 0)
    order = order[np.lexsort((row[order], fold[order]))]
    row, fold = row[order], np.unique(fold[order], return_inverse=True)[1]
    outputs = _outputs(frame.iloc[order], train.schema, metric)
    _check_direction(outputs, train.y[row], train.schema)
    if own_folds:
        described = f"{counted(fold.max() + 1, 'fold')} from outside"
        obeys = obeys and _obey_rules(row, fold, train)
    stacked = {kind: values[np.newaxis] for kind, values in outputs.items()}
    has = {kind: np.ones(1, dtype=bool) for kind in outputs}
    scored = np.ones((1, fold.max() + 1), dtype=bool)
    return Outside(Predictions(row, fold, stacked, has, scored), described, obeys)


def for_test_rows(given: Any, test: Table, train_ids: pd.Index, metric: Metric) -> Outputs:
    frame, row = _rows(given, test.index, train_ids, test.schema, "test")
    check_once(pd.Index(row).duplicated(), frame.index, _WHAT)
    check_covers(row, np.arange(len(test)), test.index, _WHAT)
    return _outputs(frame.iloc[np.argsort(row)], test.schema, metric)


def _rows(
    given: Any, wanted: pd.Index, others: pd.Index, schema: Schema, side: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the predictions as a frame, and the project's row for each of its rows."""
    if isinstance(given, pd.Series | Mapping):
        given = pd.Series(given).to_frame(PREDICTION)
    if isinstance(given, pd.DataFrame):
        frame = by_id(given, wanted)
        return frame, locate(frame.index, wanted, others, _WHAT, side)
    try:
        values = np.asarray(given)
    except ValueError:
        raise UserError("The predictions have rows of unequal length. Give a table.") from None
    if values.ndim not in (1, 2):
        raise UserError(
            f"The predictions have the shape {values.shape}. Give one row for each row."
        )
    check_length(values, wanted, _WHAT, side)
    frame = pd.DataFrame(values, index=wanted)
    return frame, np.arange(len(wanted))


def _fold_numbers(folds: Any, train: Table, test_ids: pd.Index) -> tuple[np.ndarray, bool]:
    """Return each training row's fold or NaN, and whether the folds' training rows are sound."""
    if isinstance(folds, pd.Series):
        places = locate(folds.index, train.index, test_ids, "folds", "training")
        check_once(pd.Index(places).duplicated(), folds.index, "folds")
        return folds.set_axis(places).reindex(range(len(train))).to_numpy(), True
    if not isinstance(folds, Iterable):
        raise UserError(
            f"folds is {folds!r}. Give the splits that made these predictions, such as "
            "splitter.split(project.X, project.y), or a number for each row. Nothing was recorded."
        )
    folds = list(folds)
    if not (folds and isinstance(folds[0], tuple | list)):
        check_length(folds, train.index, "folds", "training")
        return np.asarray(folds), True
    numbers, sound = np.full(len(train), np.nan), True
    for number, (fit, held) in reversed(list(enumerate(folds))):
        if max(np.max(fit), np.max(held)) >= len(train):
            raise UserError(
                f"folds names places beyond the {len(train):,} training rows. Give positions in "
                "project.X, as project.folds does. Nothing was recorded."
            )
        numbers[held] = number
        if train.time is not None:
            sound = sound and train.time[fit].max() < train.time[held].min()
    return numbers, bool(sound)


def _obey_rules(row: np.ndarray, fold: np.ndarray, train: Table) -> bool:
    """Tell whether each fold is a period with rows before it, or else holds its groups whole."""
    for held in np.split(row, np.flatnonzero(np.diff(fold)) + 1):
        if train.time is not None:
            start, end = train.time[held].min(), train.time[held].max()
            belongs = (train.time >= start) & (train.time <= end)
            if start <= train.time.min():
                return False
        elif train.group_digest is not None:
            belongs = np.isin(train.group_digest, train.group_digest[held])
        else:
            break
        if belongs.sum() > len(held):
            return False
    return True


def _outputs(frame: pd.DataFrame, schema: Schema, metric: Metric) -> Outputs:
    columns = listed(list(map(str, frame.columns)))
    frame = frame.drop(columns=[FOLD, LABEL, TRAINS_FROM, schema.target], errors="ignore")
    if (by_class := _class_columns(frame, schema)) is not None:
        outputs = _ranked(_numbers(by_class), schema)
        if PREDICTION in frame and (codes := _codes(frame[PREDICTION], schema)) is not None:
            outputs["label"] = codes if "label" in metric.reads else outputs["label"]
        return outputs
    if PREDICTION not in frame and frame.shape[1] != 1:
        raise UserError(
            f"{_WHAT} has the columns {columns}. Name one "
            f"`{PREDICTION}`, or give `{PROBABILITY}LABEL` for each class. Nothing was recorded."
        )
    column = frame[PREDICTION] if PREDICTION in frame else frame.iloc[:, 0]
    if not schema.classes:
        return {"label": _numbers(column.to_frame())[:, 0]}
    _check_filled(column.isna().to_numpy(), column.index)
    if (codes := _codes(column, schema)) is not None:
        # For labels that are 0 and 1, a column of these two is a probability as well.
        if schema.labels.tolist() != [0, 1] or "label" in metric.reads:
            return {"label": codes}
    elif schema.n_classes > 2 or column.dtype.kind not in "iuf":
        strange = column[[label_key(str(v)) not in _label_codes(schema) for v in column]]
        raise UserError(
            f"The prediction {strange.tolist()[0]!r} is none of the labels {listed(schema.classes)}"
            f". Give labels, or `{PROBABILITY}LABEL` for each class. Nothing was recorded."
        )
    return _ranked(_numbers(column.to_frame()), schema)


def _label_codes(schema: Schema) -> dict[Any, int]:
    return {label_key(label): code for code, label in enumerate(schema.classes)}


def _codes(column: pd.Series, schema: Schema) -> np.ndarray | None:
    """Return the class codes, or None unless every value is a label."""
    places, values = pd.factorize(column, use_na_sentinel=False)
    if len(values) > 10 * schema.n_classes:
        return None
    known = _label_codes(schema)
    codes = [known.get(label_key(str(value)), -1) for value in values]
    return None if -1 in codes else np.array(codes, np.int16)[places]


def _class_columns(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame | None:
    """Return a column for each class in the order of the codes, or for the positive one alone."""
    count = schema.n_classes
    if count and frame.columns.equals(pd.RangeIndex(count)):
        # Unnamed columns are as predict_proba gives them for project.y: by sorted label.
        return frame.iloc[:, np.argsort(np.argsort(schema.labels.to_numpy()))]
    known = _label_codes(schema)
    named = {
        known.get(label_key(str(name).removeprefix(PROBABILITY))): name
        for name in frame.columns
        if frame.shape[1] > 1 or isinstance(name, str)
    }
    if count and all(code in named for code in range(count)):
        return frame[[named[code] for code in range(count)]]
    if count == 2 and 1 in named:
        return frame[[named[1]]]
    if count == 2 and 0 in named:
        return 1 - frame[[named[0]]]
    return None


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    values = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    _check_filled(~np.isfinite(values).all(axis=1), frame.index)
    return values


def _check_filled(empty: np.ndarray, ids: pd.Index) -> None:
    if empty.any():
        raise UserError(
            f"{_WHAT} has NaN, infinity or text in {counted(empty.sum(), 'row')}, such as "
            f"{ids[empty][:1].tolist()[0]!r}. Give a value for every row. Nothing was recorded."
        )


def _ranked(values: np.ndarray, schema: Schema) -> Outputs:
    """Read (rows, classes), or (rows, 1) of the positive class, as probabilities or else scores."""
    is_proba = values.min() >= 0 and values.max() <= 1
    is_proba = is_proba and (values.shape[1] == 1 or np.allclose(values.sum(axis=1), 1, atol=0.02))
    if schema.n_classes > 2:
        labels = values.argmax(axis=1)
    else:
        values = values[:, -1] if is_proba or values.shape[1] == 1 else np.diff(values)[:, 0]
        labels = values > (0.5 if is_proba else 0)
    outputs: Outputs = {"label": labels.astype(np.int16), "score": values}
    return outputs | {"proba": values} if is_proba else outputs


def _check_direction(outputs: Outputs, y: np.ndarray, schema: Schema) -> None:
    """Refuse the other class's probabilities, which rank the rows far worse than chance does."""
    if schema.n_classes != 2 or "score" not in outputs or not np.ptp(outputs["score"]) > 0:
        return
    agreement = pd.Series(outputs["score"]).rank().corr(pd.Series(y))
    reach = 2 * np.std(y)  # The rarer a class, the weaker any correlation with it.
    mirrored = "proba" in outputs and _is_mirrored(outputs["proba"].mean(), y.mean())
    if agreement < (0 if mirrored else -max(0.3 * reach, 5 / np.sqrt(len(y)))):
        other, positive = schema.classes
        raise UserError(
            f"The predictions are high where the label is '{other}', but they must be those of "
            f"the positive class, '{positive}'. Give that class's, or a column for each class. "
            "Nothing was recorded."
        )


def _is_mirrored(mean: float, expected: float) -> bool:
    """Tell whether a mean probability is far from the expected one, and near the other class's."""
    return bool(abs(mean - expected) > max(0.4, 3 * abs(mean - (1 - expected))))


def check_same_form(given: Outputs, tried: Outputs, schema: Schema) -> None:
    """Refuse test predictions that cannot be of the try's kind. No test label is read."""
    if schema.n_classes != 2 or "proba" not in given or "proba" not in tried:
        return
    now, then = given["proba"], tried["proba"]
    if np.isin(now, (0, 1)).all() and np.isin(then, (0, 1)).mean() < 0.5:
        fault = "are all 0 or 1, and the try's are probabilities"
    elif _is_mirrored(now.mean(), then.mean()):
        fault = f"average {now.mean():.2f}, and the try's {then.mean():.2f}"
    else:
        return
    raise UserError(
        f"These predictions {fault}. Give the probability of the positive class, "
        f"'{schema.classes[1]}', or go on with anyway=True. No look was spent."
    )
