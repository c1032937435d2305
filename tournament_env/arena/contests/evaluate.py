"""One match: `te.evaluate` and `tournament arena`."""

from typing import Any

from tournament_env.arena.contests.match import (
    ROW_COLUMNS,
    Match,
    entrants_for,
    fill_seats,
)
from tournament_env.arena.jobs.runner import Folder, Progress, Runner
from tournament_env.arena.reports.result import Result
from tournament_env.arena.reports.rows import rows_if
from tournament_env.arena.statistics.tally import WIN_SCALE
from tournament_env.kit.layout import Layout
from tournament_env.kit.registry import Task


def evaluate(
    task: Task,
    agents: Any,
    games: int = 10_000,
    seed: int | None = 0,
    *,
    deals: str = "test",
    memory: str | list[str] | None = None,
    strict: bool = False,
    keep_rows: bool = True,
    workers: int = 1,
    ray: str | None = None,
    out: Folder | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Play exactly `games` games, each deal once in every rotation of the seats.

    `agents` has one for each seat, and the last fills the rest. `memory` is for those whose names
    give none. `options` are the task's. The result is the same for any `workers` (local cores) or
    `ray` (a cluster's address). The folder `out` gets the result, and the finished chunks from
    which the same call goes on after a stop. `progress(done, total)` is called after each chunk.
    """
    runner, layout = Runner("evaluate", workers, ray, out, progress), Layout(task, **options)
    entrants = entrants_for(fill_seats(agents, layout.players), layout, memory)
    match = Match(layout, entrants, games, seed, deals, strict=strict)
    rows = rows_if(keep_rows, [entrants], ROW_COLUMNS, match.games)
    (tally,) = runner.play([match], rows)
    summary = match.setting() | {
        "timeouts": float(tally.total("timeout") / match.games),
        "mean_decisions": float(tally.total("decisions") / match.games),
        "entrants": [match.standing(tally, role) for role in range(match.players)],
        "seats": [tally.mean(wins, WIN_SCALE).named("win_rate") for wins in tally["seat_win"].T],
    }
    return runner.result(summary, rows, [match])
