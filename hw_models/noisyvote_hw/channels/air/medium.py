"""The medium of summation over the air."""

from dataclasses import dataclass

import numpy as np

from noisyvote_hw.base import Floats
from noisyvote_hw.channels.air.control import PowerControl
from noisyvote_hw.signal.distribution import WordDistribution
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
    largest_sum: float  # of the weights' sizes with their typical errors, over a sample of the fades
    fades: bool
    spread: Floats  # the covariance of the standardised words' weights over that sample, (nodes, nodes)
    fourth_moment: float  # the most that the fades and the noise add to one training row, on average
    precision: float  # the share of the error that they add, to which the sample gives it

    def distribution(self, sent: WordDistribution) -> WordDistribution:
        """Under fading each block has its own weights, whose spread adds an error that is not Gaussian."""
        observed = super().distribution(sent)
        if not self.fades:
            return observed
        words = sent.with_lost_words_as(self.silent_words)
        spread = self.spread / np.outer(self.deviations, self.deviations)
        centred = words.mean - self.silent_words[:, None]
        observed.variance += (centred * (spread @ centred)).sum(axis=0) + np.diag(spread) @ words.variance
        observed.variance += (spread * words.gaussian).sum()
        observed.fourth_cumulant += self.fourth_moment
        observed.precision = self.precision
        if self.missed.any():
            observed.mark_values_intractable("errors in the estimated fades move the weights in the sum over the air")
        return observed

    @property
    def amplification(self) -> float:
        return self.largest_sum

    @property
    def planned_power(self) -> float:
        return self.mean_power
