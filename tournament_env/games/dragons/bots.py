"""The bots for dragons."""

import numpy as np

from tournament_env.compiled.bits import NO_CELLS, Cells, either, is_any
from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import scratch
from tournament_env.games.dragons import expert
from tournament_env.games.dragons.observation import View, read
from tournament_env.games.dragons.rules import Kind, can_use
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
from tournament_env.kit.table import CARD_CODES, NO_COLOUR, Decision


@jitable
def act(bot: int, setup: Record, row: np.ndarray, mask: np.ndarray, random_bits: np.uint64) -> int:
    turn, view = read_turn(bot, setup, row, mask, random_bits), read(row, setup)
    known = scratch(CARD_CODES, np.int8)
    if bot >= Bot.EXPERT:
        count_known(turn.seen, known)
    if bot == Bot.RANDOM:
        action = NO_MOVE
    elif turn.seen.decision != Decision.FORGET:
        action = flip(setup, turn, view, known)
    else:
        worth = scratch(CARD_CODES, np.int8)
        if follows(turn, Idea.KEEP_USEFUL):
            expert.rate_cards(setup, view, known, worth)
        action = forget_least_useful(setup, turn, worth)
    return legal_or_any(turn, action)


@jitable
def flip(setup: Record, turn: Turn, view: View, known: np.ndarray) -> int:
    cells = NO_CELLS
    for card in range(1, setup.faces + 1):
        if can_use(view, setup, 0, card) and (
            turn.bot < Bot.EXPERT or (known[card] and expert.wants(setup, turn, view, known, card))
        ):
            cells = either(cells, holding(turn, card))
    if turn.bot != Bot.GREEDY and not is_any(cells):
        cells = fires_for_leader(setup, turn, view, known)
    return any_of(turn, cells) if is_any(cells) else explore(turn, NO_CELLS)


@jitable
def fires_for_leader(setup: Record, turn: Turn, view: View, known: np.ndarray) -> Cells:
    fires, most = NO_CELLS, 0
    for rival in range(1, setup.players):
        colour = view.colour[rival]
        if colour == NO_COLOUR or view.burning[rival]:
            continue
        at_hand = holding(turn, setup.card[Kind.FIRE.value, colour])
        if is_any(at_hand):
            is_expert = turn.bot >= Bot.EXPERT
            threat = (
                expert.threat(setup, turn, view, known, rival)
                if is_expert
                else 1 + view.progress[rival]
            )
            if threat > most:
                fires, most = at_hand, threat
    return fires
