"""The time and memory that matches of four bots take, as whole commands with a warm cache.

python benchmarks/arena_speed.py
"""

import statistics
import subprocess
import sys
import time

import psutil
import typer
from tables import table


def run(games: int, workers: int) -> tuple[float, int]:
    """The seconds, and the largest resident size that was seen."""
    words = f"-m tournament_env arena dragons saboteur --games {games} --workers {workers}"
    start, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([sys.executable, *words.split()], **quiet) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"python {words} failed.")
    return time.perf_counter() - start, peak


def main(rounds: int = 3) -> None:
    run(4, 1)
    rows = []
    for games, workers in ((100_000, 1), (100_000, 2), (1_000_000, 2)):
        seconds, peaks = zip(*(run(games, workers) for _ in range(rounds)), strict=True)
        spread = f"{statistics.median(seconds):.1f} ({min(seconds):.1f} to {max(seconds):.1f})"
        rows.append([f"{games:,}", workers, spread, f"{max(peaks) / 1e6:.0f}"])
    print(table(["Games", "Workers", "Seconds", "Peak MB"], rows))


if __name__ == "__main__":
    typer.run(main)
