"""The headline in plain words, shared by the terminal, the reports and the audit."""

from dataclasses import dataclass

from cvledger.core.console import counted, number
from cvledger.core.predictions import Estimate
from cvledger.inference.verdict import Verdict
from cvledger.ledger.assessment import Assessment
from cvledger.ledger.pool import LOST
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


def tries_counted(assessment: Assessment) -> str:
    return counted(len(assessment.pool.tries), "try", "tries")


def searches_counted(assessment: Assessment) -> str:
    pool = assessment.pool
    text = counted(len(pool.searches), "search", "searches")
    return f"{text}, {pool.left_out.total():,} of them left out" if pool.left_out else text


def how_chosen(assessment: Assessment) -> str:
    record = assessment.record
    if len(record.candidates) == 1:
        return "the only candidate"
    chosen = "the best" if record.select == "best" else "the simplest near the best"
    counts = {"failed": record.failed, "stopped early": record.stopped}
    unranked = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return (
        f"{chosen} of {counted(len(record.candidates), 'candidate')}{unranked and f' ({unranked})'}"
    )


def headline(assessment: Assessment) -> list[Line]:
    record, metric, test = assessment.record, assessment.metric, assessment.test
    usage = f"{tries_counted(assessment)} in {searches_counted(assessment)}"
    direction = "lower" if metric.is_loss else "higher"
    lines = [
        Line("Winner", record.best.name, how_chosen(assessment)),
        Line("Metric", metric.title, f"{direction} is better"),
        Line("Baseline", score(metric, assessment.baseline), "a model that ignores the features"),
        Line("Best", score(metric, record.cv_best), "in cross-validation, luck included"),
        Line("Corrected", with_interval(metric, assessment.corrected), f"over {usage}"),
    ]
    if ahead := assessment.ahead:
        rank = assessment.pool.rank(record.best.key)
        remark = f"scores {score(metric, ahead.score)}; this winner ranks {rank:,} in the pool"
        lines.append(Line("Leader", ahead.leader.candidate.name, remark))
    if bought := assessment.bought:
        gain, scale = bought.corrected, record.cv_best
        low, high, value, apparent = (
            number(one, like=scale) for one in (gain.low, gain.high, gain.value, bought.apparent)
        )
        remark = f"the leader's since the first search, corrected; it appears to be {apparent}"
        lines.append(Line("Gain", f"{value} (95%: {low} to {high})", remark))
    looks = counted(assessment.test_looks, "look")
    if test and assessment.look:
        rows = counted(len(assessment.look.position), "row")
        lines.append(Line("Test", with_interval(metric, test), f"on {rows}; {looks} so far"))
        scale = max(abs(record.cv_best), abs(test.value))
        gap = number(record.cv_best - test.value, like=scale)
        lines.append(Line("Gap", gap, gap_in_words(assessment.verdict, scale)))
    elif assessment.outcome.key is None:
        lines.append(Line("Test", "none", "there is no test set"))
    else:
        lines.append(Line("Test", "withheld", f"{looks} so far"))
    if decision := assessment.decision:
        flags = f"flags {record.classes[1]}, by the rule {decision.rule.text}"
        lines.append(Line("Threshold", number(decision.threshold), flags))
        if decision.metric.name != metric.name:
            quoted = with_interval(decision.metric, decision.corrected)
            remark = "at that threshold, corrected"
            if decision.test:
                remark = f"at that threshold, on the test rows; corrected {quoted}"
                quoted = with_interval(decision.metric, decision.test)
            elif test:
                remark += "; its test score needs a look at this threshold"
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
        beyond = "and by far; only a worse one is a fault" if far else "which chance can explain"
        return f"the test score is better than the best, {beyond}"
    worse = "the test score is worse than the best"
    if parts[1] <= 0:
        return f"{worse}, by no more than the luck of selection ({luck})"
    noise = "{} is within chance" if rest == nothing else "chance allows {}"
    causes = {"selection explains {}": luck, noise: chance, "{} is unexplained": rest}
    listed = ", ".join(cause.format(size) for cause, size in causes.items() if size != nothing)
    return f"{worse}: {listed}" if listed else worse


def quoted_score(assessment: Assessment) -> tuple[str, Estimate]:
    """Return the name and the value of the score to quote."""
    test, corrected = assessment.test, assessment.corrected
    return ("test score", test) if test else ("corrected score", corrected)


