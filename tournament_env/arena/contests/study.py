"""One player with each of several memories: `te.study` and `tournament study`."""

import itertools
from typing import Any

from tournament_env.arena.contests import recall
from tournament_env.arena.contests.compare import paired_difference
from tournament_env.arena.contests.ladder import ladder_for, with_memory
from tournament_env.arena.contests.match import Match, as_list, layout_for, opponents_for
from tournament_env.arena.contests.recall import RecallTracker
from tournament_env.arena.jobs.runner import Folder, Progress, Runner
from tournament_env.arena.reports.result import Result
from tournament_env.arena.statistics import capacity
from tournament_env.engine.agents import Entrant
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import parse_memory
from tournament_env.kit.registry import Task
from tournament_env.policies.names import resolve
from tournament_env.support.checks import seed_or_entropy, whole_number
from tournament_env.support.imports import load_attribute

MAX_MEMORIES = 32


def study(
    task: Task,
    memories: Any,
    games: int = 4800,
    seed: int | None = 0,
    *,
    agent: Any = "saboteur",
    opponents: Any = "saboteur@last:16",
    deals: str = "test",
    workers: int = 1,
    ray: str | None = None,
    out: Folder | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Measure what each of several memory specs wins, how much it holds and what it loses.

    `agent` plays the same `games` games against `opponents` with each of the `memories`. Write
    `NAME@SPEC` in place of a spec to have another agent play that one. The other arguments are
    those of `evaluate`.
    """
    runner, layout = Runner("study", workers, ray, out, progress), layout_for(task, options)
    whole_number("The number of memories", len(as_list(memories)), 1, MAX_MEMORIES)
    player, field = resolve(agent, layout), opponents_for(opponents, layout)
    if resolve(agent, layout, "none").memory == resolve(agent, layout, "perfect").memory:
        raise ValueError(
            f"The study gives {player.name!r} each memory in turn. Name it without an @memory."
        )
    seed = seed_or_entropy(seed)
    matches = [
        RecallTracker(layout, [_subject(item, player, layout), *field], games, seed, deals)
        for item in as_list(memories)
    ]
    ladder = ladder_for(player, like=matches[0])
    for match in (*matches, ladder[0]):
        _refuse_state(match)
    tallies = runner.play([*matches, *ladder])
    curve = capacity.Curve(tallies[len(matches) :], layout.cells)
    entrants = [
        match.solo(tally)
        | curve.capacity(tally)
        | {name: recall.curve(tally, name) for name in ("recall_by_age", "recall_by_shown")}
        | {"useful_cards": recall.fates(tally)}
        for match, tally in zip(matches, tallies, strict=False)
    ]
    differences = [
        {"first": i, "second": j} | paired_difference(matches[0], tallies[i], tallies[j])
        for i, j in itertools.combinations(range(len(matches)), 2)
    ]
    about = {"agent": player.name, "opponents": matches[0].opponents(), "entrants": entrants}
    about["differences"] = differences
    return runner.result(matches[0].setting() | about | curve.summary())


def _subject(item: Any, player: Entrant, layout: Layout) -> Entrant:
    """The player with this memory or, if the item names an agent, that agent."""
    if isinstance(item, str) and "@" in item.partition(",")[0]:
        return resolve(item, layout)
    try:
        model = parse_memory(item).model
    except ValueError as malformed:
        try:
            other = resolve(item, layout)
        except ValueError:
            raise malformed from None
        if callable(item) and hasattr(item, "recall"):
            raise ValueError(f"Name the memory {other.name} by a string: 'module:Class'.") from None
        return other
    is_agent = model and hasattr(load_attribute(model, "memory"), "act")
    return resolve(item, layout) if is_agent else with_memory(player, item)


def _refuse_state(match: Match) -> None:
    if match.stateful[0]:
        raise ValueError(
            f"The agent {match.entrants[0].name!r} is stateful. It can keep all that it is shown, "
            "whatever its memory spec, so a study of capacity would say nothing about it. "
            "Measure it with `tournament benchmark`."
        )
