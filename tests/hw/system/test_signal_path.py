"""A tile may list its few changed words, or hold all its words in an array. No result may depend on which."""

from itertools import pairwise

import numpy as np
import pytest

from noisyvote_hw.channels.awgn import Awgn
from noisyvote_hw.faults.bit_flip import BitFlip
from noisyvote_hw.formats.fixed import Fixed
from noisyvote_hw.signal import Window
from noisyvote_hw.system.power import PowerMeter
from noisyvote_hw.system.signal_path import carry
from support.hardware import hardware, signal_path

OUTPUTS = np.random.default_rng(0).uniform(-1, 1, (3, 77))
EDGES = 5, 70, 2500, 2501, 6000
FLIPS = BitFlip(rate=0.01)
CASES = {
    "one fault": {"faults": [FLIPS]},
    "two faults": {"faults": [FLIPS, BitFlip(rate=0.02, label="more", nodes=[2, 0])]},
    "noise": {"channels": [Awgn(variance=0.3)]},
    "a fault and noise": {"faults": [FLIPS], "channels": [Awgn(variance=0.3)]},
    "noise on some links": {"faults": [FLIPS], "channels": [Awgn(variance=0.3, nodes=[0, 2])]},
    "a node that is off": {"faults": [FLIPS], "channels": [Awgn(variance=0.3)], "gains": [1, 0, 2]},
}


def sent(system, is_written_out):
    """The words that arrive, and the totals of a power meter."""
    path, meter, words = signal_path(system), PowerMeter(system, EDGES[0], EDGES[-1]), []
    for start, stop in pairwise(EDGES):
        tile = path.nominal_tile(start, stop)
        tile.buffer.fill(np.nan)  # as an earlier tile may have left it
        if is_written_out:
            assert not tile.deviation.any()
        carry([path], [tile], Window(start, stop, 1e6, None), meter=meter)
        words.append(tile.words(np.arange(system.size)))
    return np.hstack(words), meter.totals()


@pytest.mark.parametrize("case", CASES)
def test_listed_words_give_the_same_bits_as_an_array(case):
    system = hardware(OUTPUTS, word=Fixed(bits=6), **CASES[case])
    (listed, listed_totals), (written, written_totals) = sent(system, False), sent(system, True)
    assert np.isfinite(listed).all()
    np.testing.assert_array_equal(listed, written)
    assert listed_totals == written_totals


@pytest.mark.parametrize("is_written_out", [False, True])
def test_the_power_is_the_sum_of_the_squared_words(is_written_out):
    words, totals = sent(hardware(OUTPUTS, word=Fixed(bits=6), faults=[FLIPS], gains=[1, 3, 2]), is_written_out)
    assert totals.analog_power == pytest.approx(np.square(words).sum(axis=1) @ [1, 9, 4], rel=1e-12)
