"""Score an agent, and measure what its attacks are worth.

    python train/sabotage.py [TASK]                      # the shipped agent, ppo-general
    python train/sabotage.py [TASK] --train [--twin]     # one of your own, from the same recipe

A run that was stopped, even by a kill, goes on with --resume, and ends with the weights of an
unbroken one. In place of a task you may give any recipe, which is then trained.
"""

import argparse
import sys
from pathlib import Path

import tournament_env as te
from tournament_env.learn import load_recipe, train

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("recipe", nargs="?", default="egg", help="a task, or a recipe to train")
parser.add_argument("--train", action="store_true", help="train in place of using ppo-general")
parser.add_argument("--twin", action="store_true", help="also train one that may not attack")
parser.add_argument("--steps", type=int, help="decisions to train for")
parser.add_argument("--games", type=int, default=4800, help="games to measure with")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", type=Path, default=Path("runs", "sabotage"))
parser.add_argument("--resume", action="store_true")
arguments = parser.parse_args()

try:
    # 1. The recipe: self-play and two bots, over several player counts and memories.
    is_task = arguments.recipe in te.TASKS
    recipe = load_recipe(f"general-{arguments.recipe}" if is_task else arguments.recipe)
    steps = recipe.steps if arguments.steps is None else arguments.steps
    recipe = recipe.replace(seed=arguments.seed, steps=steps)
    # In the maze, the attack is the choice that follows the flip of a dead end.
    attacks = "blocks" if recipe.task == "maze" else "attacks"

    # 2. Train the agent and, on the same budget, a twin whose attacks are masked out.
    agent, twin = arguments.out / "agent", arguments.out / "twin"
    runs = [(agent, ""), (twin, attacks)][: 1 + arguments.twin]
    if is_task and not (arguments.train or arguments.twin or arguments.steps or arguments.resume):
        agent, runs = "ppo-general", []
    for folder, forbid in runs:
        train(
            recipe.replace(network={"forbid": forbid}),
            folder,
            resume=arguments.resume and folder.exists(),
            progress=lambda done, total: print(f"\r{done / total:.0%}", end="", file=sys.stderr),
        )
        print(f"\rTrained {folder}.", file=sys.stderr)

    # 3. A weak agent's attacks tell us little, so first set it beside the best bot.
    games, options = arguments.games, recipe.layout.observed_options
    grid = {"tasks": recipe.task, "memories": ["perfect", "last:14"]}
    print(te.scorecard(agent, games, **grid, **options), end="\n\n")

    # 4. Set it against itself without attacks, on the same unseen deals. A frozen policy may lose
    # just from positions that it never met, which is what the twin rules out.
    for other in [f"{agent}+no-{attacks}", twin][: 1 + arguments.twin]:
        print(te.compare(recipe.task, agent, other, recipe.opponents, games, **options), end="\n\n")
except ValueError as error:
    parser.exit(2, f"Error: {error}\n")
except KeyboardInterrupt:
    parser.exit(130, "Stopped. Go on with --resume.\n")
