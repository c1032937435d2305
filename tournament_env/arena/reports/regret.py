"""The tables and plots of `regret`."""

from tournament_env.arena.reports import blocks
from tournament_env.arena.reports.blocks import (
    Block,
    Entry,
    Plot,
    Series,
    Table,
    percent,
    with_interval,
)


def present_regret(result: Entry) -> list[Block]:
    entrant, total, moves = result["entrant"], result["regret"], result["moves"]
    names = [name.replace("_", " ") for name in moves]
    standing = (
        f"Against optimal. Perfect play earns {result['value']:+.4f} in the first seat, and 0 "
        f"over both. The clock ended {percent(entrant['timeouts'])} of games."
    )
    rows = [
        [
            name,
            f"{entry['decisions']:.2f}",
            with_interval(entry, "mistakes", percent),
            with_interval(entry, "per_decision", "{:.5f}".format),
            with_interval(entry, "per_game", "{:.4f}".format),
            with_interval(entry, "missed", "{:.4f}".format) if "missed" in entry else "",
        ]
        for name, entry in zip([*names, "all"], [*moves.values(), total], strict=True)
    ]
    columns = [
        "move",
        "in a game",
        "mistakes",
        "for each move",
        "for each game",
        "by not making it",
    ]
    note = (
        "What it gives away for each game, with the sign changed, estimates its reward. The last "
        "column splits the same losses by the move that was best."
    )
    if entrant["timeouts"]:
        clock = with_interval(total, "by_clock", "{:.4f}".format)
        note += f" Passes include {clock} for waiting until the clock ended the game."
    series = [
        Series(label, names, list(moves.values()), key)
        for label, key in (("by making it", "per_game"), ("by not making it", "missed"))
    ]
    return [
        blocks.standings(
            blocks.setting_line(result), [entrant], standing, blocks.options_note(result)
        ),
        Table("Value given away [95%]", columns, rows, note),
        Plot("Value given away", "expected reward for each game", series, marks=[("optimal", 0)]),
    ]
