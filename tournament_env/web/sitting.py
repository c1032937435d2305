"""A person's game against agents or their cup of three, and then another if they like.

The terminal and the page both use it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tournament_env.arena.contests import cup
from tournament_env.arena.contests.match import MAX_GAMES, fill_seats
from tournament_env.arena.fitting.evidence import Seat
from tournament_env.kit.layout import Layout
from tournament_env.kit.registry import tasks
from tournament_env.support.checks import one_of, seed_or_entropy, whole_number
from tournament_env.support.files import unused
from tournament_env.support.imports import REFERENCE
from tournament_env.web.ending import Ending, ending_of
from tournament_env.web.game import PersonsGame

CUP = "cup"
USUAL_RIVAL = "saboteur@last:8"


def is_cup(task: str) -> bool:
    if REFERENCE.fullmatch(task):
        return False
    return one_of("task", task.rpartition("-v")[0] or task, (*tasks(), CUP)) == CUP


class Sitting:
    def __init__(
        self,
        task: str,
        agents: Sequence[Any],
        seat: int,
        seed: int | None,
        options: dict[str, Any],
        out: Path | None = None,
    ) -> None:
        """Each finished game's replay is saved in the folder `out`, if there is one."""
        self._seed, self._out = seed_or_entropy(seed), out
        self.deals = 0  # How many times a game or a cup has been started.
        self._finished: list[Seat] = []
        self.start(task, agents or [USUAL_RIVAL], seat, options)

    def start(self, task: str, agents: Sequence[Any], seat: int, options: dict[str, Any]) -> None:
        """Deal anew. A refusal leaves the game in progress as it was."""
        layouts = cup.layouts_for(options) if is_cup(task) else [Layout(task, **options)]
        players = layouts[0].players
        rivals = fill_seats(agents, players - 1, "opponents")
        seat = whole_number("seat", seat, 0, players - 1)
        self.games = [
            PersonsGame(layout, rivals, seat, self._seed, index * MAX_GAMES + self.deals)
            for index, layout in enumerate(layouts)
        ]
        self.task, self.rivals, self.options, self.game = task, rivals, options, self.games[0]
        self.deals += 1
        self._ending: Ending | None = None

    @property
    def is_over(self) -> bool:
        return self.game is self.games[-1] and self.game.is_over

    def go_on(self) -> None:
        """Begin the cup's next task, once this one is over."""
        if self.game.is_over and not self.is_over:
            self.conclude()
            self.game, self._ending = self.games[self.games.index(self.game) + 1], None
            self.game.start_timer()

    def conclude(self) -> Ending:
        """Of a game that is over. The first call saves it, and fits the person's memory."""
        if self._ending is None:
            saved, problem = self._save()
            finished = [*self._finished, self.game.evidence]
            whole_cup = self.games if self.is_over and len(self.games) > 1 else []
            ending = ending_of(self.game, finished, whole_cup)
            self._finished, self._ending = finished, ending._replace(saved=saved, problem=problem)
        return self._ending

    def _save(self) -> tuple[Path | None, str]:
        if self._out is None:
            return None, ""
        path = unused(self._out / f"{self.game.layout.task}.json")
        try:
            self.game.replay.save(path)
        except OSError as error:
            return None, f"The replay could not be saved as {path}: {error.strerror}."
        return path, ""
