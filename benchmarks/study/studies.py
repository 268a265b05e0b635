"""Each study with its number of draws and its targets."""

from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.study import cost, looks, options, paired, pools, real, tuning, verdicts


@dataclass(frozen=True)
class Study:
    """`run(draws)` gives figures by case. A target is a range for a figure, in every case."""

    run: Callable[[int], dict[str, dict[str, float]]]
    draws: int
    targets: dict[str, tuple[float, float]] = field(default_factory=dict)
    contrasts: str | None = None
    """Cases whose names hold this text are there for contrast, and have no target."""

    def misses(self, results):
        return [
            (case, figure)
            for case, figures in results.items()
            if not (self.contrasts and self.contrasts in case)
            for figure, (low, high) in self.targets.items()
            if not low <= figures[figure] <= high
        ]


COVERS = {"coverage": (0.9, 1)}
GAPS = {
    f"{figure}, {size} test": target
    for size in ("small", "large")
    for figure, target in (("false gaps", (0, 0.07)), ("gaps found", (0.8, 1)))
}
STEPS = COVERS | {"width / plain": (0, 1.2)}
NOISE, SIGNAL = {"bias": (-0.035, 0.035)}, {"bias": (-0.02, 0.02)}
IMDB = {"bias": (-0.012, 0.005), "coverage": (0.93, 1), "width": (0, 0.11)}

STUDIES = {
    study.run.__name__: study
    for study in (
        Study(pools.beta, 2000, {"bias": (-0.012, 0.012)}),
        Study(pools.team, 100, {"bias": (-0.01, 0.01)}, contrasts="own search"),
        Study(pools.ranks, 200, COVERS),
        Study(tuning.steps_noise, 100, NOISE | STEPS),
        Study(tuning.steps_signal, 100, SIGNAL | STEPS),
        Study(tuning.options_noise, 50, NOISE | STEPS),
        Study(tuning.options_signal, 50, SIGNAL | STEPS),
        Study(tuning.mixed, 50, NOISE | STEPS),
        Study(tuning.no_steps, 20, {"moved by": (-0.01, 0.01)}),
        Study(tuning.changes, 100, {"bias": (-0.025, 0.025)}),
        Study(tuning.gains, 50, NOISE | COVERS),
        Study(options.folds, 200, COVERS),
        Study(options.metrics, 100, COVERS),
        Study(options.threshold, 150, COVERS),
        Study(looks.looks, 400, dict.fromkeys(["1 look", "best of 3", "best of 40"], (0.93, 1))),
        Study(paired.ties, 300, {"false alarms": (0, 0.07)}),
        Study(paired.against, 200, {"coverage": (0.93, 1)}),
        Study(verdicts.signal, 300, {"on noise": (0, 0.05)}),
        Study(cost.cost, 3, {"cost / search": (0, 1)}),
        Study(cost.scale, 1, {"GB": (0, 1.5)}),
        Study(real.tables, 200, COVERS | GAPS),
        Study(real.imdb, 100, IMDB | GAPS),
    )
}
