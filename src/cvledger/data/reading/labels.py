"""The target column: the task, the classes, and the rows that have a label."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cvledger.config.schema import DataConfig
from cvledger.core.console import counted
from cvledger.core.errors import UserError, suggest
from cvledger.data.identity.hashing import hash_words
from cvledger.data.reading.codes import has_leading_zeros
from cvledger.data.reading.columns import Column, Style, read_column
from cvledger.data.reading.kinds import value_kind
from cvledger.data.reading.limits import MAX_CLASSES
from cvledger.data.reading.names import as_typed, fold, listed
from cvledger.data.reading.spelling import loose

_NUMBER = re.compile(r"[+-]?(\d{1,15}(\.\d*)?|\.\d+)(e[+-]?\d+)?")
_YES = ("1", "true", "yes", "y", "t", "pos", "positive", "ja", "oui", "si", "sí")
_NEVER_A_CLASS = ("", "?", "nan", "<na>", "#n/a", "\\n")


@dataclass(frozen=True)
class Labels:
    """`kept` marks the file's rows that `y` covers."""

    kept: np.ndarray
    y: np.ndarray
    classes: list[str]
    notes: list[str]


def label_key(label: str) -> tuple[bool, float, str]:
    """Return what labels are compared and sorted by: a number's value, or a word in lower case."""
    word = fold(label)
    return (False, float(word), "") if _NUMBER.fullmatch(word) else (True, 0.0, loose(word))


def label_digests(classes: list[str]) -> np.ndarray:
    """Digest each class's plain form, or its spelling where two codes share that form."""
    plain = [*map(_plain_label, classes)]
    pairs = zip(plain, classes, strict=True)
    return hash_words(form if plain.count(form) == 1 else label for form, label in pairs)


def _plain_label(label: str) -> str:
    """Return the form that a label keeps when its file is saved again: `1` for `1.000000`."""
    is_word, number, word = label_key(label)
    return word if is_word else f"{number + 0.0:.15g}"


def read_labels(
    name: str, cells: pa.ChunkedArray, style: Style, config: DataConfig, rows: np.ndarray
) -> Labels:
    column = read_column(name, cells, style)
    numeric = column.words is None and not np.isnan(column.numbers).all()
    numeric |= value_kind(column) == "number" and (
        column.words is None or not has_leading_zeros(column.words)
    )
    task = config.task
    if task == "auto":
        classes_named = config.keep_labels or config.positive is not None
        quantity = numeric and not classes_named and _is_quantity(column.as_numbers())
        task = "regression" if quantity else "classification"
    if task == "regression":
        return _read_quantity(name, column, config, rows)
    return _read_classes(name, read_column(name, cells, style, words=True), config, rows)


def _is_quantity(numbers: np.ndarray) -> bool:
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(values) <= 2:
        return False
    if (values != np.rint(values)).any() or len(values) > 10:
        return True
    return counts.min() < 2 or counts.mean() < 5


def _unlabelled(name: str, absent: np.ndarray, rows: np.ndarray) -> list[str]:
    if absent.all():
        raise UserError(f"data.target is '{name}', but that column is empty. Choose another.")
    if not absent.any():
        return []
    return [
        f"Set aside {counted(absent.sum(), 'row')} without a label "
        f"(the first is row {rows[absent][0]:,})."
    ]


def _read_quantity(name: str, column: Column, config: DataConfig, rows: np.ndarray) -> Labels:
    if config.keep_labels or config.positive is not None:
        setting = "keep_labels" if config.keep_labels else "positive"
        raise UserError(
            f"data.{setting} names classes, but data.task is regression. Remove one.",
            settings=[f"data.{setting}", "data.task"],
        )
    values = column.as_numbers()
    if (bad := column.strays("number") | np.isinf(values)).any():
        raise UserError(
            f"The target '{name}' should hold finite numbers, but row {rows[bad][0]:,} has "
            f"{listed(column.as_words()[bad][:1])}. Mend it, list it in data.missing to set such "
            "rows aside, or set data.task to classification.",
            settings=["data.missing", "data.task"],
        )
    kept = ~np.isnan(values)
    notes = _unlabelled(name, ~kept, rows)
    y = values[kept]
    if y.min() == y.max():
        raise UserError(
            f"data.target is '{name}', but every row has {y[0]:g} there. Choose another."
        )
    task = f"Regression of '{name}' on {len(y):,} rows, from {y.min():g} to {y.max():g}."
    return Labels(kept, y, [], [task, *notes])


