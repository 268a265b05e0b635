"""What the rows show about leaks: the split that they call for, and the faults of theirs."""

from dataclasses import dataclass, replace

import numpy as np

from cvledger.core.leaks import Leak
from cvledger.data.reading.limits import MAX_EMPTY_SHARE
from cvledger.data.reading.names import listed
from cvledger.data.splitting.drift import Drift, find_clocks, find_drift
from cvledger.data.splitting.giveaways import find_giveaways, find_row_numbers
from cvledger.data.splitting.groups import Group, find_group, given_group, is_named
from cvledger.data.splitting.likeness import Likeness, level_codes, target_scores
from cvledger.data.splitting.parted_copies import find_parted_copies
from cvledger.data.table import Table

_FEWEST_ROWS = 20
# A z of 3.7 comes once in 10,000 by chance, and a table gets some tens of tests. A verdict needs
# more than a choice does, so that a split which `init` has let stand is not then called a leak.
_TO_CHOOSE = Likeness(share=0.03, z=3.7)
_TO_SUSPECT = Likeness(share=0.06, z=4.2)


@dataclass(frozen=True)
class Choice:
    """A value for data.time or data.group, and the evidence for it."""

    setting: str
    columns: list[str]
    reason: str

    @property
    def value(self) -> str | list[str]:
        return self.columns if len(self.columns) > 1 else self.columns[0]


def choose_split(table: Table, *, only_leaks: bool = False) -> list[list[Choice]]:
    """Return the ways to split a table that has neither a time nor a group, the best first.

    A way may still be refused, if many rows have no value for it. With `only_leaks` it takes as
    much evidence as `find_leaks` does.
    """
    rows = _without_copies(table)
    if len(rows) < _FEWEST_ROWS:
        return []
    bar = _TO_SUSPECT if only_leaks else _TO_CHOOSE
    found = _dependences(rows, bar)
    if not found and len(rows) < len(table):
        # A patient's visits may pass for copies, and a later visit need not. Copies make the
        # levels of any column alike, so only its name can tell.
        unnamed = {name for name in table.schema.kinds if not is_named(name)}
        group = find_group(table, target_scores(table), bar, unnamed)
        found = [group] if group else []
    options = [[_choice(each, table)] for each in found]
    # Time lets a group recur, so a group that is a feature can stay one. Any other is named as
    # well, for the intervals to count its rows as one.
    if len(found) == 2 and isinstance(found[1], Group) and found[1].name not in table.X:
        options.insert(0, options[0] + options[1])
    return options


def find_leaks(train: Table) -> list[Leak]:
    """Return what would make scores under the table's split too good to be true."""
    rows, schema = _without_copies(train), train.schema
    if len(rows) < _FEWEST_ROWS:
        return []
    leaks, group = find_parted_copies(train), _group_levels(rows)
    if schema.time is not None:
        if recurring := _recurring_targets(rows):
            group = recurring.levels
            message = (
                f"Each '{recurring.name}' has one '{schema.target}', and recurs on both sides of "
                f"the split by time. Set data.group to '{recurring.name}' and remove data.time, "
                "or keep one row of each."
            )
            leaks.append(Leak("group", recurring.name, message))
    else:
        found = _dependences(rows, _TO_SUSPECT)
        group = next((each.levels for each in found if isinstance(each, Group)), None)
        if found and schema.group is not None and isinstance(found[0], Group):
            found = []  # The split is the best there is, so a date is judged as any feature.
        leaks += [_parted(each, train) for each in found[:1]]
        if drift := next((each for each in found if isinstance(each, Drift)), None):
            # Series that share a trend look like each other until time orders them.
            others = {n: k for n, k in schema.features.items() if n not in drift.clock.columns}
            rows = replace(rows, time=drift.clock.moments, schema=replace(schema, features=others))
    features = {
        each.name: f"'{each.name}' alone gives '{schema.target}' away. If it is not known when a "
        "prediction is needed, add it to data.drop."
        for each in find_giveaways(rows, group)
        if each.certain
    }
    for name in features:
        if schema.features[name] == "date" and schema.time is None:
            features[name] += " If the model is to predict later rows, name it in data.time."
    for name in find_row_numbers(rows):
        features[name] = (
            f"'{name}' numbers the rows of a file that is sorted by '{schema.target}'. "
            "Add it to data.drop."
        )
    named = {leak.name for leak in leaks}
    return leaks + [Leak("feature", n, text) for n, text in features.items() if n not in named]


