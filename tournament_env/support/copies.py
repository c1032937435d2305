"""Unpickling into memory that the object owns."""

import copy
from typing import Any

import numpy as np


class OwnsArrays:
    """Ray and joblib unpickle arrays as views of a buffer that is read-only, or shared with other
    copies. An object that writes to its arrays inherits this, and so takes copies of them."""

    # Attributes that hold users' objects, whose arrays may lie at any depth.
    _foreign: tuple[str, ...] = ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if isinstance(value, np.ndarray):
                value = np.array(value, order="C")
            setattr(self, name, copy.deepcopy(value) if name in self._foreign else value)
