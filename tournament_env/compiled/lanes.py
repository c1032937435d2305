"""Arithmetic on 32 int8 values at once, for compiled code only.

The compiler vectorises loops as short as a table of cards badly or not at all, so these loops say
it outright. `load` gives lanes; `+ - & | == != < > >=` combine them with lanes or with a number,
and a comparison gives 1 or 0 in each lane. LLVM maps this to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from tournament_env.compiled.jit import INLINED
from tournament_env.compiled.raw import address, is_bytes

LANES = 32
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


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *values), align=1)

    return (_lanes(array, types.intp), build) if is_bytes(array) else None


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        target = _pointer(context, builder, array, *values[:2])
        builder.store(_spread(context, builder, value, values[2]), target, align=1)
        return context.get_dummy_value()

    return (types.none(array, types.intp, value), build) if is_bytes(array) else None


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(
            builder.icmp_signed("!=", values[0], _VECTOR(None)),
            _spread(context, builder, chosen, values[1]),
            _spread(context, builder, otherwise, values[2]),
        )

    return _lanes(_lanes, chosen, otherwise), build


@intrinsic
def nonzero(_: Any, lanes: Any) -> Any:
    """An integer with a bit for each lane that is not 0."""

    def build(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = builder.icmp_signed("!=", values[0], _VECTOR(None))
        return builder.zext(builder.bitcast(bits, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_lanes), build


def _define(symbol: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def combine(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return emit(builder, values[0], _spread(context, builder, right, values[1]))

        return _lanes(_lanes, right), build

    @overload(symbol, jit_options=INLINED, strict=False)
    def on_lanes(left: Any, right: Any) -> Any:
        return (lambda left, right: combine(left, right)) if left == _lanes else None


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
