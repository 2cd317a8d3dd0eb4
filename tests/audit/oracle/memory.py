"""Stumps in node memory, and what they give when their words are struck.

A word is held here without its unused bits. The *reading* of a struck word is the mask of its data bits that are still
wrong after correction, or one more than the largest mask for a detected error. The *result* of a walk is the code of a
value, or likewise one more than the largest.
"""

from functools import lru_cache, reduce
from itertools import product

import numpy as np

from audit.oracle.formats import least_step, twos_complement

_POINTER_BITS = 2  # for three vertices
_NAMES = [number for number in range(3, 64) if number.bit_count() > 1]  # of the data bits, under SECDED
_CHECK_BITS = {"none": 0, "parity": 1, "secded": 7, "tmr": 0}
_LIKELIEST = 48  # masks of each copy that are combined under TMR: all of one strike, and most of two


class Memory:
    """The images of a model's stumps. Each has a root and two leaves."""

    def __init__(self, section, stumps, features):
        self._bits = bits = section["bits"]
        self._protection = section.get("protection", "none")
        self._features = features.shape[1]
        self._feature_bits = (self._features - 1).bit_length()
        self._positions = (*range(bits), *range(32, 32 + self._feature_bits), 42, 43, 56)
        self._leaf_flag = 1 << (len(self._positions) - 1)
        self._flagged = 2**bits

        cuts = [np.unique([s.threshold for s in stumps if s.feature == at]) for at in range(self._features)]
        self._inputs = np.column_stack([np.searchsorted(own, x) for own, x in zip(cuts, features.T, strict=True)])
        self.steps = np.array([[least_step(own, bits) for own in stump.leaves.T] for stump in stumps])
        ranks = [np.searchsorted(cuts[stump.feature], stump.threshold) for stump in stumps]
        left_child = 1 << (bits + self._feature_bits)
        self._roots = [rank | stump.feature << bits | left_child for rank, stump in zip(ranks, stumps, strict=True)]
        counts = np.rint([stump.leaves.T for stump in stumps] / self.steps[..., None]).astype(int)
        self._leaves = counts % 2**bits | self._leaf_flag  # (nodes, words, 2)
        self.values = np.append(twos_complement(bits), np.nan)  # of each result, in steps

    def outputs(self):
        """What the intact images give, (types, nodes, words)."""
        results = [self.results_by_reading(*image)[0, :, 0] for image in np.ndindex(self.steps.shape)]
        return self.values[np.transpose(results)].reshape(-1, *self.steps.shape) * self.steps

    def result_values(self, node):
        """The first word that each result stands for."""
        return self.values * self.steps[node, 0]

    def leaves(self):
        """What the intact images can give, (2, nodes, words)."""
        return np.moveaxis(self.values[self._leaves % 2**self._bits], 2, 0) * self.steps

    def readings(self, strikes_per_bit, adjacent, with_one_more=False):
        """The chance of each reading of a word.

        With one more strike, it is the rate at which strikes bring each reading about, in strikes per bit.
        """
        return _readings(self._positions, self._protection, float(strikes_per_bit), tuple(adjacent), with_one_more)

    def result_chances(self, node, word, readings):
        """The chance of each result, (states, types, results), for those of the readings, (states, readings)."""
        after_root, after_leaves = self._steps_of_walk(node, word)
        places = np.eye(self._flagged + 3)
        reached = np.einsum("sr,trp->stp", readings, places[after_root])
        from_leaves = np.einsum("sr,lrp->slp", readings, places[after_leaves])
        return (reached + reached[..., -2:] @ from_leaves)[..., :-2]

    def results_by_reading(self, node, word):
        """The result when one vertex alone has each reading, (vertices, types, readings)."""
        after_root, after_leaves = self._steps_of_walk(node, word)
        ends = np.concatenate([np.arange(self._flagged + 1), after_leaves[:, 0]])
        intact = after_root[:, :1]
        by_leaf = [np.where(intact == self._flagged + 1 + side, after_leaves[side], ends[intact]) for side in (0, 1)]
        return np.array([ends[after_root], *by_leaf])

    def results(self, node, word, readings):
        """The result, (types, states), when the three vertices have these readings, (states, vertices)."""
        after_root, after_leaves = self._steps_of_walk(node, word)
        results = after_root[:, readings[:, 0]]
        for side in (0, 1):
            results = np.where(results == self._flagged + 1 + side, after_leaves[side, readings[:, 1 + side]], results)
        return results

    def whole_strikes(self, adjacent, across_words):
        """The readings of an image after one strike, and after two that the code would each stop.

        Each is the distinct readings, (states, vertices), and the rate of each in strikes per bit, or in their square.
        A pair is given twice: for silent failures, and for detected ones, where neither strike is flagged alone.
        """
        width = len(self._positions) + _CHECK_BITS[self._protection]
        size = 9 if self._protection == "tmr" else 3
        shares, flips = [], []
        for (span, one), (height, other) in product(enumerate(adjacent, 1), enumerate(across_words, 1)):
            for address, bit in product(range(size if other else 0), range(width)):
                shares.append(one * other)
                flips.append(np.zeros(size, int))
                flips[-1][max(min(address, size - height), 0) :][:height] = (2**span - 1) << min(bit, width - span)
        shares, flips = np.array(shares), np.array(flips)

        def read(masks):
            if self._protection != "tmr":
                return _decoded(self._positions, self._protection)[masks]
            a, b, c = np.split(masks, 3, axis=-1)
            return a & b | a & c | b & c

        def distinct(readings, rates):
            states, which = np.unique(readings.reshape(-1, 3), axis=0, return_inverse=True)
            return states, np.bincount(which.ravel(), rates.ravel(), len(states))

        def pairs(chosen):
            return distinct(read(flips[chosen, None] ^ flips[chosen]), np.outer(shares[chosen], shares[chosen]))

        alone = read(flips)
        is_stopped = (alone % (2 * self._leaf_flag) == 0).all(axis=1)
        return distinct(alone, shares), pairs(is_stopped), pairs((alone == 0).all(axis=1))

    def _steps_of_walk(self, node, word):
        """Where each reading of the root leads, (types, readings), and each of the leaves, (2, readings).

        A walk is led to a result, or past the results to the left or the right leaf. A pointer to the root meets a
        second branch, which is an error in a stump.
        """
        masks = np.arange(2 * self._leaf_flag)
        root = self._roots[node] ^ masks
        value = root % 2**self._bits
        feature = (root >> self._bits) % 2**self._feature_bits
        pointer = (root >> (self._bits + self._feature_bits)) % 2**_POINTER_BITS
        child = pointer + (self._inputs[:, np.minimum(feature, self._features - 1)] > value)
        is_valid = (feature < self._features) & (child >= 1) & (child <= 2)
        after_root = np.where(root & self._leaf_flag, value, self._flagged + np.where(is_valid, child, 0))
        leaves = self._leaves[node, word][:, None] ^ masks
        after_leaves = np.where(leaves & self._leaf_flag, leaves % 2**self._bits, self._flagged)
        return [np.pad(each, [(0, 0), (0, 1)], constant_values=self._flagged) for each in (after_root, after_leaves)]


