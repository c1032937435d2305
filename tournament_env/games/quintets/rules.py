"""The second task: egg, lake, the match of the two, and both on one table."""

from enum import IntEnum

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import fill, scratch
from tournament_env.kit import table
from tournament_env.kit.table import COLOURS, DECLINE, HOLE, MAX_PLAYERS, NO_COLOUR, Decision
from tournament_env.kit.variant import Face, Variant, check_players, deck_of
from tournament_env.support.checks import flag


class Kind(IntEnum):
    WATER_1 = 0  # A pool of n cards needs the kind n.
    WATER_2 = 1
    WATER_3 = 2
    WATER_4 = 3
    AJAR_EGG = 4
    OPEN_EGG = 5
    CLOSED_EGG = 6
    DWELLING = 7
    GRINDYLOW = 8
    MERFOLK = 9
    CHAMPION = 10
    HOSTAGE = 11


class Part(IntEnum):
    EGG = 0
    LAKE = 1


class Format(IntEnum):
    ONE_PART = 0
    MATCH = 1
    COMBINED = 2


FULL_POOL = 4
QUINTET = 5
AJAR_QUINTETS = 3
EGG_QUINTETS = 4
LAKE_QUINTETS = 5

WATER = {Face(Kind(kind)): 20 for kind in range(FULL_POOL)}
EGGS = {Face(Kind.AJAR_EGG): 12, Face(Kind.OPEN_EGG): 4, Face(Kind.CLOSED_EGG): 4}
LAKE_FIFTHS = {Face(kind): 4 for kind in (Kind.DWELLING, Kind.GRINDYLOW, Kind.MERFOLK)} | {
    Face(kind, colour): 1
    for colour in range(1, len(COLOURS) + 1)
    for kind in (Kind.CHAMPION, Kind.HOSTAGE)
}

# The choices after DECLINE. `SPOIL + k` spoils the seat k + 1 places after the mover.
ANNOUNCE = 1
SPOIL = 2

CELLS = 128
OFFERS = MAX_PLAYERS
SETUP_FIELDS: table.Fields = [
    ("format", "i8"),
    ("first_part", "i8"),
    ("announce", "i8"),
    ("lake_deck", "i1", (CELLS,)),
]
FIELDS: table.Fields = [
    ("part", "i1", (MAX_PLAYERS,)),
    ("pool", "i1", (MAX_PLAYERS,)),
    ("quintets", "i1", (MAX_PLAYERS,)),  # Unspoiled, in the player's part. So is the next.
    ("spoiled", "i1", (MAX_PLAYERS,)),
    ("colour", "i1", (MAX_PLAYERS,)),  # Reserved in the lake.
    ("held", "i1", (MAX_PLAYERS, LAKE_QUINTETS)),  # The lake's fifth cards, from DWELLING on.
    ("part_place", "i1", (MAX_PLAYERS,)),  # In the match.
    ("half_points", "i1", (MAX_PLAYERS,)),  # Halves, as ties get the mean of their points.
    ("returned", "i1", (CELLS,)),  # Water that was dealt back and not flipped since.
]


def egg(players: int = 4) -> Variant:
    return _variant(players, None, WATER | EGGS, max_steps=2000, quintets=EGG_QUINTETS)


def lake(players: int = 4, announce: bool = True) -> Variant:
    deck, announce = WATER | LAKE_FIFTHS, flag("announce", announce)
    return _variant(players, announce, deck, max_steps=2000, first_part=Part.LAKE)


def egg_lake_match(players: int = 4, announce: bool = True) -> Variant:
    announce = flag("announce", announce)
    return _variant(players, announce, WATER | EGGS, max_steps=4000, format=Format.MATCH)


def egg_lake_combined(players: int = 4, announce: bool = True) -> Variant:
    return _variant(
        players,
        flag("announce", announce),
        WATER | EGGS | LAKE_FIFTHS,
        max_steps=5000,
        quintets=EGG_QUINTETS + LAKE_QUINTETS,
        format=Format.COMBINED,
        width=12,
    )


def _variant(
    players: int,
    announce: bool | None,
    copies: dict[Face, int],
    *,
    max_steps: int,
    quintets: int = LAKE_QUINTETS,
    format: Format = Format.ONE_PART,
    first_part: Part = Part.EGG,
    width: int = 10,
) -> Variant:
    players = check_players(players)
    second_deal = WATER | LAKE_FIFTHS if format == Format.MATCH else {}
    faces = tuple(copies | second_deal)
    return Variant(
        options={"players": players} | ({} if announce is None else {"announce": announce}),
        faces=faces,
        deck=deck_of(copies, faces),
        width=width,
        max_steps=max_steps,
        max_progress=QUINTET * quintets,
        max_face_up=QUINTET,
        choices={"decline": 1, "announce": 1, "spoil": players - 1},
        setup={
            "format": format,
            "first_part": first_part,
            "announce": bool(announce),
            "lake_deck": deck_of(second_deal, faces),
        },
    )


