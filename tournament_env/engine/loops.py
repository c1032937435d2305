"""The loops that Python calls. Each is compiled once for each game, when first needed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tournament_env.compiled.bounds import Bounds
from tournament_env.compiled.jit import Kernel, Record, fingerprint, jitable
from tournament_env.compiled.raw import fill, offset_of, prefetch
from tournament_env.compiled.streams import Stream, branch, draw
from tournament_env.engine.attacks import decide_and_count
from tournament_env.engine.decisions import begin_game, decide
from tournament_env.engine.legal import is_legal, random_action, write_mask
from tournament_env.engine.records import CACHE_LINE, GAME_BOUNDS, NO_BOT
from tournament_env.kit.observation import write_observation
from tournament_env.kit.registry import hook
from tournament_env.kit.table import Decision, is_over

Array = np.ndarray
NO_ACTION = -1
LOOKAHEAD = 6

can_use = hook("rules", "can_use")
bot_action = hook("bots", "act")


@jitable
def fetch_ahead(games: Array, row: int) -> None:
    """Ask for the lines that a later game's step will read. The processor does not guess them."""
    for offset in range(0, offset_of(games[row], "age") + len(games[row].cards), CACHE_LINE):
        prefetch(games, row + LOOKAHEAD, offset)


def reset(games: Array, setups: Array, rows: Array, reseed: bool, key: Any, slots: Array) -> None:
    for row in rows:
        game = games[row]
        if reseed:
            game.origin, game.episode = branch(key, slots[row]), 0
        begin_game(game, setups[0])


def step(
    games: Array,
    setups: Array,
    actions: Array,
    active: Array,
    autoreset: bool,
    observation: Array,
    action_mask: Array,
    seat: Array,
    carried_out: Array,
    terminated: Array,
    timeout: Array,
    rewards: Array,
    finished: Array,
    places: Array,
) -> int:
    """Return how many actions were replaced."""
    setup, replaced = setups[0], 0
    for row in range(len(games)):
        fetch_ahead(games, row)
        game, action = games[row], NO_ACTION
        placed_before = game.placed
        if active[row] and not is_over(game):
            action = decide(game, setup, actions[row])
            replaced += action != actions[row]
        carried_out[row], terminated[row], timeout[row] = action, is_over(game), game.timeout
        if game.placed:  # The caller has zeroed these.
            for player in range(setup.players):
                places[row, player] = game.place[player]
                if game.place[player] > placed_before:
                    finished[row, player], rewards[row, player] = True, game.worth[player]
        if autoreset and is_over(game):
            begin_game(game, setup)
        seat[row] = game.mover
        write_observation(game, setup, game.mover, observation[row])
        write_mask(game, setup, game.mover, action_mask[row])
    return replaced


def observe(
    games: Array, setups: Array, rows: Array, seats: Array, observation: Array, action_mask: Array
) -> None:
    for index in range(len(rows)):
        write_observation(games[rows[index]], setups[0], seats[index], observation[index])
        write_mask(games[rows[index]], setups[0], seats[index], action_mask[index])


def step_one(games: Array, setups: Array, action: int) -> tuple[int, int, int]:
    """For a batch of one: the action carried out, the next mover, and how many have a place."""
    game = games[0]
    action = decide(game, setups[0], action)
    return action, game.mover, game.placed


def observe_one(games: Array, setups: Array, seat: int, observation: Array, mask: Array) -> None:
    write_observation(games[0], setups[0], seat, observation)
    write_mask(games[0], setups[0], seat, mask)


def random_actions(games: Array, setups: Array, actions: Array) -> None:
    for row in range(len(games)):
        fetch_ahead(games, row)
        game = games[row]
        luck = draw(game.streams, Stream.BOTS)
        actions[row] = 0 if is_over(game) else random_action(game, setups[0], luck)


def find_forbidden(games: Array, setups: Array, rows: Array, actions: Array) -> int:
    """The index of the first forbidden action, or -1."""
    for index in range(len(rows)):
        game = games[rows[index]]
        if not (is_over(game) or is_legal(game, setups[0], actions[index])):
            return index
    return -1


def find_usable(games: Array, setups: Array, rows: Array, usable: Array) -> None:
    for index in range(len(rows)):
        game, setup = games[rows[index]], setups[0]
        for face in range(setup.faces):
            usable[index, face] = can_use(game, setup, game.mover, 1 + face)


@jitable
def end_with_first_role(game: Record, setup: Record) -> None:
    for seat in range(setup.players):
        if game.role[seat] == 0 and game.place[seat]:
            game.asked, game.forgetting = Decision.GAME_OVER, 0


def play(
    games: Array,
    setups: Array,
    rows: Array,
    actions: Array,
    limit: int,
    counts: Array,
    row: Array,
    mask: Array,
) -> None:
    """In each game, make the decision given, if any, and then the bots', `limit` at most in all.

    `actions` ends up holding the first action that was carried out.
    """
    setup = setups[0]
    for index in range(len(rows)):
        game, action = games[rows[index]], actions[index]
        actions[index] = NO_ACTION
        for made in range(limit):
            bot = setup.bots[game.role[game.mover]]
            if is_over(game) or (action == NO_ACTION and bot == NO_BOT):
                break
            if action == NO_ACTION:
                write_observation(game, setup, game.mover, row)
                write_mask(game, setup, game.mover, mask)
                action = bot_action(bot, setup, row, mask, draw(game.streams, Stream.BOTS))
            action = decide_and_count(game, setup, action, counts, rows[index])
            if made == 0:
                actions[index] = action
            action = NO_ACTION
            if game.placed and setup.ends_with_first_role:
                end_with_first_role(game, setup)


def ask_bot(
    bot: int, setups: Array, observations: Array, masks: Array, luck: Array, actions: Array
) -> None:
    for row in range(len(actions)):
        actions[row] = bot_action(bot, setups[0], observations[row], masks[row], luck[row])


def encode_onehot(observations: Array, columns: Array, encoded: Array) -> None:
    for row in range(len(observations)):
        fill(encoded[row], 0, encoded.shape[1], 0)
        for entry in range(observations.shape[1]):
            value = np.uint8(observations[row, entry])
            encoded[row, columns[entry, value]] = value != 0


class Loops:
    """The loops for one game and these bounds of its setup. Get them with `loops_for`."""

    def __init__(self, game: str, bounds: Bounds) -> None:
        self._key = game, bounds
        engine = ("compiled/*.py", "kit/**/*.py", "games/**/*.py", "engine/*.py")
        bots = ()

        def kernel(loop: Callable[..., Any], *more_sources: str) -> Kernel:
            sources = fingerprint(*engine, *more_sources)
            return Kernel(loop, game, sources, {"games": GAME_BOUNDS, "setups": bounds})

        self.reset = kernel(reset)
        self.step = kernel(step)
        self.observe = kernel(observe)
        self.step_one = kernel(step_one)
        self.observe_one = kernel(observe_one)
        self.random_actions = kernel(random_actions)
        self.find_forbidden = kernel(find_forbidden)
        self.find_usable = kernel(find_usable)
        self.encode_onehot = kernel(encode_onehot)
        self.play = kernel(play, *bots)
        self.ask_bot = kernel(ask_bot, *bots)

    def __reduce__(self) -> tuple[Any, ...]:
        return loops_for, self._key


_made: dict[str, Loops] = {}


def loops_for(game: str, bounds: Bounds) -> Loops:
    key = repr((game, bounds))
    return _made.get(key) or _made.setdefault(key, Loops(game, bounds))
