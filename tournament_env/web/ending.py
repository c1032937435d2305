"""What a person is told at the end: the places and why, and how well they remembered."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tournament_env.arena.contests import cup
from tournament_env.arena.fitting.evidence import MAX_FLIPS, Seat, flips_of
from tournament_env.arena.fitting.fit import fit_seats
from tournament_env.arena.replays.playback import PERSON
from tournament_env.kit.narration import counted
from tournament_env.view import narrator
from tournament_env.view.narrator import ORDINALS
from tournament_env.web.game import PersonsGame

_GAMES_FITTED = 24  # The latest ones. More would keep the person waiting.
_FEWEST_CHANCES = 5  # To flip a usable card that was shown. A fit to fewer would be noise.
_CUP_RULE = "Each task gives points by place. The larger sum wins, and the maze breaks a tie."


class Placed(NamedTuple):
    place: int
    seat: int
    agent: str
    standing: str


class Ranking(NamedTuple):
    headline: str
    reason: str
    rows: list[Placed]

    def lines(self) -> list[str]:
        rows = (f"Place {r.place}: player_{r.seat}, {r.agent}, {r.standing}" for r in self.rows)
        return [self.headline, *rows]


class Ending(NamedTuple):
    game: Ranking
    cup: Ranking | None
    found: int  # Of the `chances`, the flips that took such a card.
    chances: int  # The flips at which a usable card had been shown.
    recall: str
    memory: str
    saved: Path | None = None
    problem: str = ""  # Why the replay was not saved.

    def lines(self) -> list[str]:
        cup_lines = self.cup.lines() if self.cup else []
        lines = [self.game.reason, *self.game.lines(), self.recall, self.memory, *cup_lines]
        return [line for line in (*lines, self.problem) if line]


def ending_of(
    game: PersonsGame, finished: Sequence[Seat], whole_cup: Sequence[PersonsGame]
) -> Ending:
    """`finished` has all the person's games so far, and ends with this one."""
    standings = [narrator.standing(game.view, seat) for seat in range(game.layout.players)]
    ranking = _ranking(game, game.places, standings, "", _reason(game))
    cup_ranking = None
    if whole_cup:
        scores = cup.score({each.layout.task: np.array([each.places]) for each in whole_cup})
        points = [counted(each, "point") for each in scores["points"][0]]
        cup_ranking = _ranking(game, scores["place"][0].tolist(), points, "the cup", _CUP_RULE)
    return Ending(ranking, cup_ranking, *_recall(finished[-1]), _memory(finished))


def _ranking(
    game: PersonsGame, places: list[int], standings: Sequence[str], prize: str, reason: str
) -> Ranking:
    place, where = places[game.seat], f" in {prize}" * bool(prize)
    if places.count(place) > 1:
        headline = f"You share {ORDINALS[place]} place{where}."
    else:
        headline = (
            f"You won {prize}".strip() + "!"
            if place == 1
            else f"You came {ORDINALS[place]}{where}."
        )
    rows = map(Placed, places, range(len(places)), game.agents, standings)
    return Ranking(headline, reason, sorted(rows))


def _reason(game: PersonsGame) -> str:
    view = game.view
    narration = narrator.narration_of(view)
    if not game.is_timeout:
        return narration.places(view) if narration.places else ""
    measure = narration.progress(view) if narration.progress else "their progress"
    ties = " Equals share a place." * (len(set(game.places)) < len(game.places))
    return (
        f"The clock ran out after {counted(game.layout.max_steps, 'move')}. "
        f"Those who had not finished are placed by {measure}.{ties}"
    )


def _recall(seat: Seat) -> tuple[int, int, str]:
    """Every flip counts, those of an announcement too."""
    entries, event = seat.entries, seat.entries["event"]
    is_chance = (event["seat"] == seat.seat) & (event["cell"] >= 0) & (entries["usable_age"] >= 0)
    is_found = is_chance & (entries["card_age"] >= 0)
    is_found &= (entries["usable"] >> event["card"].astype(np.uint32)) & 1 == 1
    found, chances = int(is_found.sum()), int(is_chance.sum())
    if not chances:
        return 0, 0, "No card that you could use had been shown before any of your flips."
    announced = int((is_chance & ~flips_of(seat)).sum())
    among = f" ({announced:,} of them announced)" * bool(announced)
    sentence = (
        f"A card that you could use had been shown before {chances:,} of your flips{among}, "
        f"and you found it {counted(found, 'time')} ({found / chances:.0%})."
    )
    return found, chances, sentence


def _memory(finished: Sequence[Seat]) -> str:
    latest = finished[: -_GAMES_FITTED - 1 : -1]
    totals = np.cumsum([flips_of(seat).sum() for seat in latest])
    seats = latest[: int((totals <= MAX_FLIPS).sum())]
    if not totals[: len(seats)].any():
        return "There are no flips to fit your memory to."
    fit = fit_seats(PERSON, seats, lambda done, total: None)
    flips = f"{counted(fit['flips'], 'flip')} in {counted(len(seats), 'game')}"
    if sum(each["cases"] for each in fit["taken_by_age"]) < _FEWEST_CHANCES:
        return f"Your {flips} gave you too few chances to remember. Play on for a fitted memory."
    if fit["best"] == "none":
        return f"Your {flips} cannot yet be told from guesses, so no memory can be fitted."
    doubt = " That is uncertain so far: each game that you play adds to it."
    sure = "" if fit["conclusive"] else doubt
    return f"Over {flips}, you played like {fit['meaning']} ({fit['best']}).{sure}"
