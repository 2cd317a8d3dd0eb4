import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote_hw.programs.coder import DerivedInput, FixedCoding
from noisyvote_hw.programs.trees.packing import fit_coding, threshold_codes
from support.forests import stump
from support.scenarios import recorded
from support.trials import received

numbers = st.lists(st.floats(-1e9, 1e9, width=32), min_size=1, max_size=15)


def goes_left(coding, values, thresholds):
    """Whether each value goes left at each threshold, (values, thresholds)."""
    codes = threshold_codes(coding, np.zeros(len(thresholds), np.int64), np.array(thresholds))
    return coding.inputs(np.array(values)[:, None]) <= codes


@settings(derandomize=True, deadline=None)
@given(numbers, numbers)
def test_ranks_compare_as_the_numbers_do(values, thresholds):
    values = [*values, *thresholds, *np.nextafter(thresholds, np.inf)]
    coding = fit_coding(list(map(stump, thresholds)), np.zeros((1, 1)), bits=4)
    np.testing.assert_array_equal(goes_left(coding, values, thresholds), np.less_equal.outer(values, thresholds))


def test_thresholds_past_what_a_word_can_rank_move_to_the_nearest_kept():
    thresholds, values = np.arange(30.0), np.arange(-1, 31) + 0.5
    coding = fit_coding(list(map(stump, thresholds)), np.zeros((1, 1)), bits=2)
    nearest = np.array([5, 15, 25])[np.digitize(thresholds, [10, 20])]
    assert coding.inputs(values[:, None]).max() == 3
    np.testing.assert_array_equal(goes_left(coding, values, thresholds), np.less_equal.outer(values, nearest))


@settings(derandomize=True, deadline=None)
@given(numbers, st.integers(2, 32))
def test_fixed_codes_misplace_only_values_within_half_a_step_of_a_threshold(values, bits):
    coding = FixedCoding.fit(np.array(values)[:, None], bits)
    wrong = goes_left(coding, values, values) != np.less_equal.outer(values, values)
    assert (np.abs(np.subtract.outer(values, values))[wrong] <= coding.step / 2).all()
    assert np.ptp(values) == 0 or coding.step <= 4 * np.ptp(values) / (2**bits - 1)


def test_fixed_codes_saturate_outside_the_training_range():
    coding = FixedCoding.fit(np.array([[0.0], [255]]), 8)
    assert coding.inputs(np.array([[-1e300], [1], [2], [1e300]])).ravel().tolist() == [0, 1, 2, 255]


def test_both_ends_of_a_blank_range_are_gaps_and_the_next_numbers_are_not():
    below, above = np.nextafter([-1, 2], [-np.inf, np.inf])
    values = DerivedInput(0, gap=np.inf, blank=(-1, 2)).values(np.array([[below], [-1], [np.nan], [2], [above]]))
    assert values.tolist() == [below, np.inf, np.inf, np.inf, above]


def test_a_threshold_between_two_codes_keeps_them_apart(tmp_path):
    """The inputs 0 to 3 fill a word of two bits, so the threshold 1.5 has no code of its own."""
    scenario = recorded(tmp_path, [[0], [1], [2], [3]], [-1, -1, 1, 1], "classification", 4)
    scenario |= {"ensemble": {"kind": "real_adaboost", "size": 1}, "memory": {"bits": 2, "inputs": "fixed"}}
    assert np.sign(received(scenario)).tolist() == [[-1, -1, 1, 1]]
