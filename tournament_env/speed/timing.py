"""Timing several workloads in turn, so that a machine's moods fall on all of them alike."""

import os
import platform
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tournament_env.engine.threads import usable_cores

Workload = Callable[[], int]  # Runs for a moment, and returns how many steps it made.
Progress = Callable[[int, int], None]
Name = TypeVar("Name")


def rate(workload: Workload, seconds: float) -> float:
    workload()  # Brings its data back into the processor's caches.
    steps, start = 0, time.perf_counter()
    while True:
        steps += workload()
        if (elapsed := time.perf_counter() - start) >= seconds:
            return steps / elapsed


def alternate(
    workloads: Mapping[Name, Workload], rounds: int, seconds: float, progress: Progress
) -> dict[Name, np.ndarray]:
    """Steps a second of each workload, in each round."""
    rates = {name: np.zeros(rounds) for name in workloads}
    for index in range(rounds):
        for name, workload in workloads.items():
            rates[name][index] = rate(workload, seconds)
        progress(index + 1, rounds)
    return rates


def spread(values: np.ndarray) -> dict[str, float]:
    """The median, with the lower and upper quartiles."""
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
    return {"median": median, "low": low, "high": high}


def machine(*packages: str) -> dict[str, Any]:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "processor": models[0] if models else platform.processor(),
        "cores": usable_cores(),
        "load": os.getloadavg()[0] if hasattr(os, "getloadavg") else None,
        "system": platform.system(),
        "python": platform.python_version(),
        "versions": {name: version(name) for name in ("tournament-env", "numba", *packages)},
    }
