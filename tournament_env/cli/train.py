"""`tournament train`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tournament_env.cli.common import BoardFile, Players, given, print_table, progress_bar
from tournament_env.kit.table import MAX_PLAYERS


def _option(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, show_default=False, **settings)


def command(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="One of ours, such as dragons, or a TOML file.")
    ],
    seed: Annotated[int | None, _option("In place of the recipe's.")] = None,
    steps: Annotated[int | None, _option("The decisions to train for.")] = None,
    out: Annotated[Path | None, _option("The run's folder. Without it, runs/RECIPE.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    seeds: Annotated[int | None, _option("Train so many seeds, each into seed-N.")] = None,
    workers: Annotated[int, typer.Option(help="With --seeds, the local cores to use.")] = 1,
    ray: Annotated[str | None, _option("With --seeds, a Ray cluster's address.")] = None,
    device: Annotated[str | None, _option("A torch device, such as cuda.")] = None,
    forbid: Annotated[str | None, _option("Train a twin without attacks, or passes.")] = None,
    trust: Annotated[
        list[str] | None, _option("A module that the recipe may import.", metavar="MODULE")
    ] = None,
    players: Players = None,
    board: BoardFile = None,
) -> None:
    """Train an agent with PPO. The run's folder is then an agent wherever one is named."""
    from tournament_env import learn
    from tournament_env.policies.trained import agents_in

    if seeds is None and (workers != 1 or ray is not None):
        raise ValueError("--workers and --ray spread the runs of --seeds N. Give that too.")
    loaded = learn.load_recipe(recipe, trust=trust or ())
    changes = given(
        seed=seed,
        steps=steps,
        device=device,
        options=given(players=players, board=board) or None,
        network=given(forbid=forbid) or None,
    )
    marks = given(forbid=forbid and f"no-{forbid}", seed=seed).values()
    out = out or Path("runs", "-".join(map(str, [Path(recipe).stem, *marks])))
    try:
        with progress_bar("Training") as progress:
            settings = {"resume": resume, "progress": progress, **changes}
            if seeds is None:
                summaries = [learn.train(loaded, out, **settings)]
            else:
                summaries = learn.train_seeds(
                    loaded, out, seeds, workers=workers, ray=ray, **settings
                )
    except KeyboardInterrupt:
        if agents_in(out):
            print(f"Stopped. {out} holds the agent so far. Go on with --resume.", file=sys.stderr)
        raise

    columns = ["seed", "decisions", "seconds", "CPU seconds", "decisions a second", "env's share"]
    print_table(f"Trained into {out}", columns, [_row(summary) for summary in summaries])
    agent = out if seeds is None else out / f"seed-{summaries[0]['seed']}"
    print(f"\nMeasure it: {_arena_command(agent, board)}")


def _arena_command(agent: Path, board: str | None) -> str:
    from tournament_env.kit.layout import Layout
    from tournament_env.learn.recipe import read_recipe
    from tournament_env.learn.run import RECIPE

    recipe = read_recipe(agent / RECIPE)
    # A bare name might be that of a bot or a shipped agent.
    name = str(agent) if len(agent.parts) > 1 else f"./{agent}"
    words = ["tournament", "arena", recipe.task, name, *recipe.opponent_names]
    defaults = Layout(recipe.task, players=recipe.layout.players).options | {"players": MAX_PLAYERS}
    for option, value in recipe.layout.options.items():
        if value is False:
            words.append(f"--no-{option}")
        elif value != defaults[option]:
            shown = (board or "BOARD_FILE") if option == "board" else str(value)
            words += [f"--{option.replace('_', '-')}", shown]
    return shlex.join(words)


def _row(summary: dict[str, Any]) -> list[str]:
    counts = ("decisions", "seconds", "cpu_seconds", "decisions_per_second")
    return [
        str(summary["seed"]),
        *(f"{summary[key]:,.0f}" for key in counts),
        f"{summary['env_share']:.0%}",
    ]
