"""One recipe from several seeds, on local cores or on a Ray cluster."""

import functools
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from tournament_env.arena.jobs.executor import Executor
from tournament_env.learn import run
from tournament_env.learn.recipe import Recipe, load_recipe
from tournament_env.learn.run import Folder, Progress
from tournament_env.support import files
from tournament_env.support.checks import whole_number
from tournament_env.support.extras import require_extra

MAX_SEEDS = 1000
Contents = dict[str, bytes]


def train_seeds(
    recipe: Recipe | Folder,
    out: Folder,
    seeds: int,
    *,
    workers: int = 1,
    ray: str | None = None,
    resume: bool = False,
    progress: Progress | None = None,
    **changes: Any,
) -> list[dict[str, Any]]:
    """`train` from `seeds` seeds, counting up from the recipe's, into `out/seed-N`.

    `progress` counts decisions in this process, and finished runs with `workers` or `ray`.
    """
    parent, executor = Path(out).expanduser(), Executor(workers, ray)
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    first, count = recipe.replace(**changes).seed, whole_number("seeds", seeds, 1, MAX_SEEDS)
    folders = [parent / f"seed-{first + index}" for index in range(count)]
    if not resume:
        run.require_free(parent)
    elif not folders[0].is_dir():
        raise ValueError(f"There is no run to resume in {folders[0]}.")
    elif (folders[0] / run.SUMMARY).exists():  # Seeds that never began must match those that did.
        changes = run.read_summary(folders[0])["changes"] | changes
    require_extra("train", "Training")

    jobs = [_Job(recipe, folder, changes | {"seed": first + i}) for i, folder in enumerate(folders)]
    if workers == 1 and ray is None:
        for index, job in enumerate(jobs):
            job.train(progress and functools.partial(_report, progress, index, count))
    else:
        work = _Job.train if ray is None else _Job.train_elsewhere
        with closing(executor.map(work, jobs if ray is None else map(_Job.packed, jobs))) as ends:
            for index, contents in enumerate(ends):
                _unpack(contents or {}, folders[index])
                if progress is not None:
                    progress(index + 1, count)

    from tournament_env.learn.curve import plot_curves

    plot_curves({folder.name: folder for folder in folders}, parent / run.CURVE)
    return [run.read_summary(folder) for folder in folders]


def _report(progress: Progress, finished: int, runs: int, done: int, total: int) -> None:
    progress(finished * total + done, runs * total)


class _Job:
    def __init__(self, recipe: Recipe, folder: Path, changes: dict[str, Any]) -> None:
        self.recipe, self.folder, self.changes = recipe, folder, changes
        self.contents: Contents = {}

    def train(self, progress: Progress | None = None) -> Contents | None:
        resume = self.folder.is_dir()
        run.train(self.recipe, self.folder, resume=resume, progress=progress, **self.changes)
        return None

    def packed(self) -> "_Job":
        """A node may not see our disk, so a run's files travel with it, there and back."""
        self.contents = _pack(self.folder)
        return self

    def train_elsewhere(self) -> Contents | None:
        with tempfile.TemporaryDirectory() as scratch:
            self.folder = Path(scratch, self.folder.name)
            _unpack(self.contents, self.folder)
            self.train()
            return _pack(self.folder)


def _pack(folder: Path) -> Contents:
    paths = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _unpack(contents: Contents, folder: Path) -> None:
    for name, data in contents.items():
        with files.atomic(folder / name) as draft:
            draft.write_bytes(data)
