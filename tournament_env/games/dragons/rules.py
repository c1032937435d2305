"""The first task: build a row of one colour while the others set you on fire."""

from enum import IntEnum

from tournament_env.compiled.jit import Record, jitable
from tournament_env.kit import table
from tournament_env.kit.table import COLOURS, MAX_PLAYERS, NO_COLOUR, NOBODY, Fields
from tournament_env.kit.variant import Face, Variant, check_players, deck_of
from tournament_env.support.checks import whole_number


class Kind(IntEnum):
    CHAMPION = 0
    SMALL_DRAGON = 1
    SMALL_SPELL = 2
    BIG_DRAGON = 3
    BIG_SPELL = 4
    GOLDEN_EGG = 5
    FIRE = 6


# Ruling: three fires. A fourth could burn a small spell that the row needs.
COPIES = dict.fromkeys(Kind, 1) | {Kind.SMALL_DRAGON: 3, Kind.SMALL_SPELL: 6, Kind.FIRE: 3}
ROW = (
    Kind.CHAMPION,
    *(Kind.SMALL_DRAGON, Kind.SMALL_SPELL) * 3,
    Kind.BIG_DRAGON,
    Kind.BIG_SPELL,
    Kind.GOLDEN_EGG,
)
ROW_LENGTH = len(ROW)

CELLS = 64
OFFERS = 1
SETUP_FIELDS: Fields = [("rows", "i8"), ("row", "i1", (ROW_LENGTH,))]
FIELDS: Fields = [
    ("progress", "i1", (MAX_PLAYERS,)),  # Cards in all of the player's rows.
    ("colour", "i1", (MAX_PLAYERS,)),  # Of the row in progress.
    ("burning", "i1", (MAX_PLAYERS,)),
]


def dragons(players: int = 4, rows: int = 1, colours: int | None = None) -> Variant:
    players = check_players(players)
    rows = whole_number(f"With {players} players, rows", rows, 1, len(COLOURS) // players)
    colours = whole_number(
        f"With {players} players and {rows} row{'s' * (rows > 1)} each, colours",
        players * rows if colours is None else colours,
        players * rows,
        len(COLOURS),
    )
    copies = {Face(kind, colour): COPIES[kind] for colour in range(1, colours + 1) for kind in Kind}
    return Variant(
        options={"players": players, "rows": rows, "colours": colours},
        faces=tuple(copies),
        deck=deck_of(copies, list(copies)),
        width=8,
        max_steps=3000,
        max_progress=rows * ROW_LENGTH,
        setup={"rows": rows, "row": ROW},
    )


@jitable
def start(game: Record, setup: Record) -> None:
    table.deal(game, setup, setup.deck)


@jitable
def needed_kind(game: Record, setup: Record, seat: int) -> int:
    if game.burning[seat]:
        return Kind.SMALL_SPELL.value
    return setup.row[game.progress[seat] % ROW_LENGTH]


@jitable
def can_use(game: Record, setup: Record, seat: int, card: int) -> bool:
    colour_fits = (game.colour[seat] == NO_COLOUR) | (game.colour[seat] == setup.colour[card])
    return colour_fits & (setup.kind[card] == needed_kind(game, setup, seat))


@jitable
def fire_victim(game: Record, setup: Record, colour: int) -> int:
    victim = NOBODY
    for seat in range(setup.players):
        if (game.colour[seat] == colour) & (game.burning[seat] == 0):
            victim = seat
    return victim


@jitable
def flip(game: Record, setup: Record) -> None:
    card = table.flipped_card(game)
    victim = fire_victim(game, setup, setup.colour[card])
    if (setup.kind[card] == Kind.FIRE) & (victim != NOBODY):
        deliver_fire(game, setup, victim)
    elif not can_use(game, setup, game.mover, card):
        table.turn_back(game, setup)
    elif game.burning[game.mover]:
        cover_fire(game)
    else:
        extend_row(game, setup, card)


@jitable
def deliver_fire(game: Record, setup: Record, victim: int) -> None:
    table.take(game)
    game.burning[victim] = 1
    game.attacked = victim
    table.pass_turn(game, setup)


@jitable
def cover_fire(game: Record) -> None:
    table.take(game)
    game.burning[game.mover] = 0


@jitable
def extend_row(game: Record, setup: Record, card: int) -> None:
    seat = game.mover
    table.take(game)
    game.progress[seat] += 1
    row_is_complete = game.progress[seat] % ROW_LENGTH == 0
    game.colour[seat] = NO_COLOUR if row_is_complete else setup.colour[card]
    if game.progress[seat] == setup.rows * ROW_LENGTH:
        table.finish(game, setup, seat)
        table.end_by_standing(game, setup)  # Nobody has a standing, so the others share place 2.


@jitable
def choose(game: Record, setup: Record, choice: int) -> None:
    """This task offers no choices."""


@jitable
def progress(game: Record, setup: Record, seat: int) -> int:
    return game.progress[seat]


@jitable
def stop_clock(game: Record, setup: Record) -> None:
    for seat in range(setup.players):
        game.standing[seat] = progress(game, setup, seat)
    table.end_by_standing(game, setup)
