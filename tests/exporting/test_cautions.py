"""The export's warnings on words that overflow, and on RTL that cannot be built or was not judged."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor

from noisyvote.exporting.cautions import cautions
from noisyvote.exporting.design import ExportedDesign
from noisyvote.scenario.loading.study import load
from support.scenarios import trees

FIXED = [{"kind": "native", "fixed_point": True}]


def said(scenario, overrides=None):
    return list(map(str, cautions(ExportedDesign.of(load(scenario, overrides)))))


def additive(size, word):
    """A model of `size` times the sum of five switches, and a table in which two or three of them are on."""
    switches = pd.DataFrame(np.arange(32)[:, None] >> np.arange(5) & 1, columns=list("abcde"))
    model = GradientBoostingRegressor(n_estimators=5, max_depth=1, learning_rate=1, init="zero")
    table = switches.assign(y=size * (switches.sum(axis=1) - 2.5))
    model.fit(switches, table.y)
    seen = pd.concat([table[switches.sum(axis=1).isin([2, 3])]] * 5)
    return {
        "data": {"table": seen, "target": "y", "task": "regression"},
        "ensemble": {"kind": "imported", "model": model, "nodes": 1},
        "memory": {"bits": 16},
        "format": word,
        "combiners": FIXED,
        "run": {"trials": 1},
    }


def test_a_sum_that_the_table_never_shows_is_warned_of_and_the_remedy_is_the_shortest_word():
    scenario = additive(1, {"kind": "fixed", "bits": 8, "fraction_bits": 7})
    (warning,) = said(scenario)
    assert "between -2.5 and 2.5" in warning
    assert "0 of 20 evaluation rows" in warning
    remedy = {path: int(value) for path, value in re.findall(r"--set ([\w.]+)=(-?\d+)", warning)}
    assert remedy == {"format.bits": 10, "format.fraction_bits": 7}
    assert said(scenario, remedy) == []
    assert said(scenario, remedy | {"format.bits": 9})
    assert "20 of 20 evaluation rows" in said(scenario, {"format.fraction_bits": 9})[0]


@pytest.mark.parametrize(
    ("word", "count"), [({"kind": "float"}, 1), ({"kind": "float", "exponent_bits": 6}, 0), ("sign", 0), (None, 0)]
)
def test_the_other_formats_are_warned_of_only_if_they_can_overflow(word, count):
    assert sum("may overflow" in warning for warning in said(additive(30_000, word))) == count


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"memory": {"protection": "tmr"}, "size": 80}, "do not fit one iCE40 HX8K"),
        ({"memory": {}, "size": 20}, "about 61 whole block RAMs"),  # two for each image of 17 to 32 bits a word
        ({"memory": {"scrub_every_s": 1e-5}}, "cannot be built"),
        ({"memory": {}, "timing": {"deadline_s": 1}}, "times the walks alone"),
        ({"memory": {}, "sites": [{"kind": "rtl", "fit_per_mbit": 1}]}, "4 walkers and a combiner"),
    ],
)
def test_an_fpga_design_is_warned_of_what_one_chip_cannot_be(keys, words):
    assert words in said(trees(preset="ice40_hx8k", combiners=FIXED, **keys))[-1]
    assert (words in " ".join(said(trees(combiners=FIXED, **keys)))) == ("sites" in keys)
    assert said(trees(preset="ice40_hx8k", combiners=FIXED, memory={"scrub_every_s": 1})) == []
