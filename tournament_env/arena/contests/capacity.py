"""The small protocol for players that are slow or dear: `te.capacity` and `tournament capacity`.

A hundred games say little by who won them. But most of their flips are a *chance*: a card that the
player could use has been shown and still lies there. So the share of chances taken is what is set
against the bot's with each size of memory. The protocol is frozen: any change is a new VERSION.
"""

import sys
from typing import Any

import numpy as np

from tournament_env.arena.contests import recall
from tournament_env.arena.contests.ladder import lineups_for, with_memory
from tournament_env.arena.contests.match import Match, opponents_for
from tournament_env.arena.contests.recall import RecallTracker
from tournament_env.arena.jobs.runner import Folder, Progress, Runner
from tournament_env.arena.reports.capacity import forecast_text
from tournament_env.arena.reports.result import Result
from tournament_env.arena.statistics.capacity import CHANCES_TAKEN, Curve
from tournament_env.arena.statistics.tally import Tally
from tournament_env.engine.agents import Entrant
from tournament_env.kit.layout import Layout
from tournament_env.policies.names import resolve
from tournament_env.support.checks import flag, whole_number

VERSION = 1
TASK, PLAYERS, OPPONENT = "dragons-v0", 2, "greedy@last:8"
MEMORY, GAMES, SEED = "recent", 100, 0
BOT = "greedy"  # It takes every chance that it remembers, so its share measures memory alone.
BOT_GAMES = 1200  # The bot's games are cheap, and so its curve need add little to the interval.
MAX_GAMES = 100_000
_FORECAST_GAMES = 100


def capacity(
    agent: Any,
    games: int = GAMES,
    seed: int | None = SEED,
    *,
    dry_run: bool = False,
    deals: str = "test",
    workers: int = 1,
    ray: str | None = None,
    out: Folder | None = None,
    progress: Progress | None = None,
) -> Result:
    """How many cards an agent remembers, from about 3,000 of its decisions under `recent`.

    Before a text agent is first called, the number of calls to expect is printed. `dry_run` gives
    only that forecast, and plays nothing. The other arguments are those of `evaluate`.
    """
    is_dry = flag("dry_run", dry_run)
    runner = Runner("capacity", workers, ray, None if is_dry else out, progress)
    layout = Layout(TASK, players=PLAYERS)
    lineup = [resolve(agent, layout, MEMORY), *opponents_for(OPPONENT, layout)]
    match = RecallTracker(layout, lineup, whole_number("games", games, 2, MAX_GAMES), seed, deals)
    bot = resolve(BOT, layout)
    settings = (lineup[0].memory.text, match.games, match.seed, deals)
    summary = match.setting() | {
        "protocol": VERSION,
        "official": settings == (MEMORY, GAMES, SEED, "test"),
        "player": match.entrant(0),
        "opponents": match.opponents(),
        "forecast": _forecast(match, bot),
    }
    if is_dry:
        return runner.result(summary)
    if any(not speaker.settings.quiet for speaker in match.speakers):
        print(forecast_text(summary), file=sys.stderr, flush=True)

    lineups = [[with_memory(bot, MEMORY), *lineup[1:]], *lineups_for(bot, like=match)]
    others = [_like(match, each, max(BOT_GAMES, match.games)) for each in lineups]
    own, control, *ladder = runner.play([match, *others])
    curve = Curve(ladder, layout.cells, CHANCES_TAKEN)

    def measured(match: Match, tally: Tally) -> dict[str, Any]:
        taken = CHANCES_TAKEN.of(tally).named(CHANCES_TAKEN.name)
        return curve.capacity(tally) | taken | match.solo(tally) | {"games": match.games}

    summary["player"] = measured(match, own) | {"taken_by_age": recall.curve(own, "taken_by_age")}
    return runner.result(summary | {"control": measured(others[0], control)} | curve.summary())


def _like(match: Match, lineup: list[Entrant], games: int) -> RecallTracker:
    return RecallTracker(match.layout, lineup, games, match.seed, match.deals)


class _Repeater:
    """Flips one card for as long as it lies there. That shows its rival nothing, so games drag."""

    def __init__(self, layout: Layout, num_games: int, seed: int) -> None:
        pass

    def act(self, observations: np.ndarray, masks: np.ndarray, games: np.ndarray) -> np.ndarray:
        return masks.argmax(axis=1)


def _forecast(match: Match, bot: Entrant) -> dict[str, int]:
    """The decisions that stand-ins would make in these games. A better memory needs fewer."""

    def decisions(player: Entrant) -> float:
        trial = _like(match, [player, *match.entrants[1:]], _FORECAST_GAMES)
        # In this game some useful card always lies on the table, so every flip has a fate.
        return trial.play(range(trial.games))["fates"].sum() / trial.games * match.games

    fewest, most = (decisions(with_memory(bot, memory)) for memory in ("perfect", "none"))
    counts = {
        "about": (fewest + most) / 2,
        "with_perfect_memory": fewest,
        "with_no_memory": most,
        "repeating_one_flip": decisions(resolve(_Repeater, match.layout)),
    }
    return {name: int(float(f"{count:.2g}")) for name, count in counts.items()}
