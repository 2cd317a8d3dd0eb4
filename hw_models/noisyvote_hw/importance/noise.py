"""The proposal for Gaussian noise. It is drawn last, so it can aim at the decision that the other effects have left.

Noise is in units of each link's standard deviation. Within a component, each node's noise is a mixture of two parts.

| Component | What it does | Whose failures it covers |
|---|---|---|
| One for each weighted sum | Shifts all nodes along the weights, to the boundary | A linear combiner's, exactly |
| Crossings | Takes some words, the nearest first, just past 0 or to about 0 | A vote's or a median's |
| Common shifts | Shifts most nodes by the mean of the words | A trimmed mean's |
| Wider noise | Widens all nodes' noise somewhat, or a few nodes' by far | Any other rule's |
| Learned | Shifts each node as in the pilot's failures, or any few by much and the rest by less | Any other rule's |
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from noisyvote_hw.base import Floats, Ints, inlined, kernel
from noisyvote_hw.importance.mixture import Draw, Mixture
from noisyvote_hw.random import draws
from noisyvote_hw.signal.tile import Tile

# A "width" is the standard deviation of the proposed noise. This special value stands for an exponential tail that
# begins at the shift, in place of a Gaussian about it.
_TAIL = 0.0
# For each crossing component: the share of the other nodes that cross 0, beyond the fewest that turn a vote; a width.
_CROSSINGS = ((0.0, _TAIL), (0.0, 1.0), (0.6, 1.0))
_COMMON_SHIFTS = (0.6, 0.8)  # the probability that each node is shifted
_WIDER = ((1.0, 1.5), (1.0, 2.5), (0.0, 6.0))  # the probability for each node (0 for about one node), and the width
_OTHERS = len(_CROSSINGS) + len(_COMMON_SHIFTS) + len(_WIDER) + 2  # components for nonlinear rules; two are learned
FARTHEST = 38.0  # standard deviations, beyond which a Gaussian's tail is 0 in float64
_FARTHEST_EACH = 28.0  # the largest shift of one node of many
_LARGEST_LOG = 450.0  # the limit on one node's log density ratio
_LANE_WORDS = 1024  # how many words are worked on at once
# A component's `parameters` are (3, nodes, inferences). With probability _CHANCE a node's noise has the mean _SHIFT and
# the component's width. Otherwise it has the mean _REST and width 1.
_CHANCE, _SHIFT, _REST = range(3)


class Boundaries(NamedTuple):
    """The decision boundaries of the combiners, at which the proposals aim."""

    sums: Floats  # (sums, nodes + 1): the weights and the intercept of each sum whose sign is a decision
    has_others: bool  # whether some combiner is nonlinear, such as a vote
    varying: tuple[Callable[[Tile], Floats], ...] = ()  # for sums whose weights, (nodes, inferences), follow the fades

    def weights_in(self, tile: Tile) -> Floats:
        """The weights of the varying sums, (sums, nodes, inferences)."""
        return np.reshape([own(tile) for own in self.varying], (-1, self.sums.shape[1] - 1, tile.width))


class NoiseProposal(Mixture):
    """A proposal for Gaussian noise that is independent on each link, plus any factors that the links share."""

    def __init__(self, boundaries: Boundaries) -> None:
        self._boundaries = boundaries
        self._shifts = np.zeros(boundaries.sums.shape[1] - 1)  # of each node, toward the other class
        self._two_levels = np.array([0.25, 1.5, 0.5])  # a chance, and two shifts as shares of the mean word
        super().__init__(1 + len(boundaries.sums) + len(boundaries.varying) + _OTHERS * boundaries.has_others)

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
        """Draw the noise for these words, (nodes, inferences), and its weights.

        The noise is `scales` × (`own` × z + `shared` @ u), where z and u are truly standard normal. `own` holds each
        link's standard deviation, `scales` the effect of its fades, and `shared` the factor loadings, (nodes, factors).
        `varying` comes from `Boundaries.weights_in`.
        """
        components = self.choose(rng, words.shape[1])
        deviations = own * scales
        size = len(words) + shared.shape[1]
        normal_keys, uniform_keys = rng.integers(2**64, size=(2, size), dtype=np.uint64)
        z = draws.normals(normal_keys, 0, words.shape[1]).astype(float)
        uniforms = draws.uniforms(uniform_keys, 0, words.shape[1] if self._boundaries.has_others else 0)
        aims = self._boundaries.sums, self._shifts, self._two_levels
        means, logs = _draw(
            components, z, uniforms, (words, deviations, scales), shared, aims, varying, len(self.shares)
        )
        z, u = z[: len(words)], z[len(words) :]
        details: tuple[Floats, ...] = ()
        if is_pilot:
            toward_other_class = z * -np.sign(means)
            share_of_mean_word = z * deviations / -np.where(means == 0, np.inf, means)
            details = toward_other_class, share_of_mean_word
        shared_noise = scales * (shared @ u) if len(u) else 0
        return z * deviations + shared_noise, self.weigh(logs, is_pilot, *details)

    def learn(self, drawn: list[tuple[Draw, Floats]]) -> None:
        """Update the shares, and fit the two learned components to the noise in the pilot's failures."""
        super().learn(drawn)
        weights = np.hstack([importance[:-1].sum(axis=0) for _, importance in drawn])
        if not (self._boundaries.has_others and weights.any()):
            return
        toward, moved = (np.hstack([draw.details[at] for draw, _ in drawn])[:, weights > 0] for at in range(2))
        weights = weights[weights > 0] / weights.sum()
        self._shifts = toward @ weights
        self._two_levels = _two_means(moved, np.broadcast_to(weights, moved.shape))
        self.try_out([-2, -1])