def _read_classes(name: str, column: Column, config: DataConfig, rows: np.ndarray) -> Labels:
    codes, shortest = column.settled().spelled()
    written = (shortest if column.words is None else column.words).to_pylist()
    numeric = column.words is not None and value_kind(column) == "number"
    counts = np.bincount(codes, minlength=len(shortest))
    spellings: dict[str, dict[str, int]] = {}
    keys = []
    for index, (word, own) in enumerate(zip(shortest.to_pylist(), written, strict=True)):
        absent = fold(word) in _NEVER_A_CLASS or (numeric and column.blank[index])
        keys.append("" if absent else loose(fold(word)))
        own = own if own == word or label_key(own) == label_key(word) else word
        seen = spellings.setdefault(keys[-1], {})
        seen[own] = seen.get(own, 0) + int(counts[index])
    notes = _unlabelled(name, np.array([not key for key in keys])[codes], rows)
    spellings.pop("", None)
    if len(spellings) > MAX_CLASSES and not config.keep_labels:
        raise UserError(
            f"The target '{name}' has {len(spellings):,} classes, and the limit is "
            f"{MAX_CLASSES:,}. Check data.target and data.task, or set data.keep_labels.",
            settings=["data.target", "data.task", "data.keep_labels"],
        )
    usual = {key: max(sorted(seen), key=seen.__getitem__) for key, seen in spellings.items()}
    sizes = {usual[key]: sum(seen.values()) for key, seen in spellings.items()}
    classes = sorted(sorted(sizes), key=label_key)
    if config.keep_labels:
        chosen = {_find(label, classes, "data.keep_labels") for label in config.keep_labels}
        if others := [label for label in classes if label not in chosen]:
            left = counted(sum(sizes[label] for label in others), "row")
            notes.append(f"Set aside {left} labelled {listed(others)} (data.keep_labels).")
        classes = [label for label in classes if label in chosen]
    if len(classes) < 2:
        raise UserError(
            f"The target '{name}' has one class only, {listed(classes)}. "
            "Check data.target and data.keep_labels: classification needs two."
        )
    classes, task = _order(name, classes, sizes, config.positive)
    code = {label: index for index, label in enumerate(classes)}
    y = np.array([code.get(usual.get(key, ""), -1) for key in keys], np.int64)[codes]
    if merged := [word for key, seen in spellings.items() for word in seen if word != usual[key]]:
        notes.append(f"Other spellings of a label are read as that label: {listed(merged)}.")
    if len(classes) > 2 and config.task == "auto" and all(map(_NUMBER.fullmatch, classes)):
        notes.append(f"If '{name}' is a quantity, set data.task to regression.")
    if rare := [label for label in classes if sizes[label] < min(5, (y >= 0).sum() / 20)]:
        first = rows[y == code[rare[0]]][0]
        notes.append(
            f"Fewer than 5 rows have the label {listed(rare)} (first in row {first:,}). "
            "Mend it if it is a slip, or choose the others in data.keep_labels."
        )
    if marks := [label for label in classes if fold(label) in ("na", "n/a", "null")]:
        notes.append(f"{listed(marks)} is a class. If it means no label, add it to data.missing.")
    return Labels(y >= 0, y[y >= 0], classes, [task, *notes])


def names_label(setting: str, labels: list[str]) -> list[str]:
    """Return the labels that a setting's value stands for."""
    for word in as_typed(setting):
        if found := [label for label in labels if label_key(label) == label_key(word)]:
            return found
    return []


def _find(label: str, classes: list[str], setting: str) -> str:
    if found := names_label(label, classes):
        return label if label in found else found[0]
    raise UserError(
        f"{setting} has '{label}', but no row has that label. {suggest(label, classes)}"
    )


def _order(
    name: str, classes: list[str], sizes: dict[str, int], positive: str | None
) -> tuple[list[str], str]:
    """Put the positive one of two classes last, and describe the task."""
    total = sum(sizes[label] for label in classes)
    task = f"Classification of '{name}' on {total:,} rows"
    if len(classes) > 2:
        if positive is not None:
            raise UserError(
                f"data.positive is '{positive}', but '{name}' has {len(classes)} classes: "
                f"{listed(classes)}. Remove the setting, or choose two in data.keep_labels."
            )
        return classes, f"{task} into {len(classes)} classes: {listed(classes, 10)}."
    if positive is not None:
        chosen = _find(positive, classes, "data.positive")
    else:
        yes = [label for label in classes if _plain_label(label) in _YES]
        if {"1", "2"} == set(map(_plain_label, classes)):
            yes = []  # Numbered classes, not no and yes.
        chosen = yes[0] if len(yes) == 1 else min(reversed(classes), key=sizes.__getitem__)
    other = classes[1 - classes.index(chosen)]
    share = sizes[chosen] / total
    task += f": the positive class is '{chosen}' ({share:.1%}), against '{other}'."
    return [other, chosen], task
