"""Sets of small numbers as bits: one int64 for up to 64, and a pair for the cells of a table."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tournament_env.compiled.jit import jitable
from tournament_env.compiled.lanes import LANES, load, nonzero

Cells = tuple[int, int]
WORD = 64


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _, values: builder.ctpop(*values)


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    def build(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), build


@jitable
def cells_equal(row: np.ndarray, cells: int, value: int) -> Cells:
    """Those of the first `cells` entries, 32 to 128 of them, that equal `value`."""
    low = high = 0
    for start in range(0, cells, LANES):
        inside = min(start, cells - LANES)
        found = nonzero(load(row, inside) == value) >> (start - inside)
        if start < WORD:
            low |= found << start
        else:
            high |= found << (start - WORD)
    return low, high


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
    is_high = -np.int64(index >= in_low)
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


@intrinsic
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
