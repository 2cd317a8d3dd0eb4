"""Equal gains."""

import numpy as np

from noisyvote.allocation.base import BudgetedGains
from noisyvote.combiners import Evidence
from noisyvote_hw.base import Floats
from noisyvote_hw.channels.model import LinkModel


class Uniform(BudgetedGains):
    """The same gain for every node: 1, at the default budget."""

    kind: str = "uniform"

    def allocate(self, evidence: Evidence, links: LinkModel) -> Floats:
        ones = np.ones(evidence.size)
        if self.budget is None and not self.min_gain and self.max_gain is None and self.max_power is None:
            return ones
        return self._budget(evidence, None).gains(ones)
