"""A rough model of what can befall each node's word, which serves only to rank the rows.

The *cost* of an event is minus the logarithm of its probability, so the costs of independent events add up.
"""

from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Floats
from noisyvote_hw.signal.flips import bit_moves
from noisyvote_hw.system.hardware import HardwareSystem


class Hazard(NamedTuple):
    """One way in which words fail. Each array is (live nodes, 1), and the cost of what cannot happen is infinite."""

    loss_costs: Floats
    error_costs: Floats  # of a wrong word
    error_sizes: Floats  # by how much a wrong word is off
    variances: Floats  # of the Gaussian noise


def hazards(hardware: HardwareSystem) -> list[Hazard]:
    """Losses, wrong words, and both together, at the probabilities that the closed forms give each node.

    Where the closed forms are incomplete, each effect is also taken to lose, and to alter, its nodes' words alike.
    """
    system, live = hardware.by_class[0], hardware.live
    distribution = system.distribution()
    sizes = _error_sizes(system)
    variances = np.diag(distribution.gaussian)[live, None]
    losses = np.zeros(system.size)
    for nodes, chance in distribution.erasures:
        losses[nodes] += (1 - losses[nodes]) * chance
    errors = distribution.variance.mean(axis=1)[live, None] / np.square(sizes)
    with np.errstate(divide="ignore"):
        loss_costs = -np.log(losses[live, None])
        error_costs = -np.log(np.minimum(errors, 0.5))
    never = np.full(sizes.shape, np.inf)

    found = [Hazard(loss_costs, error_costs, sizes, variances)]
    if losses.any() and (errors.any() or variances.any()):
        found += [Hazard(loss_costs, never, sizes, 0 * variances), Hazard(never, error_costs, sizes, variances)]
    if distribution.values_intractable or distribution.erasures_intractable:
        for struck in dict.fromkeys(tuple(site.nodes) for _, site in system.effects()):
            alike = np.where(np.isin(live, struck), 1, np.inf)[:, None]
            found += [Hazard(alike, never, sizes, 0 * variances), Hazard(never, alike, sizes, 0 * variances)]
    return found


def _error_sizes(system: HardwareSystem) -> Floats:
    """How far the top bit moves each live node's word; without such a bit, twice its largest word."""
    words, codec = system.nominal.words, system.codec
    if codec is not None and codec.weighs_bits:
        sizes = [np.abs(bit_moves(codec, words[node, :1], node)).max() for node in system.live]
    else:
        sizes = [2 * np.abs(words[node] - system.centre).max() for node in system.live]
    return np.array([[size or 1.0] for size in sizes])
