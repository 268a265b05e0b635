"""The studies of each level, run so that none can stop the pipeline."""

from collections.abc import Callable
from dataclasses import dataclass

from cvledger.engine.job import describe
from cvledger.studies.bias_variance import bias_variance
from cvledger.studies.choice_of_k import choice_of_k
from cvledger.studies.finding import Finding, Skipped, StudyResult, sentence
from cvledger.studies.finished_search import FinishedSearch
from cvledger.studies.fresh_splits import fresh_splits
from cvledger.studies.learning import learning_curve
from cvledger.studies.nested import nested
from cvledger.studies.optimism import optimism
from cvledger.studies.shift import shift


@dataclass(frozen=True)
class Study:
    find: Callable[[FinishedSearch], Finding]
    title: str
    question: str

    def run(self, search: FinishedSearch) -> StudyResult:
        try:
            finding = self.find(search)
        except Skipped as reason:
            finding = Finding(str(reason))
        except Exception as error:  # The user's own scorer, say, on rows that it did not expect.
            finding = Finding(sentence("This study failed", describe(error)))
        name = self.find.__name__
        return StudyResult(name, self.title, self.question, finding.conclusion, finding.chart)


_QUICK = [
    Study(learning_curve, "Learning curve", "Underfit or overfit? Would more data help?"),
    Study(
        shift,
        "Training against test rows",
        "Are they from one distribution, and if not, which columns differ?",
    ),
]
_SLOW = [
    Study(fresh_splits, "Fresh splits", "What if I had split differently: does the winner change?"),
    Study(optimism, "Optimism", "How much does a small data set flatter?"),
    Study(
        choice_of_k,
        "Number of folds",
        "What does the choice of k do to the estimate, its spread and its cost?",
    ),
    Study(bias_variance, "Bias and variance", "Where does the error come from?"),
    Study(
        nested,
        "Nested cross-validation",
        "Does the slow, classic estimate agree with the corrected score?",
    ),
]
STUDIES = {"quick": _QUICK, "full": [*_QUICK, *_SLOW]}
