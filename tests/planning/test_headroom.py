"""With memory, the default word and the combiner's samples hold whatever an intact node can send."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor

from noisyvote_hw.formats.base import quantise
from support.injections import on_rows
from support.trials import prepare_trial

SWITCHES = np.array(list(product((0.0, 1.0), repeat=8)))


def calm_design(word, **keys):
    """A model that adds up its switches, and its outputs on all settings. Its table has only the mildest ones."""
    targets = (SWITCHES - 0.5) @ [100, 101, 102, 103, 104, 105, 106, 107]
    model = GradientBoostingRegressor(n_estimators=8, max_depth=1, learning_rate=1, init="zero")
    model.fit(pd.DataFrame(SWITCHES).add_prefix("x"), targets)
    calm = (SWITCHES[:, ::2].sum(axis=1) == 2) & (SWITCHES[:, 1::2].sum(axis=1) == 2)
    keys = {"combiners": [{"kind": "native", "fixed_point": True}], "memory": {"bits": 12}, "format": word, **keys}
    keys["ensemble"] = {"kind": "imported", "model": model, "nodes": 2}
    prepared = prepare_trial(on_rows(SWITCHES[calm], targets[calm], "regression", **keys))
    design = prepared.design
    outputs = np.array([image.outputs(design.coder(SWITCHES)) for image in design.images])
    assert np.abs(outputs).max() > 50 * np.abs(prepared.hardware.outputs).max()
    return design, outputs


@pytest.mark.parametrize("rounding", ["nearest_even", "nearest_away", "floor", "ceiling"])
@pytest.mark.parametrize(
    ("word", "allocation"),
    [
        ({"bits": 5}, None),
        ({"bits": 5, "range": "per_node"}, None),
        ({}, {"total_bits": 9, "bits": "equal"}),
        ({}, {"total_bits": 9, "bits": "importance"}),
    ],
)
def test_no_input_overflows_a_default_word_and_no_bit_is_wasted(word, allocation, rounding):
    design, outputs = calm_design({"kind": "fixed", "rounding": rounding, **word}, allocation=allocation)
    assert not quantise(design.codec, outputs)[1].any()
    assert (np.abs(outputs).max(axis=1) > design.codec.steps * (2.0 ** (design.codec.bits - 1) - 1) / 2).all()


@pytest.mark.parametrize("input_bits", [None, 6])
@pytest.mark.parametrize(
    "word", [None, "fixed", "float", {"kind": "fixed", "bits": 8, "fraction_bits": 0, "overflow": "wrap"}]
)
def test_no_intact_word_saturates_a_sample(word, input_bits):
    design, outputs = calm_design(word, combiners=[{"kind": "native", "fixed_point": {"input_bits": input_bits}}])
    words, grid = quantise(design.codec, outputs)[0], design.rules[0].grid
    assert np.abs(grid.samples(words) * grid.step - words).max() <= grid.step / 2
