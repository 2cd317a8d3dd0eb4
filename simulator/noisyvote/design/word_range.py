"""The words that a combiner in fixed point must be able to take."""

import numpy as np

from noisyvote.combiners import Evidence
from noisyvote.combiners.fixed_point.samples import WordRange
from noisyvote_hw.formats.fixed import FixedCodec
from noisyvote_hw.system.hardware import HardwareSystem

_DEVIATIONS = 6  # of the links' noise, which one word in 500 million passes


def word_range(hardware: HardwareSystem, evidence: Evidence) -> WordRange:
    """The range of the live nodes' words, from their format or their memory, and from the training rows."""
    usual = float(np.abs(hardware.of_live(hardware.nominal.words)).max())
    if deviation := float(np.sqrt(np.diag(evidence.noise).max())):
        usual = 2 * usual + _DEVIATIONS * deviation  # a fade that is not equalised can also magnify a word
    codec, live = hardware.codec, hardware.live
    if isinstance(codec, FixedCodec):
        return WordRange(
            usual, float(np.ldexp(codec.steps, codec.bits - 1)[live].max()), float(codec.steps[live].min())
        )
    if codec is None and hardware.images:
        programs = [system.images[node].program for system in hardware.by_class for node in live]
        reach = max(program.sum_limit * program.step for program in programs)
        return WordRange(usual, reach, min(program.step for program in programs))
    return WordRange(usual)
