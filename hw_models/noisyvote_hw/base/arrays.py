"""Array type aliases, and ways to lay out large arrays."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bits = NDArray[np.uint64]
Flags = NDArray[np.bool_]

_SLAB = 2**20
_PAGE = 1024  # float32 values in a 4 KiB page


def slabs(count: int, each: int) -> Iterator[slice]:
    """Cut `count` items of `each` values into runs of about a million values, which keeps temporary arrays small."""
    step = max(_SLAB // max(each, 1), 1)
    return (slice(first, min(first + step, count)) for first in range(0, count, step))


def stacked(rows: Iterable[Floats], count: int, length: int) -> Floats:
    """Build a (count, length) array from rows that are produced one at a time, without holding them twice."""
    return np.fromiter(rows, np.dtype((float, (length,))), count)


class Scratch:
    """Memory that is used again for each tile. It starts on a page, and grows to the largest size asked for."""

    def __init__(self, dtype: type[np.generic]) -> None:
        self._memory = np.empty(0, dtype)

    def array(self, rows: int, width: int) -> np.ndarray:
        """An uninitialised array, which is valid until the next call."""
        if len(self._memory) < rows * width:
            self._memory = page_aligned(1, rows * width * self._memory.itemsize // 4 + 1)[0].view(self._memory.dtype)
        return self._memory[: rows * width].reshape(rows, width)


def keep_freed_memory() -> None:
    """Have the C library keep freed arrays of a tile's size for reuse, which spares a page fault for each 4 KiB.

    glibc keeps up to twice the largest block that it has freed so far, if that was under 32 MiB. This frees such a
    block, whose pages are never touched.
    """
    np.empty(30 * 2**20, np.uint8)


def page_aligned(rows: int, width: int) -> Singles:
    """An uninitialised float32 array, (rows, at least `width`), each of whose rows starts on a memory page.

    No vector then straddles two cache lines, and no load waits for a store whose address has the same low 12 bits.
    """
    width += -width % _PAGE
    spare = np.empty(rows * width + _PAGE, np.float32)
    return spare[-spare.ctypes.data // 4 % _PAGE :][: rows * width].reshape(rows, width)
