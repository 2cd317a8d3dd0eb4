"""The integer kernels against TensorFlow Lite Micro, and against a plain reference under damage."""

import numpy as np
import pytest

from noisyvote_hw.programs.networks.graph import Operator
from support.networks import int8_outputs, random_program, reference_outputs
from support.tflite_files import micro_outputs

INTACT = np.zeros(1, bool)


def random_codes(program, rng, rows):
    return rng.integers(256, size=(rows, program.features)).astype(np.uint32)


def test_random_graphs_give_exactly_the_outputs_of_tensorflow_lite_micro(tmp_path):
    pytest.importorskip("tflite_micro")
    met = set()
    for seed in range(300):
        content, program = random_program(seed, tmp_path)
        codes = random_codes(program, np.random.default_rng(seed), 37)
        due = micro_outputs(content, (codes.astype(int) - 128).astype(np.int8)).reshape(len(codes), -1)
        assert np.array_equal(int8_outputs(program, program.run(codes, program.words, INTACT)), due), seed
        met |= {step.operator for step in program.graph.steps}
    assert met == set(Operator) - {Operator.REORDER}  # which only ONNX needs


@pytest.mark.parametrize("seed", range(30))
def test_damaged_words_give_the_outputs_of_the_plain_reference(seed, tmp_path):
    rng = np.random.default_rng(seed)
    _, program = random_program(seed, tmp_path, bias_bits=32 if seed % 2 else None)
    codes = random_codes(program, rng, 5)
    for chance in (0, 0.003, 0.5):
        damage = (rng.random((len(program.words), 32)) < chance) @ (1 << np.arange(32))
        words = program.words ^ damage.astype(np.uint64)
        found = int8_outputs(program, program.run(codes, words, INTACT))
        assert np.array_equal(found, reference_outputs(program.graph, words, codes))
        sums = program.run(codes, words, INTACT)
        assert program.sum_range[0] <= sums.min() <= sums.max() <= program.sum_range[1]


@pytest.mark.parametrize("seed", range(40))
def test_the_fast_flips_equal_running_each_damaged_network(seed, tmp_path):
    rng = np.random.default_rng(seed)
    _, program = random_program(seed, tmp_path)
    codes, height = random_codes(program, rng, 35), 1 + seed % 2
    firsts = np.unique([*rng.integers(len(program.words) - 1, size=8), *program.bank_starts[1:-1] - 1])
    spans = firsts[:, None] + np.arange(height)
    patterns = np.array([*(1 << np.arange(0, 32, 3)), 0x180, 0x80010001, 0xFFFFFFFF])
    intact = program.run(codes, program.words, INTACT).reshape(-1, len(codes))

    found = np.tile(intact.T, (len(spans) * (len(patterns) + 1), 1, 1))
    flags = np.zeros((len(spans), len(patterns) + 1, 1), np.int32)
    for (flips, rows, sums, outcomes), _ in program.joint_flip_effects(spans, patterns, codes, 0 * codes[:, 0], flags):
        found[flips, rows[outcomes]] = sums.reshape(len(intact), -1).T[outcomes]

    moves = program.joint_flip_bounds(spans, patterns).move
    for place, index in np.ndindex(moves.shape):
        words = program.words.copy()
        words[spans[place]] ^= np.uint64(patterns[index])
        due = program.run(codes, words, INTACT).reshape(intact.shape)
        assert np.array_equal(found[place * (len(patterns) + 1) + index], due.T)
        assert np.abs(due - intact).max() <= moves[place, index]
    assert flags.sum() == flags[:, -1].sum() == len(spans) * len(codes)
