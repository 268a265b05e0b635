"""What the page, the Markdown summary and the DVC plots share, worked out once."""

from dataclasses import dataclass
from typing import Any

from cvledger.ledger.records import Files
from cvledger.ledger.standing import Standing
from cvledger.report.parameters import Sweep, edge_note, sweeps
from cvledger.report.ranking import Ranked, by_family, rank_candidates
from cvledger.report.summary import cautions
from cvledger.report.timeline import Step, steps
from cvledger.studies.finding import StudyResult, read_results


@dataclass(frozen=True)
class Contents:
    standing: Standing
    split: dict[str, Any]
    ranked: list[Ranked]
    families: dict[str, list[Ranked]]
    sweeps: list[Sweep]
    steps: list[Step]
    studies: list[StudyResult]

    @property
    def cautions(self) -> list[str]:
        return [*cautions(self.standing), *self.split["findings"]]

    @property
    def edges(self) -> list[str]:
        return list(filter(None, map(edge_note, self.sweeps)))


def gather(
    standing: Standing,
    looks: dict[int, Files],
    split: dict[str, Any],
    studies: list[dict[str, Any]],
) -> Contents:
    ranked = rank_candidates(standing, looks)
    families = by_family(ranked)
    along = list(sweeps(standing, families))
    return Contents(
        standing, split, ranked, families, along, steps(standing), read_results(studies)
    )
