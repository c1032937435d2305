"""Sequence models by name: a baseline or `module:Class`, with arguments after commas."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tournament_env.support.checks import one_of
from tournament_env.support.imports import load_attribute
from tournament_env.support.specs import named_arguments

MAX_NAME = 1000
BASELINES = {
    name: f"{__package__}.models.{name.replace('-', '_')}:{attribute}"
    for name, attribute in {
        "none": "NoMemory",
        "running-sum": "RunningSum",
        "frame-stack": "FrameStack",
        "gru": "GRU",
        "lstm": "LSTM",
        "min-gru": "MinGRU",
        "ssm": "DiagonalSSM",
        "transformer": "Transformer",
        "linear-attention": "LinearAttention",
        "delta-rule": "DeltaRule",
    }.items()
}
ALL_BASELINES = "baselines"


@dataclass(frozen=True)
class Model:
    name: str
    make: Callable[[int], Any]  # It is given the width.


class ModelError(ValueError):
    """A sequence model failed, or broke the interface."""


def find_models(given: Any) -> list[Model]:
    """From a name or a class, a list of them, or a dict that gives each a name of its own."""
    if isinstance(given, dict):
        models = [Model(str(name), _find(each).make) for name, each in given.items()]
    else:
        listed = given if isinstance(given, list | tuple) else [given]
        models = [_find(one) for each in listed for one in _expanded(each)]
    names = [model.name for model in models]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"The model {repeated[0]!r} is given twice. From Python, a dict can give each a name."
        )
    return models


def _expanded(given: Any) -> list[Any]:
    is_all = isinstance(given, str) and given.strip().lower() == ALL_BASELINES
    return list(BASELINES) if is_all else [given]


def _find(given: Any) -> Model:
    if isinstance(given, functools.partial):
        return Model(_spelled(_find(given.func).name, given.keywords), given)
    if callable(given) and hasattr(given, "__name__"):
        return Model(given.__name__, given)
    if not isinstance(given, str) or len(given) > MAX_NAME:
        raise ValueError(
            "A sequence model is a name, or a class that is made as Model(width), "
            f"not {given!r:.100}. Pass the class itself and not an instance."
        )
    head, *pieces = (piece.strip() for piece in given.split(","))
    try:
        arguments = named_arguments(pieces)
    except ValueError as error:
        raise ValueError(f"Malformed model {given!r}: {error}, as in gru,hidden=256.") from None
    if ":" not in head:
        head = head.lower().replace("_", "-")
        one_of("model", head, [*BASELINES, ALL_BASELINES, "module:Class"])
    make = load_attribute(BASELINES.get(head, head), "sequence model")
    return Model(_spelled(head, arguments), functools.partial(make, **arguments))


def _spelled(head: str, arguments: dict[str, Any]) -> str:
    return ",".join([head, *(f"{key}={value}" for key, value in sorted(arguments.items()))])


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever goes wrong while a model runs into one message that names it."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"The model {name} is refused: {error}.") from None
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".rstrip(".")
        raise ModelError(f"The model {name} failed with {cause}.") from error
