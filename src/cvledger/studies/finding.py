"""What a study finds, and how data/studies.json holds it."""

from dataclasses import dataclass, replace
from typing import Any

from cvledger.core.chart import Chart


class Skipped(Exception):
    """The study has no answer on this project. The message is its sentence."""


@dataclass(frozen=True)
class Finding:
    conclusion: str
    chart: Chart | None = None


@dataclass(frozen=True)
class StudyResult:
    """A finding, with the study that it came from."""

    name: str
    title: str
    question: str
    conclusion: str
    chart: Chart | None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"chart": self.chart and self.chart.to_json()}


def read_results(stored: list[dict[str, Any]]) -> list[StudyResult]:
    """Read data/studies.json. A chart that another version stored in another form is left out."""
    results = (StudyResult(**result) for result in stored)
    return [replace(result, chart=Chart.from_json(result.chart)) for result in results]


def sentence(text: str, *limits: str) -> str:
    """End a conclusion, with its limits or the first line of an error in brackets."""
    stated = "; ".join(limit.strip().splitlines()[0][:200].rstrip(".") for limit in limits if limit)
    return f"{text} ({stated})." if stated else f"{text}."
