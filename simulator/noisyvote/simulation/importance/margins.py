"""The margins of a row: several measures of how much must go wrong before its result does.

No one measure suits every design. A wide lead that rests on one node survives noise, and falls to a single lost word.
Each function here therefore yields many, and a row counts as hard if any of them is small. They guide the draws, and
enter no estimate. `words` are as they reach the combiners when nothing random befalls them, with NaN for a lost one.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from noisyvote.simulation.importance.hazards import Hazard
from noisyvote_hw.base import Floats, Ints


def of_decisions(words: Floats, sums: Floats, votes: bool, hazards: Sequence[Hazard]) -> Iterator[Floats]:
    """The margins of a classifier's rows, from `words` that are (classes, nodes, rows).

    Each row of `sums` holds the weights and the intercept of a deciding sum. `votes` says whether some combiner is
    like a vote. With two classes a node sends a single word, which is set against a word of 0 for the other class.
    """
    is_binary = len(words) == 1
    arrived = ~np.isnan(words[0])
    words = np.nan_to_num(words)
    if is_binary:
        words = np.concatenate([words, np.zeros_like(words)])
    for *listed, intercept in sums:
        weights = np.array(listed)[:, None]
        terms = weights * words
        offsets = np.zeros((len(words), 1))
        offsets[0] = intercept * is_binary
        races = _races(terms.sum(axis=1) + offsets)
        yield from _least(_of_sum(gaps, _leads(terms, *pair), weights * arrived, hazards) for gaps, *pair in races)

    ballots = np.asarray((words == words.max(axis=0)) & arrived, float)
    used = hazards if votes else ()  # the count of dissenters alone matters to floats and to `lmmse`, too
    races = _races(ballots.sum(axis=1))
    yield from _least(
        _of_vote(gaps, _leads(ballots, *pair), _leads(words, *pair), arrived, used) for gaps, *pair in races
    )


def of_predictions(
    words: Floats, sums: Floats, stand_ins: Floats | None, tolerance: float, hazards: Sequence[Hazard]
) -> Iterator[Floats]:
    """The margins of a regressor's rows, from `words` that are (nodes, rows).

    A lost word is replaced by its node's entry in `stand_ins`, or without them by the mean of the other words.
    """
    arrived = ~np.isnan(words)
    count = np.maximum(arrived.sum(axis=0), 1)
    filled = np.nan_to_num(words)
    from_mean = (filled - filled.sum(axis=0) / count) * arrived
    distances = from_mean if stand_ins is None else (filled - stand_ins[:, None]) * arrived
    for *listed, _ in sums:
        weights = np.array(listed)[:, None]
        moves = weights * distances
        yield -np.abs(moves).max(axis=0)
        yield -np.abs(np.sum(weights * np.sign(filled), axis=0))  # flipped signs add up where the signs agree
        for hazard in hazards:
            if np.isfinite(hazard.loss_costs).any():
                gaps = np.full(len(count), max(tolerance, np.finfo(float).tiny))
                noise = np.sum(np.square(weights) * hazard.variances * arrived, axis=0)
                yield np.minimum(*(_cheapest(gaps, side * moves, hazard.loss_costs, noise) for side in (1, -1)))
                yield -np.sum(np.exp(-hazard.loss_costs) * np.square(moves), axis=0)

    # One wrong word moves a median by a gap between the middle words, and a float by a multiple of its size.
    ordered = np.sort(words, axis=0)
    middle = np.array([np.maximum(count // 2 - 1, 0), np.minimum((count + 1) // 2, count - 1)])
    yield -np.nan_to_num(np.ptp(np.take_along_axis(ordered, middle, axis=0), axis=0))
    yield -np.abs(filled).max(axis=0)


def _races(scores: Floats) -> Iterator[tuple[Floats, Ints, Ints]]:
    """For each rival to the leading class in turn: the gap between their scores, the leader and the rival."""
    leaders = scores.argmax(axis=0)
    rows = np.arange(len(leaders))
    for step in range(1, len(scores)):
        rivals = (leaders + step) % len(scores)
        yield scores[leaders, rows] - scores[rivals, rows], leaders, rivals


def _leads(table: Floats, leaders: Ints, rivals: Ints) -> Floats:
    """What each node gives the leader beyond the rival, (nodes, rows), from a table of (classes, nodes, rows)."""
    rows = np.arange(len(leaders))
    return np.asarray(table[leaders, :, rows] - table[rivals, :, rows]).T


def _least(by_rival: Iterator[list[Floats]]) -> Floats:
    """Each margin against the rival for which it is smallest."""
    least = np.array(next(by_rival))
    for margins in by_rival:
        least = np.minimum(least, margins)
    return least


def _of_sum(gaps: Floats, leads: Floats, weights: Floats, hazards: Sequence[Hazard]) -> list[Floats]:
    """The gap of a weighted sum, its strongest dissent, and the cost at which each hazard closes the gap."""
    margins = [gaps, leads.min(axis=0)]
    for hazard in hazards:
        errors = np.abs(weights) * hazard.error_sizes * (leads >= 0)
        harms, costs = _better(leads, hazard.loss_costs, errors, hazard.error_costs, gaps)
        margins.append(_cheapest(gaps, harms, costs, np.sum(np.square(weights) * hazard.variances, axis=0)))
    return margins


def _of_vote(
    gaps: Floats, leads: Floats, distances: Floats, arrived: Floats, hazards: Sequence[Hazard]
) -> list[Floats]:
    """The lead of a vote, and the cost at which each hazard undoes it. Noise turns a word at its `distances`."""
    margins = [gaps]
    for hazard in hazards:
        with np.errstate(divide="ignore", invalid="ignore"):
            crossing_costs = np.where(hazard.variances > 0, 1 + np.square(distances) / (2 * hazard.variances), np.inf)
        error_costs = np.minimum(hazard.error_costs, crossing_costs)
        harms, costs = _better(leads, hazard.loss_costs, (leads + 1) * arrived, error_costs, gaps)
        margins.append(_cheapest(gaps, harms, costs, np.zeros(len(gaps))))
    return margins


def _better(
    losses: Floats, loss_costs: Floats, errors: Floats, error_costs: Floats, gaps: Floats
) -> tuple[Floats, Floats]:
    """The harm and the cost of each word's loss or of its error, whichever closes more of the gap for its cost."""
    prefers_loss = _value(losses, loss_costs, gaps) > _value(errors, error_costs, gaps)
    return np.where(prefers_loss, losses, errors), np.where(prefers_loss, loss_costs, error_costs)


def _value(harms: Floats, costs: Floats, gaps: Floats) -> Floats:
    """The harm for each unit of cost. Harm beyond the gap is of no use."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.asarray(np.where(harms > 0, np.minimum(harms / gaps, 1), 0) / (costs + 1e-9))


def _cheapest(gaps: Floats, harms: Floats, costs: Floats, variances: Floats) -> Floats:
    """About the least cost at which failed words, and then Gaussian noise on the sum, close each row's gap.

    `harms` are (nodes, rows), and `costs` broadcast to that. Words are taken greedily, the best value first.
    """
    values = _value(harms, costs, gaps)
    order = np.argsort(-values, axis=0)

    def running(table: Floats) -> Floats:
        taken = np.take_along_axis(np.where(values > 0, table, 0), order, axis=0)
        return np.vstack([np.zeros(len(gaps)), taken.cumsum(axis=0)])

    left = gaps * (1 - 1e-9) - running(harms)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        noise_costs = np.where(left > 0, np.square(left / np.sqrt(2 * variances)), 0)
    return np.asarray(np.min(running(costs) + noise_costs, axis=0))
