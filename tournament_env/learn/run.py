"""`train`: one run, from a recipe to a folder that is an agent."""

import os
from collections.abc import Callable
from typing import Any

from tournament_env.learn.plan import Resume, make_plan, may_resume
from tournament_env.learn.recipe import Recipe, load_recipe
from tournament_env.support.files import path_of

Folder = str | os.PathLike[str]


def train(
    recipe: Recipe | Folder,
    out: Folder,
    *,
    resume: Resume = False,
    progress: Callable[[int, int], None] | None = None,
    **changes: Any,
) -> dict[str, Any]:
    """Train an agent into the folder `out`, and return the run's summary.

    `recipe` is a name, a path, or what `load_recipe` gave. `changes` replace its keys, as in
    `seed=1, ppo={"epochs": 3}`. With `resume=True` the run in `out` goes on, and keeps the changes
    that it began with; `resume="auto"` also begins one if there is none. `progress(done, total)`
    is called after each update. Ctrl-C and SIGTERM save the run, and then take their course.
    """
    folder = path_of(out)
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    plan = make_plan(recipe, folder, may_resume(resume, folder), changes)
    from tournament_env.learn.trainer import Trainer  # This imports torch, which takes seconds.

    return Trainer(plan, progress).run()
