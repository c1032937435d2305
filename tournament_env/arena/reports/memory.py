"""The tables and plots of `study` and `benchmark`."""

from collections.abc import Sequence
from typing import Any

from tournament_env.arena.reports import blocks
from tournament_env.arena.reports.blocks import (
    Block,
    Entry,
    Plot,
    Series,
    Table,
    label,
    percent,
    signed,
    with_interval,
)
from tournament_env.arena.reports.differences import Differences
from tournament_env.arena.reports.replies import present_replies


def present_study(result: Entry) -> list[Block]:
    entrants, flat_from = result["entrants"], result["flat_from"]
    names = [label(each).removeprefix(f"{result['agent']}@") for each in entrants]
    rows = [
        [
            name,
            with_interval(each, "win_rate", percent),
            with_interval(each, "mean_reward", signed),
            capacity_text(each, flat_from),
        ]
        for name, each in zip(names, entrants, strict=True)
    ]
    note = (
        f"Played by {result['agent']}. {blocks.against(result)} "
        f"The curve of last:K is flat from K = {flat_from}."
    )
    columns = ["memory", "wins [95%]", "reward [95%]", "equivalent capacity [95%]"]
    marks = [(name, each["mean_reward"]) for name, each in zip(names, entrants, strict=True)]

    def recall(title: str, x_label: str, key: str) -> list[Block]:
        return _curves(title, x_label, names, [each[key] for each in entrants])

    return [
        Table(
            blocks.setting_line(result),
            columns,
            rows,
            note + blocks.forbidden_note(entrants),
            blocks.options_note(result),
        ),
        *_study_differences(result, names),
        *present_replies(entrants),
        blocks.win_plot(entrants, result["options"]["players"], names),
        _capacity_plot("Equivalent capacity", result, marks),
        *recall("Recall by a card's age", "flips since shown", "recall_by_age"),
        *recall("Recall by the cards shown", "shown, still on table", "recall_by_shown"),
        *_present_fates(names, [each["useful_cards"] for each in entrants]),
    ]


def _study_differences(result: Entry, names: Sequence[str]) -> list[Block]:
    if not result.get("differences"):  # The first release kept none.
        return []
    rewards = [each["mean_reward"] for each in result["entrants"]]
    ranked = sorted(range(len(names)), key=rewards.__getitem__, reverse=True)

    def reward(gaps: Entry) -> str:
        return with_interval(gaps, "mean_reward", signed)

    columns = {
        "wins, in points [95%]": lambda gaps: with_interval(gaps, "win_rate", blocks.in_points),
        "reward [95%]": reward,
    }
    return Differences(result["differences"], names, ranked, lambda _: "mean_reward").blocks(
        columns,
        lambda pair: f"{reward(pair.gaps)} in reward",
        ("mean_reward", "difference in mean reward"),
    )


def _present_fates(names: list[str], shares: list[dict[str, Any]]) -> list[Block]:
    title = "What came of flips while a useful card lay on the table"
    series = [
        Series(fate.replace("_", " "), names, [each[fate] for each in shares], "share")
        for fate in shares[0]
    ]
    rows = [
        [
            name,
            *(percent(each[fate]["share"]) if each[fate]["cases"] else "-" for fate in shares[0]),
        ]
        for name, each in zip(names, shares, strict=True)
    ]
    return [
        Table(title, ["memory", *(each.name for each in series)], rows),
        Plot("Why useful cards were missed", "share of those flips", series[1:], is_share=True),
    ]


def present_benchmark(result: Entry) -> list[Block]:
    names, tiers = list(result["tiers"]), list(result["tiers"].values())
    rows = [
        [
            name,
            with_interval(tier, "score", "{:.3f}".format),
            with_interval(tier, "win_rate", percent),
            signed(tier["mean_reward"]),
            capacity_text(tier, tier["flat_from"]),
        ]
        for name, tier in zip(names, tiers, strict=True)
    ]
    note = "0 is saboteur@none and 1 is saboteur@perfect."
    note += " Better tactics raise a score too."
    if not result["official"]:
        note += " Not official: that takes test deals and the memory recent."
    title = f"Memory benchmark v{result['protocol']}: {label(tiers[0])}"
    columns = ["tier", "score [95%]", "wins [95%]", "reward", "equivalent capacity [95%]"]
    allowance = (
        f"The protocol allows {result['training_decisions']:,} decisions of training for a tier. "
        "How many this agent made is not checked."
    )
    taken = [tier["taken_by_age"] for tier in tiers]
    return [
        Table(title, columns, rows, note + blocks.forbidden_note(tiers), allowance),
        *present_replies(tiers),
        Plot("Scores", "score", [Series("", names, tiers, "score")], marks=[("perfect", 1)]),
        *present_taken_by_age(names, taken),
        *(
            _capacity_plot(f"Equivalent capacity: {name}", tier, [("agent", tier["mean_reward"])])
            for name, tier in zip(names, tiers, strict=True)
        ),
    ]


def present_taken_by_age(names: Sequence[str], curves: Sequence[Sequence[Entry]]) -> list[Block]:
    return _curves(
        "Flips that took a usable card that had been shown",
        "flips since shown",
        names,
        curves,
        "This is not a forgetting curve. A player that recalls a card may leave it for later, "
        "so the share can rise with age under a perfect memory.",
    )


def _bin_name(entry: Entry) -> str:
    low, high = entry["from"], entry["to"]
    return f"{low}+" if high is None else str(low) if low == high else f"{low}-{high}"


def _curves(
    title: str,
    x_label: str,
    names: Sequence[str],
    curves: Sequence[Sequence[Entry]],
    note: str = "",
) -> list[Block]:
    bins = [points for points in zip(*curves, strict=True) if any(p["cases"] for p in points)]
    labels = [_bin_name(points[0]) for points in bins]
    rows = [
        [label, *(with_interval(point, "share", percent) for point in points)]
        for label, points in zip(labels, bins, strict=True)
    ]
    series = [Series(name, labels, [at[i] for at in bins], "share") for i, name in enumerate(names)]
    plots = [Plot(title, "share", series, x_label, is_share=True)] if bins else []
    return [*plots, Table(f"{title} [95%]", [x_label, *names], rows, note)]


def capacity_text(entry: Entry, flat_from: int) -> str:
    value, low, high = (
        f"above {flat_from}" if size == "above" else f"{size:.1f}"
        for size in (entry["equivalent_capacity"], *entry["equivalent_capacity_ci"])
    )
    return f"{value} [{low}, {high}]"


def _capacity_plot(title: str, summary: Entry, marks: Sequence[tuple[str, float]]) -> Plot:
    points = summary["curve"]
    series = Series("last:K", [point["k"] for point in points], points, "mean_reward")
    return Plot(title, "mean reward", [series], "K, the cards remembered", marks)
