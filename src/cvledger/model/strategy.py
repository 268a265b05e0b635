"""From search.strategy and a plan to that strategy's call."""

from collections.abc import Collection

from cvledger.config.schema import SearchConfig
from cvledger.engine.candidates import Candidate
from cvledger.model.plan import Plan
from cvledger.strategies import grid, optuna, race
from cvledger.strategies.scoreboard import Scoreboard


def follow_strategy(
    board: Scoreboard, plan: Plan, search: SearchConfig, barred: Collection[str]
) -> Plan:
    """Return the candidates put on the board. `barred` names those that cannot win."""
    if search.strategy == "optuna":
        return _proposed(board, plan, search)
    board.add(plan.candidates)
    if search.strategy == "race":
        race.run(board, [n for n, record in enumerate(plan.records) if record.name in barred])
    else:
        grid.run(board)
    return plan


def _proposed(board: Scoreboard, plan: Plan, search: SearchConfig) -> Plan:
    proposed = Plan([], [], plan.simpler)

    def build(number: int, point: optuna.Point) -> Candidate:
        candidate, record = plan.grids[number].candidate(point)
        proposed.candidates.append(candidate)
        proposed.records.append(record)
        return candidate

    spaces = [one.space for one in plan.grids]
    optuna.run(board, spaces, build, sampler=search.sampler, seed=search.seed)
    return proposed
