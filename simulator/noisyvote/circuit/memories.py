"""The nodes' block RAMs, and the scrubber's intact copy of them in the flash."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from noisyvote_hw.base import Bits
from noisyvote_hw.memory import Image

FLASH_AT = 0x40000  # the first erase block of 64 KiB that an HX8K's bitstream leaves free
SIGNATURE_BYTES = 4
HX8K_BLOCKS = 32
HX8K_LOGIC_CELLS = 7680
_BLOCK_BITS = 4096
_BLOCK_WIDTHS = (2, 4, 8, 16)


def block_rams(words: int, width: int) -> int:
    """The iCE40's block RAMs that a memory takes, in their best shape."""
    return min(-(-width // each) * -(-words * each // _BLOCK_BITS) for each in _BLOCK_WIDTHS)


@dataclass(frozen=True, eq=False)
class NodeMemory:
    """One node's RAM: the images of its classes, end to end. It is as wide as the widest of them."""

    images: Sequence[Image]

    @cached_property
    def positions(self) -> list[int]:
        """The bits of a 64-bit word that it stores, from the lowest up."""
        return sorted({position for image in self.images for position in image.stored_bits})

    @property
    def width(self) -> int:
        return len(self.positions)

    @cached_property
    def bases(self) -> list[int]:
        """The address of each image."""
        return [0, *accumulate(len(image.words) for image in self.images[:-1])]

    @cached_property
    def words(self) -> list[int]:
        return self.packed(np.concatenate([image.words[image.by_address] for image in self.images])).tolist()

    @property
    def size_bits(self) -> int:
        return len(self.words) * self.width

    @property
    def blocks(self) -> int:
        return block_rams(len(self.words), self.width)

    @property
    def scrub_clocks(self) -> int:
        """What flash_scrubber.v takes over it: two clocks for each bit, and some to ask and to write."""
        return 134 + len(self.words) * (2 * self.width + 4)

    def packed(self, words: Bits) -> Bits:
        """Words of 64 bits, without the bits that it does not store."""
        packed = np.zeros_like(words)
        for place, position in enumerate(self.positions):
            packed |= (words >> np.uint64(position) & np.uint64(1)) << np.uint64(place)
        return packed

    def hex(self) -> str:
        """Its contents, for `$readmemh`."""
        return "".join(f"{word:0{(self.width + 3) // 4}x}\n" for word in self.words)

    def in_flash(self, signature: int) -> bytes:
        """The signature and then the words, end to end and each with its highest bit first."""
        bits = np.array(self.words, np.uint64)[:, None] >> np.arange(self.width, dtype=np.uint64)[::-1] & np.uint64(1)
        return signature.to_bytes(SIGNATURE_BYTES, "big") + np.packbits(bits.astype(np.uint8)).tobytes()
