"""The best and the corrected score as tries accumulate, with the searches and the looks."""

from dataclasses import dataclass
from datetime import UTC, datetime
from math import isfinite

import numpy as np

from cvledger.core.chart import CORRECTED, LOOK, NEUTRAL, VALIDATION, Chart, Series, spaced
from cvledger.core.console import counted, number
from cvledger.inference.correction import history
from cvledger.ledger.assessment import Assessment
from cvledger.ledger.mlflow.runs import Entry
from cvledger.report.overview import score_label
from cvledger.report.summary import shortened

MOST_STEPS = 60


@dataclass(frozen=True)
class Step:
    tries: int
    best: float
    corrected: float


def steps(assessment: Assessment) -> list[Step]:
    """Follow the pool's leader: after searches, at tries that took the lead, and in between."""
    replay, shown = assessment.pool.replay(assessment.record.best.key)[0], assessment.metric.shown
    among = np.flatnonzero(
        [
            tried.key == assessment.record.best.key
            or not (tried.discarded or tried.leaks or tried.candidate.stopped)
            for tried in assessment.pool.members
        ]
    )
    lead = np.full(len(replay.scores), -np.inf)
    lead[among] = np.nan_to_num(replay.scores[among], nan=-np.inf)
    lead = np.maximum.accumulate(lead)
    records = np.flatnonzero(lead[1:] > lead[:-1]) + 2
    choices = replay.starts[1:], records, np.arange(1, len(lead) + 1)
    ends = {int(end) for choice in choices for end in choice[spaced(len(choice), MOST_STEPS)]}
    return [
        Step(tries, shown(best), shown(corrected))
        for tries, best, corrected in history(replay, sorted(ends), among)
        if isfinite(best)
    ]


def when(time: int) -> str:
    return datetime.fromtimestamp(time // 1000, UTC).strftime("%Y-%m-%d %H:%M")


def tries_after(assessment: Assessment) -> list[tuple[Entry, int]]:
    """Return each search of the pool with the number of tries in the correction by its end."""
    pool = assessment.pool
    reached = {tried.search.key: count for count, tried in enumerate(pool.members, 1)}
    found, tries = [], 0
    for entry in pool.searches:
        tries = reached.get(entry.key, tries)
        found.append((entry, tries))
    return found


def timeline_chart(assessment: Assessment, path: list[Step]) -> Chart:
    searches = tries_after(assessment)
    marks: dict[str, dict[int, list[str]]] = {"Search ends": {}, "Look at the test rows": {}}
    for place, (entry, tries) in enumerate(searches, 1):
        told = f"Search {place}: {when(entry.time)}, {shortened(entry.tag('user'), 40)}"
        marks["Search ends"].setdefault(tries, []).append(told)
    for look in assessment.looks:
        tries = max((tries for entry, tries in searches if entry.time <= look.time), default=0)
        told = f"Look: {when(look.time)}, {shortened(look.tag('reason'), 60)}"
        marks["Look at the test rows"].setdefault(tries, []).append(told)

    def rules(name: str, style: str) -> Series:
        places = list(marks[name])
        x = [places[n] for n in spaced(len(places), 400)]
        lists = [marks[name][tries] for tries in x]
        tips = ["\n".join(t[:3] + [f"and {len(t) - 3} more"] * (len(t) > 3)) for t in lists]
        return Series(name, x, kind="rules", style=style, tips=tips)

    last, error = path[-1], float(np.nan_to_num(assessment.corrected.error, posinf=0))
    if (baseline := assessment.baseline) is not None:
        # A hopeless first try would flatten the rest.
        path = [step for step in path if assessment.metric.shown(step.best) >= baseline] or path
    x = [step.tries for step in path]
    tips = [
        f"After {counted(step.tries, 'try', 'tries')}\n"
        f"Best: {number(step.best)}\nCorrected: {number(step.corrected)}"
        for step in path
    ]
    series = [
        Series("Best so far", x, [step.best for step in path], "steps", VALIDATION, tips=tips),
        Series("Corrected", x, [step.corrected for step in path], "steps", CORRECTED, tips=tips),
        rules("Search ends", NEUTRAL),
        rules("Look at the test rows", LOOK),
        Series("", x[-1:], [last.best], "points", VALIDATION, tips=tips[-1:]),
        Series("", x[-1:], [last.corrected], "points", CORRECTED, tips=tips[-1:]),
    ]
    return Chart(
        "The best score, and what it is worth",
        "Tries so far",
        score_label(assessment),
        [one for one in series if one.x],
        _conclusion(assessment, last),
        # So that a difference well within the error looks as small as it is.
        y_room=(last.corrected - error / 2, last.corrected + error / 2),
    )


def _conclusion(assessment: Assessment, last: Step) -> str:
    text = f"After {counted(last.tries, 'try', 'tries')} the best score is {number(last.best)}. "
    if number(last.best) == number(last.corrected):
        text += "It owes next to nothing to the luck of selection."
    else:
        text += f"Without the luck of selection it is {number(last.corrected)}."
    if number(last.best) != number(assessment.metric.shown(assessment.record.cv_best)):
        text += " The lines follow the leader of all tries, which is not this search's winner."
    if left_out := assessment.pool.left_out.total():
        text += f" Not drawn: {counted(left_out, 'try', 'tries')} outside the correction."
    return text
