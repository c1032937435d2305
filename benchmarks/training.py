"""Training speed beside the first release, and beside sb3-contrib's MaskablePPO.

    git worktree add ../release addb726
    python benchmarks/training.py ../release demo dragons

Each trainer is a process that runs the recipe as a user would, with its logs, validations and
checkpoints. They take turns, so that a machine's changes of speed fall on all of them alike.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
TURN = 131_072  # Decisions.


def taking_turns() -> Callable[..., None]:
    """A progress callback that stops after each turn, says how long it took, and waits."""
    last, began = 0, (0.0, 0.0)

    def report(done: int, *_: object) -> None:
        nonlocal last, began
        if last and done - last < TURN:
            return
        # The first update is reported too, and not counted, since it may have had to compile.
        print(
            done - last, time.perf_counter() - began[0], time.process_time() - began[1], flush=True
        )
        if not sys.stdin.readline():
            sys.exit()
        last, began = done, (time.perf_counter(), time.process_time())

    return report


def run_recipe(name: str, threads: str) -> None:
    from tournament_env.learn import train

    with tempfile.TemporaryDirectory() as out:
        train(name, out, progress=taking_turns(), **({"threads": int(threads)} if threads else {}))


def run_maskable(name: str) -> None:
    """With the recipe's sizes, against its fixed opponents, and about as many weights as ours."""
    import torch
    from sb3_contrib import MaskablePPO

    import tournament_env as te
    from tournament_env.learn import load_recipe

    recipe, report = load_recipe(name), taking_turns()
    torch.set_num_threads(2)
    model = MaskablePPO(
        "MultiInputPolicy",
        te.sb3_env(recipe.task, recipe.ppo.games, seed=0, opponents=recipe.opponents),
        n_steps=recipe.ppo.rollout,
        batch_size=recipe.ppo.batch,
        n_epochs=recipe.ppo.epochs,
        policy_kwargs={"net_arch": [44, 44]},
        device="cpu",
    )
    print(
        f"MaskablePPO: {sum(p.numel() for p in model.policy.parameters())} weights", file=sys.stderr
    )
    while True:
        model.learn(recipe.ppo.games * recipe.ppo.rollout, reset_num_timesteps=False)
        report(model.num_timesteps)


def start(package: Path, call: str) -> "subprocess.Popen[str]":
    path = os.pathsep.join(map(str, [package.absolute(), ROOT / "benchmarks"]))
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"import training; training.{call}"],
        env=os.environ | {"PYTHONPATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
    )


def take_turn(trainer: "subprocess.Popen[str]") -> list[float]:
    """Decisions, seconds and CPU seconds."""
    trainer.stdin.write("\n")
    if not (line := trainer.stdout.readline()):
        raise SystemExit("A trainer has ended. Ask for fewer --turns than its recipe has.")
    return [float(word) for word in line.split()]


def measure(release: Path, name: str, turns: int, other_turns: int) -> list[list[str]]:
    trainers = {
        "The first release": start(release, f"run_recipe({name!r}, '')"),
        "Ours": start(ROOT, f"run_recipe({name!r}, '')"),
    }
    if other_turns:
        trainers["Ours, `threads = 1`"] = start(ROOT, f"run_recipe({name!r}, '1')")
        trainers["MaskablePPO"] = start(ROOT, f"run_maskable({name!r})")
    for trainer in trainers.values():
        trainer.stdout.readline()
    times: dict[str, list[list[float]]] = {label: [] for label in trainers}
    for turn in range(turns):
        for label in list(trainers)[: None if turn < other_turns else 2]:
            times[label].append(take_turn(trainers[label]))
        print(f"{name}: turn {turn + 1} of {turns}", file=sys.stderr)
    for trainer in trainers.values():
        trainer.communicate()

    rows, released = [], np.array(times["The first release"])
    for label, own in times.items():
        (decisions, seconds, cpu), beside = np.transpose(own), released[: len(own), 1]
        low, high = np.quantile(beside / seconds, [0.25, 0.75])
        rates = (f"{round(decisions.sum() / each.sum(), -2):,.0f}" for each in (seconds, cpu))
        ratio = f"{beside.sum() / seconds.sum():.2f} [{low:.2f}, {high:.2f}]"
        rows.append([f"`{name}`", label, len(own), *rates, ratio])
    return rows


def main(release: Path, recipes: list[str], turns: int = 16, other_turns: int = 3) -> None:
    """`release` is a checkout of the first release. The last two trainers take `other_turns`."""
    from tables import table

    from tournament_env.speed.timing import machine

    rows = [row for name in recipes for row in measure(release, name, turns, other_turns)]
    columns = ["Recipe", "Trainer", "Turns", "Decisions a second", "Per CPU second"]
    print(table([*columns, "Times the release [quartiles]"], rows), machine("torch"), sep="\n\n")


if __name__ == "__main__":
    import typer

    typer.run(main)
