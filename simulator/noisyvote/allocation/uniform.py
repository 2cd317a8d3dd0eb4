"""Equal gains."""

import numpy as np

from noisyvote.allocation.base import Budgeted
from noisyvote.combiners.evidence import Evidence
from noisyvote_hw.arrays import Floats


class Uniform(Budgeted):
    """The same gain for every node: 1, at the default budget."""

    kind: str = "uniform"

    def allocate(self, evidence: Evidence, link_noise: Floats) -> Floats:
        ones = np.ones(evidence.size)
        return ones if self == Uniform() else self._budget(evidence, None).gains(ones)
