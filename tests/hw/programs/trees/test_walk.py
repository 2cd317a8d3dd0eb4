from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote_hw.memory import protection
from noisyvote_hw.programs.trees.layout import FEATURE_AT, LEAF_AT, POINTER_AT
from support.forests import copied, grown, packed, stump

FITTED, ROWS = grown([3, 2], rows=23)
TREES = list(map(copied, FITTED))


def walked(image, stored, row):
    """The documented walk, one word at a time. None is a detected error."""
    data, broken = protection.read(stored, image.protection)
    at = total = leaves = branches = 0
    while leaves < image.program.trees:
        if at >= len(image.program.words) or broken[at]:
            return None
        word = int(data[at])
        value, feature = word % 2**image.program.value_bits, (word >> FEATURE_AT) % 2**image.program.feature_bits
        at = (word >> POINTER_AT) % 2**image.program.pointer_bits
        if word >> LEAF_AT & 1:
            total += value - 2**image.program.value_bits * (value >= 2 ** (image.program.value_bits - 1))
            leaves, branches = leaves + 1, 0
        elif feature >= image.program.features or branches == image.program.depth:
            return None
        else:
            at, branches = at + int(row[feature] > value), branches + 1
    return total


def assert_walks_as_documented(image, inputs, stored):
    sums, detected = image.run(inputs, stored)
    expected = [walked(image, stored, row) for row in inputs]
    assert sums.tolist() == [total or 0 for total in expected]
    assert detected.tolist() == [total is None for total in expected]


@pytest.mark.parametrize("guard", ["none", "parity"])
def test_every_single_upset_is_walked_as_documented(guard):
    image, inputs = packed(TREES, ROWS, bits=6, protection=guard)
    for word in range(len(image.words)):
        for bit in image.stored_bits:
            stored = image.words.copy()
            stored[word] ^= np.uint64(1 << bit)
            assert_walks_as_documented(image, inputs, stored)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([2, 16, 32]), st.integers(0, len(ROWS)), st.floats(0, 1))
def test_memory_full_of_rubbish_is_walked_as_documented(seed, bits, rows, share):
    rng, (image, inputs) = np.random.default_rng(seed), packed(TREES, ROWS, bits=bits)
    rubbish = rng.integers(2**64, size=len(image.words), dtype=np.uint64)
    assert_walks_as_documented(image, inputs[:rows], np.where(rng.random(len(rubbish)) < share, rubbish, image.words))


@pytest.mark.parametrize(("pointer", "detected"), [(0, [True, False]), (2, [False, True]), (3, [True, True])])
def test_a_pointer_that_loops_or_leaves_the_image_is_detected(pointer, detected):
    image, inputs = packed([stump(0.5)], np.array([[0.0], [1]]))
    stored = image.words.copy()
    stored[0] ^= np.uint64((1 ^ pointer) << POINTER_AT)
    assert np.isnan(image.outputs(inputs, stored)).tolist() == detected


@pytest.mark.parametrize("guard", ["secded", "tmr"])
def test_a_correcting_code_masks_one_upset_in_every_word(guard):
    image, inputs = packed(TREES, ROWS, protection=guard)
    for bit in image.stored_bits:
        stored = image.words.copy()
        stored[:: protection.copies(guard)] ^= np.uint64(1 << bit)
        np.testing.assert_array_equal(image.outputs(inputs, stored), image.outputs(inputs))


def test_visits_are_scikit_learns_decision_paths():
    image, inputs = packed(TREES, ROWS)
    paths = np.vstack([tree.decision_path(ROWS).toarray().T for tree in FITTED]).astype(bool)
    assert sorted(image.reads(inputs).tolist()) == sorted(paths.tolist())


def test_stored_bits_and_their_fields():
    image, _ = packed([stump(0.5)], np.zeros((1, 5)), bits=8, protection="secded")
    fields = Counter(image.field(0, bit) for bit in image.stored_bits)
    assert fields == {"threshold": 8, "feature": 3, "pointer": 2, "leaf_flag": 1, "check": 7}
    assert (image.size_bits, image.field(1, 0)) == (3 * 21, "leaf_value")
    assert image.layout.mask(7, 2) == 1 << 7 | 1 << FEATURE_AT
    assert image.layout.mask(20, 3) == 0b111 << 61
