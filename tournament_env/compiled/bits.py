"""Sets of small numbers as bits: one int64 for up to 64, and a pair for the cells of a table."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tournament_env.compiled import plain
from tournament_env.compiled.jit import jitable, primitive, wide
from tournament_env.compiled.lanes import LANES, lanes_of, load, load_some, nonzero, store_some

Cells = tuple[int, int]
WORD = 64
NO_CELLS = (0, 0)


@primitive(plain.count_bits)
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _, values: builder.ctpop(*values)


@primitive(plain.lowest_bit)
def lowest_bit(_: Any, word: Any) -> Any:
    def build(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), build


@primitive(plain.without_lowest)
def without_lowest(_: Any, word: Any) -> Any:
    def build(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.and_(values[0], builder.sub(values[0], values[0].type(1)))

    return types.int64(types.int64), build


@jitable
def cells_equal(row: np.ndarray, cells: int, value: int) -> Cells:
    """Those of the first `cells` entries, at most 128, that equal `value`."""
    low = high = 0
    for start in range(0, cells, LANES):
        inside = max(min(start, cells - LANES), 0)  # The last block may overlap the one before.
        found = nonzero(load_some(row, inside, cells) == value) >> (start - inside)
        if start < WORD:
            low |= found << start
        else:
            high |= found << (start - WORD)
    return low & ((1 << cells) - 1 if cells < LANES else -1), high


@jitable
def cells_unequal(row: np.ndarray, value: int) -> Cells:
    """The entries that differ from `value`, in a row whose length is a multiple of the lanes."""
    low = high = 0
    for start in range(0, len(row), LANES):
        found = nonzero(load(row, start) != value)
        if start < WORD:
            low |= found << start
        else:
            high |= found << (start - WORD)
    return low, high


@jitable
def write_members(row: np.ndarray, first: int, cells: int, members: Cells) -> None:
    """Write `cells` entries from `first` on: 1 for each member, and 0 for each other cell."""
    low, high = members
    for block in range(0, cells, LANES):
        start = max(min(block, cells - LANES), 0)
        if start >= WORD:
            word = high >> (start - WORD)
        elif start > LANES:  # The block has bits of both words.
            word = (low >> start) & ~(-1 << (WORD - start)) | high << (WORD - start)
        else:
            word = low >> start
        store_some(row, first + start, cells, lanes_of(word))


@jitable
def has(cells: Cells, cell: int) -> bool:
    is_high = -wide(cell >= WORD)  # Arithmetic leaves no branch to guess.
    return ((cells[1] & is_high | cells[0] & ~is_high) >> (cell % WORD)) & 1 != 0


@jitable
def is_any(cells: Cells) -> bool:
    return (cells[0] | cells[1]) != 0


@jitable
def either(first: Cells, second: Cells) -> Cells:
    return first[0] | second[0], first[1] | second[1]


@jitable
def both(first: Cells, second: Cells) -> Cells:
    return first[0] & second[0], first[1] & second[1]


@jitable
def without(first: Cells, second: Cells) -> Cells:
    return first[0] & ~second[0], first[1] & ~second[1]


@jitable
def only(cell: int) -> Cells:
    return (1 << cell, 0) if cell < WORD else (0, 1 << (cell - WORD))


@jitable
def size(cells: Cells) -> int:
    return count_bits(cells[0]) + count_bits(cells[1])


@jitable
def nth(cells: Cells, index: int) -> int:
    """The member with `index` smaller ones. Arithmetic leaves no branch to guess."""
    in_low = count_bits(cells[0])
    is_high = -wide(index >= in_low)
    word = (cells[1] & is_high) | (cells[0] & ~is_high)
    return (WORD & is_high) + nth_bit(word, index - (in_low & is_high))


def _nth_bit_by_halves(word: int, index: int) -> int:
    bit = 0
    for halving in range(1, 7):
        half = WORD >> halving
        in_low = count_bits(word & ((1 << half) - 1))
        skip = int(index >= in_low)
        word >>= half * skip
        bit += half * skip
        index -= in_low * skip
    return bit


@primitive(plain.nth_bit)
def nth_bit(_: Any, word: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if "+bmi2" not in context.codegen().magic_tuple()[2]:
            return context.compile_internal(builder, _nth_bit_by_halves, signature, values)
        kind = values[0].type
        deposit = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind, kind]), "llvm.x86.bmi.pdep.64"
        )
        found = builder.call(deposit, [builder.shl(kind(1), values[1]), values[0]])
        return builder.cttz(found, cgutils.false_bit)

    return types.int64(types.int64, types.int64), build
