"""Learning curves, from the games that runs played in training."""

import csv
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from tournament_env.learn.recipe import read_recipe
from tournament_env.learn.run import LOG, RECIPE
from tournament_env.support import files

_POINTS = 30


def read_log(folder: Path) -> list[dict[str, str]]:
    """The complete rows: a kill may have cut the last one short."""
    with (folder / LOG).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    complete = [row for row in rows if None not in row.values()]
    if not all(row.get("decisions", "").isdigit() for row in complete):
        raise ValueError(f"The log {folder / LOG} is damaged. Remove it to go on without it.")
    return complete


def _points(folder: Path, column: str) -> tuple[list[float], list[float]]:
    """Updates are pooled, each by its number of games, so that a point is not mostly noise."""
    rows = [(r["decisions"], r[column], r["games"]) for r in read_log(folder) if r[column]]
    pools = np.array_split(np.array(rows, float), min(len(rows), _POINTS)) if rows else []
    means = [np.average(pool[:, :2], axis=0, weights=pool[:, 2]) for pool in pools]
    return [mean[0] for mean in means], [mean[1] for mean in means]


def plot_curves(runs: Mapping[str, Path], path: Path) -> None:
    """A line for each named run. The title is that of the first."""
    recipe = read_recipe(next(iter(runs.values())) / RECIPE)
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    opponents = ", ".join(recipe.opponent_names)
    title = f"{recipe.task}, memory {recipe.memory}: training games against {opponents}"
    figure.suptitle(title, parse_math=False)
    wins, reward = figure.subplots(1, 2)
    panels = (
        (wins, "win_rate", "first places", 1 / recipe.layout.players),
        (reward, "mean_reward", "mean reward", 0),
    )
    for axes, column, label, par in panels:
        for name, folder in runs.items():
            axes.plot(*_points(folder, column), marker=".", label=name.replace("$", r"\$"))
        axes.axhline(par, color="grey", linestyle="--", linewidth=1, label="par")
        axes.set(xlabel="decisions", ylabel=label, xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    wins.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(*reward.get_legend_handles_labels(), loc="outside right center", frameon=False)
    save_picture(figure, path)


def save_picture(figure: Figure, path: Path) -> None:
    with files.atomic(path) as draft:
        figure.savefig(draft, dpi=100)
