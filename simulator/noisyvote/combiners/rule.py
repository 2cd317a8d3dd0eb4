"""Rules: what a combiner becomes once it is fitted."""

from typing import NamedTuple, Self

import numpy as np

from noisyvote.combiners.evidence import Evidence
from noisyvote.combiners.linear_bank import LinearBank
from noisyvote.combiners.linear_form import LinearForm
from noisyvote.tasks import Centres
from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.signal.tile import KnownFades


class Trimming(NamedTuple):
    """`offset` plus `scale` times the mean of the words that arrived, after `share` of them is cut from each end."""

    share: float
    scale: float
    offset: float

    def cuts(self, arrived: Ints) -> Ints:
        """How many words are cut from each end when this many arrive. At least one is kept."""
        return np.minimum(np.floor(self.share * arrived + 1e-9), np.maximum(arrived - 1, 0) // 2).astype(np.int64)


class Rule:
    """A fitted combiner. Beside `combine`, it declares what the engine and the closed forms may assume of it."""

    weights: Floats | None = None  # one for each live observation, if the rule has weights
    intercept: float = 0.0
    tie: int = 1  # the decision on a score of exactly 0
    is_vote = False  # whether its score is the number of positive words minus the number of negative ones
    resolution: float = 0  # of a vote among many classes: a node's words that are as near as this are tied
    uses_fades = False  # whether it is a weighted sum whose weights follow each inference's fades and losses
    dropped: Flags | None = None  # if it screens words: those of the last call that arrived and were not used
    floating: "Rule | None" = None  # if it runs in fixed point: the same rule in floating point

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        """One output for each column of `words`, (observations, inferences), or NaN for no answer.

        On separate links each observation is one node's word. Words and outputs are relative to `centres`, and a lost
        word is NaN. Calls come in order of arrival, and the first column is inference `start`.
        """
        raise NotImplementedError

    def combine_classes(self, words: Singles, start: int, centres: Centres) -> Singles:
        """For a rule that `uses_fades`: each class's scores, from `words`, (classes, observations, inferences)."""
        return np.array([self.combine(own, start, centres) for own in words])

    @property
    def linear_form(self) -> LinearForm | None:
        """The weighted sum that `combine` computes, if it is one. The engine may then compute that in its place."""
        return None

    @property
    def unrounded(self) -> "Rule":
        """For a rule in fixed point: the rule that has its very weights, and rounds nothing. Else this rule."""
        return self

    @property
    def resembles_sum(self) -> bool:
        """Whether it fails in the ways that a weighted sum does, so that importance sampling may aim at just those."""
        return self.linear_form is not None

    @property
    def form_by_pattern(self) -> LinearForm | None:
        """The rule as a weighted sum for each pattern of lost words (see `LinearForm.given`); None if it is not one."""
        return self.linear_form

    def for_fades(self, fades: KnownFades | None) -> "Rule":
        """The rule for words that met these fades. Unless it `uses_fades`, that is this rule."""
        return self

    def weights_without(self, lost: Flags) -> Floats:
        """For a rule that `uses_fades`: the weights, (nodes, inferences), when the words marked in `lost` are missing.

        They are those for the fades that were passed to `for_fades`.
        """
        raise NotImplementedError

    @property
    def sensitivity(self) -> float | None:
        """About the most that the output moves if every word moves by 1; None if that is not known."""
        return None if self.weights is None else float(np.abs(self.weights).sum())

    def withstands_outlier(self, words: int) -> bool:
        """Whether the output stays bounded when one of this many words is arbitrarily large."""
        return False

    @property
    def trimming(self) -> Trimming | None:
        """The trimmed mean that `combine` computes, if it is one."""
        return None

    def fresh(self, remembers: bool = True) -> "Rule":
        """The rule in its state before the first inference. Unless it `remembers`, it keeps no state between them."""
        return self


class LinearRule(LinearForm, Rule):
    """A weighted sum of the words."""

    weights: Floats

    @classmethod
    def of(cls, evidence: Evidence, weights: Floats, intercept: float = 0.0, tie: int = 1) -> Self:
        """The rule with these weights, and with the stand-ins that suit the task and the ensemble."""
        return cls(weights, intercept, evidence.task_type.stand_ins(evidence.words, evidence.averaged), tie)

    @property
    def linear_form(self) -> LinearForm | None:
        """This rule itself, or None for a subclass that overrides `combine`."""
        return self if type(self).combine is LinearRule.combine else None

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        at_centre = self.intercept + self.weights.sum() * centres.word - centres.result
        results = np.full((1, words.shape[1]), at_centre, np.float32)
        zeros = np.zeros(words.shape, np.float32)  # as the nominal words, so that each word is its own deviation
        LinearBank({0: self}, np.arange(len(words)), centres.word).weigh(words, 0, results, zeros, results, 0)
        return results[0]
