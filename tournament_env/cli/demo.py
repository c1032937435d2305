"""`tournament demo`."""

import itertools
import shlex
from pathlib import Path
from typing import Annotated

import typer

from tournament_env.cli.common import Seed, given, print_table, progress_bar

OPPONENTS = ("random", "greedy", "saboteur")


def command(
    seed: Seed = 0,
    steps: Annotated[int | None, typer.Option(help="The decisions to train for.")] = None,
    games: Annotated[int, typer.Option(min=1, help="The games against each bot.")] = 10_000,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. Without it, a new one in runs/.")
    ] = None,
) -> None:
    """Train an agent for dragons from scratch, and measure it against the bots."""
    from tournament_env import learn
    from tournament_env.arena.contests.evaluate import evaluate
    from tournament_env.arena.reports.blocks import percent, signed, with_interval
    from tournament_env.learn.run import CURVE, TENSORBOARD, is_free

    names = (f"demo-{number}" if number > 1 else "demo" for number in itertools.count(1))
    out = out or next(filter(is_free, (Path("runs", name) for name in names)))
    recipe = learn.load_recipe("demo")
    print(f"Training a PPO agent for {recipe.task} into {out}. It takes a few minutes.", flush=True)
    with progress_bar("Training") as progress:
        summary = learn.train(recipe, out, progress=progress, **given(seed=seed, steps=steps))

    rows = []
    with progress_bar("Measuring") as progress:
        for index, bot in enumerate(OPPONENTS):
            result = evaluate(recipe.task, [out.absolute(), bot], games, keep_rows=False)
            agent = result["entrants"][0]
            wins, reward = (
                with_interval(agent, "win_rate", percent),
                with_interval(agent, "mean_reward", signed),
            )
            rows.append([f"three {bot} bots", wins, reward])
            progress((index + 1) * games, len(OPPONENTS) * games)

    print(f"\nTrained for {summary['decisions']:,} decisions in {summary['seconds']:.0f} s.\n")
    title = f"{games:,} unseen games each. Par is 25% of wins."
    print_table(title, ["against", "wins [95%]", "reward [95%]"], rows)
    folder = shlex.quote(str(out))
    print(
        f"\nThe learning curve is in {out / CURVE}.\n\nTry next:\n"
        f"  tournament arena {recipe.task} {folder}@last:16 saboteur@last:16   # with less memory\n"
        f"  tournament play {recipe.task} {folder}@last:8 --web   # play against it\n"
        "  tournament train maze   # another task; `tournament list` shows them all\n"
        f"  tensorboard --logdir {shlex.quote(str(out / TENSORBOARD))}"
    )