def _two_means(values: Floats, weights: Floats) -> Floats:
    """Split weighted values into two clusters. Returns the upper one's share, its mean, and the lower one's mean."""
    middle = upper = lower = np.average(values, weights=weights)
    share = 0.5
    for _ in range(10):
        above = weights * (values > middle)
        share = above.sum() / weights.sum()
        if not 0 < share < 1 - 1e-9:
            return np.array([0.5, middle, middle])
        upper = np.average(values, weights=above)
        lower = np.average(values, weights=weights - above)
        middle = (upper + lower) / 2
    return np.array([share, upper, lower])


@kernel
def _draw(
    components: Ints,
    z: Floats,
    uniforms: Floats,
    signal: tuple[Floats, ...],
    shared: Floats,
    aims: tuple[Floats, ...],
    varying: Floats,
    count: int,
) -> tuple[Floats, Floats]:
    """Turn the standard normal `z` into each inference's draw from its component, a few inferences at a time.

    Returns each inference's mean word, if that is needed, and the log density ratios, (components, inferences).
    """
    (size, width), (sums, learned, two_levels) = z.shape, aims
    first, lanes = 1 + len(sums) + len(varying), max(_LANE_WORDS // size, 16)
    means, logs = np.zeros(width), np.zeros((count, width))
    parameters, widths = np.zeros((count, 3, size, lanes)), np.ones(count)
    parameters[:, _CHANCE] = 1
    for k in range(len(_CROSSINGS) * (count > first)):
        parameters[first + k, _CHANCE], widths[first + k] = 0, _CROSSINGS[k][1]
    for k in range(len(_WIDER) * (count > first)):
        parameters[-3 - k, _CHANCE], widths[-3 - k] = _WIDER[k][0] or min(1.5 / size, 0.5), _WIDER[k][1]
    for start in range(0, width, lanes):
        stop = min(start + lanes, width)
        words, deviations = signal[0][:, start:stop].copy(), signal[1][:, start:stop].copy()
        scales = signal[2][:, start:stop].copy()
        for k in range(len(sums)):
            _to_boundary(sums[k], words, deviations, scales, shared, parameters[1 + k, _SHIFT])
        for k in range(len(varying)):  # with the weights put into the words, it is their plain sum
            weights, shifts = varying[k, :, start:stop], parameters[1 + len(sums) + k, _SHIFT]
            plain = np.ones(size + 1)
            plain[size] = 0
            _to_boundary(plain, weights * words, weights * deviations, weights * scales, shared, shifts)
        if count > first:
            _crossings(words, deviations, parameters[first:])
            own_means = _shifts(words, deviations, learned, two_levels, parameters[first + len(_CROSSINGS) :])
            for i in range(start, stop):
                means[i] = own_means[i - start]
        for i in range(start, stop):
            c = components[i]
            for t in range(size if c else 0):
                chance, shift = parameters[c, _CHANCE, t, i - start], parameters[c, _SHIFT, t, i - start]
                if chance < 1 and uniforms[t, i] >= chance:
                    z[t, i] += parameters[c, _REST, t, i - start]
                elif widths[c] == _TAIL:
                    z[t, i] = shift - np.sign(shift) * np.log(uniforms[t, i] / chance) / _tail_rate(shift)
                else:
                    z[t, i] = shift + widths[c] * z[t, i]
        drawn = z[:, start:stop].copy()
        for k in range(1, count):
            is_mixed = k >= first and parameters[k, _CHANCE].min() < 1
            _log_ratio(drawn, parameters[k], widths[k], is_mixed, logs[k, start:stop])
    return means, logs


@inlined
def _tail_rate(shift: float) -> float:
    """The rate of the exponential that is nearest to a Gaussian's tail beyond this point (Robert, 1995)."""
    return (abs(shift) + np.sqrt(shift * shift + 4)) / 2


@inlined
def _exp(x: float) -> float:
    """The exponential to ten digits, in a form that vectorises."""
    x = min(max(x, -700.0), _LARGEST_LOG)
    rounded = x * np.log2(np.e) + 1.5 * 2.0**52  # its lowest bits now hold the nearest whole power of 2
    r = x - (rounded - 1.5 * 2.0**52) * np.log(2)
    series = 1 + r * (
        1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r / 40320))))))
    )
    return series * np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)


