"""How each combiner's result responds to a change in one node's word, while the other words stay as they arrived.

A rule that declares its form (linear, a vote or a trimmed mean) has a shortcut, whose time does not grow with the
number of nodes. Any other rule is run again on all the words.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisyvote.combiners import Rule
from noisyvote.combiners.fixed_point.rules import FixedLinear, FixedRule, FixedTrimmed
from noisyvote.combiners.fixed_point.scores import divided, lost_sums, weighted_sums
from noisyvote.combiners.linear_form import LinearForm
from noisyvote.combiners.rule import Trimming
from noisyvote.simulation.receiver import Receiver, decide
from noisyvote.tasks import Centres, Task
from noisyvote.tasks.binary import ROUNDING, tied_score
from noisyvote_hw.base import Flags, Floats, Ints, Singles, kernel, slabs
from noisyvote_hw.signal.tile import KnownFades

_MOST_WORDS = 2**19  # that are combined in one call


class Reception(NamedTuple):
    """What the receiver gets with no fault injected, and what counts as another result."""

    words: Singles  # centred, (live nodes, columns), or those of each of many classes in turn; NaN where lost
    is_disturbed: bool  # whether the links, a deadline or a fault that is simply present act on them
    task: Task
    centres: Centres
    tolerance: float
    fades: KnownFades | None = None

    @property
    def harmless_shift(self) -> float:
        """How far a score can move and be sure to give the same result. Any move at all may change a decision."""
        return 0 if self.task.has_classes else self.tolerance


class Response:
    """The response of any rule, found by combining all the words again. A `place` is an index into the live nodes."""

    def __init__(self, rule: Rule, reception: Reception) -> None:
        self._rule = rule.fresh(remembers=False)
        self._reception = reception

    def changes(self, place: int, columns: Ints, moves: Floats) -> Flags:
        """Whether the result differs in each of these columns, when the word that arrived there moves by so much."""
        return self.changes_to(place, columns, self._reception.words[place, columns] + moves)

    def masks(self, place: int, move: Floats, keeps_sign: Flags) -> Flags:
        """Whether the result is sure to stay the same on every input, if the sent word moves by at most `move`."""
        return move == 0

    def changes_to(self, place: int, columns: Ints, words: Floats) -> Flags:
        """Whether the result differs in each of these columns when this word arrives there, or none if it is NaN."""
        return self._recombined([place], columns, words[None])

    def joint_changes(self, places: list[int], columns: Ints, words: Floats) -> Flags:
        """As `changes_to`, for all the words of one node, (classes, columns)."""
        return self._recombined(places, columns, words)

    def _recombined(self, places: list[int], columns: Ints, words: Floats) -> Flags:
        received = self._reception.words
        changed = np.empty(len(columns), bool)
        step = max(_MOST_WORDS // len(received), 1)
        known = self._reception.fades if self._rule.uses_fades else None
        for part in (slice(first, first + step) for first in range(0, len(columns), step)):
            altered = received.take(columns[part], axis=1)
            altered[places] = words[:, part]
            fades = known.of(columns[part]) if known else None
            changed[part] = self._differ(self._combined(altered, fades), self._combined_intact[columns[part]])
        return changed

    def changes_with(self, words: Singles) -> Flags:
        """Whether the result differs in each column when all these words arrive, of which any may be changed."""
        return self._differ(self._combined(words, self._reception.fades), self._combined_intact)

    @cached_property
    def _combined_intact(self) -> Singles:
        return self._combined(self._reception.words, self._reception.fades)

    def _combined(self, words: Singles, fades: KnownFades | None) -> Singles:
        found = self._rule.for_fades(fades).combine(words, 0, self._reception.centres)
        return np.where(found == 0, np.float32(tied_score(self._rule.tie)), found)

    def _differ(self, results: np.ndarray, intact: np.ndarray) -> Flags:
        return self._reception.task.differ(results, intact, self._reception.tolerance)


class _Told(Response):
    """The response of a combiner that is told which words are faulty, and so drops the word whatever its value."""

    _known: tuple[int, Flags] | None = None  # the last place asked for, and the columns that its loss changes

    def changes(self, place: int, columns: Ints, moves: Floats) -> Flags:
        return self.changes_to(place, columns, moves)

    def changes_to(self, place: int, columns: Ints, words: Floats) -> Flags:
        if self._known is None or self._known[0] != place:
            every = np.arange(self._reception.words.shape[1])
            self._known = place, super().changes_to(place, every, np.full(len(every), np.nan))
        return self._known[1][columns]

    def joint_changes(self, places: list[int], columns: Ints, words: Floats) -> Flags:
        return self.changes_to(places[0], columns, words[0])

    def changes_with(self, words: Singles) -> Flags:
        return super().changes_with(np.where(words == self._reception.words, words, np.float32(np.nan)))


class _Linear(Response):
    """The response of a weighted sum, which moves by the word's weight. Lost words can make that weight larger."""

    def __init__(self, rule: Rule, reception: Reception, form: LinearForm) -> None:
        super().__init__(rule, reception)
        size, columns = reception.words.shape
        centres = reception.centres
        self._form = form
        self._weights = np.empty((size, columns)) if np.isnan(reception.words).any() else None
        self._scores, self._rounding = np.empty((2, columns))
        step = max(_MOST_WORDS // size, 1)
        for part in (slice(first, first + step) for first in range(0, columns, step)):
            words = reception.words[:, part].T.astype(float) + centres.word
            with np.errstate(invalid="ignore", divide="ignore"):
                weights, intercepts = form.given(~np.isnan(words))
            terms = weights * np.nan_to_num(words)
            self._scores[part] = terms.sum(axis=1) + intercepts - centres.result
            self._scores[part][np.isnan(words).all(axis=1)] = np.nan
            self._rounding[part] = ROUNDING * np.abs(terms).sum(axis=1)
            if self._weights is not None:
                self._weights[:, part] = weights.T
        self._intact = np.where(np.abs(self._scores) <= self._rounding, tied_score(form.tie), self._scores)

    def changes(self, place: int, columns: Ints, moves: Floats) -> Flags:
        weights = self._form.weights[place] if self._weights is None else self._weights[place, columns]
        if self._reception.task.has_classes:
            return _turns(self._scores, self._rounding, self._form.tie, columns, weights * moves)
        scores = self._scores[columns]
        return self._differ(scores + weights * moves, scores)

    def changes_with(self, words: Singles) -> Flags:
        if not self._reception.task.has_classes:
            return super().changes_with(words)
        # A lost voter often leaves a tie, which float32 would break by its rounding.
        changed = _Linear(self._rule, self._reception._replace(words=words), self._form)
        return self._differ(changed._intact, self._intact)

    def masks(self, place: int, move: Floats, keeps_sign: Flags) -> Flags:
        sizes = np.abs(self._form.weights)
        can_replace_others = self._reception.is_disturbed and self._form.stand_ins is None  # when their words are lost
        weight = sizes.sum() if can_replace_others else sizes[place]
        if not weight:
            return np.isfinite(move)
        return np.asarray(move <= self._reception.harmless_shift / weight)


@kernel
def _turns(scores: Floats, rounding: Floats, tie: int, columns: Ints, shifts: Floats) -> Flags:
    """Whether shifting the scores in these columns turns the decisions. One within its `rounding` of 0 is a tie."""
    turns = np.empty(len(columns), np.bool_)
    for i in range(len(columns)):
        before, near = scores[np.uint64(columns[i])], rounding[np.uint64(columns[i])]
        after = before + shifts[i]
        turns[i] = (before <= near) != (after <= near) if tie < 0 else (before < -near) != (after < -near)
    return turns


class _Vote(Response):
    """The response of a majority vote, whose lead moves only if the word changes its sign."""

    def changes(self, place: int, columns: Ints, moves: Floats) -> Flags:
        words = self._reception.words[place, columns]
        intact = self._combined_intact[columns]
        lead = np.rint(intact) + np.sign((words + moves).astype(np.float32)) - np.sign(words)
        return self._differ(np.where(lead == 0, tied_score(self._rule.tie), lead), intact) & ~np.isnan(words)

    def masks(self, place: int, move: Floats, keeps_sign: Flags) -> Flags:
        if self._reception.is_disturbed:  # the received word may then change its sign although the sent one does not
            return move == 0
        return (move == 0) | keeps_sign


class _Trimmed(Response):
    """The response of a trimmed mean, in which a word counts as if clipped to the other words at the two cuts."""

    def __init__(self, rule: Rule, reception: Reception, trimming: Trimming) -> None:
        super().__init__(rule, reception)
        ordered = np.sort(reception.words, axis=0)
        centres = reception.centres
        self._trimming = trimming
        arrived = np.count_nonzero(~np.isnan(ordered), axis=0)
        ranks = np.arange(len(ordered))[:, None]
        cuts = trimming.cuts(arrived)
        self._total = np.sum(ordered, axis=0, dtype=float, where=(cuts <= ranks) & (ranks < arrived - cuts))
        self._factor = trimming.scale / np.maximum(arrived - 2 * cuts, 1)
        self._shift = trimming.offset + trimming.scale * centres.word - centres.result
        at = np.clip([cuts - 1, cuts, arrived - cuts - 1, arrived - cuts], 0, len(ordered) - 1)
        # The highest word that is cut from below, the lowest and the highest that are kept, and the lowest cut above.
        self._edges = np.take_along_axis(ordered, at, axis=0).astype(float)
        self._edges[0, cuts == 0] = -np.inf
        self._edges[3, cuts == 0] = np.inf

    def changes(self, place: int, columns: Ints, moves: Floats) -> Flags:
        return self._differ(*self.results(place, columns, moves)) & ~np.isnan(self._reception.words[place, columns])

    def results(self, place: int, columns: Ints, moves: Floats) -> tuple[Floats, Floats]:
        """The results in these columns with the word's moves, or NaN where it is lost, and without them."""
        words = self._reception.words[place, columns].astype(float)
        under, lowest, highest, over = self._edges.take(columns, axis=1)
        low = np.where(words <= under, lowest, under)
        high = np.where(words >= over, highest, over)
        total, factor = self._total[columns], self._factor[columns]
        moved = total + (np.clip(words + moves, low, high) - np.clip(words, low, high))
        return moved * factor + self._shift, total * factor + self._shift

    def masks(self, place: int, move: Floats, keeps_sign: Flags) -> Flags:
        fewest = np.array(1 if self._reception.is_disturbed else len(self._reception.words))
        kept = fewest - 2 * self._trimming.cuts(fewest)
        return np.asarray(move * abs(self._trimming.scale) <= self._reception.harmless_shift * kept)


class _AmongClasses(Response):
    """The response of any rule with many classes. A `place` is an index into all words."""

    def __init__(self, rule: Rule, reception: Reception) -> None:
        super().__init__(rule, reception)
        self._receiver = Receiver([rule], reception.centres, remembers=False, classes=reception.task.words)

    def _combined(self, words: Singles, fades: KnownFades | None) -> Singles:
        by_class = words.reshape(self._reception.task.words, -1, words.shape[1])
        decisions = np.empty(words.shape[1], np.float32)
        is_lost = np.isnan(by_class).any(axis=0)
        decide(self._receiver.scores(0, np.where(is_lost, np.float32(np.nan), by_class), 0, fades), decisions)
        return decisions


class _ToldAmongClasses(_Told, _AmongClasses):
    """The response of a combiner that is told of faults, with many classes. It drops all of the node's words."""


class _LinearAmongClasses(_AmongClasses):
    """The response of a weighted sum with many classes. The decision changes if the class takes or loses the lead."""

    def __init__(self, rule: Rule, reception: Reception, form: LinearForm) -> None:
        super().__init__(rule, reception)
        words = np.nan_to_num(reception.words).reshape(reception.task.words, len(form.weights), -1)
        self._weights = form.weights
        self._sums = form.weights @ words
        rounding = ROUNDING * (np.abs(form.weights) @ np.abs(words)).max(axis=0)
        self._rounding = rounding
        # The sum that a class needs to lead: more than each earlier class, and as much as each later one.
        self._needed = np.full(self._sums.shape, -np.inf)
        self._needed[1:] = np.maximum.accumulate(self._sums[:-1]) + rounding + np.finfo(float).tiny
        later = np.maximum.accumulate(self._sums[:0:-1])[::-1] - rounding
        self._needed[:-1] = np.maximum(self._needed[:-1], later)

    def changes(self, place: int, columns: Ints, moves: Floats) -> Flags:
        class_index, node = divmod(place, len(self._weights))
        sums, needed = self._sums[class_index, columns], self._needed[class_index, columns]
        has_arrived = ~np.isnan(self._reception.words[place, columns])
        return ((sums + self._weights[node] * moves >= needed) != (sums >= needed)) & has_arrived

    def joint_changes(self, places: list[int], columns: Ints, words: Floats) -> Flags:
        received, weight = self._reception.words[places], float(self._weights[places[0]])
        changed, is_doubtful = _lead_changes(self._sums, self._rounding, received, weight, columns, words)
        if len(doubtful := np.flatnonzero(is_doubtful)):
            changed[doubtful] = super().joint_changes(places, columns[doubtful], words[:, doubtful])
        return changed


@kernel
def _lead_changes(
    sums: Floats, rounding: Floats, before: Singles, weight: float, columns: Ints, after: Floats
) -> tuple[Flags, Flags]:
    """Whether another class leads when one node's words change, and where a lost word leaves that in doubt.

    The first class whose sum is within `rounding` of the largest leads.
    """
    changed, is_doubtful = np.empty(len(columns), np.bool_), np.empty(len(columns), np.bool_)
    moved = np.empty(len(sums))
    last_column, leader = -1, 0
    for i in range(len(columns)):
        column = columns[i]
        if column != last_column:
            last_column, leader = column, int(np.argmax(sums[:, column] >= sums[:, column].max() - rounding[column]))
        largest, total = -np.inf, 0.0
        for k in range(len(sums)):
            moved[k] = sums[k, column] + weight * (after[k, i] - before[k, column])
            largest, total = max(largest, moved[k]), total + moved[k]
        leads = moved[leader] >= largest - rounding[column]
        for k in range(leader):
            leads &= moved[k] < largest - rounding[column]
        changed[i], is_doubtful[i] = not leads, np.isnan(total)
    return changed, is_doubtful


class _InFixedPoint(Response):
    """The response of a rule in fixed point. Its shortcuts are those of the unrounded rule, on the rounded words."""

    def __init__(self, rule: FixedRule, reception: Reception) -> None:
        super().__init__(rule, reception)
        self._fixed = rule
        self._unrounded = response_of(rule.unrounded_scores, self._unrounded_reception(), is_told_faults=False)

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
        return _AmongClasses(self._fixed, self._reception)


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
        self._means = _Trimmed(rule, in_steps, Trimming(trimming.share, 2**rule.fraction_bits, 0))

    def _moved(self, place: int, columns: Ints, steps: Floats) -> Ints:
        means = self._means.results(place, columns, steps)[0]
        return np.where(np.isnan(means), self._scores[columns], np.rint(means)).astype(np.int64)


def response_of(rule: Rule, reception: Reception, is_told_faults: bool) -> Response:
    """The fastest response that is right for this rule."""
    if isinstance(rule, FixedLinear) and not rule.decides:
        return _SumInFixedPoint(rule, reception)
    if isinstance(rule, FixedTrimmed) and not rule.decides and (trimming := rule.unrounded_scores.trimming):
        return _TrimmedInFixedPoint(rule, reception, trimming)
    if isinstance(rule, FixedRule):
        return _InFixedPoint(rule, reception)
    form = rule.linear_form
    if reception.task.words > 1:
        if is_told_faults:
            return _ToldAmongClasses(rule, reception)
        return _LinearAmongClasses(rule, reception, form) if form else _AmongClasses(rule, reception)
    if is_told_faults:
        return _Told(rule, reception)
    if form:
        return _Linear(rule, reception, form)
    if trimming := rule.trimming:
        return _Trimmed(rule, reception, trimming)
    return _Vote(rule, reception) if rule.is_vote else Response(rule, reception)
