"""The tables and plots of `evaluate` and `compare`."""

from collections.abc import Sequence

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
from tournament_env.arena.reports.replies import present_replies


def present_evaluate(result: Entry) -> list[Block]:
    entrants, seats = result["entrants"], result["seats"]
    players = len(entrants)
    note = (
        f"Par is {percent(1 / players)} of wins and a reward of 0. The clock ended "
        f"{percent(result['timeouts'])} of games. Wins by seat: "
        f"{', '.join(percent(seat['win_rate']) for seat in seats)}."
    )
    places = Table(
        "Share of games in each place",
        ["agent", *map(str, range(1, players + 1))],
        [[label(each), *map(percent, each["places"])] for each in entrants],
    )
    by_seat = Series("", [f"seat {seat}" for seat in range(players)], seats, "win_rate")
    return [
        blocks.standings(blocks.setting_line(result), entrants, note, blocks.options_note(result)),
        blocks.win_plot(entrants, players),
        Plot(
            "Reward", "mean reward", blocks.by_entrant(entrants, "mean_reward"), marks=[("par", 0)]
        ),
        places,
        _attacks(entrants),
        *present_replies(entrants),
        Plot(
            "Wins by seat", "share of wins", [by_seat], marks=[("par", 1 / players)], is_share=True
        ),
    ]


def present_compare(result: Entry) -> list[Block]:
    entrants, difference = result["entrants"], result["difference"]
    first, second = map(label, entrants)
    low, high = difference["mean_reward_ci"]
    verdict = (
        "These games do not tell their rewards apart."
        if low <= 0 <= high
        else f"{first if low > 0 else second} earns the higher reward."
    )
    gaps = [
        with_interval(difference, "win_rate", blocks.in_points),
        with_interval(difference, "mean_reward", signed),
        with_interval(difference, "mean_place", signed),
    ]
    title = f"Paired difference: {first} less {second}"
    gap = Series("", ["difference"], [difference], "mean_reward")
    return [
        blocks.standings(
            blocks.setting_line(result),
            entrants,
            blocks.against(result),
            blocks.options_note(result),
        ),
        Table(title, ["wins, in points [95%]", "reward [95%]", "place [95%]"], [gaps], verdict),
        _attacks(entrants),
        *present_replies(entrants),
        blocks.win_plot(entrants, result["options"]["players"]),
        Plot(title, "difference in mean reward", [gap], marks=[("no difference", 0)]),
    ]


def _attacks(entrants: Sequence[Entry]) -> Table:
    def row(entrant: Entry) -> list[str]:
        deliberate, chance = (entrant["attacks"][name] for name in ("deliberate", "chance"))
        return [
            label(entrant),
            with_interval(deliberate, "mean", "{:.2f}".format),
            " / ".join(f"{mean:.2f}" for mean in deliberate["by_rank"]),
            f"{chance['mean']:.2f}",
            f"{deliberate['on_itself']:.2f} + {chance['on_itself']:.2f}",
            f"{entrant['passes']['mean']:.2f}",
        ]

    return Table(
        "Attacks and passes in a game",
        ["agent", "deliberate [95%]", "by victim's rank", "by chance", "on itself", "passes"],
        [row(entrant) for entrant in entrants],
        "Deliberate: with a card that it knew. Rank 1 is its leading rival. "
        "On itself: deliberate + by chance. A pass is a known card turned back.",
    )
