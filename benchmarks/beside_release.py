"""The speed of this checkout beside an earlier commit's, on an idle machine.

    python benchmarks/beside_release.py [TASK...] [--commit addb726]

Each version runs in a process of its own, and the two take turns, so that the machine's drift
falls on both alike. A ratio is the median of the rounds' own ratios.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from tables import table

import tournament_env as te

ROOT = Path(__file__).parents[1]
CASES = {
    "4,096 games": "batch(task, 4096, reuse=True)",
    "Fresh arrays": "batch(task, 4096, reuse=False)",
    "2 threads": "batch(task, 4096, reuse=True, threads=2)",
    "`last:8`": "batch(task, 4096, reuse=True, memory='last:8')",
    "40,960 games": "batch(task, 40960, reuse=True)",
    "AEC": "aec(te.env(task))",
}
SERVER = """
import sys
import tournament_env as te
from tournament_env.speed.timing import rate
from tournament_env.speed.workloads import aec, batch

for line in sys.stdin:
    if line.strip():
        task, _, case = line.partition(" ")
        workload = eval(case)
    print(rate(workload, 0.02), flush=True)
"""
FIRST_STEPS = {
    "AEC": "env = te.env({task!r}); env.reset(); env.step(env.last()[0]['action_mask'].argmax())",
    "`Batch`": "b = te.Batch({task!r}, 4096); b.reset(); b.step(b.random_actions())",
}


def python(folder: Path, program: str, cache: Path | None = None) -> "subprocess.Popen[str]":
    variables = os.environ | {"PYTHONPATH": str(folder)}
    variables |= {} if cache is None else {"NUMBA_CACHE_DIR": str(cache)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(
        [sys.executable, "-c", program], cwd=folder, env=variables, text=True, **pipes
    )


def ask(server: "subprocess.Popen[str]") -> float:
    print(file=server.stdin, flush=True)
    return float(server.stdout.readline())


def steps(folders: list[Path], tasks: list[str], rounds: int) -> str:
    servers, rows = [python(folder, SERVER) for folder in folders], []
    for task in tasks:
        rows.append([f"`{task}`"])
        for case in CASES.values():
            for server in servers:  # Both may compile at once, since nothing is timed yet.
                print(task, case, file=server.stdin, flush=True)
            for server in servers:
                server.stdout.readline()
            rates = np.array([[ask(server) for server in servers] for _ in range(rounds)])
            low, median, high = np.quantile(rates[:, 0] / rates[:, 1], [0.25, 0.5, 0.75])
            rows[-1].append(f"{median:.2f} ({low:.2f} to {high:.2f})")
        print(f"Timed {task}.", file=sys.stderr)
    for server in servers:
        server.communicate()
    return table(["Task", *CASES], rows)


def cold_starts(folders: list[Path], tasks: list[str]) -> str:
    """The two versions compile at the same time, on a core each."""
    rows = []
    for task in tasks:
        rows.append([f"`{task}`"])
        for step in FIRST_STEPS.values():
            program = (
                f"import time, tournament_env as te; {step.format(task=task)}; print(time.time())"
            )
            with tempfile.TemporaryDirectory() as cache:
                began = time.time()
                runs = [python(folder, program, Path(cache)) for folder in folders]
                now, then = (float(run.communicate()[0]) - began for run in runs)
            rows[-1].append(f"{now:.1f} / {then:.1f}")
    return table(["Task", *(f"{way}: seconds now / then" for way in FIRST_STEPS)], rows)


def main(
    tasks: Annotated[list[str] | None, typer.Argument()] = None,
    commit: str = "addb726",
    rounds: Annotated[int, typer.Option(min=0, help="0 leaves the steps out.")] = 25,
    cold: Annotated[bool, typer.Option(help="Also time starts with an empty cache.")] = True,
) -> None:
    earlier = ROOT / "runs" / f"checkout-{Path(commit).name}"  # It is kept, for its compiled code.
    if not earlier.exists():
        command = ["git", "archive", "--", commit, "tournament_env"]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(earlier, filter="data")
    folders, tasks = [ROOT, earlier], tasks or list(te.TASKS)
    if rounds:
        print(steps(folders, tasks, rounds), end="\n\n")
    if cold:
        print(cold_starts(folders, tasks))


if __name__ == "__main__":
    typer.run(main)
