"""How often the winner wins again when the rows are split differently."""

from collections import Counter

import numpy as np

from cvledger.core.console import number
from cvledger.studies.reruns import reruns
from cvledger.studies.study import Chart, Finding, Series, Skipped, sentence
from cvledger.studies.subject import MOST_CANDIDATES, Subject


def fresh_splits(subject: Subject) -> Finding:
    winner = subject.winner
    rivals = sorted(set(subject.scored) - {winner}, key=lambda n: (-subject.scores[n], n))
    if not rivals:
        raise Skipped("This does not apply: with one candidate, the winner cannot change.")
    numbers = sorted([winner, *rivals[: MOST_CANDIDATES - 1]])
    table, runs = reruns(subject, numbers)
    wins = Counter(run.pick for run in runs)
    what = "fresh splits" if table.time is None else "shorter histories"
    if wins[winner] == len(runs):
        text = f"The winner does not change: it won all {len(runs)} searches on {what}"
    else:
        text = f"The winner can change: it won {wins[winner]} of {len(runs)} searches on {what}"
        leads = np.array([r.scores[r.pick] - r.scores[winner] for r in runs if r.pick != winner])
        if not np.isfinite(leads).all():
            text += ", and could not be scored in some"
        elif widest := np.abs(leads).max():
            text += f", and otherwise was within {number(widest)} of the pick's "
            text += subject.metric.title
        else:
            text += ", and otherwise tied with the pick"
    shown = [winner, *(number for number, _ in wins.most_common() if number != winner)]
    names = [subject.names[number] + " (winner)" * (number == winner) for number in shown]
    series = Series("searches won", names, [wins[number] for number in shown])
    return Finding(
        sentence(text, subject.sampled(table, numbers, "the best")),
        Chart("bars", "candidate", f"searches won, of {len(runs)}", [series]),
    )
