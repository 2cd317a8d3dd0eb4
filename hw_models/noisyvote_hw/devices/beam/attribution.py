"""Which of the upsets that a read-back finds explain the wrong outputs since the one before."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Bits, Flags, Ints
from noisyvote_hw.devices.beam.log import Outcome
from noisyvote_hw.memory import Image, protection
from noisyvote_hw.programs.base import Inputs


class WrongOutputs(NamedTuple):
    """A node's outputs that differ from those of the memory that it should hold."""

    inferences: Ints
    sums: Ints
    detected: Flags


def blame(image: Image, inputs: Inputs, due: Bits, damage: Bits, wrong: WrongOutputs) -> dict[int, Flags]:
    """For each damaged word, the wrong outputs that it explains. `due` is what the memory should have held.

    An output goes to the words that give just that output by themselves. Failing those it goes to the words that change
    it, and then to those that it reads and that may have acted together.
    """
    words, each = np.flatnonzero(damage & np.uint64(image.layout.used_mask)), protection.copies(image.protection)
    if not (len(words) and len(wrong.inferences)):
        return {}
    rows, places = np.unique(wrong.inferences % len(inputs), return_inverse=True)

    def walked(stored: Bits) -> Ints:
        return np.array(image.run(inputs[rows], stored), np.int64)[:, places]

    given, sound = np.array([wrong.sums, wrong.detected]), walked(due)
    alone = (walked(np.where(np.arange(len(due)) == word, due ^ damage, due)) for word in words)
    is_exact, changes = np.array([((own == given).all(axis=0), (own != sound).any(axis=0)) for own in alone]).swapaxes(
        0, 1
    )
    flips = np.bitwise_count(damage & np.uint64(image.layout.used_mask)).reshape(-1, each).sum(axis=1)[words // each]
    is_read = image.reads(inputs[rows], due)[words // each][:, places]
    together = is_read & ((flips > 1)[:, None] | (walked(due ^ damage) == given).all(axis=0))
    blamed = np.where(is_exact.any(axis=0), is_exact, np.where(changes.any(axis=0), changes, together))
    return dict(zip(words.tolist(), blamed, strict=True))


def harmless_outcome(image: Image, word: int, damage: Bits) -> Outcome:
    """Why the upset in this word changed no output."""
    if not int(damage[word]) & image.layout.used_mask:
        return "unused"
    first = word - word % (each := protection.copies(image.protection))
    error, is_flagged = protection.read(
        damage[first : first + each] & np.uint64(image.layout.used_mask), image.protection
    )
    return "masked" if error[0] or is_flagged[0] else "corrected"


def strike_widths(image: Image, mask: int) -> tuple[int, ...]:
    """The lengths of the runs of neighbouring bits in this mask, among the bits in use."""
    runs = groupby(mask >> position & 1 for position in image.stored_bits)
    return tuple(len(list(run)) for is_flipped, run in runs if is_flipped)
