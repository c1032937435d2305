"""Every agent against every other: `te.crossplay` and `tournament crossplay`."""

import itertools
from typing import Any

import numpy as np

from tournament_env.arena.contests.match import Match, as_list, entrants_for, layout_for
from tournament_env.arena.jobs.runner import Folder, Progress, Runner
from tournament_env.arena.reports.result import Result
from tournament_env.arena.statistics.ratings import Ratings
from tournament_env.arena.statistics.tally import Columns
from tournament_env.engine.seating import Seating
from tournament_env.kit.registry import Task
from tournament_env.support.checks import seed_or_entropy, whole_number

MAX_AGENTS = 24
_GAP_SCALE = (-2, 2)  # That of one reward less another.


class Pairing(Match):
    """One agent, alone among copies of another."""

    def outcomes(self, seating: Seating) -> Columns:
        columns = super().outcomes(seating)
        own, others = columns["place"][:, :1], columns["place"][:, 1:]
        # Ties are left out. In dragons all losers tie, which says nothing of their strengths.
        return columns | {"ahead": (own < others).sum(axis=1), "behind": (own > others).sum(axis=1)}


def crossplay(
    task: Task,
    agents: Any,
    games: int = 2400,
    seed: int | None = 0,
    *,
    deals: str = "test",
    workers: int = 1,
    ray: str | None = None,
    out: Folder | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Rate several agents on the Elo scale.

    Each agent plays `games` games alone against a table of copies of each other one. The other
    arguments are those of `evaluate`.
    """
    runner, layout = Runner("crossplay", workers, ray, out, progress), layout_for(task, options)
    count = whole_number("The number of agents", len(as_list(agents)), 2, MAX_AGENTS)
    entrants, seed = entrants_for(as_list(agents), layout), seed_or_entropy(seed)
    is_duel = layout.players == 2  # One match then gives the results of both sides.
    pairs = list((itertools.combinations if is_duel else itertools.permutations)(range(count), 2))
    matches = [
        Pairing(layout, [entrants[i], *[entrants[j]] * (layout.players - 1)], games, seed, deals)
        for i, j in pairs
    ]
    tallies = runner.play(matches)
    ahead = np.zeros((len(tallies[0]["games"]), count, count))
    table, described, rewards = {}, {}, {}
    for (i, j), match, tally in zip(pairs, matches, tallies, strict=True):
        ahead[:, i, j] += tally["ahead"]
        ahead[:, j, i] += tally["behind"]
        described[i], described[j] = match.entrant(0), match.entrant(1)
        table[i, j], rewards[i, j] = match.solo(tally), tally["reward"][:, 0]
        if is_duel:
            table[j, i], rewards[j, i] = match.solo(tally, role=1), tally["reward"][:, 1]
    ratings = Ratings(ahead)
    differences = [
        {"first": i, "second": j}
        | ratings.difference(i, j)
        | tallies[0].mean(rewards[i, j] - rewards[j, i], _GAP_SCALE).named("head_to_head")
        for i, j in itertools.combinations(range(count), 2)
    ]
    summary = matches[0].setting() | {
        "entrants": [described[i] | each for i, each in enumerate(ratings.of_each())],
        "pairs": [[table.get((i, j)) for j in range(count)] for i in range(count)],
        "differences": differences,
    }
    return runner.result(summary)
