import json

import numpy as np
import pytest
from apytypes import APyFloatArray, QuantizationMode

import noisyvote
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.formats.floating import Floating
from support.scenarios import recorded
from support.trials import run_one_trial


def codec(**keys):
    return Floating(**keys).codec(np.zeros((1, 1)))


def node_zero(array):
    return np.zeros(len(array), np.int64)


def awkward(exponent_bits, mantissa_bits):
    """Exact values, ties and their neighbours, from below the subnormals to past the largest."""
    rng, reach = np.random.default_rng(1), 2 ** (exponent_bits - 1)
    exponents = np.arange(-reach - mantissa_bits - 2, reach + 2)[:, None]
    halves = np.append(rng.integers(2 ** (mantissa_bits + 1), size=30), [0, 2 ** (mantissa_bits + 1) - 1])
    ties = np.ldexp(1 + halves / 2 ** (mantissa_bits + 1), exponents).ravel()
    sizes = np.concatenate([[0, 1e308], ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    return np.concatenate([sizes, -sizes])


def test_every_float16_pattern_means_what_it_does_to_numpy():
    codes = np.arange(2**16)
    expected = codes.astype(np.uint16).view(np.float16).astype(float)
    np.testing.assert_array_equal(
        codec().decode(codes, node_zero(codes)), np.where(np.isinf(expected), np.nan, expected)
    )


@pytest.mark.parametrize(("layout", "kind", "pattern"), [((5, 10), "f2", "u2"), ((8, 23), "f4", "u4")])
def test_words_equal_numpy(layout, kind, pattern):
    values = np.append(awkward(*layout), [np.inf, -np.inf])
    codes, overflowed = codec(exponent_bits=layout[0], mantissa_bits=layout[1]).encode(values, node_zero(values))
    with np.errstate(over="ignore"):
        expected = values.astype(kind)
    np.testing.assert_array_equal(codes, expected.view(pattern))
    np.testing.assert_array_equal(overflowed, np.isinf(expected))


@pytest.mark.parametrize("layout", [(8, 7), (5, 2), (4, 3), (2, 1), (3, 12)])
def test_words_equal_apytypes(layout):
    values, ours = awkward(*layout), codec(exponent_bits=layout[0], mantissa_bits=layout[1])
    expected = APyFloatArray.from_float(values, 11, 52).cast(*layout, quantization=QuantizationMode.TIES_EVEN)
    codes, _ = ours.encode(values, node_zero(values))
    assert codes.tolist() == expected.to_bits()
    numbers = APyFloatArray.from_bits(expected.to_bits(), *layout).to_numpy()  # the cast's own misses a carry
    np.testing.assert_array_equal(ours.decode(codes, node_zero(codes)), np.where(np.isinf(numbers), np.nan, numbers))


def test_saturation_gives_the_largest_number():
    words, overflowed = quantise(codec(overflow="saturate"), np.array([[65519, 65520, -1e9, np.inf]]))
    assert words.tolist() == [[65504, 65504, -65504, 65504]]
    assert overflowed.tolist() == [[False, True, True, True]]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_flipped_exponents_poison_nothing(task, tmp_path):
    outputs = np.random.default_rng(1).normal(size=(50, 4))
    scenario = recorded(
        tmp_path, outputs, np.sign(outputs[:, 0]), task, 5000, 2, combiners=["native", "median", "guarded"]
    )
    scenario["format"] = {"kind": "float", "exponent_bits": 8, "mantissa_bits": 7}
    scenario["faults"] = [{"kind": "bit_flip", "rate": 0.1}]
    table = noisyvote.run(scenario, workers=1, out=tmp_path / "out").results
    assert np.isfinite(table.value).all()
    assert table[table.metric.isin(["mismatch", "error", "unanswered", "silent"])].value.between(0, 1).all()
    assert run_one_trial(scenario).counts["faults.bit_flip.non_finite"] > 0
    json.loads((tmp_path / "out" / "run.json").read_text(), parse_constant=pytest.fail)
