"""The tables and plots of `crossplay`."""

from typing import Any

from tournament_env.arena.reports import blocks
from tournament_env.arena.reports.blocks import (
    Block,
    Entry,
    Plot,
    Table,
    label,
    percent,
    signed,
    with_interval,
)


def present_crossplay(result: Entry) -> list[Block]:
    entrants, players = result["entrants"], result["options"]["players"]
    names = [label(entrant) for entrant in entrants]
    ranked = sorted(range(len(names)), key=lambda index: -entrants[index]["rating"])
    rated = [
        [
            names[i],
            with_interval(entrants[i], "rating", "{:+.0f}".format),
            f"{sum(pair['forbidden_actions'] for pair in result['pairs'][i] if pair):,}",
        ]
        for i in ranked
    ]

    def pairs(title: str, key: str, show: Any, par: str) -> Table:
        rows = [
            [name, *(with_interval(pair, key, show) if pair else "-" for pair in row)]
            for name, row in zip(names, result["pairs"], strict=True)
        ]
        title += f" of the row against {players - 1} of the column"
        return Table(title, ["", *names], rows, f"Par is {par}.")

    note = "Games are for each pair. A lead of 400 is odds of 10 to 1 on finishing ahead."
    series = blocks.by_entrant([entrants[i] for i in ranked], "rating")
    return [
        Table(blocks.setting_line(result), ["agent", "rating [95%]", "forbidden"], rated, note),
        Plot("Ratings", "Elo", series),
        pairs("Wins", "win_rate", percent, percent(1 / players)),
        pairs("Reward", "mean_reward", signed, "0"),
    ]
