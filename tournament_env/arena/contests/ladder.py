"""One player with every size of memory, which gives the curve that capacity is read from."""

from dataclasses import replace

from tournament_env.arena.contests.match import Match
from tournament_env.arena.statistics.capacity import SIZES
from tournament_env.engine.agents import Entrant
from tournament_env.kit.memories.spec import parse_memory


def with_memory(entrant: Entrant, spec: str) -> Entrant:
    memory = parse_memory(spec)
    return replace(entrant, name=f"{entrant.name}@{memory.text}", memory=memory)


def lineups_for(player: Entrant, like: Match) -> list[list[Entrant]]:
    """The player in the first entrant's place, with each memory from none to perfect."""
    specs = ["none", *(f"last:{size}" for size in SIZES if size < like.layout.cells), "perfect"]
    return [[with_memory(player, spec), *like.entrants[1:]] for spec in specs]


def ladder_for(player: Entrant, like: Match) -> list[Match]:
    lineups = lineups_for(player, like)
    return [Match(like.layout, lineup, like.games, like.seed, like.deals) for lineup in lineups]
