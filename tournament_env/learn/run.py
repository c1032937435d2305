"""A training run and its folder."""

import dataclasses
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tournament_env.learn.recipe import Recipe, load_recipe, read_recipe
from tournament_env.policies.trained import DESCRIPTION, check_format
from tournament_env.support import files
from tournament_env.support.extras import require_extra

FORMAT = 1  # Of the summary and the log.
RECIPE, SUMMARY, CHECKPOINT = "recipe.toml", "summary.json", "checkpoint.safetensors"
LOG, TENSORBOARD, CURVE, KEPT = "progress.csv", "tensorboard", "curve.png", "kept.png"
_MAX_SUMMARY_BYTES = 262_144
_MAY_CHANGE = ("steps", "device", "threads", "checkpoint_every")

Folder = str | os.PathLike[str]
Progress = Callable[[int, int], None]


def train(
    recipe: Recipe | Folder,
    out: Folder,
    *,
    resume: bool = False,
    progress: Progress | None = None,
    **changes: Any,
) -> dict[str, Any]:
    """Train an agent into the folder `out`, and return the run's summary.

    `recipe` is a name, a path, or what `load_recipe` gave. `changes` replace its keys, as in
    `seed=1, ppo={"epochs": 3}`; a resumed run keeps those that it began with.
    `progress(done, total)` is called after each update. Ctrl-C saves, and then raises.
    """
    folder = Path(out).expanduser()
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    if resume:
        if not folder.is_dir():
            raise ValueError(f"There is no run to resume in {folder}.")
        if (folder / SUMMARY).exists():
            changes = read_summary(folder)["changes"] | changes
    recipe = recipe.replace(**changes)
    if resume and (folder / RECIPE).exists():
        _require_same(recipe, folder)
    else:
        require_free(folder)
    require_extra("train", "Training")
    from tournament_env.learn.trainer import Trainer

    # As the recipe has them now: a board is its text, and not a path that may go stale.
    now = dataclasses.asdict(recipe)
    settled = {
        key: {name: now[key].get(name) for name in value} if isinstance(value, dict) else now[key]
        for key, value in changes.items()
    }
    return Trainer(recipe, folder, settled, progress).run()


def is_free(folder: Path) -> bool:
    """Drafts are what a kill may leave of a file that was being written."""
    if not folder.is_dir():
        return not os.path.lexists(folder)
    return all(path.name.startswith(".draft-") for path in folder.iterdir())


def require_free(folder: Path) -> None:
    if not is_free(folder):
        has_run = (folder / RECIPE).exists() or any(folder.glob(f"*/{RECIPE}"))
        mend = "Go on with it by --resume, or choose" if has_run else "Choose"
        what = "holds a run" if has_run else "exists and is not an empty folder"
        raise ValueError(f"{folder} already {what}. {mend} another folder with --out.")


def _require_same(recipe: Recipe, folder: Path) -> None:
    if (folder / DESCRIPTION).exists() and not (folder / CHECKPOINT).exists():
        raise ValueError(f"{folder} has an agent but no {CHECKPOINT}, so it cannot be resumed.")
    stored, asked = (
        _flat(dataclasses.asdict(each) | {"options": each.layout.options})
        for each in (read_recipe(folder / RECIPE), recipe)
    )
    for key in stored | asked:
        if key not in _MAY_CHANGE and stored.get(key) != asked.get(key):
            raise ValueError(
                f"The run in {folder} has {key} = {stored.get(key)!r}, not {asked.get(key)!r}. "
                f"Resume it with its own recipe, {folder / RECIPE}, or choose another --out."
            )


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def read_summary(folder: Path) -> dict[str, Any]:
    path = folder / SUMMARY
    try:
        summary = json.loads(files.read_text(path, "summary", _MAX_SUMMARY_BYTES))
        check_format(summary["format"], FORMAT, f"The format of {path}")
        return summary | {"changes": dict(summary["changes"])}
    except (json.JSONDecodeError, LookupError, TypeError) as error:
        raise ValueError(f"The summary {path} is damaged: {error!r}.") from None
