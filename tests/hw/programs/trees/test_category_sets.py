"""Sets of categories as bitmaps: the walk against the trees and the written rules, and flips against running again."""

from itertools import product

import numpy as np
import pytest

from noisyvote.injection.memory.strikes import Strikes
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.coder import DerivedInput, InputCoder, InputMap
from noisyvote_hw.programs.trees.category_sets import compacted, set_words_of
from noisyvote_hw.programs.trees.packing import fit_coding, pack
from noisyvote_hw.programs.trees.samples import random_program
from support.forests import random_tree

SET_WORDS, BITS = (0, 2), 3
EVERY_INPUT = np.array(
    list(
        product(
            range(2**BITS), *([32 * k + bit for k in range(words + 1) for bit in range(BITS)] for words in SET_WORDS)
        )
    ),
    np.uint32,
)


def stored(trees, inputs, rows, bits):
    compact, read = compacted(trees, inputs, bits)
    coder = InputCoder(read, fit_coding(compact, read(rows), bits))
    return pack(compact, coder.coding, len(read.inputs), bits, set_words_of(read)), coder


@pytest.mark.parametrize("seed", range(12))
def test_bitmaps_send_each_row_where_its_sets_do(seed):
    rng = np.random.default_rng(seed)
    counts, bits = {1: 90, 3: 5}, int(rng.integers(6, 33))
    inputs = [DerivedInput(0), DerivedInput(2)]
    for column in rng.choice(list(counts), 30).tolist():
        members = frozenset(np.flatnonzero(rng.random(counts[column]) < rng.random()).tolist())
        inputs.append(DerivedInput(column, rng.choice([-np.inf, np.inf]), members))
    trees = [random_tree(rng, 5, len(inputs), 7) for _ in range(4)]
    rows = rng.integers([9, 95, 9, 6], size=(500, 4)).astype(float)
    rows[:, 1::2][rng.random((500, 2)) < 0.1] = np.nan
    program, coder = stored(trees, inputs, rows, bits)
    expected = sum(np.rint(tree.predict(InputMap(tuple(inputs))(rows)) / program.step) for tree in trees)
    np.testing.assert_array_equal(run(program, program.words, coder(rows)), expected)
    assert program.features <= 4
    assert coder(rows).max() < 2**program.code_bits


def one_split_for_each(sets):
    trees = [random_tree(np.random.default_rng(2), 1, 1, 0) for _ in sets]
    for at, tree in enumerate(trees):
        tree.feature[0] = at
    return trees, [DerivedInput(0, -np.inf, frozenset(own)) for own in sets]


def test_categories_that_no_set_tells_apart_share_a_bit():
    _, read = compacted(*one_split_for_each([range(1000), range(500, 3000)]), 4)
    assert set_words_of(read) == (0,)
    assert len(set(read.inputs[0].codes)) == 3


def test_too_many_categories_for_the_width_are_refused():
    by_binary_digit = [[code for code in range(5000) if code >> digit & 1] for digit in range(13)]
    with pytest.raises(InputError, match="tell 5,000 categories apart, and a bitmap holds 4,096"):
        compacted(*one_split_for_each(by_binary_digit), 2)


def run(program, words, inputs=EVERY_INPUT, broken=None):
    return program.run(inputs, words, np.zeros(len(words), bool) if broken is None else broken)


def by_the_rules(program, words, row):
    """The four steps at the top of walk.py, in plain Python."""
    at = total = leaves = branches = 0
    while leaves < program.trees:
        if at >= len(words):
            return np.nan
        value, feature, pointer = words[at] % 2**BITS, (words[at] >> 32) % 4, (words[at] >> 42) % 2**14
        if words[at] >> 56:
            total += value - 2**BITS * (value >= 2 ** (BITS - 1))
            at, leaves, branches = pointer, leaves + 1, 0
            continue
        if feature >= program.features or branches == program.depth:
            return np.nan
        branches += 1
        if feature == 0:
            at = pointer + (row[0] > value)
            continue
        word, bit = divmod(row[feature], 32)
        if word and pointer + 1 + word >= len(words):
            return np.nan
        at = pointer + ((words[pointer + 1 + word] if word else value) >> bit & 1)
    return total


def flipped(program, span, pattern):
    words = program.words.copy()
    words[span] ^= np.uint64(pattern)
    return words


@pytest.fixture(params=range(8))
def program(request):
    return random_program(np.random.default_rng(request.param), BITS, 3, 40, SET_WORDS)


def test_a_damaged_walk_follows_the_written_rules(program):
    rows = EVERY_INPUT[::23]
    for at, position in product(range(len(program.words)), program.positions):
        words = flipped(program, at, 1 << position)
        expected = [by_the_rules(program, words.tolist(), row) for row in rows.tolist()]
        np.testing.assert_array_equal(run(program, words, rows), expected)


def test_a_broken_word_is_detected_by_just_its_readers_and_each_read_takes_time(program):
    each_word = np.eye(len(program.words), dtype=bool)
    reads = program.reads(EVERY_INPUT, program.words, each_word[0] & False)
    np.testing.assert_array_equal(np.isnan([run(program, program.words, broken=own) for own in each_word]), reads)
    operations = program.operations(EVERY_INPUT)
    np.testing.assert_array_equal(operations.comparisons + operations.additions, reads.sum(axis=0))
    assert reads.sum(axis=0).max() <= program.most_reads


@pytest.mark.parametrize("height", [1, 2, 3])
def test_flips_do_what_running_again_does_and_keep_to_their_bounds(program, height):
    patterns = Strikes.of(program.positions, 2).patterns
    spans = np.arange(len(program.words) - height + 1)[:, None] + np.arange(height)
    intact = run(program, program.words)
    expected = np.array([[run(program, flipped(program, span, pattern)) for pattern in patterns] for span in spans])

    flags = np.zeros((len(spans), len(patterns) + 1, len(intact)), np.int32)
    found = np.zeros(flags.shape) + intact
    what = range(program.block_count) if height == 1 else spans
    effects = program.flip_effects if height == 1 else program.joint_flip_effects
    for changed, _ in effects(what, patterns, EVERY_INPUT, np.arange(len(intact)), flags):
        found.reshape(-1, len(intact))[changed.flips, changed.rows] = changed.sums
    found[flags > 0] = np.nan
    np.testing.assert_array_equal(found[:, :-1], expected)

    bounds = (program.flip_bounds if height == 1 else program.joint_flip_bounds)(what, patterns)
    moves = np.abs(expected - intact)
    assert (np.nan_to_num(moves).max(axis=2) <= bounds.move).all()
    assert bounds.can_flag[np.isnan(moves).any(axis=2)].all()
    low, high = bounds.after[..., None]
    assert ((low <= expected) & (expected <= high))[moves > 0].all()
    assert bounds.is_read[flags[:, -1].any(axis=1)].all()


def test_padding_is_shown_to_be_masked_and_a_stray_walk_into_a_set_word_is_detected():
    program = random_program(np.random.default_rng(3), BITS, 1, 40, (2,))
    is_padding = program.fields == program.field_names.index("padding")
    bounds = program.flip_bounds(range(program.block_count), 1 << np.array(program.positions))
    assert is_padding.any()
    assert not (bounds.can_flag | (bounds.move > 0))[is_padding].any()
    for set_word in np.flatnonzero(is_padding.any(axis=1)):
        words = program.words.copy()
        words[0] = words[set_word]
        assert np.isnan(run(program, words, EVERY_INPUT[:, 2:].copy())).all()
