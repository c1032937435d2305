"""An agent beside the best bot, over a fixed grid: `te.scorecard` and `tournament scorecard`.

A *cell* of the grid is a game, a memory that every seat has, and a *table*: the bot in the other
seats. This is in `learn/` because the cells that an agent trained on are read from its recipe.
"""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tournament_env.arena.contests.compare import paired_difference
from tournament_env.arena.contests.match import MAX_GAMES, Match, as_list, layout_for
from tournament_env.arena.contests.regret import RegretMatch, total_regret
from tournament_env.arena.contests.study import MAX_MEMORIES
from tournament_env.arena.jobs.runner import Folder, Progress, Runner
from tournament_env.arena.reports.result import Result
from tournament_env.arena.statistics.tally import Tally
from tournament_env.engine.agents import Entrant
from tournament_env.games import TASKS
from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import parse_memory
from tournament_env.kit.registry import find_game
from tournament_env.learn.exposure import has_met, recipe_of
from tournament_env.policies.names import resolve
from tournament_env.policies.optimal import OPTIMAL
from tournament_env.policies.solution import can_solve
from tournament_env.support.checks import seed_or_entropy, whole_number

PLAYERS = (2, 3, 4)
TABLES = ("greedy", "saboteur", "expert")
MEMORIES = ("perfect", "last:8", "last:14", "decay:40", "slots:6")
_OWN_SHARE = 8  # A length of game needs far fewer games than a reward does.

Entry = dict[str, Any]
Tallies = Mapping[Match, Tally]


