"""Arithmetic on 32 int8 values at once.

The compiler vectorises loops as short as a table of cards badly or not at all, so these loops say
it outright. `load` gives lanes; `+ - & | == != < > >=` combine them with lanes or with a number,
and a comparison gives 1 or 0 in each lane. LLVM maps this to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    lower_builtin,
    models,
    register_model,
    type_callable,
)

from tournament_env.compiled import plain
from tournament_env.compiled.jit import primitive
from tournament_env.compiled.raw import address, is_bytes

LANES = plain.LANES
_VECTOR = ir.VectorType(ir.IntType(8), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Lanes as they are, or a number in every lane."""
    if kind == _lanes:
        return value
    byte = context.cast(builder, value, kind, types.int8)
    first = builder.insert_element(_VECTOR(None), byte, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = address(context, builder, kind, array, start, start.type(LANES))
    return builder.bitcast(data, _VECTOR.as_pointer())


@primitive(plain.load)
def load(_: Any, array: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *values), align=1)

    return (_lanes(array, types.intp), build) if is_bytes(array) else None


@primitive(plain.store)
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        target = _pointer(context, builder, array, *values[:2])
        builder.store(_spread(context, builder, value, values[2]), target, align=1)
        return context.get_dummy_value()

    return (types.none(array, types.intp, value), build) if is_bytes(array) else None


@primitive(plain.where)
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(
            builder.icmp_signed("!=", values[0], _VECTOR(None)),
            _spread(context, builder, chosen, values[1]),
            _spread(context, builder, otherwise, values[2]),
        )

    return _lanes(_lanes, chosen, otherwise), build


@primitive(plain.nonzero)
def nonzero(_: Any, lanes: Any) -> Any:
    """An integer with a bit for each lane that is not 0."""

    def build(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = builder.icmp_signed("!=", values[0], _VECTOR(None))
        return builder.zext(builder.bitcast(bits, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_lanes), build


@primitive(plain.lanes_of)
def lanes_of(_: Any, word: Any) -> Any:
    """1 or 0 in each lane, for each of the word's lowest bits."""

    def build(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = builder.trunc(values[0], ir.IntType(LANES))
        return builder.zext(builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES)), _VECTOR)

    return _lanes(types.int64), build


@primitive(plain.load_some)
def load_some(_: Any, array: Any, start: Any, count: Any) -> Any:
    """As `load`, but it reads at most `count` bytes. The other lanes are 0."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        with builder.if_else(_is_short(builder, values[2]), likely=False) as (if_short, if_whole):
            space = cgutils.alloca_once(builder, _VECTOR)
            with if_short:
                builder.store(_VECTOR(None), space)
                source = address(context, builder, array, *values)
                cgutils.raw_memcpy(
                    builder, builder.bitcast(space, source.type), source, values[2], 1
                )
            with if_whole:
                source = _pointer(context, builder, array, *values[:2])
                builder.store(builder.load(source, align=1), space)
        return builder.load(space)

    return (_lanes(array, types.intp, types.intp), build) if is_bytes(array) else None


@primitive(plain.store_some)
def store_some(_: Any, array: Any, start: Any, count: Any, lanes: Any) -> Any:
    """As `store`, but it writes at most `count` bytes. A table may have fewer cards than lanes."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        with builder.if_else(_is_short(builder, values[2]), likely=False) as (if_short, if_whole):
            with if_short:
                space = cgutils.alloca_once_value(builder, values[3])
                target = address(context, builder, array, *values[:3])
                cgutils.raw_memcpy(
                    builder, target, builder.bitcast(space, target.type), values[2], 1
                )
            with if_whole:
                builder.store(values[3], _pointer(context, builder, array, *values[:2]), align=1)
        return context.get_dummy_value()

    return (types.none(array, types.intp, types.intp, _lanes), build) if is_bytes(array) else None


def _is_short(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", count, count.type(LANES))


def _define(symbol: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    @type_callable(symbol)
    def result_type(_: Any) -> Any:
        return lambda left, right: _lanes if left == _lanes else None

    @lower_builtin(symbol, _LanesType, types.Any)
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, values[0], _spread(context, builder, signature.args[1], values[1]))


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.zext(builder.icmp_signed(sign, a, b), _VECTOR)


_define(operator.add, ir.IRBuilder.add)
_define(operator.sub, ir.IRBuilder.sub)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.eq, _comparison("=="))
_define(operator.ne, _comparison("!="))
_define(operator.lt, _comparison("<"))
_define(operator.gt, _comparison(">"))
_define(operator.ge, _comparison(">="))
