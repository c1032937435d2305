"""Train an agent that remembers for itself, or one that chooses what to forget.

    python train/memory.py recurrent [--core cells|gru|attention|module:Class]
    python train/memory.py slots [--slots K]

Both play four-player dragons against saboteurs that remember the last 16 cards. A run that was
stopped, even by a kill, goes on with --resume and ends with the weights of an unbroken one.
"""

import argparse
import sys
from pathlib import Path

import tournament_env as te
from tournament_env.learn import load_recipe, train_seeds

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("kind", choices=["recurrent", "slots"])
parser.add_argument("--core", default="cells", help="recurrent: the core")
parser.add_argument("--slots", type=int, default=8, help="slots: the cards that it may hold")
parser.add_argument("--steps", type=int, help="decisions to train each seed for")
parser.add_argument("--games", type=int, default=10_000, help="games to measure with")
parser.add_argument("--seeds", type=int, default=1)
parser.add_argument("--workers", type=int, default=1, help="local cores to share the seeds")
parser.add_argument("--ray", help="the address of a Ray cluster to share them")
parser.add_argument("--device", default="cpu")
parser.add_argument("--out", type=Path, help="without it, runs/KIND")
parser.add_argument("--resume", action="store_true")
arguments = parser.parse_args()
out = arguments.out or Path("runs", arguments.kind)

try:
    # 1. A recipe, and what we change in it.
    if arguments.kind == "recurrent":
        # It is shown only what was flipped since its last decision. The core must keep the rest.
        tuned = arguments.core if arguments.core in ("gru", "attention") else "medium"
        recipe = load_recipe(f"recurrent-{tuned}").replace(network={"core": arguments.core})
        yardstick = "saboteur@perfect"
    else:
        # Whenever it holds too many cards, it is asked which one to forget.
        recipe = load_recipe("slots-dragons").replace(memory=f"slots:{arguments.slots}")
        yardstick = f"saboteur@last:{arguments.slots}"

    # 2. Train each seed into a folder of its own, with logs, checkpoints and pictures.
    summaries = train_seeds(
        recipe,
        out,
        arguments.seeds,
        workers=arguments.workers,
        ray=arguments.ray,
        resume=arguments.resume,
        progress=lambda done, total: print(f"\r{done / total:.0%}", end="", file=sys.stderr),
        device=arguments.device,
        **({} if arguments.steps is None else {"steps": arguments.steps}),
    )
    print(file=sys.stderr)

    # 3. A folder is an agent, with the memory that it trained with. Measure each beside a bot.
    folders = [out / f"seed-{summary['seed']}" for summary in summaries]
    for agent in [*folders, yardstick]:
        result = te.evaluate(recipe.task, [agent, recipe.opponents], games=arguments.games)
        print(result, end="\n\n")
except ValueError as error:
    parser.exit(2, f"Error: {error}\n")
print(f"The learning curves are in {out / 'curve.png'}.")
