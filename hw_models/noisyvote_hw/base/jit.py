"""Decorators that compile numerical inner loops (kernels) with Numba.

Numba is imported when the first kernel is called, so that a command that calls none does not wait for it. Modules
therefore take `intrinsic`, `numba`, `ir` and `cgutils` from here, and use the last three only inside functions.

A kernel calls only kernels of its own folder. Its cached machine code is kept under a digest of that folder, as Numba
itself notices only edits to the kernel's own file.
"""

import hashlib
from collections.abc import Callable, Iterator
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from pkgutil import resolve_name
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "nogil": True}


class Deferred:
    """Stands for an object that needs Numba, and makes it when it is first called or asked for an attribute."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    @cached_property
    def made(self) -> Any:
        return self._make()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.made(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as when a module is searched for classes or doctests, which must make nothing
            raise AttributeError(name)
        return getattr(self.made, name)


class Kernel(Deferred):
    """A function that Numba compiles on first use. Like any function, it is pickled by its name."""

    __qualname__: str

    def __init__(self, function: Callable[..., Any], compiler: Callable[[Any], Any]) -> None:
        super().__init__(lambda: compiler(_with_callees_made(function)))
        update_wrapper(self, function)

    def __reduce__(self) -> str:
        return self.__qualname__


def deferred_import(name: str) -> Any:
    """A module, or `module:name`, that is imported on first use."""
    return Deferred(lambda: resolve_name(name))


numba = deferred_import("numba")
ir = deferred_import("llvmlite.ir")
cgutils = deferred_import("numba.core.cgutils")
trailing_zeros = deferred_import("numba.cpython.unsafe.numbers:trailing_zeros")


@cache
def processor_name() -> str:
    """LLVM's name for this processor, such as znver3 or icelake-server."""
    return str(resolve_name("llvmlite.binding:get_host_cpu_name")())


def kernel(function: F) -> F:
    """Compile a function to machine code, keeping the order of its floating-point additions."""
    return cast(F, Kernel(function, lambda plain: _cached(plain, {"contract"})))


def summing_kernel(function: F) -> F:
    """Compile a function whose additions may be reordered, so that its sums vectorise.

    Call it on fixed blocks of samples, so that its rounding is reproducible.
    """
    return cast(F, Kernel(function, lambda plain: _cached(plain, {"contract", "reassoc"})))


def inlined(function: F) -> F:
    """Compile a helper function that is inlined into the kernels that call it."""
    return cast(F, Kernel(function, lambda plain: numba.njit(inline="always", **_OPTIONS)(plain)))


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Define a function for kernels by the LLVM instructions that it emits, as `numba.extending.intrinsic` does."""
    return Deferred(lambda: resolve_name("numba.extending:intrinsic")(definition))


def _cached(function: Callable[..., Any], fastmath: set[str]) -> Any:
    """Compile on first use, and cache the machine code on disk if there is a writable folder."""
    function.__qualname__ += f"_{_digest_of_sources(Path(function.__code__.co_filename).parent)}"
    try:
        return numba.njit(cache=True, fastmath=fastmath, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no writable cache folder
        return numba.njit(fastmath=fastmath, **_OPTIONS)(function)


@cache
def _digest_of_sources(folder: Path) -> str:
    """A digest of the code from which a folder's kernels are compiled."""
    files = [*sorted(folder.glob("*.py")), Path(__file__), Path(__file__).with_name("vectors.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _with_callees_made(function: Any) -> FunctionType:
    """A copy of a function whose globals hold Numba's own objects in place of the deferred ones that it names."""
    namespace = dict(function.__globals__)
    for name in _names(function.__code__):
        if isinstance(namespace.get(name), Deferred):
            namespace[name] = namespace[name].made
    return FunctionType(function.__code__, namespace, None, function.__defaults__, function.__closure__)


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that some code names, with those of its inner functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


@intrinsic
def wide_vectors(_context: Any) -> Any:
    """Let the calling kernel use 512-bit vectors, which LLVM avoids on Intel processors unless asked."""

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return numba.types.none(), generate
