"""reports/report.md: the summary for a pull request. It holds no time, so a rerun repeats it."""

from cvledger.core.console import number
from cvledger.report.contents import Contents
from cvledger.report.markdown import escaped, table
from cvledger.report.overview import verdict_in_words
from cvledger.report.ranking import against_winner, ties_in_words
from cvledger.report.summary import advice, headline, shortened
from cvledger.report.tables import failures

LEADERS = 5


def as_markdown(contents: Contents) -> str:
    assessment, record = contents.assessment, contents.assessment.record
    figures = [[line.label, line.value, line.remark] for line in headline(assessment)]
    compared = zip(contents.ranked, against_winner(contents.ranked), strict=True)
    candidates = [
        [
            str(item.rank),
            shortened(item.candidate.name, 200),
            number(item.validation),
            comparison,
        ]
        for place, (item, comparison) in enumerate(compared)
        if place < LEADERS or item.winner
    ]
    parts = [
        f"## Predicting {escaped(record.target)}",
        f"**{verdict_in_words(assessment)}** {escaped(advice(assessment))}",
        table(["", "", ""], [*figures, ["Verdict", assessment.verdict.name, ""]]),
        *_listed("Take note", [*contents.cautions, *record.notes, *contents.edges]),
        "### Leading candidates",
        ties_in_words(contents.ranked, contents.assessment.record),
        table(["Rank", "Candidate", "Validation", "Against the winner"], candidates),
        *_listed("Studies", [f"{study.title}: {study.conclusion}" for study in contents.studies]),
        *_listed("Failed fits", [f"{names}: {cause}" for names, cause in failures(record)]),
    ]
    return "\n\n".join(parts) + "\n"


def _listed(title: str, items: list[str]) -> list[str]:
    return [f"### {title}", "\n".join(f"- {escaped(item)}" for item in items)] if items else []
