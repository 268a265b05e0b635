"""The headline in plain words, shared by the terminal, the reports and the audit."""

from dataclasses import dataclass

from cvledger.core.console import counted, number
from cvledger.core.predictions import Estimate
from cvledger.inference.verdict import Verdict
from cvledger.ledger.outcome import NO_TEST_SET
from cvledger.ledger.pool import LOST
from cvledger.ledger.standing import Standing
from cvledger.metrics.metric import Metric


@dataclass(frozen=True)
class Line:
    label: str
    value: str
    remark: str = ""


def percent(share: float) -> str:
    return f"{share:.0%}" if 0.1 <= share < 0.995 or share in (0, 1) else f"{share:.1%}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def score(metric: Metric, value: float | None) -> str:
    return "none" if value is None else number(metric.shown(value))


def interval(metric: Metric, estimate: Estimate) -> str:
    low, high = sorted([metric.shown(estimate.low), metric.shown(estimate.high)])
    return f"{number(low)} to {number(high)}"


def with_interval(metric: Metric, estimate: Estimate) -> str:
    return f"{score(metric, estimate.value)} (95%: {interval(metric, estimate)})"


def usage(standing: Standing) -> str:
    """How often the validation rows have been used."""
    pool = standing.pool
    searches = counted(len(pool.searches), "search", "searches")
    text = f"{counted(pool.tries, 'try', 'tries')} in {searches}"
    return f"{text}, {pool.left_out.total():,} of them left out" if pool.left_out else text


def headline(standing: Standing) -> list[Line]:
    record, metric, test = standing.record, standing.metric, standing.test
    chosen = "the best" if record.select == "best" else "the simplest near the best"
    among = counted(len(record.candidates), "candidate")
    among += f" ({record.failed:,} failed)" if record.failed else ""
    rivals = len(record.candidates) > 1
    direction = "lower" if metric.is_loss else "higher"
    lines = [
        Line(
            "Winner", record.best.name, f"{chosen} of {among}" if rivals else "the only candidate"
        ),
        Line("Metric", metric.title, f"{direction} is better"),
        Line("Baseline", score(metric, record.baseline), "a model that ignores the features"),
        Line("Best", score(metric, record.cv_best), "in cross-validation, luck included"),
        Line("Corrected", with_interval(metric, standing.corrected), f"over {usage(standing)}"),
    ]
    looks = counted(len(standing.history.looks), "look")
    if test and standing.look:
        rows = counted(len(standing.look.position), "row")
        lines.append(Line("Test", with_interval(metric, test), f"on {rows}; {looks} so far"))
        scale = max(abs(record.cv_best), abs(test.value))
        gap = number(record.cv_best - test.value, like=scale)
        lines.append(Line("Gap", gap, gap_in_words(standing.verdict, scale)))
    elif standing.outcome.withheld == NO_TEST_SET:
        lines.append(Line("Test", "none", "there is no test set"))
    else:
        lines.append(Line("Test", "withheld", f"{looks} so far"))
    if decision := standing.decision:
        flags = f"flags {record.classes[1]}, by the rule {decision.rule.text}"
        lines.append(Line("Threshold", number(decision.threshold), flags))
        if decision.metric.name != metric.name:
            remark = "at that threshold, corrected"
            if decision.test:
                remark += f"; test {with_interval(decision.metric, decision.test)}"
            quoted = with_interval(decision.metric, decision.corrected)
            lines.append(Line(decision.metric.title, quoted, remark))
    return lines