def find_warnings(train: Table) -> list[str]:
    """Return what deserves a glance, but does not put the score in doubt."""
    rows = _without_copies(train)
    if len(rows) < _FEWEST_ROWS:
        return []
    notes = [] if train.schema.classes else _far_out(train)
    if close := [g.name for g in find_giveaways(rows, _group_levels(rows)) if not g.certain]:
        notes.append(
            f"A single feature predicts '{train.schema.target}' very well: {listed(close)}. "
            "Check that it is known when a prediction is needed."
        )
    return notes


def _without_copies(table: Table) -> Table:
    """Copies share their time, their group and their target, which would pass for a dependence."""
    first = np.unique(table.copies, return_index=True)[1]
    return table if len(first) == len(table) else table.take(np.sort(first))


def _group_levels(table: Table) -> np.ndarray | None:
    return None if table.group_digest is None else level_codes(table.group_digest)


def _dependences(table: Table, bar: Likeness) -> list[Group | Drift]:
    """Return the group and the time that make rows alike, the one to split by first.

    If the table has a data.group, that is the group.
    """
    scores, clocks = target_scores(table), find_clocks(table)
    times = {name for clock in clocks for name in clock.columns}
    group = given_group(table, scores) or find_group(table, scores, bar, times)
    drift = find_drift(table, scores, bar, clocks, None if group is None else group.levels)
    if group is None or drift is None:
        return [each for each in (group, drift) if each is not None]
    # Under a split by time a group recurs, which is fair unless it brings its target along.
    slight = drift.likeness.share < group.likeness.share / 10
    return [group, drift] if slight or group.one_target else [drift, group]


def _choice(found: Group | Drift, table: Table) -> Choice:
    alike = f"are alike in '{table.schema.target}' (correlation {found.likeness.share:.2f})"
    if isinstance(found, Group):
        return Choice("group", [found.name], f"rows of one '{found.name}' {alike}")
    columns = found.clock.columns
    return Choice("time", columns, f"rows close in {listed(columns)} {alike}")


def _parted(found: Group | Drift, table: Table) -> Leak:
    choice = _choice(found, table)
    name = choice.columns[0]
    value = f"'{name}'" if len(choice.columns) == 1 else f"[{', '.join(choice.columns)}]"
    harm = "puts them on both sides" if isinstance(found, Group) else "trains on their future"
    message = f"The {choice.reason}, and the split {harm}. Set data.{choice.setting} to {value}"
    if found.empty_share > MAX_EMPTY_SHARE:
        message += ", and fill in or remove the rows that have no value there"
    if table.schema.group is not None:
        message += f". One '{table.schema.group}' may then be on both sides"
    return Leak("group" if isinstance(found, Group) else "time", name, f"{message}.")


def _recurring_targets(table: Table) -> Group | None:
    """Return a group with one target each, if late rows' groups often have earlier rows."""
    times = {*(table.schema.time_units or ()), str(table.schema.time)}
    group = find_group(table, target_scores(table), _TO_SUSPECT, times)
    if group is None or not group.one_target:
        return None
    time = np.asarray(table.time)
    late = time >= np.quantile(time, 0.8)
    return group if np.isin(group.levels[late], group.levels[~late]).mean() > 0.2 else None


def _far_out(train: Table) -> list[str]:
    """Name a value of the target that lies further from the rest than twice their range."""
    y = np.sort(train.y)
    return [
        f"One row's '{train.schema.target}' is {value:g}, and the others run from {rest[0]:g} to "
        f"{rest[-1]:g}. That row dominates the score. Correct it if it is a mistake."
        for value, rest in ((y[0], y[1:]), (y[-1], y[:-1]))
        if 0 < 2 * np.ptp(rest) < np.abs(rest - value).min()
    ]
