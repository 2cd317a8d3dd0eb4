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
    """For each damaged word, which of the wrong outputs it explains.

    `due` is what the memory should have held, and `damage` has the bits that differ from it. An output is blamed on:

    1. the words that, damaged alone, give exactly that output;
    2. failing those, the words that, damaged alone, change it;
    3. failing those, the words that it reads and that may have acted together.
    """
    used_damage = damage & np.uint64(image.layout.used_mask)
    words = np.flatnonzero(used_damage)
    if not (len(words) and len(wrong.inferences)):
        return {}
    rows, row_of_output = np.unique(wrong.inferences % len(inputs), return_inverse=True)

    def outputs(stored: Bits) -> Ints:
        """The sums and the flags that this memory gives for the wrong outputs' inferences, (2, outputs)."""
        return np.array(image.run(inputs[rows], stored), np.int64)[:, row_of_output]

    given = np.array([wrong.sums, wrong.detected])
    sound = outputs(due)
    is_exact = np.empty((len(words), len(wrong.inferences)), bool)
    changes = np.empty_like(is_exact)
    for number, word in enumerate(words):
        stored = due.copy()
        stored[word] ^= damage[word]
        alone = outputs(stored)
        is_exact[number] = (alone == given).all(axis=0)
        changes[number] = (alone != sound).any(axis=0)

    copies = protection.copies(image.protection)
    program_words = words // copies
    flips = np.bitwise_count(used_damage).reshape(-1, copies).sum(axis=1)[program_words]
    is_read = image.reads(inputs[rows], due)[program_words][:, row_of_output]
    all_damage_explains = (outputs(due ^ damage) == given).all(axis=0)
    together = is_read & ((flips > 1)[:, None] | all_damage_explains)
    blamed = np.where(is_exact.any(axis=0), is_exact, np.where(changes.any(axis=0), changes, together))
    return dict(zip(words.tolist(), blamed, strict=True))


def harmless_outcome(image: Image, word: int, damage: Bits) -> Outcome:
    """Why the upset in this word changed no output."""
    if not int(damage[word]) & image.layout.used_mask:
        return "unused"
    copies = protection.copies(image.protection)
    first = word - word % copies
    used_damage = damage[first : first + copies] & np.uint64(image.layout.used_mask)
    error, is_flagged = protection.read(used_damage, image.protection)
    return "masked" if error[0] or is_flagged[0] else "corrected"


def strike_widths(image: Image, mask: int) -> tuple[int, ...]:
    """The lengths of the runs of neighbouring bits in this mask, among the bits in use."""
    runs = groupby(mask >> position & 1 for position in image.stored_bits)
    return tuple(len(list(run)) for is_flipped, run in runs if is_flipped)
