"""Coded float32 inputs go the way that the exact trees send the numbers which they stand for."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor

import noisyvote
from noisyvote.models.trees.thresholds import below_in_float32
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.coder import FixedCoding, InputCoder, InputMap
from noisyvote_hw.programs.trees.cuts import coded
from noisyvote_hw.programs.trees.packing import pack
from support.forests import stump
from support.injections import on_rows
from support.trials import prepare_trial

both_codings = pytest.mark.parametrize("by_rank", [True, False], ids=["rank", "fixed"])


def built(thresholds, training, by_rank, bits=16, ends=(np.nan, np.nan), unbounded=False):
    """The coding of stumps on one input, and a function that says which values go left, (values, thresholds)."""
    rows, ranges = (np.array(numbers, float)[:, None] for numbers in (training, ends))
    coding, trees = coded(list(map(stump, thresholds)), rows, ranges, bits, by_rank, unbounded)
    images = [Image.of(pack([tree], coding, 1, bits)) for tree in trees]

    def goes_left(values):
        inputs = InputCoder(InputMap(), coding)(np.array(values, float)[:, None])
        return np.column_stack([image.outputs(inputs) < 0 for image in images])

    return coding, goes_left


def is_exact(thresholds, training, values, by_rank, **keys):
    return np.array_equal(
        built(thresholds, training, by_rank, **keys)[1](values), np.less_equal.outer(values, thresholds)
    )


@both_codings
@pytest.mark.parametrize("bits", [12, 16, 32])
def test_decimals_that_training_never_showed_go_their_own_way(by_rank, bits):
    """The thresholds are on the decimals, a rounding error to either side, between them, and as XGBoost has them."""
    decimals = np.arange(-300, 300) / 100
    on = decimals[100:500:7]
    near = [on, *(np.nextafter(on, side) for side in (-9, 9)), on + 0.005, below_in_float32(on.astype(np.float32))]
    assert is_exact(np.concatenate(near), [0.1, 0.2], [*decimals, -1e30, 1e30], by_rank, bits=bits)


@both_codings
def test_training_rows_outweigh_the_simplest_number(by_rank):
    sevenths = np.arange(50) / 7
    assert is_exact([*sevenths, *np.nextafter(sevenths[1:], 0)], sevenths, sevenths, by_rank)


def test_in_a_column_of_float32s_each_stands_for_itself():
    singles = (np.arange(1, 50) / 10).astype(np.float32).astype(float)
    assert is_exact([*singles, *np.arange(1, 50) / 10], singles[:2], singles, by_rank=True)


@both_codings
@pytest.mark.parametrize("huge", [1e300, np.finfo(float).max, float(np.finfo(np.float32).max)])
def test_a_threshold_that_parts_the_gaps_from_all_numbers_costs_no_precision(by_rank, huge):
    numbers = [-1e30, 1, 2, 1e30]
    assert is_exact([-huge, 1.5, huge], [1, 2, np.inf], [-np.inf, *numbers, np.inf], by_rank, bits=4, unbounded=True)
    assert is_exact([-huge, 1.5, huge], [1, 2], numbers, by_rank, bits=4)


def test_whole_numbers_that_fill_the_word_keep_a_code_each():
    pixels = np.arange(256.0)
    thresholds = [0.5, 254.5, *below_in_float32(np.array([1, 255], np.float32))]
    assert built(thresholds, pixels, by_rank=False, bits=8)[0].step == 1
    assert is_exact(thresholds, pixels, [-1, *pixels, 256], by_rank=False, bits=8)


def test_a_threshold_at_the_end_of_a_full_word_gets_a_spare_code():
    assert is_exact([14.0], [0, 14], [13, 14, 15, 99], by_rank=False, bits=4)
    assert is_exact([15.0], [0, 15], [0, 14, 15, 99], by_rank=False, bits=4)
    assert is_exact([np.nextafter(0, -1)], [0, 15], [-99, 0, 15], by_rank=False, bits=4)


def test_the_steps_span_the_declared_range():
    coding, _ = built([1.5], [1, 2], by_rank=False, bits=8, ends=(-100, 100))
    assert (coding.origin, coding.step) == (-100, 1)


@settings(derandomize=True, deadline=None)
@given(*[st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=6)] * 2, st.integers(2, 32), st.booleans())
def test_fixed_codes_misplace_nothing_that_is_over_a_step_from_the_threshold(thresholds, training, bits, unbounded):
    coding, goes_left = built(
        thresholds, training, by_rank=False, bits=bits + unbounded * (bits < 32), unbounded=unbounded
    )
    values = np.array([*training, *thresholds, -1e30, 1e30])
    wrong = goes_left(values) != np.less_equal.outer(values, thresholds)
    blur = coding.step + 2 * np.spacing(np.abs(thresholds).astype(np.float32))
    assert (np.abs(np.subtract.outer(values, thresholds)) <= blur)[wrong].all()


def test_a_wide_code_is_rounded_once():
    coding = FixedCoding(np.array([-(2.0**31)]), np.ones(1), 2**32 - 1)
    value = float(np.nextafter(np.float32(0.5), np.float32(1)))
    assert coding.inputs(np.array([[value]])).item() == round(Fraction(value) + 2**31)


@pytest.mark.parametrize("inputs", ["rank", "fixed"])
def test_new_rows_reach_the_leaves_of_a_library_that_compares_in_float64(inputs):
    rng = np.random.default_rng(0)
    rows = rng.normal(20, 1, (3000, 2)).round(2)
    rows[rng.random(rows.shape) < 0.05] = np.nan
    targets = np.nan_to_num(rows, nan=30) @ [1, -1]
    model = HistGradientBoostingRegressor(max_iter=10).fit(pd.DataFrame(rows).add_prefix("x"), targets)
    keys = {"ensemble": {"kind": "imported", "model": model, "nodes": 1}, "memory": {"bits": 24, "inputs": inputs}}
    scenario = on_rows(rows, targets, "regression", combiners=["native"], **keys)
    scenario["data"] |= {"train_fraction": 0.005, "evaluate_on": "test"}
    prepared = prepare_trial(scenario)
    expected = model.predict(pd.DataFrame(prepared.model.split.evaluation.features).add_prefix("x"))
    assert prepared.hardware.outputs[0] + prepared.model.ensemble.base == pytest.approx(expected, abs=1e-5)


def test_rows_that_float32_cannot_tell_apart_share_a_leaf():
    hertz = 2.4e9 + np.arange(-100.0, 100)
    keys = {"ensemble": {"kind": "real_adaboost", "size": 1}, "combiners": ["native"]}
    scenario = on_rows(hertz[:, None], hertz > 2.4e9 + 20, "classification", **keys)
    assert len(np.unique(prepare_trial(scenario).hardware.outputs)) == 2
    prepared = prepare_trial(scenario | {"memory": {"bits": 16}})
    assert len(np.unique(prepared.hardware.outputs)) == 1
    assert prepared.record.wrong_leaves == 79


def test_a_number_that_float32_takes_for_a_gap_is_refused():
    keys = {"ensemble": {"kind": "bagging", "size": 1}, "combiners": ["native"]}
    scenario = on_rows([[1], [2], [-999.00001]], [1, 2, 3], "regression", **keys)
    scenario["data"]["missing"] = [-999]
    prepare_trial(scenario)
    with pytest.raises(noisyvote.InputError, match="'x0' holds a number that float32 cannot tell from a marker"):
        prepare_trial(scenario | {"memory": {"bits": 16}})
