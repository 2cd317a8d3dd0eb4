"""The expected loss in each case. A *case* is a situation, with one entry of the table of words for each node."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, owens_t

from audit.oracle import combiners

PAIRED = "silent", "masked"  # the metrics that compare the result with that of a second version of the words
_NUDGE = 1e-10  # moves a tied score to the side that the tie goes to
_LEAST_VARIANCE = 1e-26  # far below the nudge, so that a score without noise is on its own side for certain


class _Scores(NamedTuple):
    means: np.ndarray  # (cases, words)
    variances: np.ndarray
    is_answered: np.ndarray


def _scores(hardware, cases, version):
    kind = hardware.design.combiner["kind"]
    values = cases.values[:, :, version]
    arrived = usable = ~np.isnan(values[..., 0])
    if kind in combiners.OTHERS:
        means = combiners.OTHERS[kind](hardware, values)
        return _Scores(means, np.zeros_like(means), arrived.any(axis=1))
    if kind in combiners.DROPPING_CHANGED_WORDS and version == 0:
        usable = arrived & ~cases.is_changed
    weights, intercepts = combiners.LINEAR[kind](hardware, usable, cases.fade)
    means = np.einsum("cn,cnw->cw", weights, np.nan_to_num(values)) + intercepts[:, None]
    variances = np.einsum("cn,cnw->cw", weights**2, cases.variance)
    return _Scores(means, variances, (usable if kind == "oracle" else arrived).any(axis=1))


def _untied(hardware, scores):
    """A classifier's scores, with each tie settled."""
    if hardware.design.words > 1:
        return scores.means - _NUDGE * np.arange(hardware.design.words)
    tie = hardware.model.tie if hardware.design.combiner["kind"] == "native" else 1
    return scores.means + _NUDGE * tie


def _either_exceeds(h, k, correlation):
    """The chance that X > h or Y > k, for standard normals of this correlation (Owen, 1956)."""
    root = np.sqrt(np.maximum(1 - correlation**2, 1e-24))
    owen = owens_t(h, (k - correlation * h) / (h * root)) + owens_t(k, (h - correlation * k) / (k * root))
    return (ndtr(-h) + ndtr(-k)) / 2 + owen + np.where(h * k < 0, 0.5, 0)


def _wrong(hardware, scores, classes):
    """The chance that the decision is not each case's class. There are two classes, or three."""
    means = _untied(hardware, scores)
    variances = scores.variances + _LEAST_VARIANCE
    if hardware.design.words == 1:
        wrong = ndtr((1 - 2 * classes) * means[:, 0] / np.sqrt(variances[:, 0]))
    elif not scores.variances.any():
        wrong = means.argmax(axis=1) != classes
    else:
        order = (classes[:, None] + np.arange(3)) % 3
        means = np.take_along_axis(means, order, axis=1)
        variances = np.take_along_axis(variances, order, axis=1)
        spreads = np.sqrt(variances[:, :1] + variances[:, 1:])
        leads = (means[:, :1] - means[:, 1:]) / spreads
        wrong = _either_exceeds(*leads.T, variances[:, 0] / spreads.prod(axis=1))
    return np.where(scores.is_answered, wrong, 1)


def _differ(hardware, first, second):
    design = hardware.design
    if not design.classes:
        moved = np.abs(first.means - second.means)[:, 0] > design.scenario["run"].get("tolerance", 1e-9)
    elif design.words == 1:
        moved = (_untied(hardware, first) > 0)[:, 0] != (_untied(hardware, second) > 0)[:, 0]
    else:
        moved = _untied(hardware, first).argmax(axis=1) != _untied(hardware, second).argmax(axis=1)
    return np.where(first.is_answered & second.is_answered, moved, first.is_answered != second.is_answered)


def _error(hardware, scores, targets, is_squared):
    fallback = hardware.training_mean(hardware.design.source.targets)
    errors = np.where(scores.is_answered, scores.means[:, 0], fallback) - targets
    variances = scores.variances[:, 0] * scores.is_answered
    if is_squared:
        return errors**2 + variances
    spreads = np.sqrt(variances + _LEAST_VARIANCE)
    ratios = errors / spreads
    return spreads * np.sqrt(2 / np.pi) * np.exp(-(ratios**2) / 2) + errors * (1 - 2 * ndtr(-ratios))


def expected_losses(hardware, metric, cases, rows):
    """Each case's loss. For `availability` and `masked` it is the shortfall from 1."""
    is_flagged = cases.is_flagged.any(axis=1)
    if metric == "detected":
        return is_flagged
    scores = _scores(hardware, cases, 0)
    targets = hardware.design.source.targets[rows]
    if metric in PAIRED:
        differs = _differ(hardware, scores, _scores(hardware, cases, 1))
        return differs & ~is_flagged if metric == "silent" else differs | is_flagged
    if metric in ("unanswered", "availability"):
        return ~scores.is_answered
    if not hardware.design.classes:
        return _error(hardware, scores, targets, is_squared=metric != "mae")
    return _wrong(hardware, scores, hardware.exact_decisions[rows] if metric == "mismatch" else targets)
