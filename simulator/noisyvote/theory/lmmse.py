"""The linear minimum mean squared error (LMMSE) receiver, and its loss when nodes are dead.

Let C be the second moments of the words, c their moments with the score that is wanted, and N the covariance of the
noise on the words that arrived. The receiver's weights on those words are α = P c, with P = (C + N)⁻¹. If the nodes S
die as well, they become α - P[:, S] P[S, S]⁻¹ α[S], so that one inverse serves every set of deaths.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy

from noisyvote.theory import Floats
from noisyvote.theory.classification import normal_hazard
from noisyvote.theory.worst_case import Sets

_RIDGE = 1e-9  # C's diagonal is raised by this fraction, so that C is invertible even if two nodes are identical
_FAINTEST = 1e-40  # the precision that stands for a lost word, in units of the inverse of its second moment
_SLAB = 2**21  # the most array elements that are worked on at once, which bounds the memory


class Moments(NamedTuple):
    """The second moments of the words and of the score that the receiver estimates from them."""

    words: Floats  # C = E[word × word], (nodes, nodes), without the ridge
    cross: Floats  # c = E[word × score], (nodes,)
    score: float  # E[score²]
    ridge: Floats  # what is to be added to the diagonal of C, (nodes,)

    @classmethod
    def of(cls, words: Floats, scores: Floats, own_weights: Floats, own_shares: Floats | float = 0) -> Self:
        """Estimate the moments from `words`, (nodes, rows), and `scores`, (rows,). For an intercept, centre both first.

        The ridge shrinks the weights toward `own_weights`, which so decide whatever the rows leave open. `own_shares`
        raises the ridge: each word is taken to have a further part that no other word predicts, whose second moment is
        this fraction of the word's.
        """
        second = words @ words.T / len(scores)
        sizes = np.diag(second)
        ridge = (_RIDGE + own_shares) * np.where(sizes > 1e-20 * sizes.max(), sizes, sizes.max() or 1)
        cross = words @ scores / len(scores) + ridge * own_weights
        score = np.mean(scores**2) + ridge @ own_weights**2
        return cls(second, cross, float(score), ridge)


class Slopes(NamedTuple):
    """The cost for each set of dead nodes, and its partial derivatives."""

    costs: Floats  # (sets,)
    by_weights: Floats  # by the weights, averaged over the links' states, (sets, nodes)
    by_square: Floats  # by the mean square of the receiver's output, (sets,)


@dataclass(frozen=True, eq=False)
class SquaredError:
    """A regressor's loss: the mean squared error (MSE). Optimisers work on its *cost*, log MSE."""

    moments: Moments

    @property
    def rows(self) -> int:
        """How many rows the loss is evaluated on. The moments count as one."""
        return 1

    def slopes(self, weights: Floats, squares: Floats) -> Slopes:
        """The `Slopes` at these mean weights, (sets, nodes), and mean squares of the output, (sets,)."""
        moments = self.moments
        errors = np.maximum(moments.score - 2 * weights @ moments.cross + squares, 1e-14 * moments.score)
        return Slopes(np.log(errors), -2 * moments.cross / errors[:, None], 1 / errors)

    def loss(self, costs: Floats) -> Floats:
        """The MSE that these costs stand for."""
        return np.exp(costs)


@dataclass(frozen=True, eq=False)
class Mismatch:
    """A classifier's loss: the mean probability P that the weighted sum of a row's `margins` is negative.

    Optimisers work on its *cost*, -log(-log P), which falls like -log SNR and so is well scaled. The output is taken to
    be Gaussian about each row's mean, which is exact on links of fixed Gaussian noise.
    """

    moments: Moments
    margins: Floats

    @property
    def rows(self) -> int:
        return self.margins.shape[1]

    def slopes(self, weights: Floats, squares: Floats) -> Slopes:
        """The `Slopes` at these mean weights, (sets, nodes), and mean squares of the output, (sets,)."""
        weighted_moments = weights @ self.moments.words
        signal_squares = np.sum(weighted_moments * weights, axis=1)
        variances = np.maximum(squares - signal_squares, 1e-12 * squares + 1e-300)
        deviations = np.sqrt(variances)[:, None]
        z = weights @ self.margins / deviations
        log_tails = scipy.special.log_ndtr(-z)
        log_totals = scipy.special.logsumexp(log_tails, axis=1)
        nats = np.maximum(np.log(self.rows) - log_totals, 1e-6)  # -log P

        # The chain rule, from how fast the cost falls with each row's z.
        falls = normal_hazard(z, log_tails) * np.exp(log_tails - log_totals[:, None]) / nats[:, None]
        by_square = np.sum(falls * z, axis=1) / (2 * variances)
        by_weights = -falls @ self.margins.T / deviations - 2 * by_square[:, None] * weighted_moments
        return Slopes(-np.log(nats), by_weights, by_square)

    def loss(self, costs: Floats) -> Floats:
        """The mismatch that these costs stand for."""
        return np.exp(-np.exp(-costs))


