"""One game's start and one decision: where the rules, the memories and the clock meet."""

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import zero_from
from tournament_env.compiled.streams import STREAMS, Stream, branch, draw
from tournament_env.engine.legal import first_choice, is_legal, random_action
from tournament_env.kit import table
from tournament_env.kit.memories import seen
from tournament_env.kit.registry import hook
from tournament_env.kit.table import Decision

start = hook("rules", "start")
flip = hook("rules", "flip")
choose = hook("rules", "choose")
stop_clock = hook("rules", "stop_clock")


@jitable
def begin_game(game: Record, setup: Record) -> None:
    """Deal the slot's next game, which depends on nothing that happened in the last."""
    zero_from(game, "decider")
    key = branch(game.origin, game.episode)
    game.episode += 1
    for stream in range(STREAMS):
        game.streams[stream] = branch(key, stream)
    table.clear_events(game)
    start(game, setup)
    seen.note_laid(game, setup)


@jitable
def decide(game: Record, setup: Record, action: int) -> int:
    """Carry out an action within the space, or a random legal one if it is forbidden. Return it."""
    seat = game.decider = game.mover
    if not is_legal(game, setup, action):
        action = random_action(game, setup, draw(game.streams, Stream.REPLACEMENTS))
        game.illegal[seat] += 1
    table.clear_events(game)
    seen.begin_decision(game, setup, seat)
    if game.forgetting:
        seen.forget(game, setup, seat, action - setup.cells)
    else:
        make_move(game, setup, action)
    if setup.any_slots:
        is_to_flip = game.asked == Decision.FLIP
        game.forgetting = is_to_flip and seen.is_over_capacity(game, setup, game.mover)
    return action


@jitable
def make_move(game: Record, setup: Record, action: int) -> None:
    game.offered = 0
    if action < setup.cells:
        table.turn_up(game, action)
        seen.count_flip(game, setup)
        flip(game, setup)
    else:
        choose(game, setup, action - first_choice(setup))

    for index in range(game.turned_back):
        seen.see(game, setup, game.face_up[index], game.decider, game.face_up[index] == action)
    for index in range(game.taken):
        seen.clear(game, setup, game.face_up[index])
    if game.any_laid:
        seen.note_laid(game, setup)

    game.steps += 1
    if game.steps >= setup.max_steps and not table.is_over(game):
        game.timeout = 1
        stop_clock(game, setup)
