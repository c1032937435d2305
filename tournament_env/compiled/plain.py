"""Running compiled code as plain Python, so that a debugger can step through a rule.

This file has a twin of each primitive, and wrappers that make arrays and records behave as they do
in compiled code. There, a record's fields are attributes, and arithmetic on a byte has 64 bits.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

LANES = 32
_WORD_MASK = 2**64 - 1


class PlainArray(np.ndarray):
    def __getitem__(self, index: Any) -> Any:
        return wrap(super().__getitem__(index))


class PlainRecord:
    __slots__ = ("_record",)

    def __init__(self, record: np.void) -> None:
        object.__setattr__(self, "_record", record)

    def __getattr__(self, name: str) -> Any:
        return wrap(self._record[self._checked(name)])

    def __setattr__(self, name: str, value: Any) -> None:
        self._record[self._checked(name)] = value

    def __dir__(self) -> list[str]:
        return [name for name in self._record.dtype.names if not name.startswith("padding")]

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {self._record[name].tolist()}" for name in dir(self))

    def _checked(self, name: str) -> str:
        if name not in self._record.dtype.fields:
            raise AttributeError(f"the record has no field {name!r}")
        return name


def wrap(value: Any) -> Any:
    """Random bits stay uint64, because their arithmetic has to wrap around."""
    if isinstance(value, np.ndarray):
        return value if type(value) is PlainArray else value.view(PlainArray)
    if isinstance(value, np.void):
        return PlainRecord(value)
    is_number = isinstance(value, np.generic) and not isinstance(value, np.uint64)
    return value.item() if is_number else value


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    with np.errstate(over="ignore"):
        return function(*map(wrap, arguments))


def count_bits(word: int) -> int:
    return (word & _WORD_MASK).bit_count()


def lowest_bit(word: int) -> int:
    return (word & -word).bit_length() - 1


def without_lowest(word: int) -> int:
    return word & (word - 1) & _WORD_MASK


def nth_bit(word: int, index: int) -> int:
    for _ in range(index):
        word = without_lowest(word)
    return lowest_bit(word)


def part(array: np.ndarray, start: int, count: int) -> np.ndarray:
    if not 0 <= start <= start + count <= array.size:
        raise IndexError(f"{count} bytes from {start} on are out of bounds for size {array.size}")
    return array.reshape(-1)[start : start + count]


def grid(array: np.ndarray, start: int, rows: int, columns: int) -> np.ndarray:
    return part(array, start, rows * columns).reshape(rows, columns)


def scratch(size: int, dtype: Any) -> np.ndarray:
    return wrap(np.zeros(size, dtype))


def copy(target: np.ndarray, start: int, source: np.ndarray, count: int) -> None:
    part(target, start, count)[:] = part(source, 0, count)


def fill(target: np.ndarray, start: int, count: int, value: int) -> None:
    part(target, start, count)[:] = value


def offset_of(record: PlainRecord, field: str) -> int:
    return record._record.dtype.fields[field][1]


def zero_from(record: PlainRecord, field: str) -> None:
    names = record._record.dtype.names
    for name in names[names.index(field) :]:
        record._record[name] = 0


def prefetch(records: np.ndarray, row: int, offset: int) -> None:
    """It is only a hint to the processor, so there is nothing to do."""


def load(array: np.ndarray, start: int) -> np.ndarray:
    return np.array(part(array, start, LANES), np.int8)


def store(array: np.ndarray, start: int, lanes: Any) -> None:
    part(array, start, LANES)[:] = lanes


def load_some(array: np.ndarray, start: int, count: int) -> np.ndarray:
    lanes = np.zeros(LANES, np.int8)
    lanes[:count] = part(array, start, min(count, LANES))
    return lanes


def store_some(array: np.ndarray, start: int, count: int, lanes: np.ndarray) -> None:
    part(array, start, min(count, LANES))[:] = lanes[:count]


def where(condition: np.ndarray, chosen: Any, otherwise: Any) -> np.ndarray:
    return np.where(condition, chosen, otherwise).astype(np.int8)


def nonzero(lanes: np.ndarray) -> int:
    return int.from_bytes(np.packbits(lanes != 0, bitorder="little"), "little")


def lanes_of(word: int) -> np.ndarray:
    return (((word & (2**LANES - 1)) >> np.arange(LANES)) & 1).astype(np.int8)