Loss = SquaredError | Mismatch


class Receiver:
    """The LMMSE receiver on links that are in one of several equally likely states, which it knows.

    `precisions`, (states, nodes), are the inverse variances of the links' noise, and 0 for a lost word. `floor` is the
    covariance of the noise that is the same in all states.
    """

    def __init__(self, loss: Loss, floor: Floats, precisions: Floats) -> None:
        self._loss = loss
        self._cross = loss.moments.cross
        self._fixed = loss.moments.words + np.diag(loss.moments.ridge) + floor
        self._variances = 1 / np.maximum(precisions, _FAINTEST / np.diag(self._fixed))

    @cached_property
    def _inverses(self) -> Floats:
        """P = (C + N)⁻¹ in each state, (states, nodes, nodes). The matrix is inverted at a unit diagonal, for
        precision.
        """
        scales = 1 / np.sqrt(np.diag(self._fixed) + self._variances)
        outer = scales[:, :, None] * scales[:, None, :]
        nodes = np.arange(len(self._fixed))
        scaled = self._fixed * outer
        scaled[:, nodes, nodes] = 1
        return np.linalg.inv(scaled) * outer

    def costs(self, sets: Sets) -> Floats:
        """The cost with each of these sets of nodes dead, (sets,)."""
        elements_per_set = self._variances.size * (1 + sets.shape[1]) + self._loss.rows
        parts = np.array_split(sets, min(1 + len(sets) * elements_per_set // _SLAB, len(sets)))
        return np.concatenate([self._slopes(self._solved(self._cross[None], part)).costs for part in parts])

    def weights(self, sets: Sets) -> Floats:
        """The weights, averaged over the states, with each of these sets of nodes dead, (sets, nodes)."""
        return np.asarray(self._solved(self._cross[None], sets).mean(axis=0))

    def squared_error(self, dead: Sets, own_weights: Floats) -> float:
        """The mean squared error of the score with these nodes dead, less the part that the ridge alone adds."""
        moments = self._loss.moments
        weights = self._solved(self._cross[None], dead[None])[:, 0]
        with_ridge = moments.score - weights @ self._cross
        return max(float(np.mean(with_ridge - np.square(weights - own_weights) @ moments.ridge)), 0)

    def gradients(self, sets: Sets, changes: Floats) -> tuple[Floats, Floats]:
        """Each set's cost, and its derivatives, (sets, nodes), by one variable for each node, such as its power.

        `changes`, (states, nodes), are the derivatives of the precisions by those variables.
        """
        weights = self._solved(self._cross[None], sets)
        costs, by_weights, by_square = self._slopes(weights)
        by_weights = by_weights + by_square[:, None] * self._cross  # the mean square is also c · α
        return costs, self._chained(sets, weights, by_weights, changes)

    def through_weights(self, sets: Sets, by_weights: Floats, changes: Floats) -> Floats:
        """The derivatives of `gradients` for any other cost, given its derivatives by the mean weights."""
        return self._chained(sets, self._solved(self._cross[None], sets), by_weights, changes)

    def _chained(self, sets: Sets, weights: Floats, by_weights: Floats, changes: Floats) -> Floats:
        """The chain rule from the weights to the precisions. As dα = -P dN α, it takes one more product with P."""
        adjoints = self._solved(by_weights, sets)
        return np.asarray(np.einsum("msn,msn,mn->sn", adjoints, weights, changes * self._variances**2) / len(weights))

    def _slopes(self, weights: Floats) -> Slopes:
        """The loss's `Slopes` for the weights in each state, (states, sets, nodes)."""
        squares = np.einsum("msn,msn->s", weights @ self._fixed + weights * self._variances[:, None], weights)
        return self._loss.slopes(weights.mean(axis=0), squares / len(weights))

    def _solved(self, sides: Floats, sets: Sets) -> Floats:
        """Solve (C + N) x = side on the nodes that each set leaves alive. x is (states, sets, nodes), and 0 for the
        dead.

        `sides` is (sets, nodes), or (1, nodes) if all sets have the same. The formula is at the top of this module.
        """
        inverses = self._inverses
        each_set = np.arange(len(sets))[:, None]
        all_alive = np.broadcast_to(sides @ inverses, (len(inverses), len(sets), len(self._cross)))
        dead_blocks = inverses[:, sets[:, :, None], sets[:, None, :]]  # P[S, S]
        removed = np.zeros(all_alive.shape)
        removed[:, each_set, sets] = np.linalg.solve(dead_blocks, all_alive[:, each_set, sets, None])[..., 0]
        solutions = all_alive - removed @ inverses
        solutions[:, each_set, sets] = 0
        return solutions
