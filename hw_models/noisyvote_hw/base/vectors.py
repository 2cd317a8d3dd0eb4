"""Loops over explicit vectors, for the few kernels that LLVM's own vectoriser leaves slow.

A function marked `@vector_code` is called from kernels. Python runs it once, while the kernel compiles, and each
operation that it does on a `Vector` emits an LLVM instruction. Its own `for` and `if` therefore unroll, and only
`Emitter.range` makes a loop in the machine code. LLVM cuts a vector of any length into the registers that the processor
has. A vector of several registers gives the processor independent work, which hides the latency of a long formula.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from noisyvote_hw.base.jit import cgutils, intrinsic, ir, numba


def _llvm_type(dtype: np.dtype, lanes: int) -> Any:
    if dtype.kind == "f":
        return ir.VectorType(ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType(), lanes)
    return ir.VectorType(ir.IntType(8 * dtype.itemsize), lanes)


def _operator(**instructions: str) -> Callable[["Vector", Any], "Vector"]:
    """An operator, from its instruction for each kind of NumPy type: f for float, i for signed and u for unsigned."""

    def apply(self: "Vector", other: Any) -> "Vector":
        lanes = max(self.lanes, other.lanes) if isinstance(other, Vector) else self.lanes
        operands = (self.like(own).repeated(lanes).value for own in (self, other))
        return replace(self, value=getattr(self.builder, instructions[self.dtype.kind])(*operands))

    return apply


@dataclass(frozen=True)
class Vector:
    """Numbers of one NumPy type, one in each lane. Integers wrap. A vector of one lane broadcasts, as a number does."""

    builder: Any
    value: Any
    dtype: np.dtype

    __add__ = _operator(f="fadd", i="add", u="add")
    __sub__ = _operator(f="fsub", i="sub", u="sub")
    __mul__ = _operator(f="fmul", i="mul", u="mul")
    __mod__ = _operator(i="srem", u="urem")
    __and__ = _operator(i="and_", u="and_")
    __or__ = _operator(i="or_", u="or_")
    __xor__ = _operator(i="xor", u="xor")
    __lshift__ = _operator(i="shl", u="shl")
    __rshift__ = _operator(i="ashr", u="lshr")

    @property
    def lanes(self) -> int:
        return int(self.value.type.count)

    def like(self, number: Any) -> Self:
        """A constant of this type. A vector must have the type already."""
        if isinstance(number, type(self)):
            assert number.dtype == self.dtype
            return number
        return replace(self, value=_llvm_type(self.dtype, 1)([self.dtype.type(number).item()]))

    def repeated(self, lanes: int) -> Self:
        if lanes == self.lanes:
            return self
        assert self.lanes == 1
        first_lane = _llvm_type(np.dtype(np.int32), lanes)(None)
        return replace(self, value=self.builder.shuffle_vector(self.value, self.value, first_lane))

    def view(self, dtype: DTypeLike) -> Self:
        """The same bits, read as another type of the same size."""
        dtype = np.dtype(dtype)
        return replace(self, value=self.builder.bitcast(self.value, _llvm_type(dtype, self.lanes)), dtype=dtype)

    def as_float(self) -> Self:
        """32-bit integers, read as signed, in float32."""
        dtype = np.dtype(np.float32)
        return replace(self, value=self.builder.sitofp(self.value, _llvm_type(dtype, self.lanes)), dtype=dtype)

    def polynomial(self, coefficients: Sequence[Any]) -> "Vector":
        """Evaluate a polynomial by Horner's rule, with the highest power first."""
        total: Vector = self.like(coefficients[0])
        for coefficient in coefficients[1:]:
            total = total * self + coefficient
        return total

    def rotated(self, places: int) -> "Vector":
        """Unsigned integers, rotated to the left."""
        return self << places | self >> (8 * self.dtype.itemsize - places)

    def sqrt(self) -> Self:
        name = f"llvm.sqrt.v{self.lanes}f{8 * self.dtype.itemsize}"
        kind = ir.FunctionType(self.value.type, [self.value.type])
        root = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return replace(self, value=self.builder.call(root, [self.value]))

    def nonzero_mask(self) -> Self:
        """One uint64, with a bit set for each lane of floats that is not 0. NaN is not 0."""
        flags = self.builder.fcmp_unordered("!=", self.value, self.value.type(None))
        mask = self.builder.zext(self.builder.bitcast(flags, ir.IntType(self.lanes)), ir.IntType(64))
        dtype = np.dtype(np.uint64)
        return replace(self, value=self.builder.bitcast(mask, _llvm_type(dtype, 1)), dtype=dtype)