def gap_in_words(verdict: Verdict, scale: float) -> str:
    """Say which way the test score lies from the best, and why. `scale` is the scores' size."""
    parts = [part or 0.0 for part in (verdict.selection, verdict.noise, verdict.unexplained)]
    luck, chance, rest = (number(abs(part), like=scale) for part in parts)
    nothing = number(0.0, like=scale)
    if number(abs(sum(parts)), like=scale) == nothing:
        return "the test score equals the best"
    if sum(parts) < 0:
        # The verdict's noise is all that chance allows, wherever something is left unexplained.
        far = parts[2] and sum(parts) < parts[1]
        beyond = "by more than chance explains" if far else "which chance can explain"
        return f"the test score is better than the best, {beyond}"
    worse = "the test score is worse than the best"
    if parts[1] <= 0:
        return f"{worse}, by no more than the luck of selection ({luck})"
    noise = "{} is within chance" if rest == nothing else "chance allows {}"
    causes = {"selection explains {}": luck, noise: chance, "{} is unexplained": rest}
    listed = ", ".join(cause.format(size) for cause, size in causes.items() if size != nothing)
    return f"{worse}: {listed}" if listed else worse


def quoted_score(standing: Standing) -> tuple[str, Estimate]:
    """Return the name and the value of the score to quote."""
    test, corrected = standing.test, standing.corrected
    return ("test score", test) if test else ("corrected score", corrected)


def advice(standing: Standing) -> str:
    """Which score to quote, and what to try next."""
    metric = standing.metric
    which, estimate = quoted_score(standing)
    quote = f"Quote the {which}, {metric.title} {with_interval(metric, estimate)}."
    return f"{quote} {next_step(standing)}"


def next_step(standing: Standing) -> str:
    verdict = standing.verdict
    match verdict.name:
        case "no_signal":
            if standing.test and standing.test.low > (standing.record.baseline or 0.0):
                return (
                    "The test score beats the baseline, but the corrected score cannot be told "
                    "from it: more training rows may help, and more tuning will not."
                )
            return (
                "The corrected score cannot be told from the baseline: "
                "more rows or better features may help, and more tuning will not."
            )
        case "test_withheld":
            return standing.outcome.withheld or ""
        case "unexplained_gap":
            return (
                "The gap is wider than selection and chance explain: look for a leak in the folds "
                "(data.group, data.time), or for test rows that differ from the training rows."
            )
        case _:
            agreement = "The test rows bear out the corrected score"
            if verdict.unexplained:
                agreement = "The test rows beat the corrected score, which errs towards caution"
            return (
                f"{agreement}. To do better, add rows or features, "
                "and judge them by the corrected score before the next look."
            )


def cautions(standing: Standing) -> list[str]:
    """What the ledger has to add to the headline."""
    pool, outcome = standing.pool, standing.outcome
    found = [
        ("The correction is incomplete. " if reason == LOST else "")
        + f"Outside the correction: {counted(count, 'earlier try', 'earlier tries')}, as {reason}."
        for reason, count in pool.left_out.items()
    ]
    if standing.history.unmatched and len(pool.searches) == 1:
        earlier = counted(standing.history.unmatched, "earlier search", "earlier searches")
        found.append(
            f"This project's history ({earlier}) matches none of these rows, so counting starts "
            "afresh. If they are the same rows with changed values, name their key in data.id."
        )
    if spent := standing.history.newly_tuned_on():
        found.append(
            f"This search tuned on {counted(spent, 'row')} that earlier searches had held out. "
            "They can serve in no further look."
        )
    if outcome.rows_seen:
        found.append(f"Searches have tuned on {percent(outcome.rows_seen)} of the test rows.")
    if outcome.refused and standing.test:
        more = counted(outcome.refused, "more look")
        found.append(f"test.budget ({outcome.budget}) left no room for {more}.")
    if outcome.withheld and standing.verdict.name == "no_signal":
        found.append(outcome.withheld)
    return found


def in_the_terminal(standing: Standing, findings: list[str]) -> list[str]:
    lines = [*headline(standing), Line("Verdict", standing.verdict.name)]
    width = max(len(line.label) for line in lines) + 2
    return [
        *(
            f"{line.label:{width}}{line.value}{'  ' + line.remark if line.remark else ''}"
            for line in lines
        ),
        advice(standing),
        *(f"Note: {note}" for note in [*cautions(standing), *findings]),
    ]
