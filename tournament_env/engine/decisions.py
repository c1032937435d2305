"""One game's start and one decision: where the rules, the memories and the clock meet."""

from tournament_env.compiled.jit import Record, jitable, wide
from tournament_env.compiled.raw import zero_from
from tournament_env.compiled.streams import STREAMS, Stream, branch, draw
from tournament_env.engine.events import note_action, note_outcome
from tournament_env.engine.legal import NO_LIMIT, is_legal, legal_cells, random_action
from tournament_env.kit import table
from tournament_env.kit.game import Game
from tournament_env.kit.memories import seen
from tournament_env.kit.table import Decision


@jitable
def begin_game(game: Game, state: Record, setup: Record) -> None:
    """Deal the row's next game, which depends on nothing that happened in the last."""
    zero_from(state, "forgetting")
    key = branch(state.origin, state.episode)
    state.episode += 1
    for stream in range(STREAMS):
        state.streams[stream] = branch(key, stream)
    table.clear_changes(state)
    game.start(state, setup)
    check_question(state, setup)
    seen.note_laid(state, setup)


@jitable
def decide(game: Game, state: Record, setup: Record, action: int) -> int:
    """Carry out an action within the space, or a random legal one if it is forbidden. Return it."""
    seat, cells = state.mover, legal_cells(game, state, setup)
    is_forbidden = not is_legal(state, setup, cells, action)
    if is_forbidden:
        action = random_action(state, setup, cells, draw(state.streams, Stream.REPLACEMENTS))
        state.illegal[seat] += 1
    note_action(state, setup, action, is_forbidden)
    table.clear_changes(state)
    seen.begin_decision(state, setup, seat)
    is_move = not state.forgetting
    if is_move:
        make_move(game, state, setup, action)
    else:
        seen.forget(state, setup, wide(seat), action - setup.cells)
    note_outcome(state)
    if setup.max_passes != NO_LIMIT and is_move and not state.showing:
        state.passes[seat] = state.passes[seat] + 1 if state.event.passed else 0
    if setup.any_slots:
        is_to_flip = state.asked == Decision.FLIP
        state.forgetting = is_to_flip and seen.is_over_capacity(state, setup, state.mover)
    return action


@jitable
def make_move(game: Game, state: Record, setup: Record, action: int) -> None:
    seat, state.offered = state.mover, 0
    if action < setup.cells:
        table.turn_up(state, action)
        seen.count_flip(state, setup)
        game.flip(state, setup)
    else:
        game.choose(state, setup, action - table.first_choice(setup))
    check_question(state, setup)

    for index in range(state.turned_back):
        seen.see(state, setup, state.face_up[index], seat, state.face_up[index] == action)
    for index in range(state.taken):
        seen.clear(state, setup, wide(state.face_up[index]))
    if state.any_laid:
        seen.note_laid(state, setup)

    state.steps += 1
    if state.steps >= setup.max_steps and not table.is_over(state):
        state.timeout = 1
        for player in range(setup.players):
            state.standing[player] = game.progress(state, setup, player)
        game.stop_clock(state, setup)


@jitable
def check_question(state: Record, setup: Record) -> None:
    """The engine uses these as indices, so a faulty rule must not get past this."""
    if not setup.checks_rules:
        return
    is_sound = (0 <= state.mover < setup.players) & (0 <= state.showing <= setup.max_face_up)
    for index in range(state.offered):
        is_sound &= table.first_choice(setup) + state.offers[index] < setup.num_actions
    if not is_sound:
        raise IndexError(
            "A rule chose a mover who is not a player, left more cards face up than the variant's "
            "max_face_up, or offered a choice that the variant does not have."
        )
