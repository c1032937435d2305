"""Markdown tables, for the figures that the manual and the agents' cards publish."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tournament_env.arena.reports.blocks import percent, signed, with_interval


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (columns, *rows)]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]])


def wins(entry: Mapping[str, Any]) -> str:
    return with_interval(entry, "win_rate", percent)


def reward(entry: Mapping[str, Any]) -> str:
    return with_interval(entry, "mean_reward", signed)
