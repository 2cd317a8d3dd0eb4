"""The proposal for Gaussian noise with many classes, where the class with the largest weighted sum is chosen.

The decision changes only if another class, a *rival*, overtakes the leading one. So for each set of weights there is a
component that picks a rival, favouring the nearest, and shifts the mean of the noise on the two classes' words to the
point at which their sums are equal.
"""

import numpy as np

from noisyvote_hw.base import Floats
from noisyvote_hw.importance.mixture import Draw, Mixture
from noisyvote_hw.importance.noise import FARTHEST, Boundaries
from noisyvote_hw.random import draws


class _Race:
    """The component for one set of weights: each class's weighted sum, and the noise that would change the leader.

    `words` and `deviations` are (classes, nodes, inferences). `NoiseProposal.draw` describes the other arguments.
    """

    def __init__(self, weights: Floats, words: Floats, deviations: Floats, shared: Floats, scales: Floats) -> None:
        used = np.reshape(weights, (len(weights), -1)) * ~np.isnan(words[0])
        common = np.broadcast_to(shared.T @ (used * scales), (len(words), shared.shape[1], words.shape[2]))
        self.slopes = np.concatenate([used * deviations, common], axis=1)  # d(sum) / d(each standard normal)
        sums = np.einsum("nw,knw->kw", used, np.nan_to_num(words))
        variances = np.einsum("knw,knw->kw", self.slopes, self.slopes)
        self.leader = sums.argmax(axis=0), np.arange(sums.shape[1])
        gaps = sums[self.leader] - sums
        variances = variances[self.leader] + variances  # of the gaps
        is_near = gaps**2 < FARTHEST**2 * variances
        is_near[self.leader] = False
        self.tilts = np.where(is_near, gaps, 0) / np.where(is_near, variances, 1)
        self._exponents = self.tilts * gaps / 2
        logs = np.where(is_near, -self._exponents, -(FARTHEST**2))
        self._log_chances = logs - np.logaddexp.reduce(logs)

    def shift(self, z: Floats, columns: np.ndarray, uniforms: Floats) -> None:
        """In the inferences `columns`, pick a rival by `uniforms` and shift the standard normal `z` in place."""
        passed = np.exp(self._log_chances[:, columns]).cumsum(axis=0)[:-1] < uniforms
        rivals = passed.sum(axis=0)
        leaders = self.leader[0][columns]
        tilts = self.tilts[rivals, columns][:, None]
        z[rivals, :, columns] += tilts * self.slopes[rivals, :, columns]
        z[leaders, :, columns] -= tilts * self.slopes[leaders, :, columns]

    def log_ratio(self, z: Floats) -> Floats:
        """The logarithm of this component's density at `z` over the true one."""
        noise = np.einsum("knw,knw->kw", self.slopes, z)
        return np.logaddexp.reduce(self._log_chances + self.tilts * (noise - noise[self.leader]) - self._exponents)


class RivalProposal(Mixture):
    """`NoiseProposal` for many classes. Each class's words have noise of their own, shared factors included."""

    def __init__(self, boundaries: Boundaries) -> None:
        self._weights = boundaries.sums[:, :-1]
        super().__init__(1 + len(self._weights) + len(boundaries.varying))

    def draw(
        self,
        rng: np.random.Generator,
        words: Floats,
        own: Floats,
        shared: Floats,
        scales: Floats,
        varying: Floats,
        is_pilot: bool,
    ) -> tuple[Floats, Draw]:
        """Draw the noise for these words, (classes, nodes, inferences), and its weights, as `NoiseProposal` does."""
        classes, nodes, width = words.shape
        deviations = own * scales
        keys = rng.integers(2**64, size=classes * (nodes + shared.shape[1]), dtype=np.uint64)
        z = draws.normals(keys, 0, width).astype(float).reshape(classes, -1, width)
        components = self.choose(rng, width)
        races = [_Race(weights, words, deviations, shared, scales) for weights in (*self._weights, *varying)]
        for component, race in enumerate(races, 1):
            columns = np.flatnonzero(components == component)
            race.shift(z, columns, rng.random(len(columns)))
        logs = np.array([np.zeros(width), *(race.log_ratio(z) for race in races)])
        return z[:, :nodes] * deviations + scales * (shared @ z[:, nodes:]), self.weigh(logs, is_pilot)
