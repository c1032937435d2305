"""Noting each decision of some games, with what had been shown when it was made."""

from typing import NamedTuple

import numpy as np

from tournament_env.compiled.plain import PlainRecord
from tournament_env.engine.events import EVENT
from tournament_env.engine.games import Games
from tournament_env.engine.loops import NO_ACTION
from tournament_env.engine.seating import Seating
from tournament_env.engine.standings import first_face_up
from tournament_env.kit.table import MAX_CELLS, MAX_FACE_UP, Decision

NEVER = -1  # In place of the age of a card that has not been shown.

ENTRY = np.dtype(
    [
        ("row", "i4"),
        ("name", "i4"),  # The action, as an index into the log's names.
        ("could_flip", "i1"),  # How many cards the seat could have flipped. 0 at a choice.
        ("usable", "u4"),  # A bit for each card code that it could have used.
        ("usable_age", "i4"),  # Of the freshest such card that had been shown.
        ("card_age", "i4"),  # Of the card that it flipped.
        ("event", EVENT),
        # The cells that were face up or flipped. Of those, so many were turned back, or taken.
        ("face_up", "u1", (MAX_FACE_UP,)),
        ("were_up", "i1"),
        ("turned_back", "i1"),
        ("taken", "i1"),
        ("laid", "u1", (-(-MAX_CELLS // 8),)),  # A bit for each cell that got a new card.
    ]
)


class Log(NamedTuple):
    """Decisions as an array of ENTRY, by row and then in the order made."""

    entries: np.ndarray
    names: list[str]


class Sightings:
    """When each card on the table was last turned back, in flips."""

    def __init__(self, games: Games) -> None:
        self._games, self._cells = games, games.layout.cells
        self._flips = np.zeros(games.num_games, np.int64)
        self._shown_at = np.full((games.num_games, self._cells), NEVER)

    def ages(self, rows: np.ndarray) -> np.ndarray:
        shown_at = self._shown_at[rows]
        return np.where(shown_at == NEVER, NEVER, self._flips[rows, None] - shown_at)

    def note(self, rows: np.ndarray, actions: np.ndarray) -> None:
        self._flips[rows] += actions < self._cells
        changes = self._games.changes(rows)
        shown_at = np.where(changes.turned_back, self._flips[rows, None], self._shown_at[rows])
        self._shown_at[rows] = np.where(changes.taken | changes.laid, NEVER, shown_at)


class Witness:
    """Is told of every decision of some games, from their first position on."""

    def __init__(self, games: Games) -> None:
        self._games, self._sightings = games, Sightings(games)
        cells = range(games.layout.cells)
        self._names = {
            f"{verb} {cell}": len(cells) * index + cell
            for index, verb in enumerate(("flip", "forget"))
            for cell in cells
        }
        self._pieces = [np.zeros(0, ENTRY)]

    def note(self, rows: np.ndarray, before: Games, actions: np.ndarray) -> None:
        """These rows have each made one decision. `before` holds a copy of what they were."""
        was, now, cells = before.records, self._games.records, before.layout.cells
        entries = np.zeros(len(rows), ENTRY)
        entries["row"], entries["name"], entries["event"] = rows, actions, now["event"][rows]
        for index in np.flatnonzero(actions >= 2 * cells).tolist():
            name = before.action_name(index, actions[index])
            entries["name"][index] = self._names.setdefault(name, len(self._names))

        is_further = before.asked(before.all_rows) == Decision.FURTHER_FLIP.value
        is_to_flip = before.are_to_flip(before.all_rows) | is_further
        entries["could_flip"] = (was["on_table"] - was["showing"]) * is_to_flip
        usable = usable_cards(before) & is_to_flip[:, None]
        entries["usable"] = usable @ (1 << np.arange(usable.shape[1]))

        ages = self._sightings.ages(rows)
        at_hand = np.take_along_axis(usable, before.cards(before.all_rows), axis=1)
        at_hand &= (ages != NEVER) & ~first_face_up(was["face_up"], was["showing"], cells)
        freshest = ages.min(axis=1, where=at_hand, initial=ages.max())
        entries["usable_age"] = np.where(at_hand.any(axis=1), freshest, NEVER)
        flipped = ages[before.all_rows, actions % cells]
        entries["card_age"] = np.where(actions < cells, flipped, NEVER)

        for name in ("face_up", "turned_back", "taken"):
            entries[name] = now[name][rows]
        entries["were_up"] = was["showing"]
        laid = np.packbits(now["laid"][rows, :cells] != 0, axis=1)
        entries["laid"][:, : laid.shape[1]] = laid
        self._sightings.note(rows, actions)
        self._pieces.append(entries)

    def log(self) -> Log:
        entries = np.concatenate(self._pieces, dtype=ENTRY)
        return Log(entries[np.argsort(entries["row"], kind="stable")], list(self._names))


def usable_cards(games: Games) -> np.ndarray:
    """By game and card code, whether the mover could use that card."""
    usable = np.zeros((games.num_games, 1 + len(games.layout.faces)), np.bool_)
    usable[:, 1:] = games.usable(games.all_rows)
    if (serves := games.layout.game.usable_further) is not None:
        for row in np.flatnonzero(games.asked(games.all_rows) == Decision.FURTHER_FLIP.value):
            usable[row] = False
            usable[row, serves(PlainRecord(games.records[row]), PlainRecord(games.setups[0]))] = 1
    return usable


def play_witnessed(seating: Seating) -> Log:
    """Play games that were just dealt to their end, exactly as `Seating.play_on` would.

    An agent's random draws may depend on which games it is asked about together. So all bots move
    for as long as they can before any agent is asked, although they do so a decision at a time.
    """
    games, witness = seating.games, Witness(seating.games)
    is_bot = np.array([entrant.bot is not None for entrant in seating.entrants])

    def with_bot_to_move(rows: np.ndarray) -> np.ndarray:
        rows = seating.unfinished(rows)
        return rows[is_bot[games.records["role"][rows, games.movers(rows)]]]

    def step(rows: np.ndarray) -> None:
        before = games.holding(games.records[rows])
        actions = seating.move(rows, once=True)
        assert (actions != NO_ACTION).all()
        witness.note(rows, before, actions)

    def let_bots_move() -> None:
        rows = games.all_rows
        while len(rows := with_bot_to_move(rows)):
            step(rows)
            if games.models:  # With users' memories, `play_on` too stops after one decision.
                return

    let_bots_move()
    while len(rows := seating.unfinished(games.all_rows)):
        step(rows)
        if not games.models:
            let_bots_move()
    return witness.log()
