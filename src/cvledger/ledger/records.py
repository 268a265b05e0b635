"""What the ledger keeps about a search and about a look, apart from the arrays."""

from typing import Any

from pydantic import BaseModel

from cvledger.config.grids import expand, plain_value, recipe_for
from cvledger.config.schema import Family
from cvledger.core.errors import UserError
from cvledger.core.evaluation import CandidateRecord
from cvledger.core.leaks import Leak
from cvledger.core.predictions import Estimate

FORMAT = 2
BROKEN_RULES = "broken"


def check_format(version: int, where: object) -> None:
    if version > FORMAT:
        raise UserError(
            f"{where} holds records of format {version}, and this cvledger reads up to {FORMAT}. "
            "Upgrade cvledger. Nothing was changed."
        )


class Origin(BaseModel):
    time: int  # milliseconds since 1970
    user: str
    commit: str
    project: str  # the repository's first commit
    dvc_experiment: str
    source: str = ""  # the script, notebook or file of predictions; empty for the pipeline


class Record(BaseModel):
    format: int = FORMAT
    key: str  # equal for exact repeats
    origin: Origin
    target: str
    classes: list[str]
    table: str  # digest of keys.bin
    rows: str  # digest of keys.bin and rows.npz together


class SearchRecord(Record):
    """One batch of a search. The pipeline's search is one batch; from Python, each call is."""

    data: str  # digest of the training rows' values
    metric: str
    select: str
    rule: str | None  # how the decision threshold is chosen
    folds: str  # in words
    rules: str  # the group and time rules that the folds obey
    slots: str = ""  # digest of the validation rows, their folds and their labels
    candidates: list[CandidateRecord]
    winner: int
    one_by_one: bool = False  # each candidate was chosen knowing the scores of those before it
    leaks: list[Leak] = []  # of the table and its split
    notes: list[str]
    warnings: dict[str, int]
    config: dict[str, Any]
    versions: dict[str, str]

    @property
    def best(self) -> CandidateRecord:
        return self.candidates[self.winner]

    @property
    def cv_best(self) -> float:
        return float(self.best.scores[self.metric])  # type: ignore[arg-type]

    @property
    def standing(self) -> tuple[bool, bool, float]:
        """Orders a search's batches: a score on leaking folds, or one that looks leaky, is last."""
        return self.rules != BROKEN_RULES, not self.best.leak, self.cv_best

    @property
    def failed(self) -> int:
        return sum(candidate.error is not None for candidate in self.candidates)

    @property
    def stopped(self) -> int:
        return sum(candidate.stopped is not None for candidate in self.candidates)

    @property
    def tries(self) -> list[str]:
        """A key for each candidate, empty where it failed."""
        return ["" if candidate.error else candidate.key for candidate in self.candidates]

    def leaks_of(self, candidate: CandidateRecord) -> list[Leak]:
        own = [Leak("candidate", candidate.family, candidate.leak)] if candidate.leak else []
        return [*self.leaks, *own]

    def spec_of(self, candidate: CandidateRecord) -> dict[str, Any] | None:
        """Return the family that rebuilds a candidate. Format 1 has it only among the settings."""
        if self.format > 1:
            return candidate.spec
        family = Family.model_validate(self.config["model"][candidate.family])
        recipe = recipe_for(family, "classification" if self.classes else "regression")
        wanted = {path: repr(value) for path, value in candidate.params.items()}
        for part in expand(recipe, candidate.family):
            grid = {
                path: [value for value in axis if repr(plain_value(value)) == wanted.get(path)][:1]
                for path, axis in part.items()
                if isinstance(axis, list)
            }
            if grid.keys() == wanted.keys() and all(grid.values()):
                return {"steps": recipe.steps, "grid": grid}
        return None


class Scoring(BaseModel):
    """What `cvledger score` showed. `answer` is held, better or worse, if there was a promise."""

    file: str
    scored_rows: int  # the look itself has only those that were not on record before
    metric: str
    score: Estimate
    promised: Estimate | None
    answer: str | None


class LookRecord(Record):
    search: str
    name: str
    reason: str
    tried: str = ""  # the key of the try that was refitted; format 1 has only its name
    threshold: float | None = None
    test: str = ""  # digest of the values of the whole test set
    threshold_of: str = ""  # the earlier look whose model this is, under another threshold
    against: str = ""  # the digest of a champion whose score on these rows it showed too
    scoring: Scoring | None = None  # of a look at new rows, whose `tried` is the model's digest
