"""A sequence model's state: None, a tensor, or tuples, lists and dicts of them."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils import _pytree as pytree

from tournament_env.lab.catalogue import ModelError

MAX_STATE_BYTES = 1_000_000  # For each game.


def parts_of(state: Any) -> list[Any]:
    return [part for part in pytree.tree_leaves(state) if part is not None]


def map_state(function: Callable[[Tensor], Tensor], state: Any) -> Any:
    return pytree.tree_map_only(Tensor, function, state)


def copy_of(state: Any, games: slice = slice(None)) -> Any:
    """Some games' state. It is a copy, since a model may change the one that it is given."""
    return map_state(lambda part: part[games].clone(), state)


def bytes_per_game(state: Any) -> int:
    size = sum(part[0].nbytes for part in parts_of(state))
    if size > MAX_STATE_BYTES:
        raise ModelError(
            f"its state has grown to {size:,} bytes for each game, and the limit is "
            f"{MAX_STATE_BYTES:,}. Keep a window of the past, and not all of it"
        )
    return size
