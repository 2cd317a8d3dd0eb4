"""Random images, inputs and memory damage for testing a device against the software node."""

import numpy as np

from noisyvote_hw.base import Bits
from noisyvote_hw.memory import Image, Protection
from noisyvote_hw.memory.protection import DATA_BITS, copies, protect, read
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.programs.trees.program import SetTreeProgram
from noisyvote_hw.programs.trees.samples import random_codes, random_program


def random_image(
    rng: np.random.Generator,
    protection: Protection,
    bits: int,
    features: int,
    most_words: int,
    set_words: tuple[int, ...] | None = None,
) -> Image:
    """An image of random trees. `set_words` is as in `SetTreeProgram`."""
    return Image.of(random_program(rng, bits, features, most_words, set_words), protection)


def random_inputs(rng: np.random.Generator, image: Image, rows: int) -> Inputs:
    """Coded inputs, (rows, features): half are uniform, and half are within 1 of a value stored in the image."""
    top = 2**image.program.value_bits - 1
    shape = rows, image.program.features
    close = rng.choice((image.words & np.uint64(top)).astype(np.int64), shape) + rng.integers(-1, 2, shape)
    inputs = np.where(rng.random(shape) < 0.5, close.clip(0, top), rng.integers(0, top + 1, shape))
    if isinstance(program := image.program, SetTreeProgram) and program.set_words:
        inputs[:, -program.category_inputs :] = random_codes(rng, program.value_bits, program.set_words, rows)
    return inputs.astype(np.uint32)


def damaged(rng: np.random.Generator, image: Image) -> Bits:
    """The stored words after a few random upsets, of which some bypass the protection and so misdirect the program."""
    positions = np.array(image.stored_bits, np.uint64)
    each = copies(image.protection)
    data = read(image.words, image.protection)[0]
    steering = positions[(positions >= image.program.value_bits) & (positions < DATA_BITS)]
    for _ in range(rng.integers(3)):
        data[rng.integers(len(image.program.words))] ^= np.uint64(1) << rng.choice(steering)
    stored = protect(data, image.protection)
    for word in rng.integers(len(image.program.words), size=rng.integers(4)):
        for position in rng.choice(positions, rng.integers(1, 4)):
            stored[word * each + rng.integers(each)] ^= np.uint64(1) << position
    return stored
