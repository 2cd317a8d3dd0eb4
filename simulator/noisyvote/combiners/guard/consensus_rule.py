"""The rule behind `guarded` for fading links or many classes: `lmmse`, without the words that disagree."""

from copy import copy

import numpy as np

from noisyvote.combiners import Evidence, Rule
from noisyvote.combiners.guard.consensus import Agreement, polarities, suspects
from noisyvote.combiners.lmmse.rule import LmmseRule
from noisyvote.tasks import Centres
from noisyvote_hw.base import Flags, Floats, Singles
from noisyvote_hw.signal.tile import KnownFades


def suits_consensus(evidence: Evidence) -> bool:
    """Whether there are many classes, or the links' errors depend on fades. Any fade must be divided out."""
    links = evidence.links
    if links is None or any(len(own.amplitudes) > 1 for own in links.raw_fades):
        return False
    if evidence.task_type.words > 1:
        return True
    is_noisy = bool(links.covariance.any() or links.self_noise.any()) or not links.is_analog
    return is_noisy and any(len(own.amplitudes) > 1 for own in links.fades)


class ConsensusGuard(Rule):
    """Where it drops no word, it equals `lmmse`. It judges a node by its words for all classes together."""

    uses_fades = True
    dropped: Flags

    def __init__(self, evidence: Evidence, threshold: float) -> None:
        assert evidence.links is not None
        assert evidence.gains is not None
        self._receiver = LmmseRule(evidence)
        self.weights, self.intercept, self.tie = self._receiver.weights, self._receiver.intercept, self._receiver.tie
        self._links, self._gains = evidence.links, evidence.gains
        self._threshold = float(threshold)
        words = evidence.sent
        self._means = words.mean(axis=1, keepdims=True)
        deviations = words.std(axis=1, keepdims=True)
        self._scales = np.maximum(deviations, 1e-3 * (deviations.max() or 1))
        self._scales *= polarities((words - self._means) / self._scales)[:, None]
        self._agreement = Agreement.of((words - self._means) / self._scales)
        self._remembers = True
        self._reset()

    def _reset(self) -> None:
        self._fades: KnownFades | None = None
        self._sums: Floats = np.zeros((2, len(self._means)))
        self.dropped = np.zeros((len(self._means), 0), bool)

    def fresh(self, remembers: bool = True) -> "ConsensusGuard":
        guard = copy(self)
        guard._remembers = remembers and self._remembers
        guard._reset()
        return guard

    def for_fades(self, fades: KnownFades | None) -> "ConsensusGuard":
        """This very guard, as it must keep its memory from one call to the next."""
        self._fades = fades
        return self

    @property
    def sensitivity(self) -> float:
        return self._receiver.sensitivity

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        return np.asarray(self.combine_classes(words[None], start, centres)[0])

    def combine_classes(self, words: Singles, start: int, centres: Centres) -> Singles:
        fades = np.ones(words.shape[1:]) if self._fades is None else self._fades.amplitudes
        noises = self._links.given(self._gains, fades).variance / np.square(self._scales)
        standardised = (words + (centres.word - self._means)) / self._scales
        by_inference = np.ascontiguousarray(standardised.transpose(2, 0, 1)), np.ascontiguousarray(noises.T)
        self.dropped = suspects(*by_inference, self._agreement, self._threshold, self._sums, float(self._remembers))
        kept = np.where(self.dropped, np.float32(np.nan), words)
        return self._receiver.for_fades(self._fades).combine_classes(kept, start, centres)