def advice(assessment: Assessment) -> str:
    """Which score to quote, and what to try next."""
    if assessment.leaks:
        return f"There is no score to quote. {next_step(assessment)}"
    metric = assessment.metric
    which, estimate = quoted_score(assessment)
    quote = f"Quote the {which}, {metric.title} {with_interval(metric, estimate)}."
    return f"{quote} {next_step(assessment)}"


def next_step(assessment: Assessment) -> str:
    verdict, ahead = assessment.verdict, assessment.ahead
    if ahead and ahead.clearly and verdict.name != "unexplained_gap":
        return (
            f"Another search has a clearly better try, {ahead.leader.candidate.name}: "
            f"`cvledger promote {ahead.leader.key}` makes it the winner."
        )
    match verdict.name:
        case "suspected_leak":
            names = ", ".join(dict.fromkeys(leak.name for leak in assessment.leaks))
            ways = [leak.message for leak in assessment.leaks]
            if any(leak.kind in ("candidate", "feature") for leak in assessment.leaks):
                key = assessment.record.best.key
                ways.append(f"`cvledger discard {key} --reason TEXT` keeps this try from leading.")
            accept = (
                f"If you have checked that it is no leak, add {names} to search.accepted_leaks."
            )
            return " ".join([*ways, accept])
        case "no_signal":
            if assessment.test and assessment.test.low > (assessment.baseline or 0.0):
                return (
                    "The test score beats the baseline, but the corrected score cannot be told "
                    "from it: more training rows may help, and more tuning will not."
                )
            return (
                "The corrected score cannot be told from the baseline: "
                "more rows or better features may help, and more tuning will not."
            )
        case "test_withheld":
            return assessment.outcome.withheld or ""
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


def cautions(assessment: Assessment) -> list[str]:
    """What the ledger has to add to the headline."""
    pool, outcome = assessment.pool, assessment.outcome
    found = [
        ("The correction is incomplete. " if reason == LOST else "")
        + f"Outside the correction: {counted(count, 'earlier try', 'earlier tries')}, as {reason}."
        for reason, count in pool.left_out.items()
    ]
    if assessment.unmatched and len(pool.searches) == 1:
        earlier = counted(assessment.unmatched, "earlier search", "earlier searches")
        found.append(
            f"This project's history ({earlier}) matches none of these rows, so counting starts "
            "afresh. If they are the same rows with changed values, name their key in data.id."
        )
    if spent := assessment.newly_tuned_on:
        found.append(
            f"This search tuned on {counted(spent, 'row')} that earlier searches had held out. "
            "They can serve in no further look."
        )
    if outcome.rows_seen:
        found.append(f"Searches have tuned on {percent(outcome.rows_seen)} of the test rows.")
    if outcome.refused and assessment.test:
        more = counted(outcome.refused, "more look")
        found.append(f"test.budget ({outcome.budget}) left no room for {more}.")
    if assessment.most_looks > outcome.budget:
        found.append(
            f"Test rows have had {counted(assessment.most_looks, 'look')}, and test.budget is "
            f"{outcome.budget}: it was higher, or two clones looked at once. All are counted."
        )
    if outcome.missing:
        found.append(
            f"The repository's history has {counted(outcome.missing, 'look')} that this ledger "
            "lacks. They are counted, and no further look is granted until the ledger has them."
        )
    if rows := max((int(note.tag("n_rows")) for note in assessment.predicted), default=0):
        found.append(
            f"`cvledger predict` has predicted {counted(rows, 'test row')}. Scoring those "
            "predictions by hand is a look that the ledger cannot count."
        )
    if reason := pool.tries[assessment.record.best.key].discarded:
        found.append(f"The winner has been discarded: {reason}")
    if assessment.bought and assessment.bought.idle:
        found.append(
            f"The latest {counted(assessment.bought.idle, 'try', 'tries')} have bought nothing "
            "beyond luck. This is the moment to stop tuning, or to find more rows."
        )
    if outcome.withheld and not assessment.test and assessment.verdict.name != "test_withheld":
        found.append(outcome.withheld)
    return found


def in_the_terminal(assessment: Assessment, findings: list[str]) -> list[str]:
    lines = [*headline(assessment), Line("Verdict", assessment.verdict.name)]
    width = max(len(line.label) for line in lines) + 2
    return [
        *(
            f"{line.label:{width}}{line.value}{'  ' + line.remark if line.remark else ''}"
            for line in lines
        ),
        advice(assessment),
        *(f"Note: {note}" for note in [*cautions(assessment), *findings]),
    ]
