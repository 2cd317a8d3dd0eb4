"""`Lanes`: a Numba type that holds one int32 for each of `LANES` inferences, and computes on them all at once.

Numba widens integers to 64 bits, which halves a vector and does not wrap as a microcontroller does. These operations
stay in 32 bits, and LLVM turns them into whatever vector instructions the processor has. An operand may also be a
plain integer, which then stands in every lane. They can be called only from kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from noisyvote_hw.programs.networks.geometry import LANES

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_INT, LANES)
_PAIRS = ir.VectorType(ir.IntType(64), LANES // 2)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _constant(value: int, vector: Any = _VECTOR) -> Any:
    return ir.Constant(vector, [value] * vector.count)


def _as_lanes(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _LANES:
        return value
    first = builder.insert_element(_constant(0), context.cast(builder, value, numba_type, types.int32), _INT(0))
    return builder.shuffle_vector(first, first, _constant(0))


def _operation(emit: Callable[[Any, Any, Any], Any], result: Any = _LANES) -> Any:
    """An intrinsic of two operands, from the function that emits its LLVM instructions."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(
            builder, *(_as_lanes(context, builder, *own) for own in zip(arguments, signature.args, strict=True))
        )

    return intrinsic(lambda _context, a, b: (result(a, b), generate))


def _high_product(builder: Any, a: Any, b: Any) -> Any:
    """The even and the odd lanes are multiplied apart, which is how processors widen a product."""

    def halves(vector: Any) -> tuple[Any, Any]:
        pairs, half = builder.bitcast(vector, _PAIRS), _constant(32, _PAIRS)
        return builder.ashr(builder.shl(pairs, half), half), builder.ashr(pairs, half)

    products = (builder.mul(*own) for own in zip(halves(a), halves(b), strict=True))
    even, odd = (builder.add(product, _constant(2**30, _PAIRS)) for product in products)
    in_low_half = builder.bitcast(builder.lshr(even, _constant(31, _PAIRS)), _VECTOR)
    in_high_half = builder.bitcast(builder.shl(odd, _constant(1, _PAIRS)), _VECTOR)
    in_turn = ir.Constant(_VECTOR, [lane + lane % 2 * LANES for lane in range(LANES)])
    return builder.shuffle_vector(in_low_half, in_high_half, in_turn)


def _rounded_shift(builder: Any, value: Any, places: Any) -> Any:
    mask = builder.sub(builder.shl(_constant(1), places), _constant(1))
    threshold = builder.add(builder.lshr(mask, _constant(1)), builder.lshr(value, _constant(31)))
    rounds_up = builder.icmp_signed(">", builder.and_(value, mask), threshold)
    return builder.add(builder.ashr(value, places), builder.zext(rounds_up, _VECTOR))


def _differ(builder: Any, a: Any, b: Any) -> Any:
    mask = builder.bitcast(builder.icmp_signed("!=", a, b), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", mask, mask.type(0))


_plus = _operation(lambda builder, a, b: builder.add(a, b))
_times = _operation(lambda builder, a, b: builder.mul(a, b))
_minus = _operation(lambda builder, a, b: builder.sub(a, b))
_shifted_left = _operation(lambda builder, a, b: builder.shl(a, b))
minimum = _operation(lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), a, b))
maximum = _operation(lambda builder, a, b: builder.select(builder.icmp_signed(">", a, b), a, b))
high_product = _operation(_high_product)  # a × b / 2^31, with halves rounded up
rounded_shift = _operation(_rounded_shift)  # a / 2^b, with halves rounded away from zero
differ = _operation(_differ, types.boolean)  # whether a and b differ in any lane


def _define(symbol: Any, operation: Any) -> None:
    """Let an operator stand for an operation wherever one of its operands is `Lanes`."""
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if _LANES in (a, b) else None)


_define(operator.add, _plus)
_define(operator.sub, _minus)
_define(operator.mul, _times)
_define(operator.lshift, _shifted_left)


@intrinsic
def in_every_lane(_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[0], value)

    return _LANES(value), generate


@intrinsic
def leading_zeros(_context: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        signature = ir.FunctionType(_VECTOR, [_VECTOR, cgutils.bool_t])
        count = cgutils.get_or_insert_function(builder.module, signature, f"llvm.ctlz.v{LANES}i32")
        return builder.call(count, [arguments[0], cgutils.false_bit])

    return _LANES(value), generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where a row lies, for the arguments (an int32 array of shape (rows, LANES), the row's index)."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [row])


@intrinsic
def load(_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(array, row), generate


@intrinsic
def store(_context: Any, array: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _as_lanes(context, builder, arguments[2], value)
        builder.store(lanes, _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.none(array, row, value), generate
