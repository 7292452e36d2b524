"""A run of floats as a Numba type, so that each of a kernel's equations is vector instructions.

Left to itself, the compiler wraps each short loop in checks that cost as much as the loop.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from siftwell.models.engines.instructions import INT32, Value, call, prefetch

# Several registers on any CPU, whose chains of dependent steps then overlap.
LANES = 32
Lanes = Any  # in compiled code, a value of the type below

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_LN2 = math.log(2)
_LIBERTIES = ("contract", "ninf", "nnan", "nsz")


class _LanesType(types.Type):  # type: ignore[misc]
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_TYPE = _LanesType("Lanes")


def _primitive(result: Any, emit: Callable[..., Value]) -> Any:
    """A function for compiled code, from `emit(builder, *operands)`.

    A number reaches `emit` as lanes, and an array with an index as the address of that element.
    """

    def typer(typing: Any, *kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Value:
            values = zip(kinds, cgutils.unpack_tuple(builder, packed[0]), strict=True)
            operands = []
            for kind, value in values:
                if isinstance(kind, types.Array):
                    value = _address(context, builder, kind, value, *next(values))
                elif kind != _TYPE:
                    value = _spread(builder, context.cast(builder, value, kind, types.float32))
                operands.append(value)
            return emit(builder, *operands)

        return result(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(typer)


def _address(
    context: Any, builder: Any, kind: Any, array: Value, index_kind: Any, index: Value
) -> Value:
    pairs = zip(index_kind, cgutils.unpack_tuple(builder, index), strict=True)
    indices = [context.cast(builder, value, part, types.intp) for part, value in pairs]
    array = context.make_array(kind)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, kind, array, indices)
    element = context.get_data_type(kind.dtype)
    return builder.bitcast(first, ir.VectorType(element, LANES).as_pointer())


def _spread(builder: Any, number: Value) -> Value:
    first = builder.insert_element(_FLOATS(None), number, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, LANES)(0))


def _load(builder: Any, address: Value) -> Value:
    loaded = builder.load(address, align=1)
    return loaded if loaded.type == _FLOATS else builder.sitofp(loaded, _FLOATS)


def _store(builder: Any, address: Value, lanes: Value) -> None:
    if (kind := address.type.pointee) != _FLOATS:
        lanes = builder.trunc(builder.fptosi(lanes, ir.VectorType(INT32, LANES)), kind)
    builder.store(lanes, address, align=1)


def _clamp(builder: Any, lanes: Value, low: Value, high: Value) -> Value:
    lanes = builder.select(builder.fcmp_ordered(">", lanes, low, _LIBERTIES), lanes, low)
    return builder.select(builder.fcmp_ordered("<", lanes, high, _LIBERTIES), lanes, high)


def _total(builder: Any, lanes: Value) -> Value:
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    found = call(builder, name, ir.FloatType(), ir.FloatType()(-0.0), lanes)
    found.fastmath.add("reassoc")
    return found


def _exp(builder: Any, lanes: Value) -> Value:
    """e^x for x <= 0, as 2^whole * 2^rest. LLVM's own would call the C library for each lane."""
    integers = ir.VectorType(INT32, LANES)
    power = builder.fmul(_clamp(builder, lanes, _FLOATS(-60.0), _FLOATS(0.0)), _FLOATS(1 / _LN2))
    whole = builder.fptosi(builder.fsub(power, _FLOATS(0.5)), integers)
    rest, series = builder.fsub(power, builder.sitofp(whole, _FLOATS)), _FLOATS(0.0)
    for term in reversed(range(6)):
        series = builder.fmul(series, rest, flags=_LIBERTIES)
        series = builder.fadd(series, _FLOATS(_LN2**term / math.factorial(term)), flags=_LIBERTIES)
    exponent = builder.shl(builder.add(whole, integers(127)), integers(23))
    return builder.fmul(series, builder.bitcast(exponent, _FLOATS))


def _define_operator(python_operator: Any, instruction: str) -> None:
    apply = _primitive(
        _TYPE, lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_LIBERTIES)
    )
    overload(python_operator, inline="always")(
        lambda a, b: (lambda a, b: apply(a, b)) if _TYPE in (a, b) else None
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

spread = _primitive(_TYPE, lambda builder, lanes: lanes)  # (number)
load = _primitive(_TYPE, _load)  # (array, index) of floats or signed integers
store = _primitive(types.void, _store)  # (array, index, lanes); integers are rounded toward zero
fetch = _primitive(types.void, lambda builder, address: prefetch(builder, address, level=1))
clamp = _primitive(_TYPE, _clamp)  # (lanes, low, high)
exp = _primitive(_TYPE, _exp)  # (lanes)
total = _primitive(types.float32, _total)  # (lanes)
