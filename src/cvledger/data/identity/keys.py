"""Row identities as they are stored, and finding the rows of one table in another.

No digest of a single cell is kept. A row has a few sums S_j = sum over its columns c of
digest(cell) * x_c ** j, modulo 2 ** 64, where x_c comes from the column's name. Replacing each
S_j by S_(j+1) - x_c * S_j cancels column c at the price of one sum, so two tables can be compared
on the columns that stayed the same.
"""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from cvledger.core.digest import digest
from cvledger.data.identity.evidence import beyond_chance, collision_rate, same_labels, shared_share
from cvledger.data.identity.hashing import mix, multiplicity, occurrence

SKETCH = 32
EMPTY = np.uint32(2**32 - 1)
_MOST_GUESSES = 100
_MOST_COUNTERS = 5
_MOST_STORED_WORDS = 4_000_000


@dataclass(frozen=True, eq=False)
class RowKeys:
    """Digests for all rows of a prepared table."""

    identity: np.ndarray  # (rows,) what the stable split orders by
    origin: np.ndarray  # (1,) equal for tables whose identities were carried from the same one
    ids: np.ndarray  # (rows,) of data.id; (0,) without it
    sums: np.ndarray  # (sums, rows)
    tie: np.ndarray  # (rows,) a byte of the label, to pair rows that are otherwise equal
    columns: np.ndarray  # (columns,) x_c
    totals: np.ndarray  # (columns,) equal while a column has the same values
    values: np.ndarray  # (columns, SKETCH) the least digests of a column's distinct values
    pairs: np.ndarray  # (columns, SKETCH) the same for pairs of id and value

    def __len__(self) -> int:
        return len(self.identity)

    @cached_property
    def digest(self) -> str:
        """Equal for equal rows in equal order."""
        return digest(self.sums, self.ids)

    def trimmed(self) -> "RowKeys":
        """Return the keys with as many sums as the ledger has room for."""
        room = _MOST_STORED_WORDS // len(self) - 1 - bool(len(self.ids))
        return replace(self, sums=self.sums[: max(2, room)])

    def to_bytes(self) -> bytes:
        """Write the fields in order, each in NumPy's .npy format."""
        stream = io.BytesIO()
        for part in fields(self):
            np.save(stream, getattr(self, part.name), allow_pickle=False)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "RowKeys":
        """Read what `to_bytes` wrote. Damaged content raises ValueError."""
        stream = io.BytesIO(content)
        return cls(*(np.lib.format.read_array(stream, allow_pickle=False) for _ in fields(cls)))


def match_rows(old: RowKeys, new: RowKeys) -> np.ndarray:
    """Return each old row's index in `new`, or -1. No two old rows get the same index."""
    found = np.full(len(old), -1, np.int64)
    if len(old.ids) and len(new.ids):
        by_id = _pair(old.ids, new.ids, found)
        if _same_ids(old, new) or same_labels(old.tie[by_id >= 0], new.tie[by_id[by_id >= 0]]):
            return by_id
    if old.origin[0] == new.origin[0]:
        found = _pair(old.identity, new.identity, found)
    if (found >= 0).sum() == min(len(old), len(new)):
        return found
    return _match_values(old, new, found)


