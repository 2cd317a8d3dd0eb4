"""What a design's memories cost in bits.

The cost is what an export builds, without the padding to whole machine words. Upsets strike only the images. If the
other parts are to be in RAM, declare them as a site.

| Part | Bits |
|---|---|
| The images | Words × bits in use, with check bits and TMR's copies |
| The scrubber's intact copy | As many again, if memory is scrubbed |
| The input coder's tables | Those of its columns, inputs, thresholds, categories and gap markers, once for all nodes |
"""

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
