"""The rules in fixed point: a weighted sum, a vote and a trimmed mean, from integer samples to integer scores."""

import math
from functools import cached_property

import numpy as np

from noisyvote.combiners.evidence import Evidence
from noisyvote.combiners.fixed_point.samples import SampleGrid
from noisyvote.combiners.fixed_point.scaling import POINT, Scaling
from noisyvote.combiners.linear_form import LinearForm
from noisyvote.combiners.linked import LinkedRule
from noisyvote.combiners.rule import Rule, Trimming
from noisyvote.tasks import Centres
from noisyvote.tasks.binary import tied_score
from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.errors import InputError


class FixedRule(Rule):
    """A rule in integer arithmetic. Its output is `offset` + `unit` × score, followed by any link function.

    It has no `linear_form`, as rounding and saturation keep it from being exactly linear.
    """

    floating: Rule
    unit: float
    offset: float = 0.0
    score_bits: int  # the width that holds any score, sign included

    def __init__(self, floating: Rule, grid: SampleGrid, evidence: Evidence) -> None:
        self.floating = floating
        self.grid = grid
        self.tie = floating.tie
        self.decides = evidence.task_type.has_classes
        self.link = floating.function if isinstance(floating, LinkedRule) else None

    def integer_scores(self, samples: Ints, arrived: Flags) -> Ints:
        """The scores, (classes, inferences), of samples that are (classes, nodes, inferences) and 0 where lost.

        `arrived` is (nodes, inferences). A score means nothing where no word arrived.
        """
        raise NotImplementedError

    @property
    def widths(self) -> dict[str, int]:
        """The width in bits of each kind of number in the rule."""
        return {"input": self.grid.bits, "score": self.score_bits}

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(self.unit, self.offset, self.score_bits, self.link)

    def outputs(self, words: Floats, origins: Floats | float = 0.0) -> Singles:
        """The outputs, (classes, inferences), for uncentred words, (classes, nodes, inferences). NaN is no answer.

        `origins` is subtracted from a prediction. With many classes the largest score is subtracted from each, so that
        float32 keeps their order. A tie that decides -1 is moved just below 0.
        """
        arrived = ~np.isnan(words[0])
        scores = self.integer_scores(self.grid.samples(words), arrived)
        if not self.decides:
            found = self.scaling.predictions(scores).astype(float) - origins
        elif len(scores) > 1:
            found = (scores - scores.max(axis=0)) * self.unit
        else:
            found = np.where(scores == 0, tied_score(self.tie), scores * self.unit)
        return np.where(arrived.any(axis=0), found, np.nan).astype(np.float32)

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        return self.outputs(words[None].astype(float) + centres.word, centres.result)[0]

    @property
    def sensitivity(self) -> float | None:
        of_score = super().sensitivity if self.weights is not None else _of_scores(self.floating).sensitivity
        slope = self.link.steepest if self.link else 1
        return None if of_score is None or slope is None else of_score * slope

    @property
    def rounding(self) -> float:
        """The most by which rounding can widen the distance between two of a regressor's predictions."""
        largest = 1 if self.link else abs(self.offset) + math.ldexp(self.unit, self.score_bits - 1)
        return math.inf if self.sensitivity is None else 2 * self.grid.step * self.sensitivity + largest * 2**-21


