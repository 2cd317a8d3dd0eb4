"""The short re-walk and the proofs of masking, against a plain walk of the whole image on every possible input."""

from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote.injection.memory.strikes import Strikes
from noisyvote.injection.propagation import reach
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.formats.fixed import Fixed
from noisyvote_hw.formats.floating import Floating
from support.forests import flipped_outputs, random_image

IMAGES = st.builds(
    random_image, st.integers(0, 10**6), st.integers(1, 7), st.integers(0, 3), st.integers(1, 3), st.integers(2, 3)
)
FORMATS = [
    None,
    Fixed(bits=3),
    Fixed(bits=3, fraction_bits=1, overflow="wrap"),
    Fixed(bits=4, fraction_bits=2, rounding="floor"),
    Floating(exponent_bits=2, mantissa_bits=1),
    Floating(exponent_bits=3, mantissa_bits=1, overflow="saturate"),
]


def patterns_of(image, widest=1):
    return Strikes.of(image.program.positions, widest).patterns


@settings(derandomize=True, deadline=None, max_examples=120)
@given(IMAGES, st.integers(1, 3), st.data())
def test_the_rewalk_equals_a_full_walk(loaded, widest, data):
    (image, inputs), first = loaded, data.draw(st.integers(0, loaded[0].program.trees - 1))
    patterns = patterns_of(image, widest)
    inputs = np.ascontiguousarray(inputs[:: len(inputs) // 40 + 1])
    span = range(first, data.draw(st.integers(first + 1, image.program.trees)))
    vertices = image.program.addresses(span)
    expected = flipped_outputs(image, inputs, patterns)[vertices]
    flags = np.zeros((len(expected), len(patterns) + 1, len(inputs)), np.int32)
    found = np.zeros(flags.shape) + image.outputs(inputs)
    with patch("noisyvote_hw.programs.trees.rewalk._MOST_WALKS", data.draw(st.sampled_from([1, 300, 5000, 10**5]))):
        for (flips, rows, sums, _), _ in image.program.flip_effects(span, patterns, inputs, np.arange(len(inputs)), flags):
            found.reshape(-1, len(inputs))[flips, rows] = sums * image.program.step
    found[flags > 0] = np.nan
    np.testing.assert_array_equal(found[:, :-1], expected)
    np.testing.assert_array_equal(flags[:, -1], image.reads(inputs)[vertices])


@settings(derandomize=True, deadline=None, max_examples=120)
@given(IMAGES, st.integers(1, 2), st.sampled_from(FORMATS))
def test_no_input_does_more_than_the_reach_allows(loaded, widest, number_format):
    image, inputs = loaded
    patterns, intact = patterns_of(image, widest), image.outputs(inputs)
    codec = number_format and number_format.codec(intact[None])
    bounds = image.program.flip_bounds(range(image.program.trees), patterns)
    move, keeps_sign = reach(bounds, image.program.step, codec, 0)
    outputs = flipped_outputs(image, inputs, patterns)
    words, before = quantise(codec, outputs.ravel(), 0)[0].reshape(outputs.shape), quantise(codec, intact, 0)[0]
    changed = ~np.isnan(outputs) & (outputs != intact)
    moves = np.where(changed, np.nan_to_num(np.abs(words - before), nan=np.inf), 0)
    assert (moves.max(axis=2) <= move).all()
    assert not (keeps_sign & (changed & (np.sign(words) != np.sign(before))).any(axis=2)).any()
    assert not (np.isnan(outputs).any(axis=2) & ~bounds.can_flag).any()
    np.testing.assert_array_equal(bounds.is_read, image.reads(inputs).any(axis=1))


@settings(derandomize=True, deadline=None, max_examples=120)
@given(IMAGES, st.integers(2, 9), st.sampled_from([1, 300, 10**5]))
def test_flips_in_a_span_of_words_equal_a_full_walk_and_keep_to_their_bounds(loaded, length, most_walks):
    image, inputs = loaded
    program, patterns, size = image.program, patterns_of(image, 2), len(image.words)
    inputs = np.ascontiguousarray(inputs[:: len(inputs) // 40 + 1])
    spans = (np.arange(size)[:, None] + np.arange(min(length, size))) % size
    is_struck = (spans[:, :, None] == np.arange(size)).any(axis=1)
    flips = (is_struck[:, None] * patterns[:, None]).astype(np.uint64)
    expected = np.array([[image.outputs(inputs, image.words ^ each) for each in own] for own in flips]) / program.step
    intact = image.run(inputs)[0]
    flags = np.zeros((size, len(patterns) + 1, len(inputs)), np.int32)
    found = np.zeros(flags.shape) + intact
    with patch("noisyvote_hw.programs.trees.rewalk._MOST_WALKS", most_walks):
        for changed, _ in program.joint_flip_effects(spans, patterns, inputs, np.arange(len(inputs)), flags):
            found.reshape(-1, len(inputs))[changed.flips, changed.rows] = changed.sums
    found[flags > 0] = np.nan
    np.testing.assert_array_equal(found[:, :-1], expected)
    np.testing.assert_array_equal(flags[:, -1], image.reads(inputs)[spans].any(axis=1))

    bounds, moves = program.joint_flip_bounds(spans, patterns), np.abs(expected - intact)
    low, high = bounds.after[..., None]
    assert (np.nan_to_num(moves).max(axis=2) <= bounds.move).all()
    assert bounds.can_flag[np.isnan(moves).any(axis=2)].all()
    assert ((low <= expected) & (expected <= high))[moves > 0].all()


def test_most_flips_that_do_nothing_are_shown_to_do_nothing():
    image, inputs = random_image(3, trees=1, depth=3, features=3, bits=3)
    patterns = patterns_of(image)
    bounds = image.program.flip_bounds(range(image.program.trees), patterns)
    move, _ = reach(bounds, image.program.step, None, 0)
    outputs = flipped_outputs(image, inputs, patterns)
    is_idle = (np.isnan(outputs) | (outputs == image.outputs(inputs))).all(axis=2)
    assert len(image.program.words) > 5
    assert (move[is_idle] == 0).mean() > 0.8
    assert (~bounds.can_flag[~np.isnan(outputs).any(axis=2)]).mean() > 0.8