def choice_arguments(game: Record, variant: Variant, verb: str, index: int) -> tuple[int, ...]:
    """The numbers after the verb in an action's name."""
    return ((int(game["mover"]) + 1 + index) % variant.players,) if verb == "spoil" else ()


@jitable
def start(game: Record, setup: Record) -> None:
    table.deal(game, setup, setup.deck)
    fill(game.part, 0, MAX_PLAYERS, setup.first_part)
    offer_announcement(game, setup)


@jitable
def flip(game: Record, setup: Record) -> None:
    card = table.flipped_card(game)
    if setup.format == Format.COMBINED:
        game.returned[game.face_up[game.showing - 1]] = 0
    if game.asked == Decision.ANNOUNCED_FLIP:
        if game.showing == QUINTET:
            judge_announcement(game, setup)
    elif setup.kind[card] == Kind.CLOSED_EGG:
        meet_closed_egg(game, setup)
    elif not can_use(game, setup, game.mover, card):
        table.turn_back(game, setup)
    elif game.pool[game.mover] < FULL_POOL:
        table.take(game)
        game.pool[game.mover] += 1
    else:
        complete_quintet(game, setup, card)
    offer_announcement(game, setup)


@jitable
def choose(game: Record, setup: Record, choice: int) -> None:
    if choice == ANNOUNCE:
        game.asked = Decision.ANNOUNCED_FLIP
    elif choice == DECLINE:
        table.turn_back(game, setup)
    else:
        spoil_pool(game, setup, table.seat_after(setup, game.mover, choice - SPOIL + 1))
    offer_announcement(game, setup)


@jitable
def can_use(game: Record, setup: Record, seat: int, card: int) -> bool:
    if game.pool[seat] < FULL_POOL:
        return setup.kind[card] == game.pool[seat]
    return is_usable_fifth(game, setup, seat, card)


@jitable
def is_usable_fifth(game: Record, setup: Record, seat: int, card: int) -> bool:
    kind, colour = setup.kind[card], setup.colour[card]
    if game.part[seat] == Part.EGG:
        return kind == (Kind.AJAR_EGG if game.quintets[seat] < AJAR_QUINTETS else Kind.OPEN_EGG)
    if kind < Kind.DWELLING or game.held[seat, kind - Kind.DWELLING]:
        return False
    return colour == NO_COLOUR or may_have_colour(game, setup, seat, colour)


@jitable
def may_have_colour(game: Record, setup: Record, seat: int, colour: int) -> bool:
    """Ruling: the first card of a pair reserves its colour. A split pair would stop two players."""
    if game.colour[seat] != NO_COLOUR:
        return game.colour[seat] == colour
    reserved = False
    for other in range(setup.players):
        reserved |= game.colour[other] == colour
    return not reserved


@jitable
def can_be_spoiled(game: Record, seat: int) -> bool:
    return game.pool[seat] == FULL_POOL and game.part[seat] == Part.EGG


@jitable
def meet_closed_egg(game: Record, setup: Record) -> None:
    if can_be_spoiled(game, game.mover):
        spoil_pool(game, setup, game.mover)
        return
    for places in range(1, setup.players):
        if can_be_spoiled(game, table.seat_after(setup, game.mover, places)):
            table.offer(game, SPOIL + places - 1)
    table.ask_or_turn_back(game, setup, Decision.SPOIL)


@jitable
def spoil_pool(game: Record, setup: Record, victim: int) -> None:
    table.take(game)
    game.pool[victim] = 0
    game.spoiled[victim] += 1
    game.attacked = victim
    table.pass_turn(game, setup)


@jitable
def offer_announcement(game: Record, setup: Record) -> None:
    """Ruling: only with no pool begun, and five cards to flip."""
    seat = game.mover
    is_free = game.asked == Decision.FLIP and game.part[seat] == Part.LAKE and game.pool[seat] == 0
    if setup.announce and is_free and game.on_table >= QUINTET:
        table.offer(game, ANNOUNCE)


