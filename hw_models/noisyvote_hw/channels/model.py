"""The model of the links that planners and combiners read: their noise and losses, as functions of the gain.

Planners read one description of each link: as functions of its gain, the chance of a loss, and the slope, offset and
noise of the words that arrive. A channel's values belong to links, and move with them under `links: best`.

| In the scenario | In the description |
|---|---|
| `awgn`, `impulsive`, `measured` | Noise that falls with g² |
| `fading` | That noise times the mean of 1/a², with a² no lower than -20 dB. If it is not equalised, a slope and more
  noise |
| `path_loss` | A factor on the gain |
| `erasure`, `burst`, outages, gaps in `measured`, a deadline without a queue | Losses that no gain helps |
| `digital` | Its closed forms at each gain, over the fades |
| A plug-in channel | A pilot of 8,192 inferences at every 3 dB of gain |
| Faults, with `gains.calibrate` | The words and losses of a pilot run. A node that is always dead is switched off |

A link with the noise N that loses a share p of its words counts as the steady noise (N + pS) / (1 - p), where S is the
mean square error of replacing a word. That is an approximation, so `joint` makes several designs and keeps the best.

`check` and the report warn of what a planner does not allow for: faults without `calibrate`, a plug-in's rare errors, a
channel's onset and end, several wrong bits in a floating-point word, and deadlines that are missed in a queue or on a
device. `optimal`, `joint` and `links: best` refuse correlated links.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, slabs
from noisyvote_hw.channels.response import LinkResponse, ResponseCurve
from noisyvote_hw.signal.fades import STEADY, FadeStates, stacked_states

_LEAST_AMPLITUDE = 1e-40  # stands for a gain of 0, and keeps the noise finite
_LEAST_ARRIVING = 1e-12  # a floor on the probability of arrival, so that one can condition on it


@dataclass(eq=False)
class LinkModel:
    """What each node's link does to its words. Each channel adds its own part, in `Channel.model`.

    An analog link sends a word as an amplitude, and adds noise to it. A digital link sends its bits, and is described
    by a `ResponseCurve`, as is a plug-in channel that has been measured.

    Gains are given as (nodes,), or as (nodes, m) for m choices at once, and results have the same shape.
    """

    means: Floats  # of each node's words on the training rows
    variances: Floats  # of each node's words on the training rows
    covariance: Floats  # of the additive noise, before fades and gains are undone, (nodes, nodes)
    magnified: Floats  # the mean factor by which equalising its fades multiplies a link's additive noise variance
    losses: Floats  # the probability of losing a word in ways that no gain can help
    self_noise: Floats  # on analog links: the variance that an error in the fade's estimate adds at a fade of 1
    saturation: Floats  # on digital links: the s for which that error reduces a gain g to g / √(1 + s g²)
    fades: list[FadeStates]  # each link's equalised fade, as the receiver estimates it
    raw_fades: list[FadeStates]  # each link's fade that is not equalised
    curves: list[tuple[Ints, ResponseCurve]] = field(default_factory=list)  # digital and measured links, by node

    @classmethod
    def perfect(cls, means: Floats, variances: Floats) -> "LinkModel":
        """Links that deliver words with these means and variances unchanged."""
        size = len(means)
        return cls(
            means,
            variances,
            covariance=np.zeros((size, size)),
            magnified=np.ones(size),
            losses=np.zeros(size),
            self_noise=np.zeros(size),
            saturation=np.zeros(size),
            fades=[STEADY] * size,
            raw_fades=[STEADY] * size,
        )

    @classmethod
    def gaussian(cls, covariance: Floats) -> "LinkModel":
        """Links that only add noise of this covariance."""
        return replace(cls.perfect(np.zeros(len(covariance)), np.ones(len(covariance))), covariance=covariance)

    @property
    def size(self) -> int:
        return len(self.means)

    @property
    def is_analog(self) -> bool:
        """Whether each link's noise falls with the square of its gain, and nothing else depends on the gain."""
        return not self.curves

    @property
    def is_correlated(self) -> bool:
        return bool(np.count_nonzero(self.covariance) > np.count_nonzero(np.diag(self.covariance)))

    @property
    def garbled(self) -> Flags:
        """Which links have bit errors, which leave most words exact and change a few by much, (nodes,)."""
        return np.isin(np.arange(self.size), [node for nodes, curve in self.curves if curve.garbles for node in nodes])

    @property
    def mean_covariance(self) -> Floats:
        """The covariance of the additive noise at gains of 1, once fades are equalised."""
        return self.covariance * np.sqrt(np.outer(self.magnified, self.magnified))

    def lose(self, nodes: Ints, chances: Floats | float) -> None:
        """Record that these nodes' words are lost with these further, independent probabilities."""
        self.losses[nodes] += (1 - self.losses[nodes]) * chances

    def of(self, nodes: Ints) -> "LinkModel":
        """The model of just these nodes' links, which are listed in rising order."""
        curves = []
        for curve_nodes, curve in self.curves:
            kept = np.flatnonzero(np.isin(curve_nodes, nodes))
            if len(kept):
                renumbered = np.searchsorted(nodes, curve_nodes[kept])
                curves.append((renumbered, curve.of(kept)))
        return LinkModel(
            self.means[nodes],
            self.variances[nodes],
            self.covariance[np.ix_(nodes, nodes)],
            self.magnified[nodes],
            self.losses[nodes],
            self.self_noise[nodes],
            self.saturation[nodes],
            [self.fades[node] for node in nodes],
            [self.raw_fades[node] for node in nodes],
            curves,
        )

    @cached_property
    def fade_states(self) -> FadeStates:
        """The states of each link's whole fade, (nodes, states). Rows are padded with states of chance 0."""
        return stacked_states([own.times(raw) for own, raw in zip(self.fades, self.raw_fades, strict=True)])

    def given(self, gains: Floats, fades: np.ndarray | None = None) -> LinkResponse:
        """The response of each word whose fade, (nodes, inferences), is known and has been divided out."""
        columns = np.maximum(np.reshape(gains, (self.size, -1)), _LEAST_AMPLITUDE)
        amplitudes = np.ones((1, 1)) if fades is None else np.maximum(fades, _LEAST_AMPLITUDE, dtype=float)
        found = self._of_curves(self._saturated(columns) * amplitudes)
        found.variance[:] += self.additive(columns) / np.square(amplitudes)
        return self._with_losses(found, np.shape(gains) if fades is None else found.loss.shape)

    def mean(self, gains: Floats) -> LinkResponse:
        """The response averaged over the fades, which is what a combiner with fixed weights meets."""
        columns = np.maximum(np.reshape(gains, (self.size, -1)), _LEAST_AMPLITUDE)
        found = self._raw_fading().then(self._mean_of_curves(self._saturated(columns)))
        found.variance[:] += self.additive(columns) * self.magnified[:, None]
        return self._with_losses(found, np.shape(gains))

    def adapted_noise(self, gains: Floats, spreads: Floats) -> Floats:
        """The constant noise variance N that is equivalent to each link, for a receiver that knows fades and losses.

        `spreads` holds s, the variance of each word given the others. Then 1 / (s + N) is the mean of 1 / (s + noise)
        over the fades, where a lost word counts as 0.
        """
        amplitudes, chances = self.fade_states
        columns = np.reshape(gains, (self.size, -1))
        spreads = np.maximum(spreads, 1e-100)[:, None]
        noise = np.empty(columns.shape)
        for k, column in enumerate(columns.T):
            found = self.given(column, amplitudes)
            # With P the mean precision, N = (1 - s P) / P. The numerator is summed from positive terms, lest it cancel.
            precisions = chances * (1 - found.loss) / (spreads + found.noise)
            numerator = (chances * found.loss + precisions * found.noise).sum(axis=1)
            noise[:, k] = numerator / np.maximum(precisions.sum(axis=1), 1e-100)
        return noise.reshape(np.shape(gains))

    def additive(self, gains: Floats) -> Floats:
        """The variance of the additive noise at a fade of 1, once these gains are undone."""
        return np.diag(self.covariance)[:, None] / np.square(gains) + self.self_noise[:, None]

    def _saturated(self, gains: Floats) -> Floats:
        """The effective gains of digital links whose fades are estimated with error."""
        return 1 / np.sqrt(gains**-2.0 + self.saturation[:, None]) if self.saturation.any() else gains

    def _with_losses(self, found: LinkResponse, shape: tuple[int, ...]) -> LinkResponse:
        """Add the losses that do not depend on the gain to a response, and reshape it."""
        found.loss[:] += (1 - found.loss) * self.losses[:, None]
        return LinkResponse(*(values.reshape(shape) for values in found))

    def _of_curves(self, amplitudes: Floats) -> LinkResponse:
        """The response of all `curves` in series, at these products of gain and fade, (nodes, any number)."""
        if len(self.curves) == 1 and len(self.curves[0][0]) == self.size:
            return self.curves[0][1].at(amplitudes)
        found = np.zeros((4, *amplitudes.shape))  # the four fields of a LinkResponse
        found[0] = 1  # a perfect link has a slope of 1
        for nodes, curve in self.curves:
            found[:, nodes] = LinkResponse(*found[:, nodes]).then(curve.at(amplitudes[nodes]))
        return LinkResponse(*found)

    def _mean_of_curves(self, gains: Floats) -> LinkResponse:
        """The response of all `curves`, averaged over the fades. A slope or offset that varies with them adds noise."""
        amplitudes, chances = stacked_states(self.fades if self.curves else [STEADY] * self.size)
        means = np.empty((4, *gains.shape))
        for some in slabs(gains.shape[1], 4 * amplitudes.size):
            levels = gains[:, some, None] * amplitudes[:, None]
            found = self._of_curves(levels.reshape(self.size, -1))
            slopes, offsets, variances, losses = (values.reshape(levels.shape) for values in found)
            # The probability of each fade state, given that the word arrives.
            arriving = chances[:, None] * np.maximum(1 - losses, _LEAST_ARRIVING)
            arriving /= arriving.sum(axis=2, keepdims=True)
            slope, offset = ((arriving * values).sum(axis=2, keepdims=True) for values in (slopes, offsets))
            variances += np.square(slopes - slope) * self.variances[:, None, None] + np.square(offsets - offset)
            variance = (arriving * variances).sum(axis=2)
            loss = (chances[:, None] * losses).sum(axis=2)
            means[:, :, some] = slope[..., 0], offset[..., 0], variance, np.minimum(loss, 1)
        return LinkResponse(*means)

    def _raw_fading(self) -> LinkResponse:
        """The response of the fades that are not equalised.

        Such a fade multiplies the whole word, its mean included.
        """
        amplitudes, chances = stacked_states(self.raw_fades)
        slope = (chances * amplitudes).sum(axis=1, keepdims=True)
        spread = (chances * np.square(amplitudes - slope)).sum(axis=1, keepdims=True)
        powers = (self.variances + np.square(self.means))[:, None]
        return LinkResponse(slope, (slope - 1) * self.means[:, None], spread * powers, np.zeros_like(slope))
