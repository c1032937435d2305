"""The memory benchmark: `te.benchmark` and `tournament benchmark`."""

from collections.abc import Sequence
from typing import Any

from tournament_env.arena.contests import benchmark_protocol as protocol
from tournament_env.arena.contests import followed
from tournament_env.arena.contests.followed import Followed
from tournament_env.arena.contests.match import Match, as_list, opponents_for
from tournament_env.arena.jobs.runner import Folder, Progress, Runner
from tournament_env.arena.reports import blocks
from tournament_env.arena.reports.blocks import Block, Plot, Series, Table, percent, signed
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
        "training_decisions": protocol.TRAINING_DECISIONS,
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
    match = Followed(layout, lineup, tier.games, protocol.SEED, deals)
    return [match, *capacity.ladder(resolve(protocol.BOT, layout), like=match)]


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
    earned, low, high = capacity.reward(own), curve.none, curve.perfect
    score = Estimate(
        (earned.value - low.value) / (high.value - low.value),
        (earned.draws - low.draws) / (high.draws - low.draws),
    )
    return (
        score.named("score")
        | match.solo(own)
        | curve.capacity(earned)
        | match.setting()
        | {"opponents": match.opponents(), "taken_by_age": followed.curve(own, "taken_by_age")}
        | curve.summary()
    )


def present(result: Result) -> list[Block]:
    names, tiers = list(result["tiers"]), list(result["tiers"].values())
    rows = [
        [
            name,
            blocks.with_interval(tier, "score", "{:.3f}".format),
            blocks.with_interval(tier, "win_rate", percent),
            signed(tier["mean_reward"]),
            capacity.capacity_text(tier, tier["flat_from"]),
        ]
        for name, tier in zip(names, tiers, strict=True)
    ]
    note = f"0 is {protocol.BOT}@none and 1 is {protocol.BOT}@perfect."
    if not result["official"]:
        note += f" Not official: that takes test deals and the memory {protocol.MEMORY}."
    title = f"Memory benchmark v{result['protocol']}: {blocks.label(tiers[0])}"
    columns = ["tier", "score [95%]", "wins [95%]", "reward", "equivalent capacity [95%]"]
    taken = [tier["taken_by_age"] for tier in tiers]
    return [
        Table(title, columns, rows, note + blocks.forbidden_note(tiers)),
        Plot("Scores", "score", [Series("", names, tiers, "score")], marks=[("perfect", 1)]),
        *followed.present_curves(
            "How often a needed card that had been shown was taken",
            "flips since shown",
            names,
            taken,
        ),
        *(
            capacity.curve_plot(
                f"Equivalent capacity: {name}", tier, [("agent", tier["mean_reward"])]
            )
            for name, tier in zip(names, tiers, strict=True)
        ),
    ]
