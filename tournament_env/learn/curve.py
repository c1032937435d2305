"""Learning curves, from the logs of runs. The points that are drawn are written beside them."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from tournament_env.learn.folder import RECIPE, VALIDATION
from tournament_env.learn.logs import read_log
from tournament_env.learn.recipe import read_table
from tournament_env.support import files

_POINTS = 30
# The log's columns that are drawn: what each is called, and the column that counts its games.
_FROM_TRAINING = {
    "mean_reward": ("mean reward in training, against {opponents}", "games"),
    "win_rate": ("share of first places in training", "games"),
    "game_length": ("decisions in one of its own games", "all_games"),
}


class Line(NamedTuple):
    panel: str
    run: str
    points: list[tuple[float, float]]


def plot_curves(runs: Mapping[str, Path], path: Path) -> None:
    """A colour for each named run, and the points in a CSV file. The title is that of the first."""
    recipe = read_table(next(iter(runs.values())) / RECIPE)
    opponents = ", ".join(np.ravel(recipe["opponents"]))
    lines = [line for name, folder in runs.items() for line in _lines(name, folder, opponents)]
    panels = list(dict.fromkeys(line.panel for line in lines))
    columns, rows = min(len(panels), 3) or 1, -(-len(panels) // 3) or 1
    title = f"{recipe['task']}, memory {recipe['memory']}"

    style = {"text.parse_math": False, "font.family": _fonts_for([title, opponents, *runs])}
    with matplotlib.rc_context(style):  # type: ignore[arg-type]
        figure = Figure(figsize=(4 * columns + 1.5, 3 * rows + 0.4), layout="constrained")
        figure.suptitle(title)
        handles = {}
        for index, panel in enumerate(panels):
            axes = figure.add_subplot(rows, columns, index + 1)
            for line in (each for each in lines if each.panel == panel):
                colour = f"C{list(runs).index(line.run)}"
                (handles[line.run],) = axes.plot(*np.transpose(line.points), ".-", color=colour)
            if "reward" in panel:
                axes.axhline(0, color="grey", linestyle="--", linewidth=1)
            axes.set_title(panel, fontsize="medium")
            axes.set(xlabel="decisions", xlim=(0, None))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
        if handles:
            figure.legend(handles.values(), handles, loc="outside right center", frameon=False)
        save_picture(figure, path)

    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["panel", "run", "decisions", "value"])
    for panel, run, points in lines:
        writer.writerows([panel, run, round(x), f"{y:.6g}"] for x, y in points)
    files.write_text(path.with_suffix(".csv"), text.getvalue())


def _lines(run: str, folder: Path, opponents: str) -> Iterator[Line]:
    matches = read_log(folder, VALIDATION)
    for name in dict.fromkeys(row["opponents"] for row in matches):
        own = [row for row in matches if row["opponents"] == name]
        points = [(float(row["decisions"]), float(row["mean_reward"])) for row in own]
        yield Line(f"mean reward in validation, against {name}", run, points)
    log = read_log(folder)
    for column, (panel, count) in _FROM_TRAINING.items():
        rows = [(row["decisions"], row[column], row[count]) for row in log if row.get(column)]
        if rows:  # Updates are pooled, each by its games, so that a point is not mostly noise.
            pools = np.array_split(np.array(rows, float), min(len(rows), _POINTS))
            means = (np.average(pool[:, :2], axis=0, weights=pool[:, 2]) for pool in pools)
            yield Line(panel.format(opponents=opponents), run, [(x, y) for x, y in means])


def _fonts_for(texts: Iterable[str]) -> list[str]:
    """matplotlib's own font, and then installed ones for the characters that it lacks."""
    missing, families = set(map(ord, "".join(texts))), []
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != "DejaVu Sans")
    for font in fonts:
        if missing and "Last Resort" not in font.name and Path(font.fname).exists():
            covered = missing & font_manager.get_font(font.fname).get_charmap().keys()
            families += [font.name] * bool(covered)
            missing -= covered
    return families


def save_picture(figure: Figure, path: Path) -> None:
    with files.atomic(path) as draft:
        figure.savefig(draft, dpi=100)
