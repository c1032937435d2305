"""A three-task memory card game as reinforcement-learning environments."""

import importlib
from typing import Any

from tournament_env.engine.batch import Batch, Step
from tournament_env.engine.layout import Layout
from tournament_env.engine.registry import TASKS
from tournament_env.policies.names import make_agent

__version__ = "0.1.0"
__all__ = ["TASKS", "Batch", "Layout", "Step", "make_agent"]

_ON_FIRST_USE = {
    "evaluate": "arena.evaluate",
    "compare": "arena.compare",
    "crossplay": "arena.crossplay",
    "cup": "arena.cup",
    "study": "arena.study",
    "benchmark": "arena.benchmark",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
