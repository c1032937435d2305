"""The paired difference between two agents: `te.compare` and `tournament compare`."""

from typing import Any

from tournament_env.arena.contests.match import (
    ROW_COLUMNS,
    Match,
    entrants_for,
    layout_for,
    opponents_for,
)
from tournament_env.arena.jobs.runner import Folder, Progress, Runner
from tournament_env.arena.reports.result import Result
from tournament_env.arena.reports.rows import rows_if
from tournament_env.arena.statistics.tally import Tally
from tournament_env.kit.registry import Task


def compare(
    task: Task,
    first: Any,
    second: Any,
    opponents: Any = "saboteur",
    games: int = 10_000,
    seed: int | None = 0,
    *,
    deals: str = "test",
    keep_rows: bool = True,
    workers: int = 1,
    ray: str | None = None,
    out: Folder | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Measure how much better one agent is than another, on the same deals.

    Each plays `games` games against `opponents`. The result's `difference` is the first agent's
    result less the second's, with a paired interval. The other arguments are those of `evaluate`.
    """
    runner, layout = Runner("compare", workers, ray, out, progress), layout_for(task, options)
    field = opponents_for(opponents, layout)
    one, other = ([entrant, *field] for entrant in entrants_for([first, second], layout))
    match = Match(layout, one, games, seed, deals)
    matches = [match, Match(layout, other, games, match.seed, deals)]
    rows = rows_if(keep_rows, [one, other], ROW_COLUMNS, match.games)
    tallies = runner.play(matches, rows)
    summary = match.setting() | {
        "opponents": match.opponents(),
        "entrants": [each.solo(tally) for each, tally in zip(matches, tallies, strict=True)],
        "difference": paired_difference(match, *tallies),
    }
    return runner.result(summary, rows, matches)


def paired_difference(match: Match, first: Tally, second: Tally) -> dict[str, Any]:
    """Between the first entrants of two matches on the same deals."""
    difference: dict[str, Any] = {}
    for name, (column, (low, high)) in match.measures.items():
        gaps = first[column][:, 0] - second[column][:, 0]
        difference |= first.mean(gaps, (low - high, high - low)).named(name)
    return difference
