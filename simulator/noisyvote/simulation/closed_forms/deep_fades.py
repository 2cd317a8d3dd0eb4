"""The squared error that the deepest equalised fades bring to a regressor which neither knows them nor trims them.

Above a low outage level, each tenfold deeper fade is ten times rarer and magnifies the noise ten times more. So it adds
as much to the MSE, and a run that is too short to meet it measures too little.
"""

import numpy as np

from noisyvote.combiners import Evidence, Rule
from noisyvote.store.records.trial import AT_DEEPEST_FADE, FROM_DEEP_FADES
from noisyvote_hw.base import Floats

_DEEP = 0.3  # the amplitude, about -10 dB, below which a fade is deep


def deep_fade_bounds(rule: Rule, evidence: Evidence, arriving: Floats) -> dict[str, float]:
    """The MSE that the links' noise adds at their deepest fades, and on average in all deep ones; empty if none.

    `arriving` is the chance that each word arrives.
    """
    links, heard = evidence.links, max(float(arriving.sum()), 1)
    if links is None or evidence.gains is None or rule.uses_fades or rule.withstands_outlier(round(heard)):
        return {}
    sizes = np.full(len(arriving), (rule.sensitivity or 1) / len(arriving))
    if rule.weights is not None:
        sizes = np.abs(rule.weights)
    if not sizes @ arriving:
        return {}
    weights = sizes * sizes.sum() / (sizes @ arriving)  # those that arrive may make up for those that do not
    noises = arriving * np.square(weights) * links.additive(evidence.gains[:, None])[:, 0]
    deepest, from_deep = 0.0, 0.0
    for noise, (amplitudes, chances) in zip(noises, links.fades, strict=True):
        is_deep = amplitudes < _DEEP
        deepest += noise / amplitudes.min() ** 2
        from_deep += noise * chances[is_deep] @ amplitudes[is_deep] ** -2.0
    return {AT_DEEPEST_FADE: float(deepest), FROM_DEEP_FADES: float(from_deep)} if from_deep else {}
