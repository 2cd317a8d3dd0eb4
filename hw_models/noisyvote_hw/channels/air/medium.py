"""The medium of summation over the air."""

from dataclasses import dataclass

from noisyvote_hw.base import Floats
from noisyvote_hw.channels.air.control import PowerControl
from noisyvote_hw.signal.medium import Superposition


@dataclass(frozen=True, eq=False)
class AirSum(Superposition):
    """One observation, the receiver's estimate. Its `weights` are means over the fades, and `silent_words` the means.

    The channel adds the noise, and what each block's own weights change.
    """

    control: PowerControl
    deviations: Floats  # by which each node divides its centred word
    paths: Floats  # the amplitude of each node's path, at a fade of 1
    missed: Floats  # the mean squared error of each node's estimate of its fade
    noise: float  # the variance that the channel adds to the observation, as a mean over the fades
    mean_power: float  # of one word of all nodes, on the training rows
    largest_sum: float  # of the weights' sizes, over a sample of the fades
    fades: bool

    @property
    def amplification(self) -> float:
        return self.largest_sum

    @property
    def planned_power(self) -> float:
        return self.mean_power
