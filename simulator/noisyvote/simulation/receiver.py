"""The receiver: the fitted combiners at work. It is given words and fades, and neither labels nor faults."""

from collections.abc import Iterable

import numpy as np

from noisyvote.combiners import Rule
from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.tasks import Centres
from noisyvote.tasks.binary import BELOW_ZERO
from noisyvote_hw.base import Singles, kernel, wide_vectors
from noisyvote_hw.signal.tile import KnownFades


class Receiver:
    """Holds each rule as it is before its first inference. Without `remembers`, each inference is taken by itself.

    With many classes, each class's words go to a copy of the rule that is its own.
    """

    def __init__(self, rules: Iterable[Rule], centres: Centres, remembers: bool = True, classes: int = 1) -> None:
        self._copies = [[rule.fresh(remembers) for _ in range(classes)] for rule in rules]
        self.rules, self._centres = [copies[0] for copies in self._copies], centres

    def outputs(self, k: int, words: Singles, start: int = 0, fades: KnownFades | None = None) -> Singles:
        """Rule k's centred outputs for these centred words. A tie that decides -1 is moved just below 0."""
        rule = self.rules[k].for_fades(fades)
        found = rule.combine(words, start, self._centres)
        if rule.dropped is not None:
            self.rules[k].dropped = rule.dropped
        return np.where(found == 0, BELOW_ZERO, found) if self.rules[k].tie < 0 else found

    def scores(self, k: int, words: Singles, start: int = 0, fades: KnownFades | None = None) -> Singles:
        """Rule k's score for each class, from words shaped (classes, nodes, inferences).

        In a vote, a node is for the classes of its largest words. A node counts as dropped if any of its words is.
        """
        rule, copies = self.rules[k], self._copies[k]
        if isinstance(rule, FixedRule):
            return rule.outputs(words.astype(float))
        if rule.is_vote:
            words = _votes(words, np.float32(rule.resolution))
        if rule.uses_fades:  # one copy, so that the classes share its solves
            return rule.for_fades(fades).combine_classes(words, start, self._centres)
        found = np.array([own.combine(part, start, self._centres) for own, part in zip(copies, words, strict=True)])
        if rule.dropped is not None:
            rule.dropped = np.any([own.dropped for own in copies if own.dropped is not None], axis=0)
        return found


@kernel
def _votes(words: Singles, resolution: np.float32) -> Singles:
    """1 for each node's largest words, to within the resolution, and 0 for its others. A lost word stays lost."""
    wide_vectors()
    votes, largest = np.empty_like(words), np.empty(words.shape[2], np.float32)
    for node in range(words.shape[1]):
        largest[:] = -np.inf
        for index in range(len(words)):
            own = words[index, node]
            for i in range(len(own)):
                largest[i] = own[i] if own[i] > largest[i] else largest[i]
        for index in range(len(words)):
            own, out = words[index, node], votes[index, node]
            for i in range(len(own)):
                out[i] = np.float32(own[i] >= largest[i] - resolution) if own[i] == own[i] else own[i]
    return votes


@kernel
def decide(scores: Singles, decisions: Singles) -> None:
    """Write the first class with the largest of the `scores`, (classes, inferences), or NaN if none has a score."""
    wide_vectors()
    best = np.full(len(decisions), -np.inf, np.float32)
    decisions[:] = np.nan
    for index in range(len(scores)):
        own, number = scores[index], np.float32(index)
        for i in range(len(decisions)):
            is_ahead = own[i] > best[i]
            decisions[i], best[i] = number if is_ahead else decisions[i], own[i] if is_ahead else best[i]
