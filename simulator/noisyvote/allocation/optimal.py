"""The best gains for the unweighted sum: the classification paper's Theorem 1."""

from dataclasses import replace

import numpy as np

from noisyvote.allocation.base import BudgetedGains
from noisyvote.allocation.reception import arriving_nodes, loss_spreads
from noisyvote.combiners import Evidence
from noisyvote_hw.base import Floats
from noisyvote_hw.channels.model import LinkModel


class Optimal(BudgetedGains):
    """The gains that leave the least noise in the unweighted sum or mean: g² ∝ σ, or σ/√E[h²] under `power`.

    A link that loses a share p of its words has σ√(1 - p) in place of σ. On digital and plug-in links, the squared
    errors of wrong and of lost words are minimised numerically.
    """

    reads_links = True
    kind: str = "optimal"

    def allocate(self, evidence: Evidence, links: LinkModel) -> Floats:
        from noisyvote.theory.gain_curves import NoiseCurves, gain_grid

        # A node whose words never arrive keeps its lowest gain, and the others share the rest of the budget.
        whole_budget = self.budget_over(evidence, links)
        gains = whole_budget.lowest.copy()
        nodes = arriving_nodes(links)
        budget = whole_budget.of(nodes)
        links = links.of(nodes)
        weights = np.ones(len(nodes))
        if links.is_analog or budget.is_spent:
            arriving = np.maximum(1 - links.losses, 1e-6) if links.covariance.any() else 1
            gains[nodes] = replace(budget, deviations=budget.deviations * np.sqrt(arriving)).gains(weights)
            return gains
        grid = gain_grid(budget)
        squared_errors = links.mean(grid).squared_error(links.variances[:, None], loss_spreads(evidence)[nodes, None])
        gains[nodes] = NoiseCurves.through(grid, squared_errors).gains(weights, budget)
        return gains
