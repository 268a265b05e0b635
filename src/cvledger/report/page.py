"""reports/report.html: one file, which loads nothing."""

from collections import Counter, defaultdict
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from cvledger.core.console import counted, printable
from cvledger.ledger.records import SearchRecord
from cvledger.report import overview, ranking, tables
from cvledger.report.contents import Contents
from cvledger.report.parameters import parameter_chart
from cvledger.report.summary import cautions, headline, next_step, percent, shortened
from cvledger.report.svg import draw
from cvledger.report.tested import on_the_test_rows
from cvledger.report.timeline import timeline_chart, when

MOST_SWEEPS, MOST_COLUMNS = 16, 40
_SEARCH_SETTINGS = ("data", "split", "cv", "model", "search", "decision")


def as_html(contents: Contents) -> str:
    assessment, record = contents.assessment, contents.assessment.record
    environment = Environment(
        loader=PackageLoader("cvledger.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"commands": _commands, "shortened": shortened, "percent": percent}
    environment.filters["breakable"] = _breakable
    environment.globals |= {"draw": draw, "counted": counted}
    page = environment.get_template("report.html.jinja").render(
        contents=contents,
        assessment=assessment,
        record=record,
        time=when(record.origin.time),
        verdict=overview.verdict_in_words(assessment),
        answers=overview.answers(assessment),
        next_step=next_step(assessment),
        cautions=cautions(assessment),
        scores=overview.score_chart(assessment),
        figures=headline(assessment)[2:],
        ties=ranking.ties_in_words(contents.ranked, record),
        stopped=tables.stopped(record),
        table=tables.candidate_rows(contents.ranked),
        families=ranking.family_chart(assessment, contents.families),
        parameters=[parameter_chart(assessment, sweep) for sweep in contents.sweeps[:MOST_SWEEPS]],
        timeline=timeline_chart(assessment, contents.steps),
        events=tables.events(assessment),
        tested=on_the_test_rows(assessment),
        columns=_columns(contents.split["kinds"]),
        failures=tables.failures(record),
        warnings=Counter(record.warnings).most_common(tables.MOST_CAUSES),
        settings=_settings(record),
    )
    return printable(page)


def _commands(sentence: str) -> Markup:
    """Set what stands between backticks as code. For cvledger's own sentences alone."""
    parts = enumerate(sentence.split("`"))
    return Markup().join(Markup("<code>%s</code>") % t if n % 2 else escape(t) for n, t in parts)


def _breakable(name: str) -> Markup:
    """Let a line break after a candidate's family."""
    return escape(name).replace("(", Markup("<wbr>("), 1)


def _columns(kinds: dict[str, str]) -> dict[str, str]:
    grouped = defaultdict(list)
    for name, kind in kinds.items():
        grouped[kind].append(shortened(name, 80))
    return {
        f"{kind.capitalize()} ({len(names):,})": ", ".join(names[:MOST_COLUMNS])
        + ", …" * (len(names) > MOST_COLUMNS)
        for kind, names in grouped.items()
    }


def _settings(record: SearchRecord) -> str:
    """Return the settings that the search rests on. A source's address may hold a token."""
    settings: dict[str, Any] = {k: v for k, v in record.config.items() if k in _SEARCH_SETTINGS}
    settings["data"] = {k: v for k, v in settings["data"].items() if k != "source"}
    text = yaml.safe_dump(
        settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=85
    )
    return shortened(text, 40_000)
