"""`tournament solve`."""

import tournament_env as te
from tournament_env.cli import common


def command(
    task: common.TaskName,
    players: common.Players = None,
    assignments: common.Assignments = None,
    as_json: common.AsJson = False,
) -> None:
    """Solve a game exactly, and keep the solution in the cache for the agent `optimal`."""
    options = common.task_options([task], assignments, players=players)
    with common.progress_bar("positions") as progress:
        solution = te.solve(task, progress=progress, **options)
    layout = solution.layout
    if as_json:
        game = {"task": layout.task, "env": layout.game.env_id, "options": layout.options}
        common.print_json(game | {"positions": solution.positions, "value": solution.value})
    else:
        print(
            f"{layout.game.env_id} has {solution.positions:,} positions with these options. "
            f"Under perfect play, the first seat's expected reward is {solution.value:+.6f}."
        )