@jitable
def judge_announcement(game: Record, setup: Record) -> None:
    waters, fifth = 0, HOLE
    for index in range(QUINTET):
        card = game.cards[game.face_up[index]]
        if setup.kind[card] < FULL_POOL:
            waters |= 1 << setup.kind[card]
        elif is_usable_fifth(game, setup, game.mover, card):
            fifth = card
    if waters == (1 << FULL_POOL) - 1 and fifth != HOLE:
        complete_quintet(game, setup, fifth)
    else:
        table.turn_back(game, setup)


@jitable
def complete_quintet(game: Record, setup: Record, fifth: int) -> None:
    seat = game.mover
    table.take(game)
    game.pool[seat] = 0
    game.quintets[seat] += 1
    if game.part[seat] == Part.LAKE:
        game.held[seat, setup.kind[fifth] - Kind.DWELLING] = 1
        if setup.colour[fifth] != NO_COLOUR:
            game.colour[seat] = setup.colour[fifth]
    if game.quintets[seat] == (EGG_QUINTETS if game.part[seat] == Part.EGG else LAKE_QUINTETS):
        finish_part(game, setup, seat)


@jitable
def finish_part(game: Record, setup: Record, seat: int) -> None:
    if setup.format == Format.MATCH:
        finish_part_of_match(game, setup, seat)
    elif setup.format == Format.COMBINED and game.part[seat] == Part.EGG:
        return_water(game, setup, seat)
        enter_lake(game, seat)
    else:
        table.finish(game, setup, seat)
        if table.still_playing(game, setup) == 1:
            table.end_by_standing(game, setup)
            return
        if setup.format == Format.COMBINED:
            return_water(game, setup, seat)  # Ruling: otherwise the slower players starve.
        table.pass_turn(game, setup)


@jitable
def enter_lake(game: Record, seat: int) -> None:
    game.part[seat] = Part.LAKE
    game.pool[seat] = game.quintets[seat] = game.spoiled[seat] = 0
    game.part_place[seat] = game.out[seat] = 0


@jitable
def return_water(game: Record, setup: Record, seat: int) -> None:
    """Deal the player's water, spoiled quintets included, into holes chosen at random."""
    holes, count = scratch(CELLS, np.int8), 0
    for cell in range(setup.cells):
        if game.cards[cell] == HOLE:
            holes[count] = cell
            count += 1
    table.shuffle(game, holes, count)
    for index in range(FULL_POOL * (game.quintets[seat] + game.spoiled[seat])):
        table.lay_face_down(game, holes[index], setup.card[index % FULL_POOL, NO_COLOUR])
        game.returned[holes[index]] = 1


@jitable
def finish_part_of_match(game: Record, setup: Record, seat: int) -> None:
    game.out[seat] = 1
    game.part_place[seat] = setup.players - table.still_playing(game, setup)
    if table.still_playing(game, setup) > 1:
        table.pass_turn(game, setup)
    elif game.part[seat] == Part.LAKE:
        end_match(game, setup)
    else:
        score_part(game, setup)
        for player in range(setup.players):
            enter_lake(game, player)
        table.deal(game, setup, setup.lake_deck)


@jitable
def score_part(game: Record, setup: Record) -> None:
    """Give n, n-1, ..., 1 points by place in the part. Those not finished follow by progress."""
    for seat in range(setup.players):
        place = game.part_place[seat]
        game.standing[seat] = table.AHEAD_OF_ALL - place if place else progress(game, setup, seat)
    for seat in range(setup.players):
        place, sharing = table.rank_by_standing(game, setup, seat)
        game.part_place[seat] = place
        game.half_points[seat] += 2 * (setup.players + 1 - place) - (sharing - 1)


@jitable
def end_match(game: Record, setup: Record) -> None:
    """The larger sum wins. A tie goes to the better place in the lake, if that was begun."""
    score_part(game, setup)
    for seat in range(setup.players):
        lake_place = game.part_place[seat] if game.part[seat] == Part.LAKE else 0
        game.standing[seat] = (MAX_PLAYERS + 1) * game.half_points[seat] - lake_place
    table.end_by_standing(game, setup)


@jitable
def progress(game: Record, setup: Record, seat: int) -> int:
    egg_counts = (setup.format == Format.COMBINED) & (game.part[seat] == Part.LAKE)
    return QUINTET * (game.quintets[seat] + EGG_QUINTETS * egg_counts) + game.pool[seat]


@jitable
def stop_clock(game: Record, setup: Record) -> None:
    if setup.format == Format.MATCH:
        end_match(game, setup)
        return
    for seat in range(setup.players):
        game.standing[seat] = progress(game, setup, seat)
    table.end_by_standing(game, setup)
