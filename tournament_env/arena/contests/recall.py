"""A match that is played a decision at a time, to track what its first entrant recalls and uses.

Each time that entrant is to flip, what it believes and what it flips are set against the truth:
which cards on the table have been shown, how long ago, and which of them it could use.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tournament_env.arena.contests.match import Match
from tournament_env.arena.statistics.tally import WIN_SCALE, Columns, Tally
from tournament_env.engine.games import Games
from tournament_env.engine.witness import NEVER, Sightings
from tournament_env.kit.table import HOLE, Decision

# These give the lowest value of each bin.
AGES = (0, 1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
LOADS = (1, 5, 9, 13, 17, 21, 25, 33, 41, 49, 65)
FATES = ("taken", "never_shown", "forgotten", "falsely_remembered", "passed_over")
_CURVES = {"recall_by_age": AGES, "recall_by_shown": LOADS, "taken_by_age": AGES}


def _bin(values: np.ndarray, edges: Sequence[int]) -> np.ndarray:
    return np.maximum(np.searchsorted(edges, values, side="right") - 1, 0)


class _Position:
    """Some games, just before the entrant flips. Arrays have a row a game and an entry a cell."""

    def __init__(self, games: Games, rows: np.ndarray, history: Sightings) -> None:
        layout = games.index_layout
        self.rows, self.ages = rows, history.ages(rows)
        self.shown = self.ages != NEVER
        cards = games.cards(rows)
        observations, masks = games.observe(rows, games.movers(rows), layout)
        beliefs = layout.split(observations)["cards"]
        # A move's later flips cannot take the cards that it has turned up already.
        self._is_first_flip = games.are_to_flip(rows)
        within_reach = self._is_first_flip[:, None] | (masks[:, : layout.cells] != 0)
        can_use = np.pad(games.usable(rows), ((0, 0), (1, 0)))  # A hole is of no use.
        self.useful = np.take_along_axis(can_use, cards, axis=1) & within_reach
        self.seems_useful = np.take_along_axis(can_use, beliefs, axis=1) & within_reach
        self.recalled = self.shown & (beliefs == cards)
        self.mistaken = (beliefs != HOLE) & (beliefs != cards)

    def count_recall(self, counts: Columns) -> None:
        """Recall is counted once a move, when no card is face up to be seen."""
        shown = self.shown & self._is_first_flip[:, None]
        games, cells = np.nonzero(shown)
        by_age = counts["recall_by_age"]
        bins = _bin(self.ages[games, cells], AGES)
        places = (games * len(AGES) + bins) * 2 + self.recalled[games, cells]
        shape = (len(self.rows), len(AGES), 2)
        by_age[self.rows] += np.bincount(places, minlength=np.prod(shape)).reshape(shape)
        load, recalled = shown.sum(axis=1), (self.recalled & shown).sum(axis=1)
        counts["recall_by_shown"][self.rows, _bin(load, LOADS)] += np.stack(
            [load - recalled, recalled], axis=1
        )

    def count_flips(self, actions: np.ndarray, counts: Columns) -> None:
        flipped = np.arange(self.shown.shape[1]) == actions[:, None]
        is_chance = flipped.any(axis=1) & self.useful.any(axis=1)  # An announcement is no flip.
        needed = self.useful & self.shown
        causes = [  # The first that holds is the flip's fate.
            ("taken", flipped & self.useful),
            ("falsely_remembered", flipped & self.seems_useful),
            ("passed_over", needed & self.seems_useful),
            ("falsely_remembered", needed & self.mistaken),
            ("forgotten", needed),
        ]
        fates = np.select(
            [cells.any(axis=1) for _, cells in causes],
            [FATES.index(fate) for fate, _ in causes],
            FATES.index("never_shown"),
        )
        counts["fates"][self.rows, fates] += is_chance
        freshest = np.where(needed, self.ages, AGES[-1]).min(axis=1, initial=AGES[-1])
        is_taken = (flipped & needed).any(axis=1).astype(int)
        was_shown = is_chance & needed.any(axis=1)
        counts["taken_by_age"][self.rows, _bin(freshest, AGES), is_taken] += was_shown


class RecallTracker(Match):
    """Plays the very games that `Match` does. A curve's counts end in an axis of (no, yes)."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.is_compiled = False

    def play(self, games: range) -> Columns:
        seating = self.deal(games)
        engine = seating.games
        counts = {
            name: np.zeros((len(games), len(edges), 2), np.int64) for name, edges in _CURVES.items()
        } | {"fates": np.zeros((len(games), len(FATES)), np.int64)}
        history, rows = Sightings(engine), engine.all_rows
        began_with_flip = np.zeros(len(games), np.bool_)
        while len(rows := seating.unfinished(rows)):
            is_first = engine.are_to_flip(rows)
            # The flips that follow a choice, such as an announcement, obey other rules.
            is_further = (engine.asked(rows) == Decision.FURTHER_FLIP.value) & began_with_flip[rows]
            is_own = engine.movers(rows) == seating.seats_of(0, rows)
            is_watched = is_own & (is_first | is_further)
            position = _Position(engine, rows[is_watched], history) if is_watched.any() else None
            actions = seating.move(rows, once=True)
            if position is not None:
                position.count_recall(counts)
                position.count_flips(actions[is_watched], counts)
            began_with_flip[rows[is_first]] = actions[is_first] < self.layout.cells
            history.note(rows, actions)
        return self.outcomes(seating) | counts


def _share(tally: Tally, hits: np.ndarray, cases: np.ndarray) -> dict[str, Any]:
    if not cases.any():
        return {"cases": 0, "share": None, "share_ci": None}
    return {"cases": int(cases.sum())} | tally.mean(hits, WIN_SCALE, cases).named("share")


def curve(tally: Tally, name: str) -> list[dict[str, Any]]:
    """A bin runs `from` one value `to` another, both included. The last has no end."""
    edges, counts = _CURVES[name], tally[name]
    return [
        {"from": low, "to": None if above is None else above - 1}
        | _share(tally, counts[:, index, 1], counts[:, index].sum(axis=1))
        for index, (low, above) in enumerate(itertools.zip_longest(edges, edges[1:]))
    ]


def fates(tally: Tally) -> dict[str, Any]:
    """Of the flips made while a useful card lay on the table, the share that ended each way."""
    counts = tally["fates"]
    return {fate: _share(tally, counts[:, i], counts.sum(axis=1)) for i, fate in enumerate(FATES)}
