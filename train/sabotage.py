"""Train an agent by self-play, and measure what its attacks are worth.

    python train/sabotage.py [RECIPE] [--twin] [--resume]

The recipe's pool has bots and snapshots of the learner. A run that was stopped, even by a kill,
goes on with --resume, pool and all, and ends with the weights of an unbroken one.
"""

import argparse
import sys
from pathlib import Path

import tournament_env as te
from tournament_env.learn import load_recipe, train

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("recipe", nargs="?", default="egg-2p", help="one of ours, or a TOML file")
parser.add_argument("--twin", action="store_true", help="also train one that may not attack")
parser.add_argument("--steps", type=int, help="decisions to train for")
parser.add_argument("--games", type=int, default=20_000, help="games to measure with")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", type=Path, default=Path("runs", "sabotage"))
parser.add_argument("--resume", action="store_true")
arguments = parser.parse_args()

try:
    # 1. The recipe. Its `opponents` stay fixed, and progress is measured against them alone.
    recipe = load_recipe(arguments.recipe).replace(seed=arguments.seed)
    if arguments.steps is not None:
        recipe = recipe.replace(steps=arguments.steps)

    # 2. Train the agent and, on the same budget, a twin whose deliberate attacks are masked out.
    agent, twin = arguments.out / "agent", arguments.out / "twin"
    for folder, forbid in [(agent, ""), (twin, "attacks")][: 1 + arguments.twin]:
        train(
            recipe.replace(network={"forbid": forbid}),
            folder,
            resume=arguments.resume and folder.exists(),
            progress=lambda done, total: print(f"\r{done / total:.0%}", end="", file=sys.stderr),
        )
        print(f"\rTrained {folder}.", file=sys.stderr)

    # 3. Set it against itself without attacks, on the same unseen deals. A frozen policy may lose
    # just from positions that it never met, which is what the twin rules out.
    for other in [f"{agent}+no-attacks", twin][: 1 + arguments.twin]:
        games, options = arguments.games, recipe.options
        print(te.compare(recipe.task, agent, other, recipe.opponents, games, **options), end="\n\n")
except ValueError as error:
    parser.exit(2, f"Error: {error}\n")
except KeyboardInterrupt:
    parser.exit(130, "Stopped. Go on with --resume.\n")