def scorecard(
    agent: Any,
    games: int = 2400,
    seed: int | None = 0,
    *,
    tasks: Any = TASKS,
    players: Any = PLAYERS,
    memories: Any = MEMORIES,
    deals: str = "test",
    workers: int = 1,
    ray: str | None = None,
    out: Folder | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """In each cell, the agent and each bot play the same `games` in the same seats.

    `tasks`, `players` and `memories` change the grid, and `options` go to every task. The other
    arguments are those of `evaluate`.
    """
    runner = Runner("scorecard", workers, ray, out, progress)
    if "memory" in options:
        raise ValueError("A scorecard covers several memories. Give memories=, not memory=.")
    deck = _Deals(whole_number("games", games, 1, MAX_GAMES), seed_or_entropy(seed), deals)
    specs = list(dict.fromkeys(parse_memory(each).text for each in as_list(memories)))
    whole_number("The number of memories", len(specs), 1, MAX_MEMORIES)
    grid = list(_grid(as_list(tasks), as_list(players), specs, options))
    parts, refused = [], []
    for layout, memory in grid:
        try:
            entrant = resolve(agent, layout, memory)
        except ValueError as error:
            refused.append(_about(layout, memory) | {"reason": str(error)})
            continue
        if entrant.memory.text != memory:
            raise ValueError(f"The scorecard gives {agent!r} each memory. Name it without an @.")
        parts.append(_Part(layout, entrant, deck))
    if not parts:
        raise ValueError(refused[0]["reason"] if refused else "Name a task and a player count.")

    matches = [match for part in parts for match in part.matches]
    tallies = dict(zip(matches, runner.play(matches), strict=True))
    cells = [cell for part in parts for cell in part.cells(tallies)]
    summary = {
        "agent": parts[0].entrant.name,
        "stateful": any(part.is_stateful for part in parts),
        **_overview(cells),
        "held_out": _overview([cell for cell in cells if cell["trained_on"] is False]),
        "by_task": {
            task: _overview([cell for cell in cells if cell["task"] == task])
            for task in dict.fromkeys(cell["task"] for cell in cells)
        },
        "cells": cells,
        "refused": refused,
        "self_play": [part.self_play(tallies) for part in parts if part.own],
        "optimal": [part.against_optimal(tallies) for part in parts if part.exact],
        "env": ", ".join(dict.fromkeys(layout.game.env_id for layout, _ in grid)),
        "options": options,
    }
    return runner.result(summary | deck._asdict())


class _Deals(NamedTuple):
    games: int
    seed: int
    deals: str


def _grid(
    tasks: Sequence[Any], players: Sequence[Any], memories: Sequence[str], options: Entry
) -> Iterator[tuple[Layout, str]]:
    """A game that can limit passes is also played without them, under perfect memory."""
    for game in dict.fromkeys(map(find_game, tasks)):
        if not set(TABLES) & set(game.bot_names):
            raise ValueError(f"A scorecard needs one of the bots {', '.join(TABLES)} in {game}.")
        for count in dict.fromkeys(whole_number("players", each, 2, 4) for each in players):
            own = options | {"players": count}
            yield from ((layout_for(game, own), memory) for memory in memories)
            if "max_passes" in set(game.option_names) - set(own) and "perfect" in memories:
                yield layout_for(game, own | {"max_passes": 0}), "perfect"


def _about(layout: Layout, memory: str) -> Entry:
    return {
        "task": layout.task,
        "players": layout.players,
        "max_passes": layout.options.get("max_passes"),
        "memory": memory,
    }


class _Part:
    """The matches of one game and one memory."""

    def __init__(self, layout: Layout, entrant: Entrant, deck: _Deals) -> None:
        self.layout, self.entrant, self._memory = layout, entrant, entrant.memory.text
        names, others = (
            [each for each in TABLES if each in layout.game.bot_names],
            layout.players - 1,
        )
        bots = {name: resolve(name, layout, self._memory) for name in names}
        # At each table the agent's match is first, and then come the bots'.
        self._tables = {
            name: [
                Match(layout, [one, *[bot] * others], *deck) for one in (entrant, *bots.values())
            ]
            for name, bot in bots.items()
        }
        self.is_stateful = self._tables[names[0]][0].stateful[0]
        fewer = deck._replace(games=-(-deck.games // _OWN_SHARE))
        may_pass = layout.options.get("max_passes") != 0
        copies = (entrant, bots[names[-1]]) if may_pass else ()
        self.own = [Match(layout, [one] * layout.players, *fewer) for one in copies]
        self.exact = []
        # With passes allowed, `optimal` ignores the clock, and is no upper bound.
        if not may_pass and self._memory == "perfect" and can_solve(layout):
            self.exact = [RegretMatch(layout, [entrant, resolve(OPTIMAL, layout)], *deck)]

    @property
    def matches(self) -> list[Match]:
        return [*(each for row in self._tables.values() for each in row), *self.own, *self.exact]

    def cells(self, tallies: Tallies) -> Iterator[Entry]:
        recipe = recipe_of(self.entrant, self.layout)
        for table, (own, *bots) in self._tables.items():
            best = max(bots, key=lambda match: tallies[match].total("reward")[0])
            gain = paired_difference(own, tallies[own], tallies[best])
            yield _about(self.layout, self._memory) | {
                "table": table,
                "trained_on": recipe and has_met(recipe, self.layout, table, self._memory),
                "gain": gain["mean_reward"],
                "gain_ci": gain["mean_reward_ci"],
                "entrant": own.solo(tallies[own]),
                "best_bot": best.solo(tallies[best]),
            }

    def self_play(self, tallies: Tallies) -> Entry:
        own, bots = (tallies[match] for match in self.own)
        return _about(self.layout, self._memory) | {
            "games": own.games,
            "timeouts": own.total("timeout") / own.games,
            "mean_decisions": own.total("decisions") / own.games,
            "bot": self.own[1].entrants[0].name,
            "length_ratio": own.total("decisions") / bots.total("decisions"),
        }

    def against_optimal(self, tallies: Tallies) -> Entry:
        (match,) = self.exact
        measures = {"entrant": match.solo(tallies[match]), "regret": total_regret(tallies[match])}
        return _about(self.layout, self._memory) | measures


def _overview(cells: Sequence[Entry]) -> Entry:
    return {
        "worst": min(cells, key=lambda cell: cell["gain"], default=None),
        "median_gain": statistics.median(cell["gain"] for cell in cells) if cells else None,
        "played": len(cells),
        "behind": sum(cell["gain_ci"][1] < 0 for cell in cells),
        "ahead": sum(cell["gain_ci"][0] > 0 for cell in cells),
    }
