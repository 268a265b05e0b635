"""How often the winner wins again when the rows are split differently."""

from collections import Counter

import numpy as np

from cvledger.core.chart import Chart, Series
from cvledger.core.console import number
from cvledger.studies.finding import Finding, Skipped, sentence
from cvledger.studies.finished_search import MOST_CANDIDATES, FinishedSearch
from cvledger.studies.reruns import reruns


def fresh_splits(search: FinishedSearch) -> Finding:
    winner = search.winner
    rivals = sorted(set(search.scored) - {winner}, key=lambda n: (-search.scores[n], n))
    if not rivals:
        raise Skipped("This does not apply: with one candidate, the winner cannot change.")
    numbers = sorted([winner, *rivals[: MOST_CANDIDATES - 1]])
    table, runs = reruns(search, numbers)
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
            text += search.metric.title
        else:
            text += ", and otherwise tied with the pick"
    shown = [winner, *(number for number, _ in wins.most_common() if number != winner)]
    names = [search.names[number] + " (winner)" * (number == winner) for number in shown]
    series = Series("searches won", names, [wins[number] for number in shown], "bars")
    return Finding(
        sentence(text, search.sample_note(table, numbers, "the best")),
        Chart("Searches won", "candidate", f"searches won, of {len(runs)}", [series], legend=False),
    )
