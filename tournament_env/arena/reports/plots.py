"""Plots as SVG. Nothing here touches pyplot's state or needs a display."""

import io
import itertools
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from rich.cells import cell_len

from tournament_env.arena.reports.blocks import Plot, Series, printable

_STYLE: Any = {
    "text.parse_math": False,  # A name with a dollar sign is no formula.
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "tournament",  # The same result gives the same file.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}
_WIDTH = 7.5
_LONGEST_NAME = 40  # This counts a wide character as two.


def draw(plot: Plot) -> bytes:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser supplies the fonts.
        height = 3.6 if plot.x_label else 0.9 + 0.32 * max(len(plot.series[0].x), len(plot.series))
        figure = Figure(figsize=(_WIDTH, height), layout="constrained")
        axes = figure.subplots()
        value_axis = axes.yaxis if plot.x_label else axes.xaxis
        value_axis.set_label_text(plot.value_label)
        if plot.is_share:
            value_axis.set_major_formatter(PercentFormatter(1))
        paint = _points if plot.is_scatter else _curves if plot.x_label else _dots
        handles = paint(axes, plot)
        if handles:
            names = [_short(handle.get_label()) for handle in handles]
            figure.legend(handles, names, loc="outside right upper", frameon=False)
        figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    return picture.getvalue()


def _short(name: str) -> str:
    """The end of a long name, which for a path is the part that tells it from others."""
    name = printable(name)
    if cell_len(name) <= _LONGEST_NAME:
        return name
    name = name[-8 * _LONGEST_NAME :]
    # A combining mark has no width, and must not be parted from its letter.
    while cell_len(name) > _LONGEST_NAME - 3 or (name and not cell_len(name[0])):
        name = name[1:]
    return "..." + name


def _numbers(series: Series) -> np.ndarray:
    """The values, their lows and their highs. What was never measured is NaN."""
    key = series.key
    rows = [[each[key], *(each[f"{key}_ci"] or (None, None))] for each in series.entries]
    return np.array(rows, float).T


def _curves(axes: Any, plot: Plot) -> list[Any]:
    handles = []
    # Levels take the colours, if there are any, so that a name has the same one in every plot.
    style = {"marker": "o", "markersize": 3} | ({"color": "black"} if plot.marks else {})
    for series in plot.series:
        values, lows, highs = _numbers(series)
        (line,) = axes.plot(series.x, values, label=series.name, **style)
        axes.fill_between(series.x, lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)
        handles.append(line)
    for index, (name, level) in enumerate(plot.marks):
        handles.append(axes.axhline(level, color=f"C{index}", linestyle="--", label=name))
    axes.set_xlabel(plot.x_label)
    if isinstance(plot.series[0].x[0], str):
        axes.tick_params(axis="x", labelrotation=45)
    return handles


def _points(axes: Any, plot: Plot) -> list[Any]:
    handles = []
    for series, marker in zip(plot.series, itertools.cycle("osD^v<>"), strict=False):
        values, lows, highs = _numbers(series)
        spread = [values - lows, highs - values]
        handles.append(axes.errorbar(series.x, values, spread, fmt=marker, label=series.name))
    positive = [series.x[0] for series in plot.series if series.x[0] > 0] or [1]
    if max(positive) > 20 * min(positive):
        # This scale is linear below the smallest of them, so that 0 has a place too.
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(min(positive))), linscale=0.3)
        axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.set_xlabel(plot.x_label)
    return handles


def _dots(axes: Any, plot: Plot) -> list[Any]:
    names, handles = plot.series[0].x, []
    for index, series in enumerate(plot.series):
        values, lows, highs = _numbers(series)
        rows = np.arange(len(names)) + 0.12 * (index - (len(plot.series) - 1) / 2)
        spread = [values - lows, highs - values]
        dots = axes.errorbar(values, rows, xerr=spread, fmt="o", capsize=3, label=series.name)
        handles += [dots] if series.name else []
    for name, level in plot.marks:
        handles.append(axes.axvline(level, color="grey", linestyle="--", label=name))
    axes.set_yticks(range(len(names)), [_short(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    return handles
