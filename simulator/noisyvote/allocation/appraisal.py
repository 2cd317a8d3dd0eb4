"""The loss of the task's robust linear rule on the training rows at given gains, by which planners rank designs."""

from itertools import product
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote.allocation.reception import after_links
from noisyvote.combiners import Evidence, LinearRule
from noisyvote.combiners.base import robust_rule
from noisyvote_hw.base import Flags, Floats
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.channels.response import LinkResponse

_LISTED_NODES = 9  # with up to this many lossy nodes every pattern of lost words is listed; with more, 2⁹ are sampled
_MOST_MARGINS = 4096  # the most rows on which the mismatch is evaluated


class Appraisal(NamedTuple):
    """A design's gains, the rule that is fitted at those gains, and its loss."""

    loss: float  # the MSE of a regressor, or the logarithm of a classifier's mismatch
    gains: Floats
    weights: Floats  # the rule's, with 0 for a node that is off


def appraise(evidence: Evidence, links: LinkModel, gains: Floats, intercept: bool) -> Appraisal:
    """Fit the rule at these gains as the combiner would, and find its loss under noise, lost words and bit errors."""
    is_on = gains > 0
    received = after_links(evidence, links, gains)
    rule = robust_rule(received, intercept)
    weights = np.zeros(evidence.size)
    weights[is_on] = rule.weights
    response = LinkResponse(*(part[is_on] for part in links.mean(gains)))
    task = evidence.task_type
    if task.has_classes and (links.losses.any() or not links.is_analog):
        loss = _log_mismatch(received, rule, response, links.garbled[is_on], links.variances[is_on])
    elif response.loss.any():
        loss = _squared_error(received, rule, response.loss)
    else:
        variance = float(rule.weights @ received.noise @ rule.weights)
        loss = task.training_loss(rule.weights @ received.words + rule.intercept, received.targets, variance)
    return Appraisal(loss, gains, weights)


def _log_mismatch(
    received: Evidence, rule: LinearRule, response: LinkResponse, garbled: Flags, variances: Floats
) -> float:
    """The logarithm of the rule's mismatch by Chernoff's approximation, when each word is kept, lost or ruined.

    A link with bit errors (`garbled`) whose response has the slope s is modelled as one that keeps a fraction s of its
    words, and replaces the rest by noise. `variances` are those of the words that are sent.
    """
    from noisyvote.theory.chernoff import Fates, WeightedSum, ruined_square

    margins = received.margins
    if margins.shape[1] > _MOST_MARGINS:  # the narrowest margins carry the mismatch, and are the same for any design
        margins = margins[:, np.argsort(margins.sum(axis=0), kind="stable")[:_MOST_MARGINS]]
    ruins = np.clip(1 - response.slope, 0, 1 - 1e-9) * garbled
    bit_error_noise = response.variance * (ruins > 0)
    arriving = 1 - response.loss

    # Each fate is (chance, factor, offset, variance). The margins already hold the slope, so a kept word undoes it.
    zeros = np.zeros(len(ruins))
    kept = arriving * (1 - ruins), 1 / (1 - ruins), zeros, zeros
    lost = response.loss, zeros, zeros, zeros
    ruined = arriving * ruins, zeros, zeros, ruined_square(ruins, bit_error_noise, variances)
    fates = Fates(*np.stack([kept, lost, ruined], axis=1))

    floor = (received.noise - np.diag(bit_error_noise)) * np.sqrt(np.outer(arriving, arriving))
    log_chances = WeightedSum(rule.weights, margins, fates, floor).log_chances
    return float(scipy.special.logsumexp(log_chances, b=1 / margins.shape[1]))


def _squared_error(received: Evidence, rule: LinearRule, losses: Floats) -> float:
    """The rule's MSE, averaged over the patterns of lost words. If all are lost, the training mean is predicted."""
    words = received.words
    targets = received.targets
    arrived, chances = _arrival_patterns(losses)
    answered = arrived.any(axis=1)
    if not chances[answered].any():
        return float(targets.var())

    # In each pattern the error is a weighted sum of the words and the target, so its MSE is bias² + variance.
    weights, intercepts = rule.given(arrived[answered])
    covariance = np.cov(np.vstack([words, targets]), bias=True)
    covariance[:-1, :-1] += received.noise
    factors = np.column_stack([weights, -np.ones(len(weights))])
    biases = weights @ words.mean(axis=1) + intercepts - targets.mean()
    errors = np.square(biases) + ((factors @ covariance) * factors).sum(axis=1)

    all_lost = float(losses.prod())
    return float((1 - all_lost) * np.average(errors, weights=chances[answered]) + all_lost * targets.var())


def _arrival_patterns(losses: Floats) -> tuple[Flags, Floats]:
    """Patterns of which words arrive, (patterns, nodes), and the relative probability of each pattern.

    With few lossy nodes these are all patterns. With more they are a fixed Latin hypercube sample.
    """
    lossy = np.flatnonzero(losses)
    count = 2**_LISTED_NODES
    if len(lossy) <= _LISTED_NODES:
        arrived = np.ones((2 ** len(lossy), len(losses)), bool)
        arrived[:, lossy] = list(product((True, False), repeat=len(lossy)))
        return arrived, np.where(arrived, 1 - losses, losses).prod(axis=1)
    strata = np.tile((np.arange(count)[:, None] + 0.5) / count, len(losses))
    return np.random.default_rng(0).permuted(strata, axis=0) >= losses, np.ones(count)
