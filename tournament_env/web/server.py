"""The table in a browser. The page is sent what a bystander sees, and so no face-down card."""

import logging
import socket
import threading
from typing import Any

import flask
from werkzeug.serving import BaseWSGIServer, make_server

from tournament_env.arena.replays import pictures as replay_pictures
from tournament_env.engine.agents import AgentError
from tournament_env.kit import cards
from tournament_env.kit.scene import svg
from tournament_env.view import position
from tournament_env.web.sitting import Sitting

LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 4096
_LOG_LINES = 4
_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"


def _turn(sitting: Sitting) -> str:
    """A name for this position. A request names the one that it answers."""
    return f"{sitting.games.index(sitting.game)}.{len(sitting.game.moves)}"


def _state(sitting: Sitting) -> dict[str, Any]:
    game = sitting.game
    view, layout, legal = game.view, game.layout, game.legal
    shown = {cell: int(view.fields["cards"][cell]) for cell in view.just_flipped}
    last = game.moves[-1] if game.moves else None
    if last and last.card:  # A card that was taken at once is shown too.
        shown[int(last.action.split()[1])] = 1 + layout.faces.index(last.card)
    choices = [name for name in legal if not name.startswith("flip")]
    return {
        "turn": _turn(sitting),
        "title": f"{layout.task}, with {view.number('clock')}% of the clock left",
        "prompt": f"Your turn: {view.asked}." if legal else view.question,
        "width": layout.width,
        "backs": [
            svg(cards.back(cell, view.hint_for(cell))) if is_there else None
            for cell, is_there in enumerate(view.fields["on_table"])
        ],
        "shown": [
            {
                "cell": cell,
                "name": layout.faces[card - 1],
                "picture": svg(position.card(layout, card)),
                "stays": cell + 1 in view.fields.get("face_up", ()),
            }
            for cell, card in shown.items()
        ],
        "seats": [
            {
                "name": name,
                "status": position.status(view, seat),
                "picture": svg(position.panel(view, seat, choices)),
                "is_moving": seat == view.mover,
            }
            for seat, name in enumerate(game.names)
        ],
        "seat": game.seat,
        "legal": legal,
        "is_out": not view.value("playing", game.seat),
        "last": last.text if last else "",
        # Attacks alone, whose cards have left the table. A log of flips would do the remembering.
        "log": [move.text for move in game.moves if move.victim is not None][-_LOG_LINES:],
        "verdict": sitting.verdict() if game.is_over else None,
        "replays": [each.layout.task for each in sitting.games] if sitting.is_over else [],
    }


def create_app(sitting: Sitting) -> flask.Flask:
    app, lock = flask.Flask(__name__), threading.Lock()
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

    @app.get("/cards.css")
    def shared_style() -> flask.Response:
        return flask.send_file(replay_pictures.STATIC / "cards.css")

    @app.get("/api/rules")
    def rules() -> dict[str, Any]:
        return {"text": sitting.game.rules()}

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        with lock:
            return _state(sitting)

    @app.post("/api/<any(move, advance, finish, next):verb>")
    def change(verb: str) -> dict[str, Any]:
        """A refusal is an ordinary answer, with the position as it stands."""
        body = flask.request.get_json()
        if not isinstance(body, dict):
            flask.abort(400, "Send a JSON object.")
        with lock:
            try:
                if body.get("turn") != _turn(sitting):
                    raise ValueError("That was for an earlier position. This is the present one.")
                _change(sitting, verb, str(body.get("action", "")))
            except ValueError as error:
                return _state(sitting) | {
                    "error": str(error),
                    "is_stuck": type(error) is AgentError,
                }
            return _state(sitting)

    @app.get("/replay/<int:index>.<any(html, json):kind>")
    def replay(index: int, kind: str) -> flask.Response:
        with lock:
            if not sitting.is_over or index >= len(sitting.games):
                flask.abort(404, "A replay shows every card, so there is none until the end.")
            recorded = sitting.games[index].replay()
        if kind == "json":
            return flask.Response(recorded._json(), mimetype="application/json")
        return flask.Response(replay_pictures.page(recorded))

    return app


def _change(sitting: Sitting, verb: str, action: str) -> None:
    game = sitting.game
    if verb == "move":
        game.act(action)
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
