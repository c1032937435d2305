"""A core with no parameter, as the control for the memory benchmark.

    python agents/examples/running_sum.py runs/running-sum [TIER...]

This trains it with each tier's recipe, and prints its score. The core only adds up what it is
given for each cell. What it scores is therefore owed to the network around it, which already keeps
one vector for each cell, and to tactics.
"""

import argparse
import os
from pathlib import Path

import torch
from torch import Tensor

import tournament_env as te
from tournament_env.learn import train

TIERS = ("easy", "medium", "hard")


class RunningSum(torch.nn.Module):
    """For each cell, the sum of its inputs since the game began."""

    def __init__(self, cells: int, width: int) -> None:
        super().__init__()

    def forward(
        self, inputs: Tensor, state: Tensor | None, starts: Tensor
    ) -> tuple[Tensor, Tensor]:
        total = torch.zeros_like(inputs[0]) if state is None else state
        outputs = []
        for step, is_new in zip(inputs, starts, strict=True):
            total = total * ~is_new[:, None, None] + step
            outputs.append(total)
        return torch.stack(outputs), total


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the running sum, and print its scores.")
    parser.add_argument("out", type=Path, help="a folder, which gets a run for each tier")
    parser.add_argument("tiers", nargs="*", default=TIERS, help="easy, medium or hard")
    arguments = parser.parse_args()
    # The trained agents name this module, and are loaded only if it is trusted.
    os.environ["TOURNAMENT_TRUST"] = "running_sum"
    try:
        for tier in arguments.tiers:
            run, network = arguments.out.expanduser() / tier, {"core": "running_sum:RunningSum"}
            train(f"recurrent-{tier}", run, resume=run.exists(), network=network)
            print(te.benchmark(run, tier), end="\n\n")
    except ValueError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