@kernel
def _to_boundary(
    weights: Floats, words: Floats, deviations: Floats, scales: Floats, shared: Floats, shifts: Floats
) -> None:
    """Fill `shifts` with the most likely noise at which the weighted sum of the words that arrived is 0.

    The last of `weights` is the intercept. The shift is 0 where the boundary is more than `FARTHEST` away.
    """
    nodes, count = words.shape
    totals, variances = np.full(count, weights[-1]), np.zeros(count)
    shifts[nodes:] = 0
    for t in range(nodes):
        weight = weights[t]
        for i in range(count):
            arrived = words[t, i] == words[t, i]
            totals[i] += weight * (words[t, i] if arrived else 0.0)
            shifts[t, i] = weight * deviations[t, i] * arrived
        for j in range(shared.shape[1]):
            for i in range(count):
                shifts[nodes + j, i] += weight * scales[t, i] * shared[t, j] * (words[t, i] == words[t, i])
    for t in range(len(shifts)):
        for i in range(count):
            variances[i] += shifts[t, i] ** 2
    for i in range(count):
        totals[i] = -totals[i] / variances[i] if totals[i] ** 2 < FARTHEST**2 * variances[i] else 0.0
    for t in range(len(shifts)):
        for i in range(count):
            shifts[t, i] *= totals[i]


