"""How well `te.fit` recovers a known memory: python benchmarks/recovery.py

Each run plays 24 games on the deals of one seed, with the player in one seat and
`saboteur@last:8` in the others, and fits that one seat. It prints the table of docs/data.md.
"""

import argparse
import sys
from typing import Any

import numpy as np
from tables import table

import tournament_env as te
from tournament_env.kit.memories.spec import Kind, parse_memory

GAMES, LAPSE = 24, 0.2
# The task, its players, the agent, its memory, and the share of --seeds that it is run on.
CASES = [
    ("dragons", 4, "greedy", "last:7", 1),
    ("dragons", 4, "greedy", "decay:10", 1),
    ("dragons", 2, "greedy", "decay:10", 1),
    ("egg", 4, "greedy", "decay:10", 0.2),
    ("maze", 4, "greedy", "decay:10", 0.2),
    ("dragons", 4, "greedy", "decay:40", 0.2),
    ("dragons", 4, "greedy", "last:12,notice=0.6", 0.2),
    ("dragons", 4, "greedy", "decay:20,notice=0.6", 0.2),
    ("dragons", 4, "greedy", "perfect", 0.2),
    ("dragons", 4, "lapsing", "last:7", 0.2),
    ("dragons", 4, "lapsing", "decay:10", 0.2),
    ("dragons", 4, "saboteur", "decay:10", 0.2),
    ("dragons", 4, "expert", "decay:10", 0.2),
    ("lake", 4, "expert", "last:7", 0.2),
    ("lake", 4, "expert", "decay:10", 0.2),
    ("dragons", 4, "random", "perfect", 0.2),
]


class Lapsing:
    """`greedy`, but a fifth of its actions are random."""

    def __init__(self, layout: te.Layout, num_games: int, seed: int) -> None:
        self._bots = [te.make_agent(name, layout, num_games, seed) for name in ("greedy", "random")]
        self._random = np.random.default_rng([seed, 1])

    def act(self, observations: np.ndarray, masks: np.ndarray, games: np.ndarray) -> np.ndarray:
        careful, careless = (bot.act(observations, masks, games) for bot in self._bots)
        return np.where(self._random.random(len(games)) < LAPSE, careless, careful)


def fits(task: str, players: int, agent: str, memory: str, seeds: int, deals: str) -> list[Any]:
    player = Lapsing if agent == "lapsing" else agent
    found = []
    for seed in range(seeds):
        agents, settings = [player, "saboteur@last:8"], {"players": players, "deals": deals}
        result = te.evaluate(task, agents, GAMES, seed, memory=memory, **settings)
        found.append(te.fit(result, result["entrants"][0]["agent"]))
    return found


def holds(interval: list[Any] | None, value: float) -> bool:
    return interval is not None and interval[0] <= value <= (interval[1] or np.inf)


def row(task: str, players: int, agent: str, memory: str, found: list[Any]) -> list[object]:
    truth = parse_memory("none" if agent == "random" else memory)
    bests = [parse_memory(each["best"]) for each in found]
    right = sum((best.kind, best.notice < 1) == (truth.kind, truth.notice < 1) for best in bests)
    sizes = close = covered = "-"
    if truth.kind in (Kind.LAST, Kind.DECAY):
        key = "capacity" if truth.kind == Kind.LAST else "half_life"
        size, values = getattr(truth, key), [each[key] for each in found if each[key]]
        sizes = "{:.3g} [{:.3g}, {:.3g}]".format(*np.quantile(values or [np.nan], [0.5, 0, 1]))
        margin = 1 if truth.kind == Kind.LAST else size / 4
        close = str(sum(abs(value - size) <= margin for value in values))
        covered = str(sum(holds(each[f"{key}_ci"], size) for each in found))
    notices = sum(holds(each["notice_ci"], truth.notice) for each in found)
    lapses = sum(holds(each["lapse_ci"], LAPSE * (agent == "lapsing")) for each in found)
    return [
        *(f"`{task}`, {players}", f"`{agent}@{memory}`", len(found), right, sizes, close),
        f"{covered}, {notices}, {lapses}" if truth.kind != Kind.NONE else "-",
        sum(not each["conclusive"] for each in found),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--deals", default="test")
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)))
    arguments, rows = parser.parse_args(), []
    for *case, share in (CASES[index] for index in arguments.cases):
        print(*case, file=sys.stderr)
        seeds = max(round(share * arguments.seeds), 1)
        rows.append(row(*case, fits(*case, seeds, arguments.deals)))
    columns = ["Task, players", "Player", "Runs", "Right form", "K or H: median [range]"]
    print(table([*columns, "Close", "Covered: size, notice, lapse", "Cannot tell"], rows))


if __name__ == "__main__":
    main()
