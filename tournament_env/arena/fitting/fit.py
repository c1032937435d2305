"""`te.fit` and `tournament fit`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tournament_env.arena.fitting import verdict
from tournament_env.arena.fitting.estimates import NONE, PERFECT, Estimates
from tournament_env.arena.fitting.evidence import Seat, check_flips, flips_of, gather
from tournament_env.arena.fitting.search import DECAY, LAST
from tournament_env.arena.jobs.runner import Progress
from tournament_env.arena.replays.decisions import Witnessed
from tournament_env.arena.replays.playback import PERSON
from tournament_env.arena.replays.replay import Replay
from tournament_env.arena.reports.blocks import printable
from tournament_env.arena.reports.result import Result
from tournament_env.arena.stored import plain, stamp
from tournament_env.support.checks import whole_number
from tournament_env.support.files import path_of

MAX_GAMES = 2400


def fit(
    games: Any,
    agent: str | None = None,
    *,
    trust: Iterable[str] = (),
    progress: Progress | None = None,
) -> Result:
    """Which memory best explains a player's flips, from what a bystander saw alone.

    `games` is a replay, its file, a folder of such files or a result of the arena, or a list of
    them. `agent` is the player's name in them, or a seat such as `player_0`. It may be left out if
    there is one name, or if a person played.
    """
    sources, parts = _sources(games), []
    # Reading a game and weighing its flips take about as long as each other.
    report = progress or (lambda done, total: None)
    for index, part in enumerate(_witnessed(sources, list(trust))):
        parts.append(part)
        report(50 * min(index + 1, len(sources)) // len(sources), 100)
    agent, seats = _seats_of(agent, parts)
    return fit_seats(agent, seats, lambda done, total: report(50 + 50 * done // total, 100))


def fit_seats(agent: str, seats: Sequence[Seat], report: Progress) -> Result:
    flips = sum(int(flips_of(seat).sum()) for seat in seats)
    check_flips(flips)
    if not flips:
        raise ValueError(f"{agent!r:.100} flipped no card in these games. Give longer ones.")

    evidence = gather(seats)
    estimates = Estimates(evidence, report)
    best, habits = estimates.best, estimates.habits()
    doubts = verdict.doubts(estimates, evidence.most_shown, habits["predicts_takes"])
    summary = {
        "env": ", ".join(dict.fromkeys(seat.layout.game.env_id for seat in seats)),
        "agent": agent,
        "games": len({id(seat.entries) for seat in seats}),
        "flips": flips,
        "best": best.text,
        "meaning": verdict.meaning(estimates),
        "conclusive": not doubts,
        "doubts": doubts,
    }
    for name, family in (("capacity", LAST), ("half_life", DECAY)):
        is_told = best.kind in (family, PERFECT, NONE)
        size = best.size if family == DECAY else int(best.size)
        summary[name] = size if best.kind == family else None
        summary[f"{name}_ci"] = estimates.size_interval(family) if is_told else None
    summary |= {"notice": best.notice, "notice_ci": estimates.notice_interval(), **habits}
    summary["candidates"] = [
        {"memory": each.text, "log_likelihood": round(each.gain, 2), "score": round(each.score, 2)}
        for each in estimates.candidates
    ]
    return Result(plain(stamp("result", "fit") | summary | {"profiles": estimates.profiles()}))


def _sources(games: Any) -> list[Any]:
    is_one = isinstance(games, str | os.PathLike | Replay | Result)
    sources: list[Any] = []
    for each in [games] if is_one or not isinstance(games, Iterable) else games:
        if not isinstance(each, str | os.PathLike | Replay | Result):
            raise ValueError(f"A fit takes replays, their files or a result, not {each!r:.100}.")
        if isinstance(each, str | os.PathLike) and path_of(each).is_dir():
            sources += sorted(path_of(each).glob("*.[jJ][sS][oO][nN]"))
        else:
            sources.append(each)
    if not sources:
        raise ValueError("There is no game to fit. Name replays, or a folder that has some.")
    count = sum(
        len(each._kept_replayers()) * each["games"] if isinstance(each, Result) else 1
        for each in sources
    )
    whole_number("The number of games in a fit", count, 1, MAX_GAMES)
    return sources


def _witnessed(sources: Sequence[Any], trust: list[str]) -> Iterator[Witnessed]:
    """A replay that is given twice counts once, since it would narrow the intervals."""
    met = set()
    for source in sources:
        if isinstance(source, Result):
            yield from source._witnessed(None)
            continue
        replay = source if isinstance(source, Replay) else Replay.load(source, trust=trust)
        if (checksum := replay._contents["checksum"]) not in met:
            met.add(checksum)
            yield replay._witnessed()


def _seats_of(agent: str | None, parts: Sequence[Witnessed]) -> tuple[str, list[Seat]]:
    names = list(dict.fromkeys(name for part in parts for name in part.agents.ravel()))
    numbers = [f"player_{seat}" for seat in range(max(part.layout.players for part in parts))]
    if agent is None:
        alike = [PERSON] if PERSON in names else names
    elif agent in (*names, *numbers):
        alike = [agent]
    else:  # The name may be given without its memory.
        alike = [name for name in names if name.rpartition("@")[0] == agent]
    if len(alike) != 1:
        problem = "There are several players" if alike else f"Nobody is called {agent!r:.100}"
        raise ValueError(
            f"{problem} in these games. Give one of these as --agent (agent= in Python): "
            f"{printable(', '.join(dict.fromkeys([*names[:20], *numbers]))):.2000}."
        )
    (agent,) = alike
    seats = []
    for part in parts:
        entries = part.log.entries
        starts = np.searchsorted(entries["row"], np.arange(1, len(part.agents)))
        for game, seated in zip(np.split(entries, starts), part.agents, strict=True):
            called = seated if agent in names else numbers[: len(seated)]
            seats += [
                Seat(part.layout, game, at) for at, name in enumerate(called) if name == agent
            ]
    return agent, seats
