"""The scenario's `allocation` section, which says how links and bits are shared among the nodes."""

from typing import Literal

from pydantic import Field

from noisyvote_hw.base import Section
from noisyvote_hw.errors import InputError
from noisyvote_hw.formats.base import Format
from noisyvote_hw.formats.fixed import Fixed


class Allocation(Section):
    """Sharing out links and bits, for the sake of `reweighted` or `robust_lr` on the training rows."""

    links: Literal["listed", "best"] = Field(
        "listed", description="`listed` gives node i the channels' link i. `best` chooses which node gets which link."
    )
    total_bits: int | None = Field(
        None, ge=1, description="Bits to share among the nodes' fixed-point words. Default: `format.bits` for each."
    )
    bits: Literal["importance", "equal"] = Field(
        "importance",
        description="`importance` minimises Σ weight² × the error from quantisation and from the link. "
        "`equal` is the even split.",
    )
    min_bits: int = Field(2, ge=1, le=32, description="The shortest word. 2 is the least that can hold both signs.")
    max_bits: int = Field(16, ge=1, le=32, description="The longest word. Past 16, rounding hardly matters.")

    @property
    def is_fitted(self) -> bool:
        """Whether links or bits are chosen to lower the loss on the training rows."""
        return self.links == "best" or (self.total_bits is not None and self.bits == "importance")

    def check(self, size: int, word: Format | None) -> None:
        """Raise InputError unless `total_bits` can be shared among `size` words of this format."""
        if self.total_bits is None:
            return
        if not isinstance(word, Fixed):
            raise InputError("shares out the bits of fixed-point words; add format: fixed", "total_bits")
        if not size * self.min_bits <= self.total_bits <= size * self.max_bits:
            span = f"{size * self.min_bits} to {size * self.max_bits}"
            raise InputError(f"{size} words of min_bits to max_bits take {span} bits; change one of them", "total_bits")
