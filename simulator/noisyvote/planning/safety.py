"""The benefit of transmit gains that are planned to survive the death of some nodes, and their cost while all live.

Three sets of gains are compared: "equal" ones, "fragile" ones that are the best for no deaths, and "surviving" ones.
"""

import numpy as np
import scipy

from noisyvote.allocation.surviving import MOST_MARGINS, Objectives, equal_gains, gains_that_survive
from noisyvote.combiners import Evidence
from noisyvote.planning.worst_deaths import has_exact_formula
from noisyvote.store.records.trial import Deaths, PlannedLoss, Safety
from noisyvote.theory.gains import Budget
from noisyvote.theory.lmmse import Receiver
from noisyvote.theory.surviving_gains import Network
from noisyvote.theory.worst_case import Sets
from noisyvote_hw.base import Floats
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.system.hardware import HardwareSystem

_MOST_DB = 60  # the largest saving of power that is searched for


def assess(evidence: Evidence, links: LinkModel, budget: Budget, hardware: HardwareSystem, deaths: int) -> Safety:
    """Set the hardware's gains beside equal ones and the best for no deaths, under `lmmse` on the training rows.

    A classifier's mismatch is given only where its formula is exact, and otherwise the error of its score.
    """
    gains = hardware.gains
    is_exact = has_exact_formula(hardware, links) and evidence.bias is None
    is_exact &= evidence.words.shape[1] <= MOST_MARGINS
    equal = equal_gains(budget)
    fragile = gains_that_survive(evidence, links, budget, 0)
    objectives = Objectives(evidence, links, equal)
    has_classes = evidence.task_type.has_classes
    planned = objectives.near(gains, deaths)
    losses = {}
    for name, own in {"equal": equal, "fragile": fragile, "surviving": gains}.items():
        sets, harms, is_exhaustive = planned.worst(own, deaths)
        alive, worst = planned.loss.loss(np.array([planned.cost(own), harms[0]]))
        if has_classes and not is_exact:
            no_deaths = sets[0, :0]
            alive = _score_error(objectives.by_error, own, no_deaths)
            worst = _score_error(objectives.by_error, own, sets[0])
        found = Deaths(nodes=sets[0].tolist(), is_certain=is_exhaustive, sets=len(sets))
        losses[name] = PlannedLoss(alive=alive, worst=worst, deaths=found, live_nodes=np.count_nonzero(own))
    metric = "mse"
    if has_classes:
        metric = "mismatch" if is_exact else "score_error"
    return Safety(deaths=deaths, metric=metric, losses=losses, cost_db=_power_saved_db(planned, fragile, gains))


def _score_error(network: Network, gains: Floats, dead: Sets) -> float:
    """A classifier's squared error of the score, as a share of that with no word at all."""
    receiver, ones = Receiver(network.loss, network.floor, network.precisions(gains)), np.ones(len(gains))
    moments = network.loss.moments
    return receiver.squared_error(dead, ones) / (moments.score - moments.ridge.sum() or 1)


def _power_saved_db(network: Network, fragile: Floats, surviving: Floats) -> float | None:
    """With how much less power the fragile gains do as well while all are alive; None if power hardly matters."""

    def excess(decibels: float) -> float:
        return network.cost(fragile * 10 ** (-decibels / 20)) - network.cost(surviving)

    if excess(_MOST_DB) <= 1e-6:
        return None
    return 0 if excess(0) >= 0 else float(scipy.optimize.brentq(excess, 0, _MOST_DB, xtol=1e-3))