class FixedLinear(FixedRule):
    """A weighted sum in integers: score = `bias` + Σ `factors` × sample.

    A lost sample is replaced by its entry in `stand_ins`, or else by the mean of those that arrived, weighted by
    `trust`.
    """

    weights: Floats

    def __init__(self, floating: Rule, grid: SampleGrid, evidence: Evidence, form: LinearForm, bits: int) -> None:
        super().__init__(floating, grid, evidence)
        self.factors, per_factor = _whole_weights(form.weights, bits)
        self.weights = self.factors.astype(float) * per_factor
        self.unit = per_factor * grid.step
        self.stand_ins = None if form.stand_ins is None else grid.samples(form.stand_ins)
        sizes = np.abs(self.factors)
        # A word of weight 0 must count for next to nothing, and yet serve when it alone arrives.
        self.trust = sizes if sizes.all() else np.maximum(sizes * (2 ** (bits - 1) // max(sizes.max(), 1)), 1)
        largest = int(sizes.sum()) * grid.limit
        if self.decides:  # rounded to the side that leaves each decision as it is
            rounded = (math.floor if self.tie > 0 else math.ceil)(form.intercept / self.unit)
            self.bias = min(max(rounded, -largest - 1), largest + 1)
        else:  # the weights' rounding then acts on the words' spread alone, and not on their mean
            self.bias = 0
            self.offset = float(form.intercept + (form.weights - self.weights) @ evidence.words.mean(1))
        self.intercept = self.offset + self.bias * self.unit
        self.score_bits = (largest + abs(self.bias)).bit_length() + 1

    @property
    def widths(self) -> dict[str, int]:
        return {"weight": int(np.abs(self.factors).max()).bit_length() + 1} | super().widths

    def integer_scores(self, samples: Ints, arrived: Flags) -> Ints:
        scores = np.einsum("t,kti->ki", self.factors, samples) + self.bias
        if arrived.all():
            return scores
        if self.stand_ins is not None:
            return scores + (self.factors * self.stand_ins) @ ~arrived
        means = divided(np.einsum("t,kti->ki", self.trust, samples), self.trust @ arrived)
        return scores + (self.factors @ ~arrived) * means


class FixedVote(FixedRule):
    """A vote: the number of positive samples minus that of negative ones.

    With many classes, each node votes for the class of its largest sample, or for all that tie.
    """

    unit = 1.0

    def __init__(self, floating: Rule, grid: SampleGrid, evidence: Evidence) -> None:
        super().__init__(floating, grid, evidence)
        self.score_bits = evidence.size.bit_length() + 1

    def integer_scores(self, samples: Ints, arrived: Flags) -> Ints:
        votes = np.sign(samples) if len(samples) == 1 else (samples == samples.max(axis=0)) & arrived
        return votes.sum(axis=1)


class FixedTrimmed(FixedRule):
    """The mean of the samples that arrived, without the `cuts[arrived]` lowest and highest.

    It has `fraction_bits` more bits than a sample, so that no two different sums round to the same mean.
    """

    def __init__(self, floating: Rule, grid: SampleGrid, evidence: Evidence, trimming: Trimming) -> None:
        super().__init__(floating, grid, evidence)
        self.cuts = trimming.cuts(np.arange(evidence.size + 1))
        self.fraction_bits = (evidence.size - 1).bit_length()
        self.unit = math.ldexp(trimming.scale * grid.step, -self.fraction_bits)
        self.offset = trimming.offset
        self.score_bits = grid.bits + self.fraction_bits

    def integer_scores(self, samples: Ints, arrived: Flags) -> Ints:
        ordered = np.where(arrived, samples, self.grid.limit)
        ordered.sort(axis=1)
        count = np.count_nonzero(arrived, axis=0)
        ranks = np.arange(len(arrived))[:, None]
        cuts = self.cuts[count]
        sums = np.sum(ordered, axis=1, where=(cuts <= ranks) & (ranks < count - cuts))
        return divided(sums << self.fraction_bits, count - 2 * cuts)


def in_fixed_point(rule: Rule, grid: SampleGrid, evidence: Evidence, weight_bits: int) -> FixedRule:
    """The rule in fixed point. `evidence` is what it was fitted to."""
    of_scores = _of_scores(rule)
    if form := of_scores.linear_form:
        fixed: FixedRule = FixedLinear(rule, grid, evidence, form, weight_bits)
    elif trimming := of_scores.trimming:
        fixed = FixedTrimmed(rule, grid, evidence, trimming)
    elif of_scores.is_vote:
        fixed = FixedVote(rule, grid, evidence)
    else:
        raise InputError("its rule is no weighted sum, vote or trimmed mean, and so has no form in fixed point")
    if fixed.link and fixed.scaling.exponent > -POINT:
        raise InputError("its scores can pass 2^30, which is too much for a link function; narrow the `format`")
    return fixed


def _of_scores(rule: Rule) -> Rule:
    return rule.of_scores if isinstance(rule, LinkedRule) else rule


def divided(numerators: Ints, denominators: Ints) -> Ints:
    """The quotients, rounded to the nearest with halves away from 0. A denominator of 0 counts as 1."""
    denominators = np.maximum(denominators, 1)
    return np.sign(numerators) * ((np.abs(numerators) + (denominators >> 1)) // denominators)


def _whole_weights(weights: Floats, bits: int) -> tuple[Ints, float]:
    """Round weights to integers of this width. Returns those, and the weight that 1 stands for.

    Weights in small whole ratios are kept exactly, and with them every tie.

    >>> _whole_weights(np.array([0.1, 0.1, -0.3]), 8)[0].tolist(), _whole_weights(np.array([0.2, 0.3]), 8)[0].tolist()
    ([1, 1, -3], [2, 3])
    """
    largest = float(np.abs(weights).max())
    most = 2 ** (bits - 1) - 1
    if largest == 0:
        return np.zeros(len(weights), np.int64), 1.0
    tried = np.arange(1, min(most, 128) + 1)
    multiples = np.outer(tried, weights / largest)
    exact = tried[np.abs(multiples - np.rint(multiples)).max(axis=1) < 1e-9]
    per_factor = largest / int(exact[0] if len(exact) else most)
    return np.rint(weights / per_factor).astype(np.int64), per_factor
