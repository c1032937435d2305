"""Agents by name: a bot, a trained agent, a run's folder or `module:attribute`, then `@memory`."""

import os
from pathlib import Path
from typing import Any

from tournament_env.engine.agents import Agent, Entrant
from tournament_env.kit.bots import BOTS
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import parse_memory
from tournament_env.policies.optimal import OPTIMAL, optimal_entrant
from tournament_env.policies.restrained import Restrained, split_restraint
from tournament_env.policies.trained import load_agent, shipped_agents
from tournament_env.support.checks import one_of, unknown
from tournament_env.support.imports import REFERENCE, load_attribute

MAX_NAME = 4096


def resolve(agent: Any, layout: Layout, memory: str | None = None) -> Entrant:
    """The player behind a name, a path or a factory.

    Its memory is the first of: what follows `@`, `memory`, the factory's own, and `perfect`.
    """
    if isinstance(agent, Entrant):
        return agent
    if isinstance(agent, os.PathLike):
        agent = os.fspath(agent)
    if callable(agent):
        name, factory = getattr(agent, "__name__", type(agent).__name__), agent
    elif isinstance(agent, str) and len(agent) <= MAX_NAME:
        name = agent.strip()
        base, spec = _split_memory(name)
        memory = memory if spec is None else spec
        free, forbid = split_restraint(base)
        if forbid:
            inner = resolve(free, layout, memory)
            return Entrant(name, inner.memory, factory=Restrained(inner, forbid))
        if base.lower() in BOTS:
            one_of(f"bot for {layout.task}", base.lower(), layout.game.bot_names)
            spec = "perfect" if memory is None else memory
            return Entrant(name, parse_memory(spec), bot=BOTS[base.lower()])
        if base.lower() == OPTIMAL:
            return optimal_entrant(name, layout, memory)
        factory = _find_factory(base, layout)
    else:
        raise ValueError(
            "An agent is a name, or a class that is made as Agent(layout, num_games, seed), "
            f"not {agent!r:.100}. Pass the class itself and not an instance."
        )
    spec = getattr(factory, "memory", "perfect") if memory is None else memory
    return Entrant(name, parse_memory(spec), factory=factory)


def make_agent(agent: Any, layout: Layout, num_games: int = 1, seed: int = 0) -> Agent:
    """The named agent, to call in a loop of your own. Its memory is whatever your env gives it."""
    return resolve(agent, layout).make(layout, num_games, seed)


def code_named_by(name: str) -> list[str]:
    """The parts of an agent's name that `resolve` would import, if they are `module:attribute`."""
    base, spec = _split_memory(name.strip())
    free, forbid = split_restraint(base)
    model = "" if spec is None else parse_memory(spec).model
    return [*(code_named_by(free) if forbid else [base]), model]


def _split_memory(name: str) -> tuple[str, str | None]:
    """A folder's own name may hold an `@`."""
    base, at, spec = name.rpartition("@")
    return (base.strip(), spec) if at and not os.path.isdir(name) else (name, None)


def _find_factory(name: str, layout: Layout) -> Any:
    """Our names come first. A folder that has one of them is reached as `./name`."""
    shipped = shipped_agents()
    if name.lower() in shipped:
        return load_agent(shipped[name.lower()], layout, name)
    if os.path.isdir(folder := os.path.expanduser(name)):
        return load_agent(Path(folder), layout, name)
    if REFERENCE.fullmatch(name):
        return load_attribute(name, "agent")
    raise unknown("agent", name, [*BOTS, OPTIMAL, *shipped, "a run's folder", "module:attribute"])
