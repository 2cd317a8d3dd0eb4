"""Summing the loss over all cases: exactly where they are few, and else by weighted Monte Carlo."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from audit.oracle import combiners
from audit.oracle.losses import PAIRED, expected_losses
from audit.oracle.words import OutOfReach

PRECISION = 0.015  # the largest standard error of a truth, as a share of it
_MOST_CASES = 100_000
_BATCH = 30_000
_MOST_BATCHES = 8
_NOISE_SCALES = np.array([1, 1.5, 2.2])
_BLIND_TO_VALUES = "unanswered", "availability", "detected"


class Sums(NamedTuple):
    by_situation: np.ndarray  # each one's part of the mean loss
    error: float  # the standard error of their sum


def summed_losses(hardware, metric, situations, words):
    words = _simplified(hardware, metric, words)
    count = len(situations.chance)
    sizes = np.bincount(words.node * count + words.situation).reshape(hardware.size, count)
    is_linear = hardware.design.combiner["kind"] in combiners.LINEAR
    draws_noise = words.variance.any() and (metric in PAIRED or not is_linear)
    if draws_noise or sizes.prod(axis=0, dtype=float).sum() > _MOST_CASES:
        return _sampled(hardware, metric, situations, words, sizes, draws_noise)

    situation = np.arange(count)
    entries = np.empty((count, 0), int)
    for own_sizes, firsts in zip(sizes, _firsts(sizes), strict=True):
        repeats = own_sizes[situation]
        within = np.arange(repeats.sum()) - np.repeat(repeats.cumsum() - repeats, repeats)
        situation = np.repeat(situation, repeats)
        entries = np.column_stack([np.repeat(entries, repeats, axis=0), firsts[situation] + within])
    cases = words[entries]
    losses = expected_losses(hardware, metric, cases, situations.row[situation])
    return Sums(situations.chance * np.bincount(situation, cases.chance.prod(axis=1) * losses), 0)


def _firsts(sizes):
    """Where the entries of each node and situation begin in the table."""
    return sizes.cumsum().reshape(sizes.shape) - sizes


def _simplified(hardware, metric, words):
    """The table without what this metric and combiner cannot tell apart."""
    kind = hardware.design.combiner["kind"]
    if kind != "lmmse" or metric in _BLIND_TO_VALUES:
        words.fade[:] = 1
    if metric in _BLIND_TO_VALUES:
        words.values *= 0
        words.variance[:] = 0
    elif kind == "majority" and words.values.shape[1:] == (1, 1):
        is_noisy = words.variance[:, 0] > 0
        margins = np.abs(np.nan_to_num(words.values[:, 0, 0])) / np.sqrt(np.where(is_noisy, words.variance[:, 0], 1))
        words, is_turned = words.happening(is_noisy * ndtr(-margins))
        signs = np.sign(words.values[:, 0, 0])
        signs[(signs == 0) & (words.variance[:, 0] > 0)] = 1
        words.values[:, 0, 0] = np.where(is_turned, -signs, signs)
        words.variance[:] = 0
    return words.merged()


def _flattened(chances, groups):
    """Chances to draw with: half the true ones, and half ones that favour what is rare. Each group's add up to 1."""
    mixed = 0
    for share, power in (0.5, 1), (0.25, 0.5), (0.25, 0.15):
        mixed += share * chances**power / np.bincount(groups, chances**power)[groups]
    return mixed


def _add_noise(cases, rng):
    """Add noise to the cases' values, some of it too strong. Returns the weights that undo that."""
    is_noisy = cases.variance > 0
    normals = rng.standard_normal(is_noisy.shape) * is_noisy * rng.choice(_NOISE_SCALES, (len(cases), 1, 1))
    cases.values += (normals * np.sqrt(cases.variance))[:, :, None]
    cases.variance[:] = 0
    squares = np.sum(normals**2, axis=(1, 2))[:, None]
    dimensions = is_noisy.sum(axis=(1, 2))[:, None]
    return 1 / np.mean(np.exp(squares * (1 - _NOISE_SCALES**-2) / 2) / _NOISE_SCALES**dimensions, axis=1)


def _sampled(hardware, metric, situations, words, sizes, draws_noise):
    rng = np.random.default_rng(0)
    count = len(situations.chance)
    of_situations = _flattened(situations.chance, np.zeros(count, int))
    of_entries = _flattened(words.chance, words.node * count + words.situation)
    ends = of_entries.cumsum()  # those of group g lie between g and g + 1
    firsts = _firsts(sizes)
    sums = np.zeros(count)
    squares = 0
    for batches in range(1, _MOST_BATCHES + 1):
        situation = np.sort(rng.choice(count, _BATCH, p=of_situations))
        groups = situation[:, None] + count * np.arange(hardware.size)
        entries = np.searchsorted(ends, groups + rng.random(groups.shape))
        entries = np.clip(entries, firsts.ravel()[groups], (firsts + sizes).ravel()[groups] - 1)
        cases = words[entries]
        terms = (situations.chance / of_situations)[situation] * np.prod(cases.chance / of_entries[entries], axis=1)
        if draws_noise:
            terms *= _add_noise(cases, rng)
        terms *= expected_losses(hardware, metric, cases, situations.row[situation])
        sums += np.bincount(situation, terms, count)
        squares += terms @ terms
        draws = batches * _BATCH
        mean = sums.sum() / draws
        error = np.sqrt(max(squares / draws - mean**2, 0) / draws)
        if error < 0.8 * PRECISION * mean:
            return Sums(sums / draws, error)
        if error * np.sqrt(batches / _MOST_BATCHES) >= 0.8 * PRECISION * mean:
            break
    raise OutOfReach("too rare for Monte Carlo")