def _pair(old: np.ndarray, new: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Add the free rows with equal keys to `found`; among equal keys, first goes with first."""
    ours, theirs = np.flatnonzero(found < 0), _free(found, len(new))
    left, right = (mix(keys, occurrence(keys)) for keys in (old[ours], new[theirs]))
    _, here, there = np.intersect1d(left, right, assume_unique=True, return_indices=True)
    found = found.copy()
    found[ours[here]] = theirs[there]
    return found


def _free(found: np.ndarray, count: int) -> np.ndarray:
    free = np.ones(count, bool)
    free[found[found >= 0]] = False
    return np.flatnonzero(free)


def _overlap(ours: np.ndarray, theirs: np.ndarray, *, evidence: int = 1) -> float:
    """Estimate, from two sketches, the share of the smaller set that the larger one holds."""
    limit = min(ours[-1], theirs[-1], EMPTY - 1)
    left, right = (set(sketch[sketch <= limit].tolist()) for sketch in (ours, theirs))
    return len(left & right) / max(min(len(left), len(right)), evidence)


def _same_ids(old: RowKeys, new: RowKeys) -> bool:
    """Say whether equal ids mean equal rows. In unrelated tables numbered from 1 they do not."""
    evidence = min(12, len(old), len(new))
    ours, theirs = (keys.pairs[keys.pairs[:, evidence - 1] != EMPTY] for keys in (old, new))
    holders: dict[int, set[int]] = {}
    for index, sketch in enumerate(theirs.tolist()):
        for value in sketch[:evidence]:
            holders.setdefault(value, set()).add(index)
    agreeing = 0
    for sketch in ours:
        votes = Counter(i for value in sketch[:evidence].tolist() for i in holders.get(value, ()))
        for index, _ in votes.most_common(1):
            agreeing += _overlap(sketch, theirs[index], evidence=evidence) >= 0.85
    return agreeing >= max(1, min(len(ours), len(theirs)) / 4)


def _by_numbering(old: RowKeys, new: RowKeys, without: list[np.uint64]) -> float:
    """Return the share of rows that chance would match if one column merely counts them."""
    small, large = sorted((old, new), key=len)
    many = small.values[:, min(SKETCH, len(small)) - 1] != EMPTY
    counters = np.flatnonzero(many & ~np.isin(small.columns, without))
    if len(counters) > _MOST_COUNTERS:
        return 0
    sums, chances = small.sums[:, np.argsort(small.identity)[:5_000]], [0.0]
    for place in counters:
        column = small.columns[place]
        # Where no sum is left to find out how often the other columns agree, assume the worst.
        known = len(sums) >= len(without) + 2
        others = collision_rate(_view(sums, [*without, column])) if known else 0.5
        theirs = large.values[large.columns == column]
        comparable = len(theirs) and len(large) <= 4 * len(small)
        chances.append(others * (_overlap(small.values[place], theirs[0]) if comparable else 1))
    return max(chances)


def _cancel(sums: np.ndarray, columns: list[np.uint64]) -> np.ndarray:
    for column in columns:
        sums = sums[1:] - sums[:-1] * column
    return sums


def _view(sums: np.ndarray, without: list[np.uint64]) -> np.ndarray:
    """Return one key for each row, from all columns but these."""
    left = _cancel(sums[: len(without) + 2], without)
    return mix(mix(left[0]), left[-1])


def _suspects(old: RowKeys, new: RowKeys) -> tuple[list[np.uint64], int]:
    """Return the shared columns, likeliest to have changed first, and how many surely did."""
    shared, ours, theirs = np.intersect1d(old.columns, new.columns, return_indices=True)
    same = old.totals[ours] == new.totals[theirs]
    alike = np.array(
        [
            2 if equal else _overlap(old.values[i], new.values[j])
            for i, j, equal in zip(ours, theirs, same, strict=True)
        ]
    )
    # If most columns kept their totals, the rows are the same and any other total is a change.
    sure = (~same).sum() if 2 * same.sum() > len(same) else (alike < 0.5).sum()
    return list(shared[np.argsort(alike, kind="stable")]), int(sure)


def _guesses(old: RowKeys, new: RowKeys, depth: int) -> Iterator[list[np.uint64]]:
    """Yield sets of columns that may have changed, each leaving most columns to compare."""
    gone = list(np.setxor1d(old.columns, new.columns))
    suspects, sure = _suspects(old, new)
    narrower = min(len(old.columns), len(new.columns))
    room = min(depth - 1 - len(gone), len(suspects) - narrower // 2 - 1)
    if room >= 0:
        yield gone
    if 2 * sure > len(suspects):
        return
    for count in dict.fromkeys([sure, *range(1, room + 1)]):
        if 0 < count <= room:
            yield gone + suspects[:count]
    for count in dict.fromkeys([0, sure]):
        if count < room and len(suspects) <= _MOST_GUESSES:
            yield from ([*gone, *suspects[:count], one] for one in suspects[count + 1 :])


def _match_values(old: RowKeys, new: RowKeys, known: np.ndarray) -> np.ndarray:
    depth = min(len(old.sums), len(new.sums))
    ours, theirs = old.sums[:depth], new.sums[:depth]
    possible = min(len(old), len(new))

    def attempt(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return _pair(left, right, _pair(mix(left, old.tie), mix(right, new.tie), known))

    def related(left: np.ndarray, right: np.ndarray) -> bool:
        labelled = mix(left, old.tie), mix(right, new.tie)
        equal = len(old) == len(new) and labelled[0].sum() == labelled[1].sum()
        return equal or beyond_chance(left, right) or beyond_chance(*labelled)

    best, cancelled = known, None
    for without in _guesses(old, new, depth):
        left, right = _view(ours, without), _view(theirs, without)
        share = shared_share(left, right)
        if share < (0.05 if without else 1e-9) or not related(left, right):
            continue
        chance = _by_numbering(old, new, without)
        error = np.sqrt(chance * (1 - chance) / possible)
        if share < min(chance + max(5 * error, 0.5 * min(chance, 1 - chance)), 1):
            continue
        found = attempt(left, right)
        if (found >= 0).sum() > (best >= 0).sum() + (0.05 * possible if without else 0):
            best, cancelled = found, without
        if (best >= 0).sum() >= 0.9 * possible:
            break
    # The first sum does not depend on names, so it outlasts the renaming of any number of them.
    # It is blind to which column holds a value, so it serves only if it still tells rows apart.
    left, right = mix(ours[0]), mix(theirs[0])
    if (
        (best >= 0).sum() < possible / 2
        and shared_share(left, right) > 0.9
        and related(left, right)
    ):
        telling = multiplicity(ours[0]) == multiplicity(_view(ours, []))
        return attempt(left, right) if telling.mean() > 0.9 else best
    if cancelled is not None and len(cancelled) + 1 < depth:
        shared = np.setdiff1d(old.columns, np.array(cancelled, np.uint64))
        best = _match_mended(_cancel(ours, cancelled), _cancel(theirs, cancelled), shared, best)
    return best


def _match_mended(
    ours: np.ndarray, theirs: np.ndarray, columns: np.ndarray, found: np.ndarray
) -> np.ndarray:
    """Pair the few rows left over that differ in one cell, where no other row is as near."""
    lost, fresh = np.flatnonzero(found < 0), _free(found, theirs.shape[1])
    if not len(fresh) or not 0 < len(lost) <= max(3, 0.1 * len(found)) or len(columns) < 3:
        return found
    for column in columns:
        left, right = _view(ours[:, lost], [column]), _view(theirs[:, fresh], [column])
        if np.isin(left, right).any():
            left, right = _view(ours, [column]), _view(theirs, [column])
            if (multiplicity(left) == 1).mean() > 0.9:
                found = _pair(left, right, found)
    return found
