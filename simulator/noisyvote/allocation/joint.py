"""Gains and weights chosen together."""

from noisyvote.allocation.base import BudgetedGains
from noisyvote.combiners import Evidence
from noisyvote_hw.base import Floats
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.errors import InputError

MOST_SURVIVING_NODES = 200


class Joint(BudgetedGains):
    """The gains at which `reweighted` or `robust_lr` does best on the training rows.

    The answer is sparse: nodes that are not worth their share of the budget are switched off, unless `min_gain`
    keeps them on. For regression on links with Gaussian noise alone the optimum is global; otherwise it is the best
    of a few starts.
    With `survive` they are the gains at which `lmmse` does best after the worst deaths.
    """

    is_fitted = True
    reads_links = True
    kind: str = "joint"

    @property
    def deaths(self) -> int | None:
        return self.survive

    def check(self, size: int) -> None:
        super().check(size)
        if self.survive is not None and size > MOST_SURVIVING_NODES:
            raise InputError(f"plans for at most {MOST_SURVIVING_NODES} nodes, and there are {size:,}", "survive")

    def allocate(self, evidence: Evidence, links: LinkModel) -> Floats:
        from noisyvote.allocation.best_gains import joint_gains
        from noisyvote.allocation.surviving import gains_that_survive

        budget = self.budget_over(evidence, links)
        if self.survive is not None:
            return gains_that_survive(evidence, links, budget, self.survive)
        return joint_gains(evidence, links, budget, self.intercept)
