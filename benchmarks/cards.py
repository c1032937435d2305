"""Ship a recipe's best seed into agents/, with a card that reports every seed.

    tournament train dragons --seeds 3 --out runs/dragons
    python benchmarks/cards.py runs/dragons

The seed is chosen on validation deals. Every figure on the card is from test deals.
"""

import shutil
from pathlib import Path
from typing import Any

import typer
from tables import reward, table, wins

import tournament_env as te
from tournament_env.arena.reports.blocks import with_interval
from tournament_env.learn import load_recipe
from tournament_env.learn.curve import plot_curves
from tournament_env.learn.folder import CURVE, KEPT, RECIPE, read_summary
from tournament_env.learn.recipe import Recipe
from tournament_env.policies.trained import DESCRIPTION, WEIGHTS
from tournament_env.speed.timing import machine
from tournament_env.support.files import write_text

AGENTS = Path(__file__).parents[1] / "agents"
GAMES, VALIDATION_GAMES = 20_000, 6000


def measure(name: str, recipe: Recipe, run: Path, deals: str) -> dict[str, dict[str, Any]]:
    """The run's standing in each of the tests that its kind of agent is given."""
    if recipe.network.core:
        tier = name.removeprefix("recurrent-")
        return {recipe.opponent_names[0]: te.benchmark(run, tier, deals=deals)["tiers"][tier]}
    options = recipe.layout.observed_options  # This leaves out a short clock for training.
    games = GAMES if deals == "test" else VALIDATION_GAMES
    return {
        rival: te.evaluate(recipe.task, [run, rival], games, deals=deals, **options)["entrants"][0]
        | {"games": games}
        for rival in (*recipe.opponent_names, *recipe.pool.agents)
    }


def result_rows(seed: str, results: dict[str, dict[str, Any]]) -> list[list[str]]:
    return [
        [seed, f"`{rival}`", f"{each['games']:,}", wins(each), reward(each)]
        + ([with_interval(each, "score", "{:.3f}".format)] if "score" in each else [])
        for rival, each in results.items()
    ]


def card(agent: str, name: str, recipe: Recipe, runs: list[Path], best: Path) -> str:
    summaries = [read_summary(run) for run in runs]
    start = (
        f"It imitates `{recipe.teacher.bot}`, less and less, for its first "
        f"{recipe.teacher.steps:,} decisions."
        if recipe.teacher.bot
        else "It learns from scratch."
    )
    costs = [
        [s["seed"], f"{s['decisions']:,}", f"{s['parameters']:,}", f"{s['cpu_seconds']:.0f}"]
        for s in summaries
    ]
    results = [
        row
        for run, summary in zip(runs, summaries, strict=True)
        for row in result_rows(
            f"{summary['seed']}{' (shipped)' * (run == best)}", measure(name, recipe, run, "test")
        )
    ]
    columns = ["Seed", "Against", "Games", "Wins", "Reward", "Benchmark score"][: len(results[0])]
    choice = " The shipped seed had the best reward on validation deals." * (len(runs) > 1)
    kept = f"\n![What it keeps]({KEPT})\n" * (best / KEPT).exists()
    return f"""# `{agent}` for `{recipe.task}` at {recipe.layout.players} players

Its memory is `{recipe.memory}`. {start} The [recipe]({RECIPE}) has every setting.

```sh
tournament train {name} --seeds {len(runs)} --out runs/{name}
python benchmarks/cards.py runs/{name}
```

Each seed trained on an {machine()["processor"]}.

{table(["Seed", "Decisions", "Parameters", "CPU seconds"], costs)}

These are test deals of seed 0, with 95% intervals.{choice}

{table(columns, results)}

![The learning curves]({CURVE})

Their points are in [curve.csv](curve.csv).
{kept}"""


def main(folders: list[Path]) -> None:
    """Each folder is named after its recipe, and holds seed-0 and so on."""
    for folder in folders:
        name, runs = folder.name, sorted(folder.glob("seed-*"))
        recipe, kind = load_recipe(runs[0] / RECIPE), name.partition("-")[0]
        agent = f"ppo-{kind}" if kind in ("recurrent", "slots") else "ppo"

        def merit(run: Path, name: str = name, recipe: Recipe = recipe) -> float:
            results = measure(name, recipe, run, "validation").values()
            return sum(each["mean_reward"] for each in results)

        best = max(runs, key=merit) if len(runs) > 1 else runs[0]
        text = card(agent, name, recipe, runs, best)
        home = AGENTS / agent / name.removeprefix(f"{kind}-" * (agent != "ppo"))
        home.mkdir(parents=True, exist_ok=True)
        for file in (DESCRIPTION, WEIGHTS, RECIPE, KEPT):
            if (best / file).exists():
                shutil.copy(best / file, home)
        plot_curves({run.name: run for run in runs}, home / CURVE)  # And its points, as CSV.
        write_text(home / "README.md", text)
        print(text, flush=True)


if __name__ == "__main__":
    typer.run(main)
