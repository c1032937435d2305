"""100 million decisions of each task, with the invariants checked on samples and memory watched.

python benchmarks/soak.py
"""

import numpy as np
import psutil
import typer
from tables import table

import tournament_env as te

GAMES, CHECK_EVERY = 4096, 200
PLAYED_BY_BOT = 256  # Random moves alone would seldom reach a game's later phases.
MEMORIES = ["perfect", "last:8", "decay:16,notice=0.8", "slots:8"]
MAX_GROWTH = 20e6  # Bytes.


def require(holds: np.ndarray | bool, what: str) -> None:
    if not np.all(holds):
        raise SystemExit(f"Broken: {what}.")


def check(batch: te.Batch, step: te.Step) -> None:
    layout = batch.layout
    truth, fields = batch.state()[:, : layout.cells], layout.split(step.observation)
    counts = (truth[:, :, None] == np.arange(1, len(layout.faces) + 1)).sum(axis=1)
    require(counts == fields["remaining"], "the counts of the faces fit the table")
    require((fields["cards"] == truth) | (fields["seen"] == 0), "what is remembered is true")
    require((step.observation >= 0) & (step.observation <= layout.high), "bounds are kept")
    require(step.action_mask.any(axis=1), "the mover has a legal action")
    require(fields["playing"][:, 0], "the mover is still playing")


def soak(task: str, decisions: int) -> list[object]:
    batch = te.Batch(task, GAMES, seed=0, memory=MEMORIES)
    bot, rows = te.make_agent("saboteur", batch.layout), np.arange(PLAYED_BY_BOT)
    step, paid, games, sizes = batch.reset(), np.zeros(GAMES), 0, []
    steps = -(-decisions // GAMES)
    for number in range(steps):
        actions = batch.random_actions()
        actions[rows] = bot.act(step.observation[rows], step.action_mask[rows], rows)
        step = batch.step(actions, out=step)
        paid += step.rewards @ np.ones(batch.layout.players, np.float32)
        require(np.abs(paid[step.terminated]) < 1e-4, "each game's rewards sum to zero")
        games += int(step.terminated.sum())
        if number % CHECK_EVERY == 0:
            check(batch, step)
            sizes.append(psutil.Process().memory_info().rss)
    growth = sizes[-1] - sizes[len(sizes) // 10]
    require(growth < MAX_GROWTH, "memory stays flat")
    return [f"`{task}`", f"{steps * GAMES:,}", f"{games:,}", len(sizes), f"{growth / 1e6:+.1f}"]


def main(decisions: int = 100_000_000) -> None:
    columns = ["Task", "Decisions", "Games ended", "Samples", "Growth in MB"]
    print(table(columns, [soak(task, decisions) for task in te.TASKS]))


if __name__ == "__main__":
    typer.run(main)
