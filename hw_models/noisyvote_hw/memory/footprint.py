"""What a design's memories cost in bits."""

from typing import NamedTuple


class Footprint(NamedTuple):
    """The bits that are built. Only the images are taken to be in memory that upsets can strike."""

    images: int  # with their check bits and TMR's copies
    intact_copy: int  # from which the scrubber rewrites them
    coder: int  # the input coder's tables

    @classmethod
    def of(cls, image_bits: int, coder_bits: int, is_scrubbed: bool) -> "Footprint":
        return cls(image_bits, image_bits if is_scrubbed else 0, coder_bits)

    @property
    def bits(self) -> int:
        return sum(self)