@dataclass(frozen=True)
class Array:
    """A C-contiguous array, which is indexed as if it were flat. No index is checked."""

    builder: Any
    data: Any
    dtype: np.dtype

    def view(self, dtype: DTypeLike) -> Self:
        """The same memory, read as another type."""
        dtype = np.dtype(dtype)
        data = self.builder.bitcast(self.data, _llvm_type(dtype, 1).element.as_pointer())
        return replace(self, data=data, dtype=dtype)

    def load(self, at: Vector | int, lanes: int = 1) -> Vector:
        return Vector(self.builder, self.builder.load(self._address(at, lanes), align=1), self.dtype)

    def store(self, at: Vector | int, vector: Vector) -> None:
        assert vector.dtype == self.dtype
        self.builder.store(vector.value, self._address(at, vector.lanes), align=1)

    def prefetch(self, at: Vector) -> None:
        """Ask for the cache line of this index, which may lie outside the array, ahead of reading it."""
        address = self.builder.bitcast(self._address(at, 1), cgutils.voidptr_t)
        reads, keeps_close, is_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        prefetch = self.builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        self.builder.call(prefetch, [address, reads, keeps_close, is_data])

    def _address(self, at: Vector | int, lanes: int) -> Any:
        index = cgutils.intp_t(at) if isinstance(at, int) else self.builder.bitcast(at.value, cgutils.intp_t)
        return self.builder.bitcast(self.builder.gep(self.data, [index]), _llvm_type(self.dtype, lanes).as_pointer())


class Variable:
    """A vector that changes from one round of a loop to the next. LLVM keeps it in registers."""

    def __init__(self, first: Vector) -> None:
        self._first = first
        self._slot = cgutils.alloca_once_value(first.builder, first.value)

    def get(self) -> Vector:
        return replace(self._first, value=self._first.builder.load(self._slot))

    def set(self, vector: Vector) -> None:
        vector.builder.store(vector.value, self._slot)


@dataclass(frozen=True)
class Emitter:
    """The first argument of vector code, which a kernel does not pass."""

    builder: Any
    register_lanes: int  # the 32-bit numbers in the processor's widest register, but at least 8
    registers: int  # how many of those it has

    def range(self, start: Vector | int, stop: Vector | int, step: int = 1) -> Iterator[Vector]:
        """Make the body of a `for` into a loop of the machine code. The index is a vector of one int64."""
        ends = (
            cgutils.intp_t(end) if isinstance(end, int) else self.builder.bitcast(end.value, cgutils.intp_t)
            for end in (start, stop, step)
        )
        with cgutils.for_range_slice(self.builder, *ends) as (index, _):
            yield self.scalar(index, np.dtype(np.int64))

    def scalar(self, value: Any, dtype: np.dtype) -> Vector:
        return Vector(self.builder, self.builder.bitcast(value, _llvm_type(dtype, 1)), dtype)


def vector_code(function: Callable[..., None]) -> Any:
    """Let kernels call a function of an `Emitter`, arrays and numbers. It gets each number as a vector of one lane."""

    def generate(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        _triple, _name, features = context.codegen().magic_tuple()
        code = Emitter(builder, 16, 32) if "+avx512f" in features else Emitter(builder, 8, 16)

        def wrapped(kind: Any, value: Any) -> Array | Vector:
            if not isinstance(kind, numba.types.Array):
                return code.scalar(value, np.dtype(numba.types.unliteral(kind).name))
            assert kind.layout == "C"
            return Array(builder, context.make_array(kind)(context, builder, value).data, np.dtype(kind.dtype.name))

        function(code, *map(wrapped, called.args, arguments))
        return context.get_dummy_value()

    def typed(_context: Any, *kinds: Any) -> Any:
        return numba.types.none(*kinds), generate

    typed.__signature__ = signature(function)  # type: ignore[attr-defined]
    return intrinsic(typed)
