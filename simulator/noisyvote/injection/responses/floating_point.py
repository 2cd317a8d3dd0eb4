"""The shortcuts of rules in floating point: first where each node sends one word, and then with many classes."""

import numpy as np

from noisyvote.combiners import Rule
from noisyvote.combiners.linear_form import LinearForm
from noisyvote.combiners.rule import Trimming
from noisyvote.injection.responses.base import MOST_WORDS, Reception, Response, Told
from noisyvote.simulation.receiver import Receiver, decide
from noisyvote.tasks.binary import ROUNDING, tied_score
from noisyvote_hw.base import Flags, Floats, Ints, Singles, kernel
from noisyvote_hw.signal.tile import KnownFades


class _Linear(Response):
    """The response of a weighted sum, which moves by the word's weight. Lost words can make that weight larger."""

    def __init__(self, rule: Rule, reception: Reception, form: LinearForm) -> None:
        super().__init__(rule, reception)
        size, columns = reception.words.shape
        centres = reception.centres
        self._form = form
        self._weights = np.empty((size, columns)) if np.isnan(reception.words).any() else None
        self._scores, self._rounding = np.empty((2, columns))
        step = max(MOST_WORDS // size, 1)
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


class Trimmed(Response):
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


class AmongClasses(Response):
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


class _ToldAmongClasses(Told, AmongClasses):
    """The response of a combiner that is told of faults, with many classes. It drops all of the node's words."""


class _LinearAmongClasses(AmongClasses):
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


def floating_point_response(rule: Rule, reception: Reception, is_told_faults: bool) -> Response:
    """The fastest response that is right for a rule in floating point."""
    form = rule.linear_form
    if reception.task.words > 1:
        if is_told_faults:
            return _ToldAmongClasses(rule, reception)
        return _LinearAmongClasses(rule, reception, form) if form else AmongClasses(rule, reception)
    if is_told_faults:
        return Told(rule, reception)
    if form:
        return _Linear(rule, reception, form)
    if trimming := rule.trimming:
        return Trimmed(rule, reception, trimming)
    return _Vote(rule, reception) if rule.is_vote else Response(rule, reception)
