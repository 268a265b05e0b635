"""Every setting, with its type, its default and its limits."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator


def _as_text(value: Any) -> Any:
    """YAML reads a column named 2024 or a label 1 as a number."""
    return value if value is None or isinstance(value, list | dict) else str(value)


def _as_list(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def seconds_in(duration: Any) -> float:
    """Read a time such as 90s, 10m or 1.5h."""
    found = re.fullmatch(r"(\d+\.?\d*) ?([smh])", str(duration))
    if not found or not float(found[1]):
        raise ValueError("give a time above 0 with its unit, such as 90s, 10m or 1.5h")
    return float(found[1]) * {"s": 1, "m": 60, "h": 3600}[found[2]]


def _as_duration(value: Any) -> Any:
    seconds_in(value)
    return value


Duration = Annotated[str, BeforeValidator(_as_duration)]
Text = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Text], BeforeValidator(_as_list)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=1, strict=True)]
Kind = Literal["number", "category", "text", "date", "identifier", "constant"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _share_or_count(value: Any) -> Any:
    if type(value) not in (int, float) or value < 0 or (value >= 1 and not isinstance(value, int)):
        raise ValueError("give a share below 1, such as 0.2, or a whole number of rows")
    return value


class DataConfig(Section):
    path: Text
    target: Text
    test_path: Text | None = None
    source: Text | None = None
    task: Literal["auto", "classification", "regression"] = "auto"
    id: Names = []
    group: Text | None = None
    time: Text | list[Text] | None = None
    calendar: bool = False
    weight: Text | None = None
    copies: Literal["obvious", "all"] = "obvious"
    text: Names = []
    drop: Names = []
    keep_labels: Names = []
    positive: Text | None = None
    encoding: str = "utf-8"
    sheet: Text | None = None
    column_names: Names = []
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    missing: Names = []
    columns: dict[Text, Kind] = {}

    @property
    def files(self) -> dict[str, str]:
        """The path of each file that is read, by its key."""
        return {"path": self.path} | ({"test_path": self.test_path} if self.test_path else {})


class SplitConfig(Section):
    method: Literal["stable", "random", "time", "column"] | None = None
    test_size: int | float = 0.2
    stratify: bool | None = None
    seed: Seed = 0
    cutoff: Text | None = None
    gap: Text | None = None
    column: Text | None = None
    test_value: Text = "test"

    _size = field_validator("test_size", mode="before")(_share_or_count)


class CVConfig(Section):
    scheme: Literal[
        "auto",
        "holdout",
        "kfold",
        "stratified_kfold",
        "repeated_kfold",
        "group_kfold",
        "time_series",
        "leave_one_out",
        "leave_p_out",
    ] = "auto"
    n_splits: Annotated[int, Field(ge=2)] | None = None
    n_repeats: Count | None = None
    shuffle: bool | None = None
    seed: Seed = 0
    validation_size: int | float | None = None
    p: Count | None = None
    gap: Text | None = None


class Recipe(Section):
    steps: dict[str, Any] = {}
    grid: dict[str, Any] | list[dict[str, Any]] = {}
    simpler: dict[str, Literal["low", "high"]] = {}
    log_target: bool | None = None


class Family(Recipe):
    """A pipeline and its grid. What stands under a task's name is added for that task."""

    classification: Recipe | None = None
    regression: Recipe | None = None


class SearchConfig(Section):
    metric: str | None = None
    also: Names = []
    select: Literal["best", "one_std_err"] = "best"
    strategy: Literal["grid", "race", "optuna"] = "grid"
    sample: Count | None = None
    sampler: dict[str, Any] | None = None
    time_limit: Duration | None = None
    fit_time_limit: Duration | None = None
    stopping_size: Annotated[float, Field(gt=0, lt=1)] | None = None
    accepted_leaks: Names = []
    tune_on_test_rows: bool = False
    seed: Seed = 0


class DecisionConfig(Section):
    threshold: float | str | None = "auto"


class TestConfig(Section):
    auto: bool = False
    budget: Count = 3
    candidates: Count | str = 1


class DiagnoseConfig(Section):
    level: Literal["none", "quick", "full"] = "quick"
    seed: Seed = 0


class TrackingConfig(Section):
    uri: str | None = None
    experiment: Annotated[Text, Field(min_length=1, max_length=250)] = "cvledger"
    sync: bool = True


class ComputeConfig(Section):
    n_jobs: int = -1
    scheduler: str | None = None
    cache_gb: Annotated[float, Field(ge=0)] = 2

    @field_validator("n_jobs")
    @classmethod
    def _some_workers(cls, value: int) -> int:
        if value == 0:
            raise ValueError("give a number of processes, or -1 for one on each core")
        return value


class ReleaseConfig(Section):
    refit_on_all: bool = False


class Config(Section):
    data: DataConfig
    split: SplitConfig = SplitConfig()
    cv: CVConfig = CVConfig()
    model: Annotated[dict[str, Family], Field(min_length=1)]
    search: SearchConfig = SearchConfig()
    decision: DecisionConfig = DecisionConfig()
    test: TestConfig = TestConfig()
    diagnose: DiagnoseConfig = DiagnoseConfig()
    release: ReleaseConfig = ReleaseConfig()
    tracking: TrackingConfig = TrackingConfig()
    compute: ComputeConfig = ComputeConfig()
