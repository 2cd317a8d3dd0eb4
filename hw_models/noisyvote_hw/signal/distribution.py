"""The distribution of the received words, as far as it is known in closed form."""

from dataclasses import dataclass, field, replace

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints


@dataclass(eq=False)
class WordDistribution:
    """The closed-form distribution of the received words, which each effect updates in turn.

    A word is its mean, plus Gaussian noise, plus an independent non-Gaussian remainder. It may also be erased.
    """

    mean: Floats  # (nodes, rows)
    gaussian: Floats  # covariance, (nodes, nodes)
    variance: Floats  # of the remainder, (nodes, rows)
    fourth_cumulant: Floats  # an upper bound on the remainder's fourth cumulant, which measures heavy tails, (nodes,)
    infinite_variance: Flags  # for each node, whether its link's noise is divided by a fade that can come near 0
    erasures: list[tuple[Ints, float]] = field(default_factory=list)  # independent erasures: (nodes, probability)
    # For each node whose word has one bit: the probability of a flip, the words before it, and how far it moves them.
    flips: dict[int, tuple[float, Floats, Floats]] = field(default_factory=dict)
    precision: float = 0  # the share by which a figure may be off, if the distribution rests on a sample
    values_intractable: str = ""  # why the received values have no closed form; empty if they have one
    erasures_intractable: str = ""  # why the erasure probabilities have no closed form; empty if they have one

    @classmethod
    def certain(cls, words: Floats) -> "WordDistribution":
        """The distribution of words, (nodes, rows), that arrive unchanged with probability 1."""
        size = len(words)
        return cls(words.copy(), np.zeros((size, size)), np.zeros(words.shape), np.zeros(size), np.zeros(size, bool))

    def is_certain(self, nodes: Ints) -> bool:
        """Whether these nodes' words have no random remainder. Gaussian noise is not considered."""
        return not self.variance[nodes].any()

    def lose_each(self, nodes: Ints, probability: float | Floats) -> None:
        """Record that each of these nodes' words is erased with this probability, independently of the others."""
        for node, chance in zip(nodes, np.broadcast_to(probability, len(nodes)), strict=True):
            self.erasures.append((np.array([node]), float(chance)))

    def mark_values_intractable(self, reason: str) -> None:
        """Record why the received values have no closed form. The first reason is kept."""
        self.values_intractable = self.values_intractable or reason

    def mark_erasures_intractable(self, reason: str) -> None:
        """Record why the erasure probabilities have no closed form. The first reason is kept."""
        self.erasures_intractable = self.erasures_intractable or reason

    def mark_intractable(self, reason: str) -> None:
        """Record why neither the values nor the erasure probabilities have a closed form."""
        self.mark_values_intractable(reason)
        self.mark_erasures_intractable(reason)

    def with_lost_words_as(self, stand_ins: Floats) -> "WordDistribution":
        """The distribution in which no word is lost, because each lost one is replaced by its node's stand-in.

        A word with mean m and variance v that is lost with probability p = 1 - q gets the mean m - pd and the variance
        qv + pqd², where d is m minus the stand-in. Unless p is 0 or 1, none of that variance counts as Gaussian.
        """
        lost = np.zeros(len(self.mean))
        for nodes, chance in self.erasures:
            lost[nodes] += (1 - lost[nodes]) * chance
        kept = 1 - lost
        is_uncertain = kept * lost > 0
        always_arrives = lost == 0

        distances = self.mean - stand_ins[:, None]
        variances = self.variance + (np.diag(self.gaussian) * is_uncertain)[:, None]
        largest_squares = (distances**2 + variances).max(axis=1)
        filled = replace(
            self,
            mean=self.mean - lost[:, None] * distances,
            gaussian=self.gaussian * np.outer(always_arrives, always_arrives),
            variance=kept[:, None] * (variances + lost[:, None] * distances**2),
            fourth_cumulant=kept * (self.fourth_cumulant + 3 * lost * largest_squares**2),
            infinite_variance=self.infinite_variance & (kept > 0),
            erasures=[],
            flips={},
            erasures_intractable="",
        )
        if self.erasures_intractable:
            filled.mark_values_intractable(self.erasures_intractable)
        if any(len(nodes) > 1 and 0 < chance < 1 for nodes, chance in self.erasures):
            filled.mark_values_intractable("several words of a sum are lost together")
        if (self.gaussian - np.diag(np.diag(self.gaussian)))[is_uncertain].any():
            filled.mark_values_intractable("words with correlated noise are lost from a sum")
        return filled
