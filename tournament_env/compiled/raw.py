"""Views, copies and scratch space that allocate nothing."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from tournament_env.compiled import plain
from tournament_env.compiled.jit import primitive

_BYTE = ir.IntType(8)


def is_bytes(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype.bitwidth == 8


def address(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: Any) -> Any:
    """A pointer to `count` bytes from `start`, checked when numba's bounds checks are on."""
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        past_end = builder.add(view.nitems, view.nitems.type(1))
        cgutils.do_boundscheck(context, builder, start, past_end)
        cgutils.do_boundscheck(context, builder, builder.add(start, count), past_end)
    return builder.gep(view.data, [start])


def _array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    itemsize = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
    strides = [itemsize] if len(shape) == 1 else [builder.mul(shape[1], itemsize), itemsize]
    array = context.make_array(kind)(context, builder)
    populate_array(array, data, shape, strides, itemsize, meminfo=None)
    return array._getvalue()


@primitive(plain.part)
def part(_: Any, array: Any, start: Any, count: Any) -> Any:
    """`array[start : start + count]`, for bytes."""
    kind = types.Array(array.dtype, 1, "C")

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _array_at(
            context, builder, kind, address(context, builder, array, *values), [values[2]]
        )

    return (kind(array, types.intp, types.intp), build) if is_bytes(array) else None


@primitive(plain.grid)
def grid(_: Any, array: Any, start: Any, rows: Any, columns: Any) -> Any:
    """As `part`, in the shape `(rows, columns)`."""
    kind = types.Array(array.dtype, 2, "C")

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = address(context, builder, array, values[0], values[1], builder.mul(*values[2:]))
        return _array_at(context, builder, kind, data, list(values[2:]))

    return (kind(array, types.intp, types.intp, types.intp), build) if is_bytes(array) else None


@primitive(plain.scratch)
def scratch(_: Any, size: Any, dtype: Any) -> Any:
    """A constant number of zeros on the stack. They last until the caller returns."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    kind = types.Array(dtype.instance_type, 1, "C")

    def build(context: Any, builder: Any, *_: Any) -> Any:
        item = context.get_data_type(kind.dtype)
        space = cgutils.alloca_once(builder, ir.ArrayType(item, size.literal_value))
        length = context.get_constant(types.intp, size.literal_value)
        cgutils.memset(
            builder, space, length.type(size.literal_value * kind.dtype.bitwidth // 8), 0
        )
        return _array_at(
            context, builder, kind, builder.bitcast(space, item.as_pointer()), [length]
        )

    return kind(size, dtype), build


@primitive(plain.copy)
def copy(_: Any, target: Any, start: Any, source: Any, count: Any) -> Any:
    """`target[start : start + count] = source[:count]`, for bytes that do not overlap."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        into, first, origin, length = values
        destination = address(context, builder, target, into, first, length)
        data = address(context, builder, source, origin, first.type(0), length)
        cgutils.raw_memcpy(builder, destination, data, length, 1)
        return context.get_dummy_value()

    signature = types.none(target, types.intp, source, types.intp)
    return (signature, build) if is_bytes(target) and is_bytes(source) else None


@primitive(plain.fill)
def fill(_: Any, target: Any, start: Any, count: Any, value: Any) -> Any:
    """`target.flat[start : start + count] = value`, for bytes."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        cgutils.memset(builder, address(context, builder, target, *values[:3]), *values[2:])
        return context.get_dummy_value()

    signature = types.none(target, types.intp, types.intp, types.int8)
    return (signature, build) if is_bytes(target) else None


@primitive(plain.zero_from)
def zero_from(_: Any, record: Any, field: Any) -> Any:
    """Zero the named field of a record and all that follow it."""
    if not isinstance(field, types.StringLiteral):
        return None

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start = record.offset(field.literal_value)
        data = cgutils.get_record_member(builder, values[0], start, _BYTE)
        cgutils.memset(builder, data, context.get_constant(types.intp, record.size - start), 0)
        return context.get_dummy_value()

    return types.none(record, field), build


@primitive(plain.offset_of)
def offset_of(_: Any, record: Any, field: Any) -> Any:
    if not isinstance(field, types.StringLiteral):
        return None
    offset = record.offset(field.literal_value)
    return types.intp(record, field), lambda context, *_: context.get_constant(types.intp, offset)


@primitive(plain.prefetch)
def prefetch(_: Any, records: Any, row: Any, offset: Any) -> Any:
    """Start fetching the cache line at this offset of a record. A row past the end is harmless."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(records)(context, builder, values[0]).data
        first = builder.bitcast(builder.gep(data, [values[1]]), _BYTE.as_pointer())
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [first.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.gep(first, [values[2]]), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.none(records, types.intp, types.intp), build
