"""Drawing anew all that one seat does not know, for honest search."""

import numpy as np

from tournament_env.compiled.streams import STREAMS, Stream
from tournament_env.engine.games import Games
from tournament_env.engine.journal import Journal
from tournament_env.engine.models import Model
from tournament_env.kit.memories.seen import UNKNOWN
from tournament_env.kit.memories.spec import Kind
from tournament_env.kit.table import HOLE
from tournament_env.view.views import view_of


def redraw(games: Games, journal: Journal, seat: int, random: np.random.Generator) -> None:
    """Change a single game in place. The result depends on what is public and what `seat` knows."""
    cards = _cards(view_of(games, 0, f"player_{seat}").fields, games.layout.faces, random)
    others = [other for other in range(games.layout.players) if other != seat]
    specs = [games.memories[other] for other in others]
    if any(spec.kind in (Kind.DECAY, Kind.SLOTS) or spec.notice < 1 for spec in specs):
        _remember_anew(games, journal, seat, random)
    games.records["cards"][0, : len(cards)] = cards
    games.records["streams"][0] = random.integers(2**64, size=STREAMS, dtype=np.uint64)
    games.records["origin"] = random.integers(2**64, dtype=np.uint64)
    games.seed = int(random.integers(2**63))
    games.models = [
        model if model._role == seat else _told_anew(games, model._role, random)
        for model in games.models
    ]


def _cards(
    fields: dict[str, np.ndarray], faces: tuple[str, ...], random: np.random.Generator
) -> np.ndarray:
    """A table that fits the observation. A belief that the deck cannot bear out is dropped."""
    beliefs, left = fields["cards"], np.array([0, *fields["remaining"]])
    cards, empty = np.zeros_like(beliefs), fields["on_table"] != 0
    is_returned = fields.get("returned", np.zeros_like(beliefs)) != 0
    is_water = np.array([False, *(face.startswith("water") for face in faces)])
    face_up = [number - 1 for number in fields.get("face_up", ()) if number]
    spare_water = left[is_water].sum() - is_returned.sum()
    for cell in (*face_up, *np.flatnonzero(beliefs)):
        card = beliefs[cell]
        takes_spare = int(is_water[card] and not is_returned[cell])
        fits = takes_spare <= spare_water and (is_water[card] or not is_returned[cell])
        if empty[cell] and left[card] and fits:
            cards[cell], empty[cell] = card, False
            left[card] -= 1
            spare_water -= takes_spare
    for cells, allowed in ((empty & is_returned, is_water), (empty & ~is_returned, True)):
        deck = np.repeat(np.arange(len(left)), left * allowed)
        cards[cells] = random.permutation(deck)[: cells.sum()]
        left -= np.bincount(cards[cells], minlength=len(left))
    return cards


def _remember_anew(games: Games, journal: Journal, seat: int, random: np.random.Generator) -> None:
    """Show the other seats the public moves again, with new luck. They forget at random."""
    again, cells = journal.start(games), games.layout.cells
    record, loop = again.records[0], again.loops.step_one
    again.records["streams"][0, Stream.MEMORY] = random.integers(2**64, dtype=np.uint64)
    for action in journal.actions:
        if action not in games.layout.actions["forget"]:
            while record["forgetting"]:
                known = np.flatnonzero(record["age"][record["mover"]] != UNKNOWN)
                loop.run(again.records, again.setups, cells + int(random.choice(known)))
            loop.run(again.records, again.setups, action)
    now, own = games.records[0], np.int8(1 << seat)
    for other in range(games.layout.players):
        if other != now["bank"][seat]:
            now["age"][other], now["ledger"][other] = record["age"][other], record["ledger"][other]
    now["dealt"][:] = (now["dealt"] & own) | (record["dealt"] & ~own)
    if now["mover"] != seat:
        games.records["forgetting"] = record["forgetting"]


def _told_anew(games: Games, seat: int, random: np.random.Generator) -> Model:
    """A new instance of a user's memory, which sees the shown cards as they now lie, in order."""
    model = Model(games.memories[seat], seat, games.index_layout, 1, int(random.integers(2**32)))
    told = games.records.copy()
    told["taken"] = told["turned_back"] = 0
    told["laid"] = 1
    model.update(told, games.all_rows)
    told["laid"], told["turned_back"] = 0, 1
    ages = told["age"][0, seat]
    for cell in np.argsort(-ages, kind="stable"):
        if ages[cell] != UNKNOWN and told["cards"][0, cell] != HOLE:
            told["face_up"][0, 0] = cell
            model.update(told, games.all_rows)
    games.records["ledger"][0, seat] = told["ledger"][0, seat]
    return model
