"""Unpickling into memory that the object owns."""

import copy
import gc
from collections import defaultdict
from types import FunctionType, ModuleType
from typing import Any

import numpy as np


class OwnsArrays:
    """Ray and joblib unpickle arrays as views of a buffer that is read-only, or shared with other
    copies. An object that writes to its arrays inherits this, and so takes copies of them."""

    # Attributes that hold users' objects, whose arrays may lie at any depth.
    _foreign: tuple[str, ...] = ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        foreign = _with_own_arrays({name: state[name] for name in self._foreign})
        for name, value in (state | foreign).items():
            is_array = isinstance(value, np.ndarray)
            vars(self)[name] = np.array(value, order="C") if is_array else value


def _with_own_arrays(root: Any) -> Any:
    """A copy of all that leads to a borrowed array, in which every other object stays itself.

    A full deep copy would cut an agent off from a trainer that is being unpickled along with it.
    """
    kept, holders, borrowed = {id(root): root}, defaultdict(list), []
    unvisited = [root]
    while unvisited:
        holder = unvisited.pop()
        if isinstance(holder, np.ndarray) and _may_be_borrowed(holder):
            borrowed.append(id(holder))
        for part in _parts_of(holder):
            holders[id(part)].append(id(holder))
            if id(part) not in kept:
                kept[id(part)] = part
                unvisited.append(part)
    while borrowed:
        if kept.pop(key := borrowed.pop(), None) is not None:
            borrowed += holders[key]
    return copy.deepcopy(root, memo=kept)


def _may_be_borrowed(array: np.ndarray) -> bool:
    # Pickle's older protocols leave a large array in a bytes object that nothing else holds.
    is_private = array.flags.owndata or isinstance(array.base, bytes)
    return array.dtype.hasobject or not (is_private and array.flags.writeable)


def _parts_of(holder: object) -> list[Any]:
    """Code is never copied, and the whole program could be reached through it."""
    is_compiled = str(type(holder).__module__).startswith("numba.")
    is_code = is_compiled or isinstance(holder, type | ModuleType | FunctionType)
    return [] if is_code else gc.get_referents(holder)
