"""The tables and plots of the lab."""

from collections.abc import Callable, Sequence

from tournament_env.arena.reports.blocks import (
    Block,
    Entry,
    Plot,
    Series,
    Table,
    percent,
    with_interval,
)
from tournament_env.arena.reports.differences import Differences

_TERMS = {
    "*": "After a name, it marks a baseline whose published runs are shown, and not new ones.",
    "score": "The mean return, scaled so that a script that flips at random with no memory has 0, "
    "and one with a perfect memory has 1.",
    "[95%]": "A 95% interval that covers the training seeds and the deals. With one seed it covers "
    "the deals alone, and another seed may score well outside it.",
    "capacity": "The K at which a script that remembers the last K cards has the same score. "
    '"above" means that the score is within 0.02 of a perfect memory\'s, or higher.',
    "longer": "The score in games four times as long as those of training.",
    "recall": "Of the flips made when a wanted card had been shown, the share that took one. A "
    "card's age is the flips since it was shown, and the load is how many shown cards lie on the "
    "table.",
    "stale": "Of those flips, when a wanted face had also been taken from a cell that is in play "
    "and has not been looked at since, the share that went to such a cell.",
    "state": "The bytes that the model carries from one flip to the next, for each game.",
    "CPU": "The seconds of one training run, on one thread of the machine that made it.",
}


def present_lab(result: Entry) -> list[Block]:
    blocks = [block for name in result["tiers"] for block in _Tier(result, name).blocks()]
    return [*blocks, Table("Terms", ["term", "meaning"], list(_TERMS.items()), is_prose=True)]


def two_places(number: float) -> str:
    return f"{round(number, 2) + 0:.2f}"  # Adding 0 turns -0 into 0.


def _capacity(cards: float | str) -> str:
    return cards if isinstance(cards, str) else f"{cards:.1f}"


def _shown(key: str, show: Callable[[float], str] = two_places) -> Callable[[Entry], str]:
    return lambda entry: with_interval(entry, key, show) if key in entry else "-"


_score, _return = _shown("score"), _shown("mean_return")


class _Tier:
    def __init__(self, result: Entry, name: str) -> None:
        self._result, self._name, self._tier = result, name, result["tiers"][name]
        models = result["models"]
        self._labels = [each["model"] + "*" * each["published"] for each in models]
        found = {i: each["tiers"][name] for i, each in enumerate(models) if name in each["tiers"]}
        self._ranked = sorted(found, key=lambda index: -found[index]["score"])
        self._rows = [(self._labels[index], found[index]) for index in self._ranked]

    def blocks(self) -> list[Block]:
        names, entries = zip(*self._rows, strict=True)
        scores = [Series("", names, entries, "score")]
        return [
            self._scores(),
            Plot(f"{self._name}: scores", "score", scores, marks=[("no memory", 0)]),
            *self._differences(),
            self._diagnostics(),
            *self._recall("recall_by_age", "age of the newest wanted card, from"),
            *self._recall("recall_by_load", "shown cards on the table, from"),
            self._cost("state_bytes", "bytes of state for each game"),
            self._cost("cpu_seconds", "CPU seconds of training"),
        ]

    def _scores(self) -> Table:
        result, tier = self._result, self._tier
        capacity = _shown("equivalent_capacity", _capacity)
        rows = [
            [name, _score(entry), _return(entry), capacity(entry), str(entry["seeds"])]
            for name, entry in self._rows
        ]
        scripts = [("perfect memory", tier["curve"][-1]), ("no memory", tier["no_memory"])]
        if tier["scripts_sweep"]:
            scripts.insert(1, ("no memory, cells in order", tier["curve"][0]))
        rows += [[f"script: {name}", _score(each), _return(each), "", ""] for name, each in scripts]
        note = f"Aids: {', '.join(tier['aids'])}." if tier["aids"] else "PPO alone, with no aids."
        for name, entry in self._rows:
            if entry["diverged"]:
                note += f" {entry['diverged']} of the runs of {name} stopped early, at a gradient "
                note += "that was not finite."
        setting = (
            f"{tier['training_flips']:,} flips of training, and {tier['games']:,} games on "
            f"{result['deals']} deals. "
        )
        setting += "This follows" if result["official"] else "This is not comparable with"
        setting += f" protocol {result['protocol']}."
        columns = ["model", "score [95%]", "return [95%]", "capacity [95%]", "seeds"]
        return Table(f"{self._name}: {tier['about']}", columns, rows, note, setting)

    def _differences(self) -> list[Block]:
        if len(self._ranked) < 2:
            return []
        pairs = Differences(
            self._tier["differences"], self._labels, self._ranked, lambda _: "score"
        )
        return pairs.blocks(
            {"score [95%]": _score},
            lambda pair: _score(pair.gaps),
            ("score", "difference in score"),
        )

    def _diagnostics(self) -> Table:
        rows = [
            [
                name,
                _shown("longer_score")(entry),
                with_interval(entry["stale_errors"], "share", percent),
                f"{entry['state_bytes']:,}",
                f"{entry['parameters']:,}",
                f"{entry['cpu_seconds']:,.0f}",
                f"{entry['learning_rate']:g}",
            ]
            for name, entry in self._rows
        ]
        columns = ["model", "longer [95%]", "stale [95%]", "state", "parameters", "CPU"]
        return Table(f"{self._name}: diagnostics", [*columns, "learning rate"], rows)

    def _recall(self, key: str, x_label: str) -> list[Plot]:
        bins: Sequence[Sequence[Entry]] = list(zip(*(e[key] for _, e in self._rows), strict=True))
        bins = [each for each in bins if any(point["share"] is not None for point in each)]
        lows = [str(each[0]["from"]) for each in bins]
        series = [
            Series(name, lows, [each[index] for each in bins], "share")
            for index, (name, _) in enumerate(self._rows)
        ]
        title = f"{self._name}: {key.replace('_', ' ')}"
        return [Plot(title, "recall", series, x_label, is_share=True)] if bins else []

    def _cost(self, key: str, x_label: str) -> Plot:
        series = [Series(name, [entry[key]], [entry], "score") for name, entry in self._rows]
        return Plot(f"{self._name}: score by {x_label}", "score", series, x_label, is_scatter=True)
