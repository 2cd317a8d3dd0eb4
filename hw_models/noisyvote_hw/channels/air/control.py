"""Power control: from the amplitudes of the nodes' paths to the weights of their words in the receiver's estimate."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Floats
from noisyvote_hw.channels.air.programme import solve
from noisyvote_hw.errors import InputError


class Setting(NamedTuple):
    """How the nodes and the receiver are set in each of some blocks of fades."""

    weights: Floats  # of the standardised words in the estimate, (nodes, blocks)
    scales: Floats  # the receiver's factor on what it gets, (blocks,)

    def powers(self, amplitudes: Floats) -> Floats:
        """Each node's squared gain, (nodes, blocks), over paths with these amplitudes."""
        return np.asarray(np.square(self.weights / (np.where(self.scales > 0, self.scales, 1) * amplitudes)))


class PowerControl(ABC):
    """A policy that sets the nodes' gains and the receiver's scale."""

    @abstractmethod
    def setting(self, amplitudes: Floats, own_variances: Floats) -> Setting:
        """The setting for paths whose amplitudes are taken to be these, (nodes, blocks).

        `own_variances` are those of the relative error in each amplitude.
        """


@dataclass(frozen=True, eq=False)
class Inversion(PowerControl):
    """Truncated channel inversion: a node arrives at a set amplitude if it can, and else stays silent."""

    weights: Floats  # of the standardised words in the ensemble's own rule
    power: float
    threshold: float

    def setting(self, amplitudes: Floats, own_variances: Floats) -> Setting:
        scale = float(np.sqrt(np.square(self.weights).mean() / self.threshold))
        weights = self.weights[:, None]
        can_arrive = scale * amplitudes * self.power**0.5 >= weights * (1 - 1e-12)
        return Setting(weights * can_arrive, np.full(amplitudes.shape[1], scale))


@dataclass(eq=False)
class LeastSquares(PowerControl):
    """The setting with the least mean squared error of the result, on the training rows."""

    covariance: Floats  # of the standardised words
    cross: Floats  # their covariance with the result
    power: Floats  # each node's limit; 0 for one whose word never varies
    variance: float  # of the noise
    _last: tuple[Floats, Floats, Setting] | None = field(default=None, repr=False)

    def setting(self, amplitudes: Floats, own_variances: Floats) -> Setting:
        """The last answer is kept, as all classes meet the same fades."""
        last = self._last
        if last and np.array_equal(last[0], amplitudes) and np.array_equal(last[1], own_variances):
            return last[2]
        limits = np.ascontiguousarray(amplitudes.T * np.sqrt(self.power / self.variance))
        found = solve(self.covariance, self.cross, limits, np.ascontiguousarray(own_variances.T)).T.copy()
        if not np.isfinite(found).all():
            cause = "the optimal power control of over_the_air cannot be solved for these words at this SNR"
            raise InputError(f"{cause}; raise its variance, or use `policy: inversion`", "channels")
        setting = Setting(found[:-1], found[-1] / self.variance**0.5)
        self._last = amplitudes, own_variances, setting
        return setting
