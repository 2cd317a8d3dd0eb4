"""The medium, which turns the words that N nodes send into the M observations that the receiver gets.

By default each node has a link of its own, and each observation is that node's word (`SeparateLinks`). A channel can
supply a medium that the nodes share, in which words add up (`Superposition`). A word then meets, in this order:

1. the faults, the other channels and the deadline, which act on each node's word;
2. the medium, which is fixed and adds no noise, and so is also part of every paired run;
3. the channel that supplied the medium, which acts on observations just as other channels act on words.

Combiners treat observations as they would treat words. A medium therefore scales them so that the ensemble's own rule,
a mean or a sum, gives the ensemble's result when it is applied to them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from noisyvote_hw.base import Floats, Ints, Singles, kernel, wide_vectors
from noisyvote_hw.signal.distribution import WordDistribution
from noisyvote_hw.signal.tile import NominalWords, Tile


class FadeSample(NamedTuple):
    """Some blocks of all links' fades, as they are estimated. It is one block if no link fades."""

    amplitudes: Floats  # (nodes, blocks)
    chances: Floats  # with which each block counts in a mean; they add up to 1
    missed: Floats  # the mean squared error of each node's estimate of its fade


class TrainingWords(NamedTuple):
    """The training rows to which a channel may fit its medium."""

    words: Floats  # the nominal words, (nodes, rows); with many classes, all rows of class 0 come first
    targets: Floats  # the targets of a regression, or the exact ensemble's decisions
    averaged: bool  # whether the ensemble's own rule is a mean, or else a sum
    base: float  # the constant that this rule adds
    results: Floats  # what that rule is to give for each column, less `base`: the target, or the exact ensemble's score
    paths: Floats  # the amplitude of each node's path, at a fade of 1
    fades: FadeSample


class Medium(ABC):
    """A linear map from the nodes' words to the receiver's observations."""

    is_shared: ClassVar[bool]  # False if each observation is one node's word

    @property
    def planned_power(self) -> float | None:
        """The mean power of one word of all nodes, if the medium sets their gains; else None."""
        return None

    @abstractmethod
    def live_observations(self, live_nodes: Ints) -> Ints:
        """The indices of the observations that the receiver reads while these nodes are switched on."""

    @abstractmethod
    def nominal(self, sent: NominalWords) -> NominalWords:
        """The observations on each row when every node sends its nominal word."""

    @abstractmethod
    def observe(self, sent: Tile, nominal: NominalWords) -> Tile:
        """The tile of observations for a tile of words, held as deviations from the `nominal` observations."""

    @abstractmethod
    def distribution(self, sent: WordDistribution) -> WordDistribution:
        """The closed-form distribution of the observations, given that of the words."""

    @abstractmethod
    def covariance(self, of_words: Floats) -> Floats:
        """The covariance of the observations' noise, given that of the words' noise."""

    @abstractmethod
    def weights_on_words(self, weights: Floats, intercept: float) -> tuple[Floats, float]:
        """A weighted sum of the live observations, rewritten as weights on the live nodes' words and an intercept."""

    @property
    @abstractmethod
    def amplification(self) -> float:
        """The most by which an observation moves if every word moves by 1."""

    @abstractmethod
    def harm_of_loss(self, words: Floats) -> Floats | float:
        """For each row, the largest change of a word that losing one of `words` amounts to, inside the medium."""


class SeparateLinks(Medium):
    """The default medium: each node has a link of its own, so the observations are the words themselves."""

    is_shared = False

    def live_observations(self, live_nodes: Ints) -> Ints:
        return live_nodes

    def nominal(self, sent: NominalWords) -> NominalWords:
        return sent

    def observe(self, sent: Tile, nominal: NominalWords) -> Tile:
        return sent

    def distribution(self, sent: WordDistribution) -> WordDistribution:
        return sent

    def covariance(self, of_words: Floats) -> Floats:
        return of_words

    def weights_on_words(self, weights: Floats, intercept: float) -> tuple[Floats, float]:
        return weights, intercept

    @property
    def amplification(self) -> float:
        return 1.0

    def harm_of_loss(self, words: Floats) -> float:
        """A lost word reaches the combiner as lost, so the medium itself changes nothing."""
        return 0.0


SEPARATE_LINKS = SeparateLinks()


@dataclass(frozen=True, eq=False)
class Superposition(Medium):
    """A medium that all nodes share: observations = `weights` @ words + `offsets`.

    The receiver cannot tell that a word is missing from a sum, so no observation is lost with it. The word counts as
    its node's entry in `silent_words`: 0, or the mean that the node subtracts before it sends.
    """

    is_shared = True
    weights: Floats  # (observations, nodes)
    offsets: Floats  # (observations,)
    silent_words: Floats  # (nodes,)

    def live_observations(self, live_nodes: Ints) -> Ints:
        return np.arange(len(self.weights))

    def nominal(self, sent: NominalWords) -> NominalWords:
        return NominalWords(self._sums(sent.words), sent.centre)

    def observe(self, sent: Tile, nominal: NominalWords) -> Tile:
        weights = self.weights.astype(np.float32)
        silent = (self.silent_words - sent.nominal.centre).astype(np.float32)
        deviation = _superpose(weights, sent.deviation, silent, sent.centred, sent.first_row)
        return Tile(nominal, sent.start, deviation, class_index=sent.class_index, source=sent)

    def distribution(self, sent: WordDistribution) -> WordDistribution:
        words = sent.with_lost_words_as(self.silent_words)
        contributes = self.weights != 0
        observed = WordDistribution(
            mean=self._sums(words.mean),
            gaussian=self.covariance(words.gaussian),
            variance=self.weights**2 @ words.variance,
            fourth_cumulant=self.weights**4 @ words.fourth_cumulant,
            infinite_variance=contributes @ words.infinite_variance,
            values_intractable=words.values_intractable,
        )
        if words.variance[contributes.sum(axis=0) > 1].any():
            observed.mark_values_intractable("several observations share an error that is not Gaussian")
        return observed

    def covariance(self, of_words: Floats) -> Floats:
        return self.weights @ of_words @ self.weights.T

    def weights_on_words(self, weights: Floats, intercept: float) -> tuple[Floats, float]:
        return weights @ self.weights, intercept + float(weights @ self.offsets)

    @property
    def amplification(self) -> float:
        return float(np.abs(self.weights).sum(axis=1).max())

    def harm_of_loss(self, words: Floats) -> Floats:
        return np.asarray(np.abs(words - self.silent_words[:, None]).max(axis=0))

    def _sums(self, words: Floats) -> Floats:
        return self.weights @ words + self.offsets[:, None]


@kernel
def _superpose(weights: Singles, deviation: Singles, silent: Singles, centred: Singles, first_row: int) -> Singles:
    """The weighted sums of the words' deviations, with a lost word moved from its nominal value to its `silent` one.

    Unlike a matrix product in BLAS, its rounding does not depend on the tile's width.
    """
    wide_vectors()
    sums = np.zeros((len(weights), deviation.shape[1]), np.float32)
    for observation in range(len(weights)):
        for node in range(len(deviation)):
            out, change, nominal = sums[observation], deviation[node], centred[node, first_row:]
            weight, silent_word = weights[observation, node], silent[node]
            for i in range(len(out)):
                out[i] += weight * (silent_word - nominal[i] if np.isnan(change[i]) else change[i])
    return sums
