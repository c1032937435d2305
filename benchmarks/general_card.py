"""Ship a run as `ppo-general` for its task, with a card that has the scorecard of every seed.

    tournament train general-egg
    python benchmarks/general_card.py runs/general-egg

The first run is the one that is shipped, so that no figure takes part in the choice. A scorecard is
kept in its run's folder, and is used again.
"""

import shutil
from operator import itemgetter
from pathlib import Path

import typer
from tables import reward, table

import tournament_env as te
from tournament_env.arena import Result, load_result
from tournament_env.arena.reports import scorecard as shown
from tournament_env.arena.reports.blocks import Table
from tournament_env.learn import load_recipe
from tournament_env.learn.curve import plot_curves
from tournament_env.learn.folder import CURVE, RECIPE, read_summary
from tournament_env.learn.recipe import Recipe
from tournament_env.policies.trained import DESCRIPTION, WEIGHTS
from tournament_env.speed.timing import machine
from tournament_env.support.files import write_text

HOME = Path(__file__).parents[1] / "agents" / "ppo-general"
# The recipes were revised after a look at the test deals of seed 0, so those are not reported.
SEED = 1
RECHECKED, MORE_GAMES = 3, 5


def scorecard_of(run: Path, task: str, games: int) -> Result:
    path = run / f"scorecard-{read_summary(run)['decisions']}-{games}.json"
    if not path.exists():
        te.scorecard(run, games, SEED, tasks=task).save(path)
    return load_result(path)


def rechecked(run: Path, scorecard: Result) -> str:
    """The worst cells are partly bad luck, which new deals do not repeat."""
    rows, games = [], MORE_GAMES * scorecard["games"]
    for place, cell in enumerate(sorted(scorecard["cells"], key=itemgetter("gain"))[:RECHECKED]):
        path = run / f"recheck-{read_summary(run)['decisions']}-{games}-{place}.json"
        if not path.exists():
            names = run, cell["best_bot"]["agent"], cell["table"]
            agents = (f"{name}@{cell['memory']}" for name in names)
            options = {key: cell[key] for key in ("players", "max_passes") if cell[key] is not None}
            te.compare(cell["task"], *agents, games, SEED + 1, **options).save(path)
        again = reward(load_result(path)["difference"])
        rows.append([shown.setting(cell), cell["table"], f"{cell['gain']:+.3f}", again])
    about = f"These are played again, on {games:,} test games of seed {SEED + 1}."
    return f"{about}\n\n{table(['Setting', 'Table', 'Gain at first', 'Gain again [95%]'], rows)}"


def markdown(block: Table) -> str:
    return table([each.capitalize() for each in block.columns], block.rows)


def origin(recipe: Recipe) -> str:
    if recipe.start.agent:
        return f"It begins with the weights of `ppo-general` for `{recipe.start.task}`."
    if recipe.teacher.bot:
        steps = f"{recipe.teacher.steps:,}"
        return (
            f"It imitates `{recipe.teacher.bot}`, less and less, for its first {steps} decisions."
        )
    return "It learns from scratch, with no teacher."


def card(recipe: Recipe, runs: list[Path], games: int) -> str:
    name, cards = f"general-{recipe.task}", [scorecard_of(run, recipe.task, games) for run in runs]
    summaries = [read_summary(run) for run in runs]
    costs = [
        [s["seed"], f"{s['decisions']:,}", f"{s['parameters']:,}", f"{s['cpu_seconds']:.0f}"]
        for s in summaries
    ]

    def by_seed(blocks: list[Table]) -> str:
        rows = [[s["seed"], *row] for s, b in zip(summaries, blocks, strict=True) for row in b.rows]
        return markdown(Table("", ["seed", *blocks[0].columns], rows))

    optimal = [shown.against_optimal(each["optimal"]) for each in cards if each["optimal"]]
    sections = {
        "Its gains on the best bot": by_seed([shown.overview(each) for each in cards]),
        "The shipped seed's worst cells": rechecked(runs[0], cards[0]),
        "Against `optimal`": optimal and by_seed(optimal),
        "Every cell": markdown(shown.cell_table(recipe.task, cards[0]["cells"])),
        "Among copies of itself": markdown(shown.self_play(cards[0]["self_play"])),
    }
    results = "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items() if text)
    aids = ["hand-written features", f"a cost of {recipe.ppo.pass_cost} for each pass"]
    aids += ["a first preference for keeping rare cards"] * bool(recipe.ppo.keep_rare)
    aids += ["an early reward for progress"] * bool(recipe.ppo.shaping)
    return f"""# `ppo-general` for `{recipe.task}`

{origin(recipe)}
It has every seat in {recipe.self_play:.0%} of its games, and the rest are against bots.
Its aids are {", ".join(aids[:-1])} and {aids[-1]}.
The [recipe]({RECIPE}) has every setting.

```sh
tournament train {name}
python benchmarks/general_card.py runs/{name} --games {games}
```

It trained on one core ({machine()["processor"]}). Seed {summaries[0]["seed"]} is shipped.

{table(["Seed", "Decisions", "Parameters", "CPU seconds"], costs)}

![The learning curves]({CURVE})

Their points are in [curve.csv](curve.csv). The rest of this card is the
[scorecard](../../../docs/scorecard.md), on {games:,} test games of seed {SEED} in each cell,
with 95% intervals.

{results}
"""


def main(runs: list[Path], games: int = 2400) -> None:
    runs = [run.absolute() for run in runs]
    recipe = load_recipe(runs[0] / RECIPE)
    text, home = card(recipe, runs, games), HOME / recipe.task
    home.mkdir(parents=True, exist_ok=True)
    for file in (DESCRIPTION, WEIGHTS, RECIPE):
        shutil.copy(runs[0] / file, home)
    plot_curves({f"seed {read_summary(run)['seed']}": run for run in runs}, home / CURVE)
    write_text(home / "README.md", text)
    print(text)


if __name__ == "__main__":
    typer.run(main)
