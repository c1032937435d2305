"""The lab's entry point: it checks what it is given, has the work done, and returns the result."""

import os
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from tournament_env.arena.jobs.executor import Executor
from tournament_env.arena.reports.result import RESULT_FILE, Result
from tournament_env.arena.stored import stamp
from tournament_env.lab import protocol
from tournament_env.lab.catalogue import BASELINES, Model, find_models
from tournament_env.lab.store import PUBLISHED, Store
from tournament_env.support.checks import flag, one_of, whole_number
from tournament_env.support.extras import require_extra
from tournament_env.support.files import path_of
from tournament_env.support.imports import require_trust

if TYPE_CHECKING:
    from tournament_env.lab.jobs import Scale
    from tournament_env.lab.plan import Entry

MAX_MODELS = 64
MAX_SEEDS = 100
MAX_BUDGET = 1000
_ALL_TIERS = "all"


def run(
    models: Any = (),
    tiers: str | Sequence[str] = "small",
    seeds: int = 3,
    *,
    published: bool = False,
    budget: float = 1,
    deals: str = "test",
    workers: int = 1,
    ray: str | None = None,
    out: str | os.PathLike[str] | None = None,
    trust: Iterable[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> Result:
    """Train sequence models under the lab's protocol, and score their memory.

    Args:
        models: A class, a baseline's name, `"module:Class"`, a list of those, or a dict that gives
            each a name. With none, the models in the folder `out` are used.
        tiers: A tier's name, a list of them, or `"all"`.
        seeds: The training runs of each model on each tier.
        published: Whether to add the baselines' published runs, which cost no training.
        budget: It multiplies the protocol's training, as 0.1 does for a quick try.
        deals: `"test"` for figures that you report, or `"validation"` while you tune.
        workers: How many local cores to use.
        ray: The address of a Ray cluster to use in place of local cores.
        out: A folder that keeps each finished run, so that the same call goes on after a stop.
        trust: The modules that the folder's own models may import.
        progress: It is called with the flips of training that are done and the total.
    """
    require_extra("train", "The lab")
    from tournament_env.lab.jobs import Scale
    from tournament_env.lab.plan import Entry, carry_out
    from tournament_env.lab.vetting import vet

    seeds, budget = whole_number("seeds", seeds, 1, MAX_SEEDS), _checked_budget(budget)
    deals, executor = one_of("deals", deals, ("test", "validation")), Executor(workers, ray)
    scales = [Scale(name, protocol.TIERS[name].scaled(budget), deals) for name in _names(tiers)]
    is_official = budget == 1 and deals == "test"
    if flag("published", published) and not is_official:
        raise ValueError(
            "The published runs have the whole budget and the test deals, so they cannot be "
            "compared with these. Name the baselines as models to train them in the same way."
        )
    store = Store() if out is None else Store.in_folder(path_of(out))
    found = find_models(models) or _stored_models(store, out, trust)
    if not (found or published):
        raise ValueError(f"Name a model: module:Class, or one of {', '.join(BASELINES)}.")
    whole_number("The number of models", len(found), 0, MAX_MODELS)
    for scale in scales:
        if found and scale.tier.extra:
            require_extra(scale.tier.extra, f"The tier {scale.tier_name}")
    store.admit({model.name: vet(model) for model in found})

    entries = [Entry(model, scale, store, seeds) for scale in scales for model in found]
    carry_out([] if published else scales, entries, store, executor, progress or (lambda *_: None))
    scripts = store
    if published:
        scripts, names = Store(PUBLISHED), {model.name for model in found}
        others = find_models([name for name in BASELINES if name not in names])
        stored = (Entry(model, scale, scripts, MAX_SEEDS) for scale in scales for model in others)
        entries += [entry for entry in stored if entry.finished_runs()]

    about: dict[str, Any] = {
        "protocol": protocol.VERSION,
        "official": is_official,
        "budget": budget,
    }
    about |= {"seed": protocol.DEAL_SEED, "deals": deals}
    result = Result(stamp("result", "lab") | about | _figures(scales, entries, scripts, store))
    if out is not None:
        result.save(path_of(out) / RESULT_FILE)
    return result


def _figures(
    scales: Sequence["Scale"], entries: Sequence["Entry"], scripts: Store, own: Store
) -> dict[str, Any]:
    from tournament_env.lab.summary import TierSummary

    models: dict[str, dict[str, Any]] = {}
    for entry in entries:
        about = {"model": entry.model.name, "published": entry.store is not own}
        models.setdefault(entry.model.name, about | {"tiers": {}})
    tiers, names = {}, list(models)
    for scale in scales:
        summary = TierSummary(scale.tier, scripts[scale.key])
        on_tier = [entry for entry in entries if entry.scale is scale]
        numbered = [(names.index(entry.model.name), entry) for entry in on_tier]
        tiers[scale.tier_name] = summary.of_tier(numbered)
        for entry in on_tier:
            models[entry.model.name]["tiers"][scale.tier_name] = summary.of_entry(entry)
    return {"models": list(models.values()), "tiers": tiers}


def _names(tiers: Any) -> list[str]:
    given = tiers if isinstance(tiers, list | tuple) and tiers else [tiers]
    valid = [*protocol.TIERS, _ALL_TIERS]
    names = [one_of("tier", str(name).strip().lower(), valid) for name in given]
    return list(protocol.TIERS if _ALL_TIERS in names else dict.fromkeys(names))


def _checked_budget(budget: Any) -> float:
    if (
        isinstance(budget, bool)
        or not isinstance(budget, Real)
        or not 0 < float(budget) <= MAX_BUDGET
    ):
        raise ValueError(
            f"budget multiplies the protocol's, so it must be above 0 and at most {MAX_BUDGET:,}, "
            f"not {budget!r}."
        )
    return float(budget)


def _stored_models(store: Store, out: object, trust: Iterable[str]) -> list[Model]:
    heads = [name.partition(",")[0].strip() for name in store.signatures]
    require_trust(heads, f"The folder {out}", trust)
    if unnamed := [head for head in heads if ":" not in head and head not in BASELINES]:
        raise ValueError(
            f"The model {unnamed[0]} of {out} was passed from Python as a class. Pass it again."
        )
    return find_models(list(store.signatures))
