"""The responses of rules in fixed point, which round each word that arrives."""

from functools import cached_property

import numpy as np

from noisyvote.combiners.fixed_point.rules import FixedLinear, FixedRule, FixedTrimmed
from noisyvote.combiners.fixed_point.scores import divided, lost_sums, weighted_sums
from noisyvote.combiners.rule import Trimming
from noisyvote.injection.responses.base import Reception, Response
from noisyvote.injection.responses.floating_point import AmongClasses, Trimmed, floating_point_response
from noisyvote.tasks import Centres
from noisyvote_hw.base import Flags, Floats, Ints, Singles, slabs
from noisyvote_hw.signal.tile import KnownFades


class _InFixedPoint(Response):
    """The response of a rule in fixed point. Its shortcuts are those of the unrounded rule, on the rounded words."""

    def __init__(self, rule: FixedRule, reception: Reception) -> None:
        super().__init__(rule, reception)
        self._fixed = rule
        self._unrounded = floating_point_response(
            rule.unrounded_scores, self._unrounded_reception(), is_told_faults=False
        )

    def _unrounded_reception(self) -> Reception:
        """What the unrounded rule is given. A classifier's words have no centre, so they stay exact in float32."""
        words = self._reception.words
        rounded = np.empty_like(words)
        for some in slabs(*words.shape):
            rounded[some] = self._fixed.grid.rounded(words[some].astype(float))
        return (
            self._reception
            if np.array_equal(rounded, words, equal_nan=True)
            else self._reception._replace(words=rounded)
        )

    def changes(self, place: int, columns: Ints, moves: Floats) -> Flags:
        return self._unrounded.changes(place, columns, self._rounded_moves(place, columns, moves))

    def joint_changes(self, places: list[int], columns: Ints, words: Floats) -> Flags:
        return self._unrounded.joint_changes(places, columns, self._fixed.grid.rounded(words))

    def _rounded_moves(self, place: int, columns: Ints, moves: Floats) -> Floats:
        return self._fixed.grid.moves(self._reception.words[place], self._reception.centres.word, columns, moves)

    def masks(self, place: int, move: Floats, keeps_sign: Flags) -> Flags:
        step = self._fixed.grid.step
        whole_steps = np.ceil(move / step) * step
        return (move == 0) | self._unrounded.masks(place, whole_steps, keeps_sign & self._fixed.keeps_signs)

    def _combined(self, words: Singles, fades: KnownFades | None) -> Singles:
        if self._reception.task.words == 1:
            return super()._combined(words, fades)
        if self._fixed.unrounded.is_vote:  # which keeps the tie between a stuck node's words, although they are float32
            return self._unrounded._combined(self._fixed.grid.rounded(words.astype(float)).astype(np.float32), fades)
        return self._among_classes._combined(words, fades)

    @cached_property
    def _among_classes(self) -> Response:
        return AmongClasses(self._fixed, self._reception)


class _PredictionInFixedPoint(_InFixedPoint):
    """The response of a regressor in fixed point, from the integer scores, as its predictions are rounded too."""

    def __init__(self, rule: FixedRule, reception: Reception) -> None:
        super().__init__(rule, reception)
        self._samples = np.empty(reception.words.shape, np.int32)
        for some in slabs(*reception.words.shape):
            self._samples[some] = rule.grid.samples(reception.words[some].astype(float) + reception.centres.word)
        self._arrived = ~np.isnan(reception.words)
        self._scores = rule.integer_scores(self._samples[None], self._arrived)[0]
        self._intact = self._predictions(self._scores)

    def _unrounded_reception(self) -> Reception:
        """The unrounded rule only shows moves to be masked, within what rounding leaves of the tolerance."""
        rule, reception = self._fixed, self._reception
        slope = rule.link.steepest if rule.link else 1
        spare = reception.tolerance - 2 * rule.output_error(rule.largest_prediction, reception.is_disturbed)
        return reception._replace(words=reception.words[:, :1], tolerance=spare / slope if slope else -1)

    def changes(self, place: int, columns: Ints, moves: Floats) -> Flags:
        steps = self._rounded_moves(place, columns, moves)
        steps /= self._fixed.grid.step
        return self._differ(self._predictions(self._moved(place, columns, steps)), self._intact[columns])

    def _moved(self, place: int, columns: Ints, steps: Floats) -> Ints:
        """The scores in these columns when the sample there moves by so many steps."""
        raise NotImplementedError

    def _predictions(self, scores: Ints) -> Singles:
        return self._fixed.outputs_of_scores(scores[None], self._reception.centres.result)[0]


class _SumInFixedPoint(_PredictionInFixedPoint):
    """A weighted sum moves by the sample's factor, and by any change in the mean that replaces the lost samples."""

    def __init__(self, rule: FixedLinear, reception: Reception) -> None:
        super().__init__(rule, reception)
        self._factors, self._trust = rule.factors, rule.trust
        self._takes_mean = rule.stand_ins is None and not self._arrived.all()
        self._lost = lost_sums(rule.factors, self._arrived)
        self._trusted = weighted_sums(rule.trust.astype(np.int32), self._samples[None], 0)[0]
        self._trust_in = rule.trust.sum() - lost_sums(rule.trust, self._arrived)

    def _moved(self, place: int, columns: Ints, steps: Floats) -> Ints:
        whole = steps.astype(np.int64)
        scores = self._scores[columns] + self._factors[place] * whole
        if self._takes_mean:
            trusted, trust_in = self._trusted[columns], self._trust_in[columns]
            change = divided(trusted + self._trust[place] * whole, trust_in) - divided(trusted, trust_in)
            scores += self._lost[columns] * change
        return scores


class _TrimmedInFixedPoint(_PredictionInFixedPoint):
    """A trimmed mean of samples. With its fraction bits it never lies halfway between two scores."""

    def __init__(self, rule: FixedTrimmed, reception: Reception, trimming: Trimming) -> None:
        super().__init__(rule, reception)
        samples = np.where(self._arrived, self._samples, np.nan)
        in_steps = reception._replace(words=samples, centres=Centres())
        self._means = Trimmed(rule, in_steps, Trimming(trimming.share, 2**rule.fraction_bits, 0))

    def _moved(self, place: int, columns: Ints, steps: Floats) -> Ints:
        means = self._means.results(place, columns, steps)[0]
        return np.where(np.isnan(means), self._scores[columns], np.rint(means)).astype(np.int64)


def fixed_point_response(rule: FixedRule, reception: Reception) -> Response:
    """The fastest response that is right for a rule in fixed point."""
    if isinstance(rule, FixedLinear) and not rule.decides:
        return _SumInFixedPoint(rule, reception)
    if isinstance(rule, FixedTrimmed) and not rule.decides and (trimming := rule.unrounded_scores.trimming):
        return _TrimmedInFixedPoint(rule, reception, trimming)
    return _InFixedPoint(rule, reception)
