"""The bots for egg, lake, the match and the combined game."""

import numpy as np

from tournament_env.compiled.bits import NO_CELLS, Cells, either, is_any
from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import scratch
from tournament_env.games.quintets import expert
from tournament_env.games.quintets.observation import View, read
from tournament_env.games.quintets.outlook import WHOLE_QUINTET, place_in_quintet, places_shown
from tournament_env.games.quintets.rules import (
    ANNOUNCE,
    SPOIL,
    Choice,
    Kind,
    can_be_spoiled,
    can_use,
)
from tournament_env.kit.bots import (
    NO_MOVE,
    Bot,
    Idea,
    Turn,
    any_of,
    count_known,
    explore,
    follows,
    forget_least_useful,
    holding,
    legal_or_any,
    read_turn,
)
from tournament_env.kit.table import CARD_CODES, DECLINE, HOLE, NO_COLOUR, Decision, first_choice


@jitable
def act(bot: int, setup: Record, row: np.ndarray, mask: np.ndarray, random_bits: np.uint64) -> int:
    turn, view = read_turn(bot, setup, row, mask, random_bits), read(row, setup)
    known = scratch(CARD_CODES, np.int8)
    if bot >= Bot.EXPERT:
        count_known(turn.seen, known)
    if bot == Bot.RANDOM:
        action = NO_MOVE
    elif turn.seen.decision == Decision.FORGET:
        worth = scratch(CARD_CODES, np.int8)
        if follows(turn, Idea.KEEP_USEFUL):
            expert.rate_cards(setup, view, known, worth)
        action = forget_least_useful(setup, turn, worth)
    elif turn.seen.decision == Choice.SPOIL:
        action = first_choice(setup) + (DECLINE if bot == Bot.GREEDY else leader(setup, turn))
    elif turn.seen.decision == Decision.FURTHER_FLIP:
        action = go_on_announcing(setup, turn, view)
    else:
        action = flip(setup, turn, view, known)
    return legal_or_any(turn, action)


@jitable
def flip(setup: Record, turn: Turn, view: View, known: np.ndarray) -> int:
    closed_eggs = known_closed_eggs(setup, turn)
    cells = known_and_wanted(setup, turn, view, known)
    can_attack = False
    if turn.bot != Bot.GREEDY and is_any(closed_eggs) and not can_be_spoiled(view, 0):
        for rival in range(1, setup.players):
            can_attack |= can_be_spoiled(view, rival)
    may_announce = turn.mask[first_choice(setup) + ANNOUNCE] and follows(turn, Idea.ANNOUNCE)
    if may_announce and not can_attack and expert.should_announce(setup, view, known):
        return first_choice(setup) + ANNOUNCE
    if can_attack and not is_any(cells):
        cells = closed_eggs
    if follows(turn, Idea.HIDE) and not is_any(cells):
        cells = expert.hiding_places(setup, turn, view, known)
    return any_of(turn, cells) if is_any(cells) else explore(turn, closed_eggs)


@jitable
def known_and_wanted(setup: Record, turn: Turn, view: View, known: np.ndarray) -> Cells:
    cells, most = NO_CELLS, 1
    for card in range(1, setup.faces + 1):
        if can_use(view, setup, 0, card) and is_any(holding(turn, card)):
            appeal = expert.appeal(setup, turn, view, known, card) if turn.bot >= Bot.EXPERT else 1
            if appeal >= most:
                cells = either(cells if appeal == most else NO_CELLS, holding(turn, card))
                most = appeal
    return cells


@jitable
def known_closed_eggs(setup: Record, turn: Turn) -> Cells:
    card = setup.card[Kind.CLOSED_EGG.value, NO_COLOUR]
    return NO_CELLS if card == HOLE else holding(turn, card)


@jitable
def leader(setup: Record, turn: Turn) -> int:
    """The choice that spoils the leader's pool."""
    choice, most = DECLINE, -1
    for rival in range(1, setup.players):
        if turn.mask[first_choice(setup) + SPOIL + rival - 1] and turn.seen.progress[rival] > most:
            choice, most = SPOIL + rival - 1, turn.seen.progress[rival]
    return choice


@jitable
def go_on_announcing(setup: Record, turn: Turn, view: View) -> int:
    """Flip a known card that the quintet lacks, or else an unknown one."""
    shown, is_hopeless = places_shown(setup, turn.seen, view)
    cells, in_sight = NO_CELLS, shown
    for card in range(1, setup.faces + 1):
        place = place_in_quintet(setup, view, card) & ~shown
        if place and is_any(holding(turn, card)):
            cells, in_sight = either(cells, holding(turn, card)), in_sight | place
    if turn.bot >= Bot.EXPERT:
        cells = expert.announced_flips(turn, cells, in_sight == WHOLE_QUINTET, is_hopeless)
    return any_of(turn, cells) if is_any(cells) else explore(turn, NO_CELLS)
