"""The memory benchmark: `te.benchmark` and `tournament benchmark`."""

from collections.abc import Sequence
from typing import Any

from tournament_env.arena.contests import benchmark_protocol as protocol
from tournament_env.arena.contests import recall
from tournament_env.arena.contests.ladder import ladder_for
from tournament_env.arena.contests.match import Match, as_list, opponents_for
from tournament_env.arena.contests.recall import RecallTracker
from tournament_env.arena.jobs.runner import Folder, Progress, Runner
from tournament_env.arena.reports.result import Result
from tournament_env.arena.statistics import capacity
from tournament_env.arena.statistics.tally import Estimate, Tally
from tournament_env.kit.layout import Layout
from tournament_env.policies.names import resolve
from tournament_env.support.checks import one_of


def benchmark(
    agent: Any,
    tiers: str | Sequence[str] = tuple(protocol.TIERS),
    *,
    deals: str = "test",
    workers: int = 1,
    ray: str | None = None,
    out: Folder | None = None,
    progress: Progress | None = None,
) -> Result:
    """Score an agent that has a memory of its own: 0 is no memory, and 1 a perfect one.

    A score is `official` on test deals and under `recent`, which is the agent's memory unless its
    name gives another. The other arguments are those of `evaluate`.
    """
    runner = Runner("benchmark", workers, ray, out, progress)
    names = [one_of("tier", name, protocol.TIERS) for name in as_list(tiers)]
    if not names:
        raise ValueError(f"Name at least one tier of {', '.join(protocol.TIERS)}.")
    matches = {name: _matches(agent, name, deals) for name in protocol.TIERS if name in names}
    played = iter(runner.play([match for tier in matches.values() for match in tier]))
    scores = {name: _score(tier[0], [next(played) for _ in tier]) for name, tier in matches.items()}
    is_blind = all(tier["memory"] == protocol.MEMORY for tier in scores.values())
    summary = {
        "protocol": protocol.VERSION,
        "official": is_blind and deals == "test",
        "training_allowance": protocol.TRAINING_DECISIONS,
        "training_decisions": protocol.TRAINING_DECISIONS,  # This is its first, misleading name.
        "env": {name: tier["env"] for name, tier in scores.items()},
        "options": {name: tier["options"] for name, tier in scores.items()},
        "seed": protocol.SEED,
        "deals": deals,
        "tiers": scores,
    }
    return runner.result(summary)


def _matches(agent: Any, name: str, deals: str) -> list[Match]:
    """The agent's match, and then the bot's with every size of memory."""
    tier = protocol.TIERS[name]
    layout = Layout(tier.task, players=tier.players)
    assert layout.version == tier.env_version, "A new env version needs a new protocol."
    try:
        entrant = resolve(agent, layout, protocol.MEMORY)
    except ValueError as error:
        if _fits_any_tier(agent):
            raise ValueError(f"In the tier {name}: {error} Or name the tiers to play.") from error
        raise
    lineup = [entrant, *opponents_for(tier.opponents, layout)]
    match = RecallTracker(layout, lineup, tier.games, protocol.SEED, deals)
    return [match, *ladder_for(resolve(protocol.BOT, layout), like=match)]


def _fits_any_tier(agent: Any) -> bool:
    for tier in protocol.TIERS.values():
        try:
            resolve(agent, Layout(tier.task, players=tier.players), protocol.MEMORY)
        except ValueError:
            continue
        return True
    return False


def _score(match: Match, tallies: Sequence[Tally]) -> dict[str, Any]:
    own, curve = tallies[0], capacity.Curve(tallies[1:], match.layout.cells)
    earned, low, high = capacity.REWARD.of(own), curve.none, curve.perfect
    score = Estimate(
        (earned.value - low.value) / (high.value - low.value),
        (earned.draws - low.draws) / (high.draws - low.draws),
    )
    return (
        score.named("score")
        | match.solo(own)
        | curve.capacity(own)
        | match.setting()
        | {"opponents": match.opponents(), "taken_by_age": recall.curve(own, "taken_by_age")}
        | curve.summary()
    )
