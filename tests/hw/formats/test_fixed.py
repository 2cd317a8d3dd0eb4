import numpy as np
import pytest
from apytypes import APyFixedArray, OverflowMode, QuantizationMode
from hypothesis import given, settings
from hypothesis import strategies as st

import noisyvote
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.formats.fixed import Fixed
from support.scenarios import recorded
from support.trials import received, run_one_trial

ROUNDINGS = {
    "nearest_even": QuantizationMode.TIES_EVEN,
    "nearest_away": QuantizationMode.TIES_AWAY,
    "nearest_up": QuantizationMode.TIES_POS,
    "floor": QuantizationMode.TO_NEG,
    "ceiling": QuantizationMode.TO_POS,
    "toward_zero": QuantizationMode.TO_ZERO,
}
OVERFLOWS = {"saturate": OverflowMode.SAT, "wrap": OverflowMode.WRAP}


def sent(values, **keys):
    values = np.array([values], float)
    return quantise(Fixed(**keys).codec(values), values)


@pytest.mark.parametrize("overflow", OVERFLOWS)
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(("bits", "fraction"), [(1, 0), (2, 1), (8, 4), (8, -3), (5, 9), (16, 15), (32, 12)])
def test_words_equal_apytypes(bits, fraction, rounding, overflow):
    ties = np.concatenate([np.arange(1, 12), 2**bits + np.arange(-1, 4), [2 ** (bits + 3) + 1]]) / 2
    spread = np.random.default_rng(1).uniform(0, 2.0**bits, 300)
    steps = np.concatenate([[0], ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), spread])
    values, nodes = np.concatenate([steps, -steps]) * 2.0**-fraction, np.zeros(2 * len(steps), np.int64)
    exact = APyFixedArray.from_float(values, int_bits=64, frac_bits=96)
    rounded = exact.cast(int_bits=64, frac_bits=fraction, quantization=ROUNDINGS[rounding])
    patterns = rounded.cast(bits=bits, frac_bits=fraction, overflow=OVERFLOWS[overflow]).to_bits()
    expected = APyFixedArray(patterns, bits=bits, frac_bits=fraction)  # the cast's own to_numpy misses a wrap

    codec = Fixed(bits=bits, fraction_bits=fraction, rounding=rounding, overflow=overflow).codec(values[None])
    codes, overflowed = codec.encode(values, nodes)
    assert codes.tolist() == patterns
    np.testing.assert_array_equal(codec.decode(codes, nodes), expected.to_numpy())
    np.testing.assert_array_equal(overflowed, expected.to_numpy() != rounded.to_numpy())


@pytest.mark.parametrize(("overflow", "expected"), [("saturate", 7.9375), ("wrap", 4)])
def test_100_in_a_word_that_ends_at_7_9(overflow, expected):
    words, overflowed = sent([100], bits=8, fraction_bits=4, overflow=overflow)
    assert (words.item(), overflowed.item()) == (expected, True)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_an_infinity_saturates(rounding):
    words, overflowed = sent([np.inf, -np.inf], bits=8, fraction_bits=0, rounding=rounding)
    assert words.tolist() == [[127, -128]]
    assert overflowed.all()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e30, 1e30).filter(lambda x: abs(x) > 1e-30), min_size=1), st.integers(2, 32))
def test_the_chosen_step_is_the_finest_at_which_all_outputs_fit(values, bits):
    step = Fixed(bits=bits).codec(np.array([values])).steps[0]
    fits = [
        -(2 ** (bits - 1)) * s <= min(values) and max(values) <= (2 ** (bits - 1) - 1) * s for s in (step, step / 2)
    ]
    assert fits == [True, False]


def test_an_output_just_past_a_range_gets_the_next():
    assert not sent([np.nextafter(-(2.0**30), -np.inf)], bits=8, rounding="floor")[1].any()


def test_outputs_that_are_all_zero_have_a_range_of_one():
    assert Fixed(bits=8).codec(np.zeros((1, 3))).steps.tolist() == [1 / 128]


def test_ranges_and_word_lengths_of_each_nodes_own():
    outputs = np.array([[-1, 0.5], [-8, 3]])
    assert Fixed(bits=4).codec(outputs).steps.tolist() == [1, 1]
    assert Fixed(bits=4, range="per_node").codec(outputs).steps.tolist() == [1 / 8, 1]
    assert Fixed(bits=8, fraction_bits=4).codec(outputs, np.array([8, 5])).steps.tolist() == [1 / 16, 1 / 2]


@pytest.mark.parametrize(("overflow", "sent"), [("saturate", 7.9375), ("wrap", 4)])
def test_overflow_is_as_asked_and_is_counted(overflow, sent, tmp_path):
    word = {"kind": "fixed", "bits": 8, "fraction_bits": 4, "overflow": overflow}
    scenario = recorded(tmp_path, [[100], [1]], [100, 1], "regression", 1000, format=word)
    assert received(scenario)[0, :2].tolist() == [sent, 1]
    assert run_one_trial(scenario).counts["nodes.overflows"] == 500
    assert any("overflowed" in warning for warning in noisyvote.run(scenario, workers=1).warnings)
