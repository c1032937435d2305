"""Whether games among mixed bots and memories end by their rules, and who is stranded.

    python benchmarks/endings.py

The clock should end only games in which two players cannot remember, or do not try.
"""

import numpy as np
import typer
from tables import table

import tournament_env as te
from tournament_env.arena.contests.match import CHUNK_GAMES, Match, entrants_for

BOTS = ("greedy", "saboteur", "expert")
MEMORIES = ("perfect", "last:8", "last:16", "decay:20", "slots:8", "last:16,notice=0.7")
BLIND = ("random", "greedy@none", "saboteur@recent")
LINEUPS = 100


def endings(task: str, games: int, with_blind: bool) -> str:
    """Lineups are drawn at random. One seat, if `with_blind`, remembers next to nothing."""
    random, timeouts, decisions = np.random.default_rng(0), 0.0, 0
    for seed in range(LINEUPS):
        agents = [f"{random.choice(BOTS)}@{random.choice(MEMORIES)}" for _ in range(4)]
        agents[0] = str(random.choice(BLIND)) if with_blind else agents[0]
        rows = te.evaluate(task, agents, games // LINEUPS, seed).rows.query("entrant == 0")
        timeouts, decisions = timeouts + rows.timeout.sum(), max(decisions, rows.decisions.max())
    return f"{timeouts:,.0f} (longest game {decisions:,})"


def stranded(games: int) -> str:
    layout, count, timeouts = te.Layout("maze"), 0, 0
    match = Match(layout, entrants_for(["saboteur"] * 4, layout), games, 0, "test")
    for start in range(0, games, CHUNK_GAMES):
        seating = match.deal(range(start, min(start + CHUNK_GAMES, games)))
        seating.play_on(seating.games.all_rows)
        rows = seating.games.all_rows
        observations, _ = seating.games.observe(rows, seating.games.movers(rows))
        count += layout.split(observations)["stranded"].sum()
        timeouts += seating.games.timeouts(rows).sum()
    return (
        f"Four saboteurs, {games:,} mazes: {count} of {4 * games:,} players stranded, "
        f"{timeouts} games ended by the clock."
    )


def main(games: int = 100_000) -> None:
    rows = [
        [f"`{task}`", endings(task, games, False), endings(task, games // 10, True)]
        for task in te.TASKS
    ]
    columns = ["Task", f"Clock, in {games:,} games", f"With one blind seat, in {games // 10:,}"]
    print(table(columns, rows), stranded(games // 10), sep="\n\n")


if __name__ == "__main__":
    typer.run(main)
