"""What the page is sent. It is what a bystander sees, and so has no face-down card."""

import functools
from collections.abc import Iterator
from typing import Any

from tournament_env.kit import cards
from tournament_env.kit.narration import Prompt, counted
from tournament_env.kit.scene import svg
from tournament_env.view import narrator, position
from tournament_env.view.views import Position
from tournament_env.web.ending import Ending, Ranking
from tournament_env.web.game import PersonsGame
from tournament_env.web.sitting import Sitting

_LOG_LINES = 4
_FEW_MOVES = 100  # From here on, the page counts the moves that are left.


def turn_of(sitting: Sitting) -> str:
    """A name for this position. A request names the one that it answers."""
    deal = f"{sitting.deals}." * (sitting.deals > 1)
    return f"{deal}{sitting.games.index(sitting.game)}.{len(sitting.game.moves)}"


def state_of(sitting: Sitting) -> dict[str, Any]:
    game = sitting.game
    view, layout, legal = game.view, game.layout, game.legal
    choices = [name for name in legal if not name.startswith("flip")]
    headline, advice = _prompt(game, view)
    left = layout.max_steps - len(game.moves)
    is_late = left <= _FEW_MOVES and not game.is_over
    label = narrator.narration_of(view).label
    ending = sitting.conclude() if game.is_over else None
    return {
        "turn": turn_of(sitting),
        "title": f"{layout.task}, with {view.number('clock')}% of the clock left",
        "task": layout.task,
        "clock": f"{counted(left, 'move')} left" * is_late,
        "goal": layout.game.summary,
        "prompt": headline,
        "advice": advice,
        "width": layout.width,
        "backs": [
            _back(cell, view.hint_for(cell)) if is_there else None
            for cell, is_there in enumerate(view.fields["on_table"])
        ],
        "seats": [_seat(game, view, seat, choices) for seat in range(layout.players)],
        "seat": game.seat,
        "legal": legal,
        "labels": {name: label(name, game.names) for name in choices},
        "is_out": not view.value("playing", game.seat),
        **_news(game, view),
        "verdict": ending and ending.lines(),
        "ending": ending and _ending(ending),
        "replays": [each.layout.task for each in sitting.games] if sitting.is_over else [],
    }


@functools.cache
def _back(cell: int, hint: str) -> str:
    return svg(cards.back(cell, hint))


def _prompt(game: PersonsGame, view: Position) -> Prompt:
    if view.mover is None:
        return Prompt("The game is over.")
    if view.mover != game.seat:
        return Prompt(f"{game.names.possessive(view.mover)} turn")
    task, advice = game.prompt(game.names)
    return Prompt(f"Your turn: {task}.", advice)


def _seat(game: PersonsGame, view: Position, seat: int, choices: list[str]) -> dict[str, Any]:
    traced = [*game.moves[-1:], *(game.moves[at] for at in _suffered(game))]
    plain = svg(position.panel(view, seat, (), traced))
    marked = svg(position.panel(view, seat, choices, traced)) if choices else plain
    return {
        "name": game.agents[seat],
        "status": position.status(view, seat),
        "picture": marked,
        "without_marks": plain if plain != marked else None,
        "is_moving": seat == view.mover,
        **narrator.heading(view, game.names, seat),
    }


def _suffered(game: PersonsGame) -> Iterator[int]:
    """The attacks on the person from their own last move on, with the latest first."""
    for at in reversed(range(len(game.moves))):
        if game.moves[at].victim == game.seat:
            yield at
        if game.moves[at].seat == game.seat:
            return


def _news(game: PersonsGame, view: Position) -> dict[str, Any]:
    moves, told = game.moves, game.told
    # The log has attacks alone, whose cards are gone. A log of flips would do the remembering.
    attacks = [index for index, move in enumerate(moves) if move.victim is not None]
    return {
        "shown": [
            {
                "cell": cell,
                "name": game.layout.faces[card - 1],
                "picture": svg(position.card(game.layout, card)),
                "stays": cell in view.face_up,
            }
            for cell, card in (told[-1].cards if told else {}).items()
        ],
        "last": told[-1].text if told else "",
        "lasting": told[-1].lasting if told else "",
        "actor": moves[-1].seat if moves else None,
        "victim": moves[-1].victim if moves else None,
        "is_taken": bool(moves and moves[-1].event.taken),
        "alarm": next((told[at].text for at in _suffered(game)), ""),
        "log": [told[at].text for at in attacks[-_LOG_LINES:]],
        "log_victims": [moves[at].victim for at in attacks[-_LOG_LINES:]],
    }


def _ranking(ranking: Ranking) -> dict[str, Any]:
    return ranking._asdict() | {"rows": [row._asdict() for row in ranking.rows]}


def _ending(ending: Ending) -> dict[str, Any]:
    return {
        "rankings": [_ranking(each) for each in (ending.cup, ending.game) if each],
        "found": ending.found,
        "chances": ending.chances,
        "recall": ending.recall,
        "memory": ending.memory,
        "saved": f"The replay is saved as {ending.saved}." if ending.saved else ending.problem,
    }
