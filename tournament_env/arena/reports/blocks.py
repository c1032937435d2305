"""What a result shows: tables and plots, as plain data. Text and HTML are both made from these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Entry = Mapping[str, Any]


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass(frozen=True)
class Series:
    """Entries with a value under `key` and an interval under `key_ci`, placed at `x`."""

    name: str
    x: Sequence[Any]
    entries: Sequence[Entry]
    key: str


@dataclass(frozen=True)
class Plot:
    """Curves over `x_label` or, without one, a row for each name in the series' `x`."""

    title: str
    value_label: str
    series: Sequence[Series]
    x_label: str | None = None
    marks: Sequence[tuple[str, float]] = ()  # Named levels to compare with.
    is_share: bool = False


Block = Table | Plot


def percent(share: float) -> str:
    return f"{share:.1%}"


def signed(number: float) -> str:
    return f"{number:+.3f}"


def with_interval(entry: Entry, key: str, show: Callable[[float], str]) -> str:
    if entry[key] is None:
        return "-"
    low, high = entry[f"{key}_ci"]
    return f"{show(entry[key])} [{show(low)}, {show(high)}]"


def printable(text: str) -> str:
    """Control characters are spelled out, so that a name cannot steer a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def label(entrant: Entry) -> str:
    """An entrant's name, with its memory and whether it keeps state where the name hides them."""
    name, memory = entrant["agent"], entrant["memory"]
    is_plain = memory == "perfect" or "@" in name
    return name + ("" if is_plain else f"@{memory}") + " (stateful)" * entrant["stateful"]


def setting_line(setting: Entry) -> str:
    return (
        f"{setting['env']}, {setting['options']['players']} players, {setting['games']:,} games "
        f"on {setting['deals']} deals, seed {setting['seed']}"
    )


def standings(title: str, entrants: Sequence[Entry], note: str = "") -> Table:
    rows = [
        [
            label(entrant),
            with_interval(entrant, "win_rate", percent),
            with_interval(entrant, "mean_reward", signed),
            f"{entrant['mean_place']:.2f}",
            f"{entrant['forbidden_actions']:,}",
        ]
        for entrant in entrants
    ]
    return Table(title, ["agent", "wins [95%]", "reward [95%]", "place", "forbidden"], rows, note)


def against(result: Entry) -> str:
    names = [label(opponent) for opponent in result["opponents"]]
    return f"Against {f'{len(names)} x {names[0]}' if len(set(names)) == 1 else ', '.join(names)}."


def forbidden_note(entrants: Sequence[Entry]) -> str:
    count = sum(entrant["forbidden_actions"] for entrant in entrants)
    return f" {count:,} forbidden actions were replaced by random ones." if count else ""


def by_entrant(entrants: Sequence[Entry], key: str, names: Sequence[str] = ()) -> list[Series]:
    return [Series("", names or [label(entrant) for entrant in entrants], entrants, key)]


def win_plot(entrants: Sequence[Entry], players: int, names: Sequence[str] = ()) -> Plot:
    series = by_entrant(entrants, "win_rate", names)
    return Plot("Wins", "share of wins", series, marks=[("par", 1 / players)], is_share=True)


def as_text(table: Table) -> str:
    cells = [[printable(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join(filter(None, [printable(table.title), *lines, printable(table.note)]))
