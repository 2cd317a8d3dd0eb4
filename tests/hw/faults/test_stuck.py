import numpy as np
import pytest

from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.bit_flip import BitFlip
from noisyvote_hw.faults.drift import Drift
from noisyvote_hw.faults.stuck_at import StuckAt
from noisyvote_hw.faults.stuck_bit import StuckBit
from noisyvote_hw.formats.fixed import Fixed
from noisyvote_hw.formats.floating import Floating
from noisyvote_hw.signal.effect import HardwareSummary
from support.hardware import hardware, send

BYTE, EVERY_BYTE = Fixed(bits=8, fraction_bits=0), np.arange(-128, 128).astype(np.int8)


def test_a_stuck_node_sends_its_value_even_out_of_range():
    system = hardware([[1, 2, 3], [4, 5, 6]], word=BYTE, faults=[StuckAt(value=1000.5, nodes=[1])])
    words, counts = send(system, 6, width=4)
    assert words.tolist() == [[1, 2, 3] * 2, [1000.5] * 6]
    assert counts["faults.stuck_at"]["injected"] == 6
    np.testing.assert_array_equal(system.distribution().mean, words[:, :3])


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("bit", range(8))
def test_a_stuck_bit_acts_as_on_twos_complement_integers(bit, level):
    system = hardware([EVERY_BYTE], word=BYTE, faults=[StuckBit(bit=bit, level=level)])
    mask = np.uint8(1 << bit).view(np.int8)
    expected = EVERY_BYTE | mask if level else EVERY_BYTE & ~mask
    words, counts = send(system, 256, width=100)
    assert words[0].tolist() == system.distribution().mean[0].tolist() == expected.tolist()
    assert counts["faults.stuck_bit"]["injected"] == 128


def test_a_stuck_exponent_bit_loses_the_words_it_makes_infinite_for_good():
    held = StuckBit(bit=14, level=1)
    system = hardware([[1, 0.25, 2]], word=Floating(), faults=[held])
    words, counts = send(system, 3)
    np.testing.assert_array_equal(words, [[np.nan, 0.25 * 2**16, 2]])
    assert counts["faults.stuck_bit"]["non_finite"] == 1
    assert system.distribution().erasures_intractable
    words, counts = send(hardware([[1, 2]], word=Floating(), faults=[held, StuckAt(value=5)]), 2)
    np.testing.assert_array_equal(words, [[np.nan, 5]])
    assert counts["faults.stuck_at"]["injected"] == 1


def test_losses_have_no_closed_form_when_floats_drift_into_a_stuck_bit():
    system = hardware([[0.25]], word=Floating(), faults=[Drift(offset_per_s=100), StuckBit(bit=14, level=1)])
    assert np.isnan(send(system, 20)[0]).any()
    assert system.distribution().erasures_intractable


@pytest.mark.parametrize(
    ("fault", "word_bits", "message"),
    [
        (StuckBit(bit=8, level=1), 8, "bits 0 to 7"),
        (StuckBit(bit=0, level=1), None, "add a format"),
        (BitFlip(rate=0.1), None, "add a format"),
    ],
)
def test_a_bit_that_does_not_exist_is_refused(fault, word_bits, message):
    with pytest.raises(InputError, match=message):
        fault.check(HardwareSummary(1, word_bits, False, None, False, 1000, 1, None))
