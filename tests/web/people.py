"""A stand-in for the person, who brings a game to the position that a test needs."""

import threading
from contextlib import contextmanager

import tournament_env as te
from tournament_env.web.server import listen
from tournament_env.web.sitting import Sitting


def sit(task, rival="saboteur@last:4", seed=2, out=None, **options):
    return Sitting(task, [rival], 0, seed, {"players": 2} | options, out)


def suggestion(game, bot="expert"):
    seen = game._games.observe(game._rows, game._games.movers(game._rows))
    action = te.make_agent(bot, game.layout, seed=len(game.moves)).act(*seen, game._rows)[0]
    return game._games.action_name(0, int(action))


def play_until(game, is_there=None, bot="expert"):
    """Or, without `is_there`, to the end."""
    while not (is_there(game) if is_there else game.is_over):
        assert not game.is_over, "The game ended before the position came up."
        game.act(suggestion(game, bot)) if game.awaits_person else game.advance()


def may(verb, at_least=1):
    return lambda game: sum(name.split()[0] == verb for name in game.legal) >= at_least


def cell_of(game, face):
    return [(None, *game.layout.faces)[card] for card in game._games.cards(0)].index(face)


@contextmanager
def served(sitting):
    server = listen(sitting, 0)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}/"
    finally:
        server.shutdown()
