"""The rules in fixed point: a weighted sum, a vote and a trimmed mean, from integer samples to integer scores."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisyvote.combiners.evidence import Evidence
from noisyvote.combiners.fixed_point.samples import SampleGrid, Samples
from noisyvote.combiners.fixed_point.scaling import POINT, Scaling, in_single_precision
from noisyvote.combiners.fixed_point.scores import divided, leads, lost_sums, trimmed_means, weighted_sums
from noisyvote.combiners.linear_form import LinearForm
from noisyvote.combiners.linked import LinkedRule
from noisyvote.combiners.order_statistics.trimmed_mean import sorting_network
from noisyvote.combiners.rule import LinearRule, Rule, Trimming
from noisyvote.tasks import Centres
from noisyvote.tasks.binary import tied_score
from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.errors import InputError

_SINGLE = 2.0**-22  # more than the relative error of a prediction from its scaling, any link function and float32


class FixedRule(Rule):
    """A rule in integer arithmetic. Its output is `offset` + `unit` × score, followed by any link function.

    It has no `linear_form`, as rounding and saturation keep it from being exactly linear. Its decisions are those of
    the `unrounded` rule on the rounded words, and its predictions are within `output_error` of that rule's.
    """

    floating: Rule
    unit: float
    offset: float = 0.0
    score_bits: int  # the width that holds any score, sign included
    keeps_signs = False  # whether each word that a node can send is known to have a sample of its own sign

    def __init__(self, floating: Rule, grid: SampleGrid, evidence: Evidence) -> None:
        self.floating = floating
        self.grid = grid
        self.tie = floating.tie
        self.decides = evidence.task_type.has_classes
        self.link = floating.function if isinstance(floating, LinkedRule) else None

    def integer_scores(self, samples: Ints | Samples, arrived: Flags) -> Ints:
        """The scores, (classes, inferences), of samples that are (classes, nodes, inferences) and 0 where lost.

        `arrived` is (nodes, inferences). A score means nothing where no word arrived.
        """
        return self._scores(np.ascontiguousarray(samples, np.int32), np.ascontiguousarray(arrived))

    def _scores(self, samples: Samples, arrived: Flags) -> Ints:
        raise NotImplementedError

    @property
    def unrounded(self) -> Rule:
        return self.floating

    @property
    def unrounded_scores(self) -> Rule:
        """The `unrounded` rule without any link function."""
        return _of_scores(self.unrounded)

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
        return self.outputs_of_samples(self.grid.samples(words), ~np.isnan(words[0]), origins)

    def outputs_of_samples(self, samples: Ints | Samples, arrived: Flags, origins: Floats | float = 0.0) -> Singles:
        """The `outputs`, from the arguments of `integer_scores`."""
        outputs = self.outputs_of_scores(self.integer_scores(samples, arrived), origins)
        if not arrived[0].all():
            outputs[:, ~arrived.any(axis=0)] = np.nan
        return outputs

    def outputs_of_scores(self, scores: Ints, origins: Floats | float = 0.0) -> Singles:
        """The `outputs`, from scores that are (classes, inferences)."""
        if not self.decides:
            return (self.scaling.predictions(scores).astype(float) - origins).astype(np.float32)
        if len(scores) > 1:
            scores = scores - scores.max(axis=0)
        outputs = in_single_precision(scores.ravel(), self.unit).reshape(scores.shape)
        if len(scores) == 1 and self.tie < 0:
            outputs[scores == 0] = tied_score(self.tie)
        return outputs

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        return self.outputs(words[None].astype(float) + centres.word, centres.result)[0]

    @property
    def sensitivity(self) -> float | None:
        of_score = super().sensitivity if self.weights is not None else _of_scores(self.floating).sensitivity
        slope = self.link.steepest if self.link else 1
        return None if of_score is None or slope is None else of_score * slope

    def score_error(self, loses_words: bool) -> float:
        """The most by which dividing and shortening a regressor's score moves it, in the unit of the words."""
        return math.ldexp(self.unit, self.scaling.before) if self.scaling.before else 0

    def output_error(self, size: float, loses_words: bool, shift: float = 0) -> float:
        """The most by which a prediction of this size lies from that of the `unrounded` rule on the rounded words.

        `shift` is a further error of the score.
        """
        shift += self.score_error(loses_words)
        if self.link is None:
            return shift + _SINGLE * (size + abs(self.offset))
        shift += _SINGLE * (abs(self.offset) + abs(math.log(size or 1)) + 1)
        if self.link.steepest is None:
            return size * (math.expm1(min(shift, 1e2)) + _SINGLE)
        return shift * self.link.steepest + _SINGLE

    @property
    def largest_prediction(self) -> float:
        """A limit on the size of a prediction, unless it follows a log link."""
        return 1 if self.link else abs(self.offset) + math.ldexp(self.unit, self.score_bits - 1)


@dataclass(eq=False)
class _TrustingRule(LinearRule):
    """A weighted sum whose `trust` is given."""

    given_trust: Floats | None = None

    @property
    def trust(self) -> Floats:
        assert self.given_trust is not None
        return self.given_trust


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

    @cached_property
    def unrounded(self) -> Rule:
        stand_ins = None if self.stand_ins is None else self.stand_ins.astype(float) * self.grid.step
        rule = _TrustingRule(self.weights, self.intercept, stand_ins, self.tie, self.trust / self.trust.max())
        return self.floating.around(rule) if isinstance(self.floating, LinkedRule) else rule

    @property
    def resembles_sum(self) -> bool:
        return not (self.link or self.grid.is_coarse)

    def score_error(self, loses_words: bool) -> float:
        of_mean = float(np.abs(self.factors).sum()) * self.unit / 2 if loses_words and self.stand_ins is None else 0
        return of_mean + super().score_error(loses_words)

    def _scores(self, samples: Samples, arrived: Flags) -> Ints:
        scores = weighted_sums(self.factors.astype(np.int32), samples, self.bias)
        if arrived.all():
            return scores
        if self.stand_ins is not None:
            return scores + lost_sums(self.factors * self.stand_ins, arrived) if self.stand_ins.any() else scores
        lost = lost_sums(self.factors, arrived)
        trust_in = self.trust.sum() - lost_sums(self.trust, arrived)
        for own, trusted in zip(scores, weighted_sums(self.trust.astype(np.int32), samples, 0), strict=True):
            own += lost * divided(trusted, trust_in)
        return scores


class FixedVote(FixedRule):
    """A vote: the number of positive samples minus that of negative ones.

    With many classes, each node votes for the class of its largest sample, or for all that tie.
    """

    unit = 1.0

    def __init__(self, floating: Rule, grid: SampleGrid, evidence: Evidence) -> None:
        super().__init__(floating, grid, evidence)
        self.score_bits = evidence.size.bit_length() + 1

    def _scores(self, samples: Samples, arrived: Flags) -> Ints:
        return leads(samples, arrived)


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

    def score_error(self, loses_words: bool) -> float:
        return self.unit / 2 + super().score_error(loses_words)

    def _scores(self, samples: Samples, arrived: Flags) -> Ints:
        return trimmed_means(samples, arrived, sorting_network(len(arrived)), self.cuts, self.fraction_bits)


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
        cause = "its scores in fixed point can pass 2^30, which is too much for a link function"
        raise InputError(f"{cause}; narrow the `format`, or say `fixed_point: false`")
    return fixed


def _of_scores(rule: Rule) -> Rule:
    return rule.of_scores if isinstance(rule, LinkedRule) else rule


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