@lru_cache(maxsize=256)
def _readings(positions, protection, strikes_per_bit, adjacent, with_one_more):
    width = len(positions) + _CHECK_BITS[protection]
    masks = np.arange(2**width)
    strikes = [
        (share, (2**span - 1) << min(bit, width - span))
        for span, share in enumerate(adjacent, 1)
        for bit in range(width)
    ]
    chances = (masks == 0).astype(float)
    for share, strike in strikes:
        odd = -np.expm1(-2 * share * strikes_per_bit) / 2  # the chance of an odd number of such strikes
        chances = (1 - odd) * chances + odd * chances[masks ^ strike]
    last = sum(share * chances[masks ^ strike] for share, strike in strikes) if with_one_more else chances
    count = 2 ** len(positions) + 1
    if protection != "tmr":
        return np.bincount(_decoded(positions, protection), last, count)
    copies = [last, chances, chances]
    likeliest = [np.argsort(-own)[:_LIKELIEST] for own in copies]
    joint = reduce(np.multiply.outer, [own[kept] for own, kept in zip(copies, likeliest, strict=True)])
    a, b, c = np.ix_(*likeliest)
    voted = np.bincount((a & b | a & c | b & c).ravel(), joint.ravel(), count)
    return 3 * voted if with_one_more else voted


@lru_cache
def _decoded(positions, protection):
    """The reading for each mask of wrong stored bits. The codes are linear, so the word itself does not matter."""
    masks = np.arange(2 ** (len(positions) + _CHECK_BITS[protection]))
    detected = 2 ** len(positions)
    data = masks % detected
    is_odd = np.bitwise_count(masks) % 2 == 1
    if protection == "none":
        return data
    if protection == "parity":
        return np.where(is_odd, detected, data)
    syndromes = (masks // detected) % 64
    repairs = np.zeros(64, int)
    for bit, position in enumerate(positions):
        syndromes ^= (data >> bit & 1) * _NAMES[position]
        repairs[_NAMES[position]] = 1 << bit
    return np.where(is_odd, data ^ repairs[syndromes], np.where(syndromes == 0, data, detected))
