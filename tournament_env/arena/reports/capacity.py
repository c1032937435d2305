"""The tables and plots of `capacity`."""

from tournament_env.arena.reports import blocks
from tournament_env.arena.reports.blocks import (
    Block,
    Entry,
    Plot,
    Series,
    Table,
    label,
    percent,
    printable,
    with_interval,
)
from tournament_env.arena.reports.memory import capacity_text, present_taken_by_age
from tournament_env.arena.reports.replies import present_replies


def present_capacity(result: Entry) -> list[Block]:
    player, title = result["player"], f"Capacity protocol v{result['protocol']}"
    setting = f"{blocks.setting_line(result)}. {blocks.against(result)}"
    if "curve" not in result:
        return [Table(f"{title}: a dry run", [], [], forecast_text(result), setting)]
    control = result["control"]
    rows = [
        [
            name,
            f"{each['games']:,}",
            capacity_text(each, result["flat_from"]),
            with_interval(each, "chances_taken", percent),
            with_interval(each, "win_rate", percent),
        ]
        for name, each in ((label(player), player), (f"control: {label(control)}", control))
    ]
    columns = ["agent", "games", "equivalent capacity [95%]", "chances taken [95%]", "wins [95%]"]
    note = _verdict(player, control) + _warning(player) + blocks.forbidden_note([player])
    if not result["official"]:
        setting += " Not official: that takes the protocol's memory, games, deals and seed."
    points = result["curve"]
    curve = Series("greedy@last:K", [point["k"] for point in points], points, "chances_taken")
    marks = [("agent", player["chances_taken"]), ("control", control["chances_taken"])]
    return [
        Table(title, columns, rows, note, setting),
        *present_replies([player]),
        Plot("Equivalent capacity", "chances taken", [curve], "K", marks, is_share=True),
        *present_taken_by_age([label(player)], [player["taken_by_age"]]),
    ]


def forecast_text(result: Entry) -> str:
    player, forecast = result["player"], result["forecast"]
    is_text = "text" in player
    return printable(
        f"{label(player)} will make about {forecast['about']:,} "
        f"{'calls' if is_text else 'decisions'} in {result['games']:,} games: from "
        f"{forecast['with_perfect_memory']:,} with a perfect memory to "
        f"{forecast['with_no_memory']:,} with none, or "
        f"{forecast['repeating_one_flip']:,} if it keeps flipping one card."
        + " Retries of bad replies can double that." * is_text
        + _warning(player)
    )


def _verdict(player: Entry, control: Entry) -> str:
    (low, high), (least, most) = player["chances_taken_ci"], control["chances_taken_ci"]
    if low > most:
        return "It takes more chances than the control, which keeps nothing between decisions."
    if high < least:
        return (
            "It takes fewer chances than the control, so it misses even cards that it has just "
            "been shown. Its play limits this result, which says little of its memory."
        )
    return "These games do not tell it from the control, which keeps nothing between decisions."


def _warning(player: Entry) -> str:
    if "text" in player and not player["stateful"] and player["memory"] == "recent":
        return " It has no conversation to remember with: pass conversation=True to text_agent."
    return ""
