"""The truth about a run so far: games on validation deals, and whether its own play is stalling."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tournament_env.arena.contests.evaluate import evaluate
from tournament_env.learn.cohort import Cohort
from tournament_env.learn.plan import Plan
from tournament_env.policies.trained import TrainedAgent

_TOO_LONG = 5  # Times the length of a game against bots.
_TOO_MANY = 0.25  # The share of games that may be too long, or be ended by the clock.


def validate(agent: TrainedAgent, plan: Plan) -> list[dict[str, Any]]:
    """A row for each bot but `random`, which tells little, and one for the recipe's opponents.

    Every validation of a run has the same deals, so its rows differ by the agent alone.
    """
    recipe, layout = plan.recipe, plan.recipe.layout
    tables: dict[str, list[Any]] = {bot: [bot] for bot in layout.game.bot_names if bot != "random"}
    fixed = plan.opponents[0].fixed
    if not recipe.mixes_memories:  # In a mixture of memories they have no one memory.
        tables.setdefault(", ".join(recipe.opponent_names), fixed)
    rows = []
    for name, rivals in tables.items():
        result = evaluate(
            layout.game,
            [agent, *rivals],
            recipe.validation.games,
            deals="validation",
            keep_rows=False,
            **layout.options,
        )
        standing = result["entrants"][0]
        low, high = standing["mean_reward_ci"]
        rows.append(
            {
                "opponents": name,
                "games": result["games"],
                "mean_reward": standing["mean_reward"],
                "mean_reward_low": low,
                "mean_reward_high": high,
                "win_rate": standing["win_rate"],
                "game_length": result["mean_decisions"],
                "clock_share": result["timeouts"],
            }
        )
    return rows


def own_games(log: Sequence[dict[str, str]]) -> tuple[float, float] | None:
    """The mean length of the games that ended in these updates, and the clock's share of them."""
    names = "all_games", "game_length", "clock_share"
    rows = np.array([[row[name] for name in names] for row in log if row["game_length"]], float)
    if not len(rows):
        return None
    length, clock_share = np.average(rows[:, 1:], axis=0, weights=rows[:, 0])
    return float(length), float(clock_share)


def stalling(cohorts: Sequence[Cohort], clock_share: float, usual_length: float) -> str | None:
    """Why play seems to stall, if it does. A stalled game takes long to reach the clock, so the
    games in progress count too."""
    ages = np.concatenate([cohort.games.steps(cohort.games.all_rows) for cohort in cohorts])
    too_long = (ages > _TOO_LONG * usual_length).mean()
    if clock_share > _TOO_MANY:
        sign = f"the clock ends {clock_share:.0%} of its games"
    elif too_long > _TOO_MANY:
        sign = f"{too_long:.0%} of its games have lasted over {_TOO_LONG} times as long as usual"
    else:
        return None
    return (
        f"Play is stalling: {sign}. A cost for passing, such as ppo.pass_cost = 0.01, usually "
        "cures that. So may ppo.shaping, or the option max_passes."
    )
