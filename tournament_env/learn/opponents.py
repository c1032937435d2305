"""The agents that a recipe names. They are loaded once, by the process that was given the names."""

from typing import NamedTuple

from tournament_env.engine.agents import Entrant
from tournament_env.envs.one_seat import read_opponents
from tournament_env.kit.layout import Layout
from tournament_env.learn.recipe import Recipe
from tournament_env.policies.names import resolve
from tournament_env.policies.restrained import Restrained
from tournament_env.policies.stored import digest
from tournament_env.policies.trained import TrainedAgent


class Opponents(NamedTuple):
    """Those of one setting of the mixture."""

    fixed: list[Entrant]  # In playing order, from the seat after the learner's.
    pooled: list[Entrant]


def load_opponents(recipe: Recipe) -> list[Opponents]:
    """For each of `recipe.settings`. In a mixture of memories, a bare name has the game's."""
    loaded = []
    for layout, memory in recipe.settings:
        shared = memory if recipe.mixes_memories else None
        named = [resolve(name, layout, shared) for name in recipe.opponent_names]
        fixed = read_opponents(named[0] if isinstance(recipe.opponents, str) else named, layout)
        pooled = [resolve(name, layout, shared) for name in recipe.pool.agents]
        loaded.append(Opponents(fixed, pooled))
    return loaded


def load_start(recipe: Recipe) -> TrainedAgent | None:
    """The agent whose weights the run begins with, if there is one."""
    start = recipe.start
    if not start.agent:
        return None
    agent = resolve(start.agent, Layout(start.task) if start.task else recipe.layout).factory
    if not isinstance(agent, TrainedAgent):
        raise ValueError(
            f"start.agent must be a trained agent, and {start.agent!r} has no weights. "
            "To begin by imitating a bot, use teacher.bot."
        )
    return agent


def digests_of(opponents: list[Opponents]) -> dict[str, list[str]]:
    """Of the weights behind each name, so that a resumed run can tell if they have changed."""
    digests: dict[str, set[str]] = {}
    for entrant in (each for rivals in opponents for each in (*rivals.fixed, *rivals.pooled)):
        factory = entrant.factory
        while isinstance(factory, Restrained):
            factory = factory.entrant.factory
        if isinstance(factory, TrainedAgent):
            digests.setdefault(entrant.name, set()).add(digest(factory.weights))
    return {name: sorted(each) for name, each in digests.items()}
