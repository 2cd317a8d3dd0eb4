"""A device reacts to the bits that the FIT counts, and to no other."""

from itertools import product

import numpy as np
import pytest

from noisyvote_hw.devices.protocol.messages import PROTECTIONS
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.coder import FixedCoding
from noisyvote_hw.programs.trees.packing import pack
from noisyvote_hw.programs.trees.tree import Tree
from support.devices import emulated

STUMP = Tree(*map(np.array, ([1, 0, 0], [20.0, 0, 0], [1, -1, -1], [2, -1, -1], [0.0, 3, -30])))
INPUTS = np.array([[63, 20, 0], [0, 21, 63]], np.uint32)


@pytest.mark.parametrize("kind", ["qemu", "verilator"])
def test_every_physical_bit_is_counted_or_does_nothing(kind):
    """All 64 bits of every word are flipped. The code is also given another flip, so that it cannot hide the first."""
    with emulated(kind).connected() as client:
        for protection in PROTECTIONS:
            image = Image.of(pack([STUMP], FixedCoding(np.zeros(3), np.ones(3), 63), 3, 6), protection)
            client.install([image])
            reacted = 0
            for word, bit, has_company in product(range(len(image.words)), range(64), (False, True)):
                before = image.words.copy()
                if has_company and protection == "tmr":
                    before[word - word % 3 + (word + 1) % 3] ^= np.uint64(1 << bit & image.layout.used_mask)
                elif has_company:
                    before[word] ^= np.uint64(2 if bit == 0 else 1)
                (after := before.copy())[word] ^= np.uint64(1 << bit)
                client.load(0, after)
                results = client.infer(INPUTS)[:, 0]
                given = np.array([results["sum"], results["detected"]])
                np.testing.assert_array_equal(given, image.run(INPUTS, after if bit in image.stored_bits else before))
                reacted |= (not np.array_equal(given, image.run(INPUTS, before))) << bit
            assert reacted == image.layout.used_mask
