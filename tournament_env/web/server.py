"""The routes of the table in a browser."""

import logging
import socket
import threading
from typing import Any

import flask
from werkzeug.serving import BaseWSGIServer, make_server

from tournament_env.arena.replays import pictures as replay_pictures
from tournament_env.engine.agents import AgentError
from tournament_env.support.extras import MissingExtraError
from tournament_env.web.menu import Menu
from tournament_env.web.sitting import Sitting
from tournament_env.web.state import state_of, turn_of

LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 4096
_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"


def create_app(sitting: Sitting) -> flask.Flask:
    app, lock, menu = flask.Flask(__name__), threading.Lock(), Menu(sitting)
    app.config.update(MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES, TRUSTED_HOSTS=[LOOPBACK, "localhost"])

    @app.before_request
    def refuse_other_origins() -> None:
        request = flask.request
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if is_foreign or request.origin not in (None, f"http://{request.host}"):
            flask.abort(403, "Open the table's own address.")

    @app.after_request
    def confine(response: flask.Response) -> flask.Response:
        if flask.request.endpoint != "replay":  # That page has a stricter policy of its own.
            response.headers["Content-Security-Policy"] = _POLICY
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        return response

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("table.html")

    @app.get("/cards.<any(css, js):kind>")
    def shared_with_replays(kind: str) -> flask.Response:
        return flask.send_file(replay_pictures.STATIC / f"cards.{kind}")

    @app.get("/api/rules")
    def rules() -> dict[str, Any]:
        return {"text": sitting.game.rules()}

    @app.get("/api/menu")
    def choices() -> dict[str, Any]:
        with lock:
            return menu.offered()

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        with lock:
            return state_of(sitting)

    @app.post("/api/<any(move, advance, finish, next, new):verb>")
    def change(verb: str) -> dict[str, Any]:
        """A refusal is an ordinary answer, with the position as it stands."""
        body = flask.request.get_json()
        if not isinstance(body, dict):
            flask.abort(400, "Send a JSON object.")
        with lock:
            try:
                if body.get("turn") != turn_of(sitting):
                    raise ValueError("That was for an earlier position. This is the present one.")
                _change(sitting, menu, verb, body)
            except (ValueError, MissingExtraError) as error:
                return state_of(sitting) | {
                    "error": str(error),
                    "is_stuck": isinstance(error, AgentError) and verb != "new",
                }
            return state_of(sitting)

    @app.get("/replay/<int:index>.<any(html, json):kind>")
    def replay(index: int, kind: str) -> flask.Response:
        with lock:
            if not sitting.is_over or index >= len(sitting.games):
                flask.abort(404, "A replay shows every card, so there is none until the end.")
            game = sitting.games[index]
        if kind == "json":
            return flask.Response(game.replay._json(), mimetype="application/json")
        return flask.Response(replay_pictures.page(game.replay, f"player_{game.seat}"))

    return app


def _change(sitting: Sitting, menu: Menu, verb: str, body: dict[str, Any]) -> None:
    game = sitting.game
    if verb == "move":
        game.act(str(body.get("action", "")), body.get("seconds"))
    elif verb == "new":
        menu.start(body.get("task"), body.get("rivals"), body.get("keeps_options", True))
    elif verb == "next":
        sitting.go_on()
    else:
        game.advance()
    while verb == "finish" and not (game.is_over or game.awaits_person):
        game.advance()


def listen(sitting: Sitting, port: int) -> BaseWSGIServer:
    """A server on loopback, which `serve_forever` runs. Port 0 takes any that is free."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    try:
        bound = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise ValueError(
            f"Cannot use port {port}: {error.strerror}. Give another --port."
        ) from None
    with bound:
        return make_server(LOOPBACK, port, create_app(sitting), threaded=True, fd=bound.fileno())
