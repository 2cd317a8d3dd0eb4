import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote_hw.memory.core import SoftwareCore
from noisyvote_hw.programs.trees.layout import LEAF_AT
from support.forests import copied, grown, packed

FITTED, ROWS = grown([2], rows=40)
events = st.one_of(st.integers(1, 100), st.tuples(st.integers(0, 6), st.sampled_from([0, 3, 32, 42, 56])), st.none())


@pytest.mark.parametrize("protection", ["none", "parity", "secded"])
@settings(derandomize=True, deadline=None)
@given(history=st.lists(events, min_size=10, max_size=40))
def test_outputs_follow_any_history_of_runs_flips_and_scrubs(protection, history):
    image, inputs = packed([copied(FITTED[0])], ROWS, protection=protection)
    core, intact, now = SoftwareCore(image, inputs), image.words.copy(), 0
    stored = intact.copy()
    for event in history:
        if event is None:
            core.scrub()
            stored = intact.copy()
        elif isinstance(event, tuple):
            core.flip(event[0], 1 << event[1])
            stored[event[0]] ^= np.uint64(1 << event[1])
        else:
            rows, outputs = inputs[np.arange(now, now + event) % len(inputs)], core.outputs(now, now + event)
            values = image.outputs(rows) if outputs is None else np.resize(outputs.values, event)
            np.testing.assert_array_equal(values, image.outputs(rows, stored))
            now += event
    np.testing.assert_array_equal(image.words, intact)


def test_a_masked_upset_leaves_the_intact_outputs():
    core = SoftwareCore(*packed([copied(FITTED[0])], ROWS, protection="secded"))
    core.flip(0, 1 << LEAF_AT)
    assert core.outputs(0, 100) is None
    core.flip(0, 1)
    assert np.isnan(core.outputs(100, 200).values).all()
