"""What the attacks and passes of `ppo` are worth, against saboteurs, and how it differs from bots.

for recipe in dragons egg maze dragons-2p egg-2p; do
  for kind in attacks passes; do tournament train $recipe --forbid $kind; done
done
python benchmarks/sabotage.py runs --chart docs/images/sabotage.png
"""

from pathlib import Path
from typing import Any

import numpy as np
import typer
from matplotlib.figure import Figure
from tables import reward, table

from tournament_env.arena.contests.compare import paired_difference
from tournament_env.arena.contests.match import Match, entrants_for
from tournament_env.arena.jobs.runner import Runner
from tournament_env.cli.common import progress_bar
from tournament_env.learn import load_recipe
from tournament_env.learn.curve import save_picture

RECIPES = ("dragons", "egg", "maze", "dragons-2p", "egg-2p")
PLAYERS = ("ppo", "expert", "saboteur")
KINDS = ("attacks", "passes")


def measure(name: str, folder: Path, games: int, workers: int) -> dict[str, Any]:
    """Every agent plays the same deals, so `ppo` need play them only once."""
    layout = load_recipe(name).layout
    agents: dict[str, Any] = {player: player for player in PLAYERS}
    for kind in KINDS:
        agents[f"masked {kind}"] = f"ppo+no-{kind}"
        agents[f"twin {kind}"] = folder / f"{name}-no-{kind}"
    matches = [
        Match(
            layout,
            entrants_for([agent, *["saboteur"] * (layout.players - 1)], layout),
            games,
            0,
            "test",
        )
        for agent in agents.values()
    ]
    with progress_bar(name) as progress:
        tallies = Runner("compare", workers, None, None, progress).play(matches)
    return {
        key: match.solo(tally) | {"gap": paired_difference(match, tallies[0], tally)}
        for key, match, tally in zip(agents, matches, tallies, strict=True)
    }


def draw(results: dict[str, dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(11, 3.9), layout="constrained")
    attacks, passes, worth = figure.subplots(1, 3, sharey=True)
    places = np.arange(len(results))
    for shift, player, colour in zip((-1, 0, 1), PLAYERS, ("C0", "dimgrey", "silver"), strict=True):
        found = [each[player] for each in results.values()]
        style = {"height": 0.27, "color": colour, "label": player}
        attacks.barh(
            places + 0.27 * shift, [f["attacks"]["deliberate"]["mean"] for f in found], **style
        )
        passes.barh(places + 0.27 * shift, [f["passes"]["mean"] for f in found], **style)
    for shift, kind, marker in ((-0.15, "attacks", "C3o"), (0.15, "passes", "C2s")):
        gaps = [each[f"twin {kind}"]["gap"] for each in results.values()]
        means = np.array([gap["mean_reward"] for gap in gaps])
        errors = np.abs(np.array([gap["mean_reward_ci"] for gap in gaps]).T - means)
        worth.errorbar(means, places + shift, xerr=errors, fmt=marker, label=f"no {kind}")
    worth.axvline(0, color="grey", linewidth=1)
    attacks.set(title="Deliberate attacks a game", yticks=places, yticklabels=list(results))
    passes.set(title="Passes a game")
    worth.set(title="Reward that ppo gains on a twin")
    attacks.invert_yaxis()
    for axes in (attacks, passes, worth):
        axes.spines[["top", "right"]].set_visible(False)
    passes.legend(frameon=False)
    worth.legend(frameon=False)
    save_picture(figure, path)


def main(folder: Path, games: int = 20_000, workers: int = 1, chart: Path | None = None) -> None:
    results = {name: measure(name, folder, games, workers) for name in RECIPES}
    for kind in KINDS:
        rows = [
            [f"`{name}`", *(reward(each[f"{other} {kind}"]["gap"]) for other in ("masked", "twin"))]
            for name, each in results.items()
        ]
        print(
            table([f"Worth of {kind}", "Over its masked self", "Over its twin"], rows), end="\n\n"
        )
    habits = [
        [
            f"`{name}`",
            f"`{player}`",
            " / ".join(f"{mean:.2f}" for mean in each[player]["attacks"]["deliberate"]["by_rank"]),
            f"{each[player]['attacks']['chance']['mean']:.2f}",
            f"{each[player]['attacks']['deliberate']['on_itself']:.2f}",
            f"{each[player]['passes']['mean']:.1f}",
        ]
        for name, each in results.items()
        for player in PLAYERS
    ]
    columns = [
        "Setting",
        "Player",
        "Deliberate, by rank",
        "By chance",
        "On itself, deliberate",
        "Passes",
    ]
    print(table(columns, habits))
    if chart:
        draw(results, chart)


if __name__ == "__main__":
    typer.run(main)
