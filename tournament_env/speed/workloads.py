"""Random play through each of our interfaces."""

import os
import random
import subprocess
import sys
import tempfile
import time
from typing import Any

import numpy as np

from tournament_env.engine.batch import Batch
from tournament_env.kit.layout import Layout
from tournament_env.speed.timing import Workload

# Fresh games are all at their first move. After this many, short ones are spread over all phases.
SETTLING_STEPS = 200
AEC_STEPS = 200


def batch(task: str, games: int, *, reuse: bool, **options: Any) -> Workload:
    played = Batch(task, games, seed=0, **options)
    step = played.reset()
    for _ in range(SETTLING_STEPS):
        played.step(played.random_actions(), out=step)

    def run() -> int:
        nonlocal step
        step = played.step(played.random_actions(), out=step if reuse else None)
        return games

    return run


def plain_fill(task: str, games: int) -> Workload:
    """Only setting the bytes of the observations and masks, which no engine can beat."""
    layout = Layout(task)
    space = np.empty((games, layout.size + layout.num_actions), np.uint8)

    def run() -> int:
        space.fill(1)
        return games

    return run


def aec(env: Any) -> Workload:
    """Any PettingZoo env with masks. Dead steps and resets take their time and are not counted."""
    env.reset(seed=0)
    draw = random.Random(0).random

    def run() -> int:
        steps = 0
        while steps < AEC_STEPS:
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
                if not env.agents:
                    env.reset()
            else:
                legal = observation["action_mask"].nonzero()[0]
                env.step(int(legal[int(draw() * len(legal))]))
                steps += 1
        return steps

    run()
    return run


_FIRST_STEP = {
    "aec": "env = te.env({task!r}); env.reset(); env.step(env.last()[0]['action_mask'].argmax())",
    "batch": "batch = te.Batch({task!r}, 4096); batch.reset(); batch.step(batch.random_actions())",
}


def start_up(task: str, interface: str) -> dict[str, float]:
    """Seconds for a new process to import, make and step, with an empty cache and a warm one."""
    program = "import tournament_env as te; " + _FIRST_STEP[interface].format(task=task)
    with tempfile.TemporaryDirectory() as cache:

        def seconds() -> float:
            start = time.perf_counter()
            variables = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run(
                [sys.executable, "-c", program], env=variables, check=True, capture_output=True
            )
            return time.perf_counter() - start

        return {"cold": seconds(), "warm": float(np.median([seconds() for _ in range(3)]))}
