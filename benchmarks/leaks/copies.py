"""Copies that are planted in a real table, and those that are found in it as it is."""

import numpy as np
import pandas as pd

from benchmarks.leaks.drawn_tables import prepared


def _change_a_cell(frame, random):
    features, changed = frame.columns.drop("y"), frame.copy()
    column = random.choice(features, len(frame))
    for name in features:
        changed[name] = frame[name].mask(column == name, random.permutation(frame[name]))
    return changed


def _add_noise(frame, random):
    changed = frame.copy()
    for name, values in frame.drop(columns="y").select_dtypes("float").items():
        changed[name] = values + 0.01 * values.std() * random.normal(size=len(frame))
    return changed


def _round(frame, random):
    changed = frame.copy()
    for name in frame.drop(columns="y").select_dtypes("float"):
        changed[name] = frame[name].map("{:.3g}".format).astype(float)
    return changed


CHANGES = {
    "exact": lambda frame, random: frame,
    "another export date": lambda frame, random: frame.assign(exported="2024-06-30"),
    "one changed cell": _change_a_cell,
    "rounded to three digits": _round,
    "noise of 1%": _add_noise,
}


def shares_found(frame, setting):
    """Return the share of rows taken for copies, and of each kind of planted copy that is found."""
    random, n = np.random.default_rng(0), len(frame)
    table = prepared(frame, copies=setting).table
    shares = {"as it is": 1 - len(pd.unique(table.unit)) / n}
    frame = frame.assign(exported="2024-01-31")
    originals = random.choice(n, n // 4, replace=False)
    for name, change in CHANGES.items():
        planted = pd.concat([frame, change(frame.iloc[originals], random)])
        unit = prepared(planted, copies=setting).table.unit
        shares[name] = np.mean(unit[originals] == unit[n:])
    return shares
