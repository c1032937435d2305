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
from tournament_env.arena.reports.differences import Differences, Pair


def present_crossplay(result: Entry) -> list[Block]:
    entrants, players = result["entrants"], result["options"]["players"]
    names = [label(entrant) for entrant in entrants]
    ranked = sorted(range(len(names)), key=lambda index: _strength(result, index), reverse=True)
    rows = [
        [
            names[i],
            _rating(entrants[i]),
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
    rated = [entrants[i] for i in ranked if entrants[i]["rating"] is not None]
    if len(rated) < len(entrants):
        note += " An agent that all but never wins, or never loses, has no finite rating."
    columns = ["agent", "rating [95%]", "forbidden"]
    return [
        Table(blocks.setting_line(result), columns, rows, note, blocks.options_note(result)),
        *([Plot("Ratings", "Elo", blocks.by_entrant(rated, "rating"))] if rated else []),
        *_differences(result, names, ranked),
        pairs("Wins", "win_rate", percent, percent(1 / players)),
        pairs("Reward", "mean_reward", signed, "0"),
    ]


def _differences(result: Entry, names: list[str], ranked: list[int]) -> list[Block]:
    if "differences" not in result:  # The first release kept none.
        return []

    def deciding_key(gaps: Entry) -> str:
        return "head_to_head" if gaps["rating"] is None else "rating"

    def rating(gaps: Entry) -> str:
        return with_interval(gaps, "rating", _elo)

    def reward(gaps: Entry) -> str:
        return with_interval(gaps, "head_to_head", signed)

    def lead(pair: Pair) -> str:
        if pair.key == "rating":
            return f"{rating(pair.gaps)} in rating"
        return f"{reward(pair.gaps)} in reward, head to head"

    return Differences(result["differences"], names, ranked, deciding_key).blocks(
        {"rating [95%]": rating, "head to head [95%]": reward},
        lead,
        ("rating", "difference in rating"),
        "better overall",
    )


def _elo(rating: float) -> str:
    return f"{rating:+.0f}"


def _strength(result: Entry, index: int) -> tuple[int, float]:
    """Agents without a rating come before or after the rest, in the order of their rewards."""
    entrant = result["entrants"][index]
    if entrant["rating"] is not None:
        return 0, entrant["rating"]
    side = {"ahead": 1, "level": 0, "behind": -1}[entrant["unrated"]]
    return side, sum(pair["mean_reward"] for pair in result["pairs"][index] if pair)


def _rating(entrant: Entry) -> str:
    if entrant["rating"] is None:
        return f"none: finishes {entrant['unrated']}"
    return with_interval(entrant, "rating", _elo)
