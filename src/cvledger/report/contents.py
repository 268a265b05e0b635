"""What the page, the Markdown summary and the DVC plots share, worked out once."""

from dataclasses import dataclass
from typing import Any

from cvledger.ledger.assessment import Assessment
from cvledger.report.parameters import Sweep, edge_note, rising_note, sweeps
from cvledger.report.ranking import Ranked, by_family, rank_candidates
from cvledger.report.summary import cautions
from cvledger.report.timeline import Step, steps
from cvledger.studies.finding import StudyResult, read_results


@dataclass(frozen=True)
class Contents:
    assessment: Assessment
    split: dict[str, Any]
    ranked: list[Ranked]
    families: dict[str, list[Ranked]]
    sweeps: list[Sweep]
    steps: list[Step]
    studies: list[StudyResult]

    @property
    def cautions(self) -> list[str]:
        return [*cautions(self.assessment), *self.split["findings"]]

    @property
    def edges(self) -> list[str]:
        return list(filter(None, map(edge_note, self.sweeps)))

    @property
    def rising_edges(self) -> list[str]:
        return list(filter(None, (rising_note(self.assessment, sweep) for sweep in self.sweeps)))


def gather(
    assessment: Assessment,
    split: dict[str, Any],
    studies: list[dict[str, Any]],
) -> Contents:
    ranked = rank_candidates(assessment)
    families = by_family(ranked)
    along = list(sweeps(assessment, families))
    return Contents(
        assessment, split, ranked, families, along, steps(assessment), read_results(studies)
    )
