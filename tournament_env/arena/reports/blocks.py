"""What a result shows: tables and plots, as plain data. Text and HTML are both made from these."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Entry = Mapping[str, Any]
# These are control codes, line breaks, overrides of the text's direction, and lone surrogates.
_STEERING = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    setting: str = ""  # This line follows the note, and says what was played.
    is_prose: bool = False  # Whether its cells are sentences, which wrap.

    @property
    def notes(self) -> list[str]:
        return [line for line in (self.note, self.setting) if line]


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
    marks: Sequence[tuple[str, float]] = ()  # These are named levels to compare with.
    is_share: bool = False
    is_scatter: bool = False  # Whether each series is a single point.


Block = Table | Plot


def percent(share: float) -> str:
    return f"{share:.1%}"


def signed(number: float) -> str:
    return f"{number:+.3f}"


def in_points(share: float) -> str:
    return f"{100 * share:+.1f}"


def with_interval(entry: Entry, key: str, show: Callable[[float], str]) -> str:
    if entry[key] is None:
        return "-"
    low, high = entry[f"{key}_ci"]
    return f"{show(entry[key])} [{show(low)}, {show(high)}]"


def printable(text: str) -> str:
    """Spell out what could steer a terminal. Joiners and spaces of any script are kept."""
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text)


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


def options_note(result: Entry) -> str:
    """A sentence that gives the options, and one that says where an outside game is defined."""
    source = f" The game is {result['game']}." if "game" in result else ""
    return f"Options: {options_text(result['options'])}.{source}"


def options_text(options: Entry) -> str:
    """An option that holds the text of a file is only named."""
    return ", ".join(
        f"its own {name}" if isinstance(value, str) and "\n" in value else f"{name}={value}"
        for name, value in options.items()
        if value is not None
    )


def standings(title: str, entrants: Sequence[Entry], note: str = "", setting: str = "") -> Table:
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
    return Table(
        title, ["agent", "wins [95%]", "reward [95%]", "place", "forbidden"], rows, note, setting
    )


def against(result: Entry) -> str:
    names = [label(opponent) for opponent in result["opponents"]]
    return f"Against {f'{len(names)} x {names[0]}' if len(set(names)) == 1 else ', '.join(names)}."


def forbidden_note(entrants: Sequence[Entry]) -> str:
    count = sum(entrant["forbidden_actions"] for entrant in entrants)
    if count == 1:
        return " 1 forbidden action was replaced by a random one."
    return f" {count:,} forbidden actions were replaced by random ones." if count else ""


def by_entrant(entrants: Sequence[Entry], key: str, names: Sequence[str] = ()) -> list[Series]:
    return [Series("", names or [label(entrant) for entrant in entrants], entrants, key)]


def win_plot(entrants: Sequence[Entry], players: int, names: Sequence[str] = ()) -> Plot:
    series = by_entrant(entrants, "win_rate", names)
    return Plot("Wins", "share of wins", series, marks=[("par", 1 / players)], is_share=True)
