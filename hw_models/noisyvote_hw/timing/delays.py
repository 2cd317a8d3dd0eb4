"""How long a node takes to compute, or a link to carry a word."""

from typing import Annotated

import numpy as np
import scipy
from pydantic import Field

from noisyvote_hw.base import Bits, Floats, Ints, Kind, Singles, kernel, wide_vectors
from noisyvote_hw.random import draws
from noisyvote_hw.signal import NEVER, TICKS_PER_S

MeanSeconds = Annotated[float, Field(ge=0, le=1e6)]

# Adding this to a smaller float rounds it, and leaves the integer in the low bits. A conversion would not vectorise.
_WHOLE = 2.0**52
_WHOLE_BITS = int(np.float64(_WHOLE).view(np.int64))


class Delay(Kind):
    """A distribution of compute or link delays: the mean times a random factor whose own mean is 1."""

    package = "noisyvote_hw.timing"
    mean_s: MeanSeconds | tuple[MeanSeconds, ...] = Field(description="Mean seconds: one number, or one per node.")

    def factors(self, keys: Bits, start: int, stop: int) -> Floats | Singles:
        """Draw the random factors for the inferences `start` to `stop`, (nodes, inferences)."""
        raise NotImplementedError

    def chance_above(self, factor: Floats) -> Floats:
        """The survival function of the random factor: the probability that it exceeds each of these values."""
        raise NotImplementedError

    def means_s(self, size: int) -> Floats:
        """The mean delay of each of `size` nodes, in seconds."""
        return np.broadcast_to(np.asarray(self.mean_s, float), size)

    def ticks(self, means_s: Floats, keys: Bits, start: int, stop: int) -> Ints:
        """Draw the delays, in ticks, of nodes with these mean delays, (nodes, inferences)."""
        return _ticks(self.factors(keys, start, stop), means_s * TICKS_PER_S)


class Constant(Delay):
    """The delay always equals its mean."""

    kind: str = "constant"

    def factors(self, keys: Bits, start: int, stop: int) -> Floats:
        return np.ones((len(keys), stop - start))

    def chance_above(self, factor: Floats) -> Floats:
        return np.where(factor < 1, 1.0, 0.0)

    def ticks(self, means_s: Floats, keys: Bits, start: int, stop: int) -> Ints:
        return np.repeat(np.rint(means_s * TICKS_PER_S).astype(np.int64)[:, None], stop - start, axis=1)


class Exponential(Delay):
    """The delay is exponentially distributed (memoryless), as in an M/M/1 queue."""

    kind: str = "exponential"

    def factors(self, keys: Bits, start: int, stop: int) -> Singles:
        return draws.exponentials(keys, start, stop)

    def chance_above(self, factor: Floats) -> Floats:
        return np.exp(-factor)


class Uniform(Delay):
    """The delay is uniformly distributed about its mean."""

    kind: str = "uniform"
    jitter: float = Field(1, gt=0, le=1, description="The largest deviation from the mean, as a fraction of the mean.")

    def factors(self, keys: Bits, start: int, stop: int) -> Floats:
        return 1 + self.jitter * (2 * draws.uniforms(keys, start, stop) - 1)

    def chance_above(self, factor: Floats) -> Floats:
        return np.clip((1 + self.jitter - factor) / (2 * self.jitter), 0, 1)


class Lognormal(Delay):
    """The delay is lognormal, with a long right tail such as stragglers cause."""

    kind: str = "lognormal"
    sigma: float = Field(
        1,
        gt=0,
        le=3,
        description="Standard deviation of the delay's logarithm. At 1, one delay in 100 is over six times the mean.",
    )

    def factors(self, keys: Bits, start: int, stop: int) -> Floats:
        return np.exp(self.sigma * draws.normals(keys, start, stop).astype(float) - self.sigma**2 / 2)

    def chance_above(self, factor: Floats) -> Floats:
        return scipy.special.ndtr(-(np.log(np.maximum(factor, 1e-300)) + self.sigma**2 / 2) / self.sigma)


@kernel
def _ticks(factors: Floats | Singles, means: Floats) -> Ints:
    """Multiply the factors by each node's mean in ticks, saturating at NEVER so that a long tail cannot overflow."""
    wide_vectors()
    delays = np.empty(factors.shape, np.int64)
    for k in range(len(means)):
        row, shifted, factor, mean = delays[k], delays[k].view(np.float64), factors[k], means[k]
        for i in range(len(row)):
            shifted[i] = factor[i] * mean + _WHOLE
        combined = 0
        for i in range(len(row)):
            row[i] -= _WHOLE_BITS
            combined |= row[i]
        for i in range(len(row) if combined >> 52 else 0):
            if row[i] >> 52:
                row[i] = np.rint(min(factor[i] * mean, float(NEVER)))
    return delays