@kernel
def _crossings(words: Floats, deviations: Floats, parameters: Floats) -> None:
    """Fill in the parameters of the components in which words of the majority cross 0, the nearest most often."""
    nodes, count = words.shape
    leads, ordered = np.zeros(count), np.empty(nodes)
    lasts, odds = np.zeros((len(_CROSSINGS), count)), np.ones((len(_CROSSINGS), count))
    for t in range(nodes):
        for i in range(count):
            leads[i] += (words[t, i] > 0) * 1.0 - (words[t, i] < 0)
    for t in range(nodes):
        for i in range(count):
            ahead = words[t, i] if leads[i] >= 0 else -words[t, i]
            can_cross = (ahead > 0) & (ahead < _FARTHEST_EACH * deviations[t, i])
            parameters[0, _SHIFT, t, i] = -words[t, i] / deviations[t, i] if can_cross else 0.0
    for i in range(count):
        able = 0
        for t in range(nodes):  # an insertion sort of the squared distances
            square = parameters[0, _SHIFT, t, i] * parameters[0, _SHIFT, t, i]
            if square > 0:
                at, able = able, able + 1
                while at and ordered[at - 1] > square:
                    ordered[at], at = ordered[at - 1], at - 1
                ordered[at] = square
        fewest = min(max(int(abs(leads[i]) + 1) // 2, 1), able)
        for k in range(len(_CROSSINGS) * (able > 0)):
            lasts[k, i] = ordered[fewest - 1 + int(_CROSSINGS[k][0] * (able - fewest) + 0.5)]
            odds[k, i] = (1 + 3 * _CROSSINGS[k][0]) * (fewest + 0.5) / (able - fewest + 0.5)  # of a node like the last
    for k in range(len(_CROSSINGS)):
        for t in range(nodes):
            shifts, own, chances, last, odd = (
                parameters[0, _SHIFT, t],
                parameters[k, _SHIFT, t],
                parameters[k, _CHANCE, t],
                lasts[k],
                odds[k],
            )
            for i in range(count if k else 0):
                own[i] = shifts[i]
            for i in range(count):
                chances[i] = (shifts[i] != 0) * odd[i] / (odd[i] + _exp((shifts[i] * shifts[i] - last[i]) / 2))


@kernel
def _shifts(words: Floats, deviations: Floats, learned: Floats, two_levels: Floats, parameters: Floats) -> Floats:
    """Fill in the parameters of the common shifts and the learned components, and return each mean word."""
    nodes, count = words.shape
    means, arrived, shifts = np.zeros(count), np.zeros(count), np.empty(count)
    for t in range(nodes):
        for i in range(count):
            means[i] += words[t, i] if words[t, i] == words[t, i] else 0.0
            arrived[i] += words[t, i] == words[t, i]
    means /= np.maximum(arrived, 1)
    for t in range(nodes):
        for i in range(count):
            can_move = (words[t, i] == words[t, i]) & (abs(means[i]) < _FARTHEST_EACH / 2 * deviations[t, i])
            shifts[i] = -means[i] / deviations[t, i] if can_move else 0.0
        for k, chance in enumerate(_COMMON_SHIFTS):
            _fill(parameters[k, _CHANCE, t], shifts, 0.0, chance)
            _fill(parameters[k, _SHIFT, t], shifts, 1.0, 0.0)
        _fill(parameters[-1, _CHANCE, t], shifts, 0.0, two_levels[0])
        _fill(parameters[-1, _SHIFT, t], shifts, two_levels[1], 0.0)
        _fill(parameters[-1, _REST, t], shifts, two_levels[2], 0.0)
        toward, own = learned[t], parameters[-2, _SHIFT, t]
        for i in range(count):
            own[i] = -toward if means[i] >= 0 else toward
    return means


@inlined
def _fill(target: Any, values: Any, factor: float, constant: float) -> None:
    for i in range(len(values)):
        target[i] = factor * values[i] + constant


@kernel
def _log_ratio(z: Floats, parameters: Floats, width: float, is_mixed: bool, logs: Floats) -> None:
    """Add to `logs` the logarithm of one component's density at `z` over the true one.

    `is_mixed` says whether any node's `_CHANCE` is below 1.
    """
    products, raised = np.ones(len(logs)), np.empty(len(logs))
    log_width, per_width = (np.log(width), 1 / width) if width != _TAIL else (0.0, 0.0)
    for t in range(len(z)):
        x, chances, shifts, rests = z[t], parameters[_CHANCE, t], parameters[_SHIFT, t], parameters[_REST, t]
        if width == _TAIL:
            for i in range(len(x)):
                beyond, rate = x[i] - shifts[i] if shifts[i] > 0 else shifts[i] - x[i], _tail_rate(shifts[i])
                raised[i] = (beyond >= 0) * rate * (2 * np.pi) ** 0.5 * _exp(x[i] * x[i] / 2 - rate * beyond)
        else:
            for i in range(len(x)):
                scaled = (x[i] - shifts[i]) * per_width
                raised[i] = (x[i] * x[i] - scaled * scaled) / 2 - log_width
            if not is_mixed:
                for i in range(len(x)):
                    logs[i] += raised[i]
                continue
            for i in range(len(x)):
                raised[i] = _exp(raised[i])
        if rests.any():
            for i in range(len(x)):
                products[i] *= chances[i] * raised[i] + (1 - chances[i]) * _exp(rests[i] * (x[i] - rests[i] / 2))
        else:
            for i in range(len(x)):
                products[i] *= chances[i] * raised[i] + (1 - chances[i])
        extremes = 0
        for i in range(len(x)):
            extremes += (products[i] > 1e100) | (products[i] < 1e-100)
        for i in range(len(x) if extremes else 0):
            logs[i], products[i] = logs[i] + np.log(products[i]), 1.0
    for i in range(len(logs) * (is_mixed or width == _TAIL)):
        logs[i] += np.log(products[i])
