"""This search's candidates in order, with those that tie with the winner, and their families."""

from collections import Counter
from dataclasses import dataclass
from math import inf

import numpy as np

from cvledger.core.chart import NEUTRAL, VALIDATION, WINNER, Chart, Kind, Series, spaced
from cvledger.core.console import number
from cvledger.core.evaluation import CandidateRecord
from cvledger.inference.comparison import ties
from cvledger.ledger.assessment import Assessment
from cvledger.ledger.records import SearchRecord
from cvledger.report.candidates import stopped_in_words
from cvledger.report.overview import score_label
from cvledger.report.summary import shortened

MOST_FAMILIES = 20
TIED = "cannot be told apart"


@dataclass(frozen=True)
class Ranked:
    """A candidate that was scored. Its scores are in people's sign."""

    rank: int
    number: int  # its place in the grid
    candidate: CandidateRecord
    validation: float
    train: float | None
    test: float | None
    winner: bool
    tied: bool


def rank_candidates(assessment: Assessment) -> list[Ranked]:
    """Return the candidates from the best down. None has a test score unless the winner has."""
    record, metric = assessment.record, assessment.metric
    scores = {
        number: score
        for number, candidate in enumerate(record.candidates)
        if not candidate.error and (score := candidate.scores[record.metric]) is not None
    }
    tests = assessment.candidate_tests
    tied = _tied(assessment)

    def shown(value: float | None) -> float | None:
        return None if value is None else metric.shown(value)

    ranked: list[Ranked] = []
    rank, previous = 0, inf
    for place, n in enumerate(sorted(scores, key=lambda n: (-scores[n], n != record.winner)), 1):
        rank, previous = rank if scores[n] == previous else place, scores[n]
        candidate = record.candidates[n]
        figures = metric.shown(scores[n]), shown(candidate.train_score), shown(tests.get(n))
        ranked.append(Ranked(rank, n, candidate, *figures, n == record.winner, n in tied))
    return ranked


def _tied(assessment: Assessment) -> set[int]:
    record, places = assessment.record, assessment.pool.places
    replay, _ = assessment.pool.replay(record.best.key)
    tries = {
        n: replay.number(places[key])
        for n, key in enumerate(record.tries)
        if assessment.pool.is_ranked(key)
    }
    marks = ties(replay, tries[record.winner], np.array(list(tries.values())))
    return {n for n, mark in zip(tries, marks, strict=True) if mark and n != record.winner}


def against_winner(ranked: list[Ranked]) -> list[str]:
    """Say how each compares. One can be better where search.select prefers a simpler winner."""
    rank = next(item.rank for item in ranked if item.winner)
    return [
        "winner" if i.winner else TIED if i.tied else "better" if i.rank < rank else "worse"
        for i in ranked
    ]


def ties_in_words(ranked: list[Ranked], record: SearchRecord) -> str:
    if not record.stopped:
        return _ties_among(ranked)
    rest = f"Of the rest: {_ties_among(ranked)}" if ranked[1:] else "Only the winner had all folds."
    return f"{stopped_in_words(record)} {rest}"


def _ties_among(ranked: list[Ranked]) -> str:
    others, counts = len(ranked) - 1, Counter(against_winner(ranked))
    if not others:
        return "There was one candidate, so nothing was chosen."
    if counts["worse"] == others:
        return "The winner is clearly better than every other candidate."
    which = f"{counts[TIED]:,} of the other {others:,} candidates cannot"
    if counts[TIED] == others:
        which = "No other candidate can"
    tied = f"{which} be told from the winner on these rows, so cost or simplicity may decide."
    better = f"The winner, chosen as simpler, is clearly behind {counts['better']:,} of the others."
    return " ".join([tied] * bool(counts[TIED]) + [better] * bool(counts["better"]))


def by_family(ranked: list[Ranked]) -> dict[str, list[Ranked]]:
    """Group the candidates. Each family's first is its best, or the winner, whose family leads."""
    families: dict[str, list[Ranked]] = {}
    for item in sorted(ranked, key=lambda item: not item.winner):
        families.setdefault(item.candidate.family, []).append(item)
    return families


def family_chart(assessment: Assessment, families: dict[str, list[Ranked]]) -> Chart | None:
    if len(families) < 2:
        return None
    listed = list(families.values())[:MOST_FAMILIES]
    others = [items[n] for items in listed for n in spaced(len(items), 40)]
    winner, *rivals = (items[0] for items in listed)

    def series(name: str, items: list[Ranked], kind: Kind, style: str) -> Series:
        x, y = [item.candidate.family for item in items], [item.validation for item in items]
        tips = [f"{item.candidate.name}: {number(item.validation)}" for item in items]
        return Series(name, x, y, kind, style, tips=tips)

    close = [
        family
        for family, items in list(families.items())[1:]
        if any(item.tied or item.rank < winner.rank for item in items)
    ]
    note = "The winner is clearly better than every candidate of the other families here."
    if close:
        names = shortened(" or ".join(close), 300)
        note = f"On these rows the winner is not clearly better than the best of {names}."
    if failed := {c.family for c in assessment.record.candidates} - families.keys():
        note += f" No candidate of {shortened(' or '.join(sorted(failed)), 300)} has a score."
    drawn = [
        series("Candidate", others, "cloud", NEUTRAL),
        series("Best of its family", rivals, "points", VALIDATION),
        series("Winner", [winner], "points", WINNER),
    ]
    return Chart("The families compared", "", f"Validation {score_label(assessment)}", drawn, note)
