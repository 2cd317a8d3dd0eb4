"""What `lmmse` knows of the words before any arrives: their moments on the training rows."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from noisyvote.combiners.evidence import Evidence
from noisyvote_hw.base import Floats
from noisyvote_hw.channels.model import LinkModel

if TYPE_CHECKING:
    from noisyvote.theory.lmmse import Moments

_OWN_SHARE = 0.1


class Prior(NamedTuple):
    """The moments from which `lmmse` estimates the score, as `level` + Σ weight × (word - origin).

    A regressor's words and targets are taken about their means. A classifier's are taken as margins, about 0, so that
    the estimate leans to no class however rare the others are, and one set of weights serves every class.

    Bit errors are rare and large. Least squares would let the one strongest digital link decide among words that agree,
    and so err whenever that link does. For a classifier, each such word is therefore given a further part, of a tenth
    of its power, that no other word predicts. That brings the weights near the log-likelihood ratios. With no errors or
    losses they are still those of the sum.
    """

    moments: "Moments"
    origins: Floats
    level: float

    @classmethod
    def of(cls, evidence: Evidence, words: Floats, links: LinkModel) -> Self:
        """Measure the moments of `words`, (nodes, rows). A classifier's score includes the nodes that are off."""
        from noisyvote.theory.lmmse import Moments

        task = evidence.task_type
        targets = evidence.targets
        ones = np.ones(evidence.size)
        if task.has_classes:
            sums = evidence.sent.sum(axis=0) + (0 if evidence.silent_sums is None else evidence.silent_sums)
            margins = task.margins(words, targets)
            scores = task.margins(sums[None], targets)[0]
            own_shares = np.where(links.garbled, _OWN_SHARE, 0)
            return cls(Moments.of(margins, scores, ones, own_shares), np.zeros(evidence.size), 0)
        means = words.mean(axis=1)
        level = float(targets.mean())
        native_weights = ones * evidence.total / evidence.size
        return cls(Moments.of(words - means[:, None], targets - level, native_weights), means, level)
