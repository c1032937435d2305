"""What a recipe learns, seed by seed, and what each of its settings is worth.

    python benchmarks/learning.py selfplay runs/learning
    python benchmarks/learning.py selfplay runs/learning --change "ppo.pass_cost = 0"

Runs that are in the folder already are used again. A change is one or more lines of TOML.
"""

import re
import tomllib
from pathlib import Path
from typing import Annotated

import typer
from tables import reward, table

import tournament_env as te
from tournament_env.learn import load_recipe, train

OWN_GAMES = 400


def main(
    recipe: str,
    folder: Path,
    change: Annotated[list[str] | None, typer.Option(help="Train with each in turn.")] = None,
    against: Annotated[list[str] | None, typer.Option(help="BOT, or BOT@MEMORY for all.")] = None,
    seeds: int = 3,
    steps: int | None = None,
    games: int = 20_000,
    deals: str = "test",
    threads: int = 0,
    trust: list[str] | None = None,
) -> None:
    loaded, rivals = load_recipe(recipe, trust=trust or ()), against or ["greedy", "saboteur"]
    loaded = loaded.replace(steps=steps or loaded.steps, threads=threads)
    options = loaded.layout.observed_options  # This leaves out a short clock for training.
    columns = ["Change", "Seed", *(f"Against `{rival}`" for rival in rivals)]
    print(table([*columns, "Own games: length", "Ended by the clock"], []), flush=True)
    for text in change or [""]:
        for seed in range(seeds):
            name = re.sub(r"[^\w.]+", "-", f"{Path(recipe).stem} {loaded.steps} {text} seed {seed}")
            run = (folder / name).absolute()
            train(loaded.replace(**tomllib.loads(text)), run, seed=seed, resume="auto")
            row = [f"`{'; '.join(text.splitlines())}`" if text else "none", seed]
            for rival in rivals:
                memory = rival.partition("@")[2] or None
                settings = {"memory": memory, "deals": deals, "keep_rows": False, **options}
                row.append(
                    reward(te.evaluate(loaded.task, [run, rival], games, **settings)["entrants"][0])
                )
            own = te.evaluate(loaded.task, [run], OWN_GAMES, deals=deals, **options)
            row += [f"{own['mean_decisions']:.0f}", f"{own['timeouts']:.1%}"]
            print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
