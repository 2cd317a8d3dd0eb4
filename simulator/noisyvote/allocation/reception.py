"""What reaches a linear combiner over the links, at given gains."""

from dataclasses import replace

import numpy as np

from noisyvote.combiners import Evidence
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.channels.model import LinkModel

_LEAST_ARRIVING = 1e-6  # a link that delivers a smaller fraction of its words counts as broken


def after_links(evidence: Evidence, links: LinkModel, gains: Floats) -> Evidence:
    """The evidence at the receiver: from the nodes that are on, after their links, with the gains divided out."""
    is_on = gains > 0
    divisors = np.where(is_on, gains, 1)
    slope, offset, variance, _ = links.mean(divisors)
    noise = links.mean_covariance / np.outer(divisors, divisors)
    np.fill_diagonal(noise, variance)
    slope_errors = is_on * (slope - 1)
    offsets = is_on * offset
    if slope_errors.any() or offsets.any():
        moves = slope_errors[:, None] * (evidence.words - links.means[:, None]) + offsets[:, None]
        bias = moves if evidence.bias is None else evidence.bias + moves
        evidence = replace(evidence, words=evidence.words + moves, bias=bias)
    noise += evidence.noise * np.outer(slope, slope)
    return Evidence.of(replace(evidence, noise=noise, links=links, gains=gains), np.flatnonzero(is_on))


def loss_spreads(evidence: Evidence) -> Floats:
    """For each node, the mean squared difference between its word and the stand-in that replaces it when it is lost.

    Where the stand-in is the mean of the words that arrive, that depends on how many do. The geometric mean of the two
    extremes is then taken: that all other words arrive, and that none does.
    """
    words = evidence.words
    noise = np.diag(evidence.noise)
    stand_ins = evidence.task_type.stand_ins(words, evidence.averaged)
    if stand_ins is not None:
        return np.asarray(np.square(words - stand_ins[:, None]).mean(axis=1) + noise)
    none_arrives = words.var(axis=1)
    all_arrive = np.square(words - words.mean(axis=0)).mean(axis=1) + 0.01 * none_arrives
    return np.asarray(np.sqrt(none_arrives * all_arrive) + noise)


def steady_noise(links: LinkModel, gains: Floats, spreads: Floats) -> Floats:
    """The variance of additive noise that would harm a weighted sum as much as each link's noise and losses do.

    A link with the noise N that loses a fraction p of its words counts as (N + p × spread) / (1 - p), with `spreads`
    from `loss_spreads`. `gains` and the result are (nodes,) or (nodes, points).
    """
    response = links.mean(gains)
    lost = response.loss * (spreads if gains.ndim == 1 else spreads[:, None])
    return (response.noise + lost) / np.maximum(1 - response.loss, _LEAST_ARRIVING)


def arriving_nodes(links: LinkModel) -> Ints:
    """The nodes whose words can arrive at all; all of them if none can, as there is then nothing to choose."""
    can_arrive = links.losses < 1 - _LEAST_ARRIVING
    return np.flatnonzero(can_arrive | ~can_arrive.any())
