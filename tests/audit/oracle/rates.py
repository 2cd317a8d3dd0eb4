"""The true value of a rate or a mean: an integral over rows, ages, scrub phases and states."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from audit.oracle.combiners import DROPPING_CHANGED_WORDS
from audit.oracle.effects import down_chance, gauss_legendre, is_active, through_faults, through_links
from audit.oracle.losses import PAIRED, expected_losses
from audit.oracle.sums import summed_losses
from audit.oracle.words import Situations, Words

_AGES = 5  # in each stretch between onsets and ends, where the loss is smooth
_DRIFT_AGES = 128  # where it may jump
_SCRUB_PHASES = 3


def on_rows(shares):
    """A situation for each type of row that has a share, on new hardware."""
    one = Situations(np.ones(1), np.zeros(1, int), np.zeros(1), np.zeros(1), np.zeros(1, bool))
    return one.split(shares, row=np.arange(len(shares)))


def _row_shares(design):
    """The weight of each type of row in the metric."""
    _, targets, shares = design.source
    classes = {"false_negative_rate": [1], "false_positive_rate": [0], "balanced_error": range(design.classes)}
    if design.metric not in classes:
        return shares
    return np.mean([shares * (targets == k) / shares[targets == k].sum() for k in classes[design.metric]], axis=0)


def _ages(scenario, faults):
    """Ages in the mission, and the share of it that each stands for."""
    mission_s = scenario["run"].get("mission_s", 1)
    effects = faults + scenario.get("channels", [])
    edges = np.unique([0, mission_s, *(keys[at] for keys in effects for at in ("onset_s", "end_s") if at in keys)])
    lasting = [keys for keys in faults if keys["kind"] == "upset" and "scrub_every_s" not in scenario["memory"]]
    wearing = [keys for keys in faults if "mean_up_s" in keys and "mean_down_s" not in keys]
    rules = []
    for stretch in pairwise(edges):
        if any(keys["kind"] == "drift" and is_active(keys, stretch[0]) for keys in faults):
            rules.append(gauss_legendre(np.linspace(*stretch, _DRIFT_AGES + 1), 1))
        else:
            rules.append(gauss_legendre(stretch, _AGES if lasting or wearing else 1))
    ages_s, widths_s = np.concatenate(rules, axis=1)
    return ages_s, widths_s / mission_s


def _situations(design, faults):
    ages_s, shares = _ages(design.scenario, faults)
    situations = on_rows(_row_shares(design)).split(shares, age_s=ages_s)
    period_s = design.scenario.get("memory", {}).get("scrub_every_s")
    if period_s and any(keys["kind"] == "upset" for keys in faults):
        phases, shares = gauss_legendre([0, 1], _SCRUB_PHASES)
        situations = situations.split(shares, since_scrub_s=phases * period_s)
    for keys in faults:
        if keys.get("together"):
            elapsed_s = situations.age_s - keys.get("onset_s", 0)
            down = down_chance(keys, keys.get("mean_up_s"), keys.get("mean_down_s"), elapsed_s)
            situations = situations.split(np.column_stack([1 - down, down]), supply_is_down=[False, True])
    return situations


def _error_of_ages(situations, by_situation):
    """The standard error that the largest jump of the loss between two of a drift's ages leaves in the integral."""
    _, age = np.unique(situations.age_s, return_inverse=True)
    shares = np.bincount(age, situations.chance)
    jumps = np.abs(np.diff(np.bincount(age, by_situation) / shares))
    is_within_stretch = np.isclose(shares[1:], shares[:-1], rtol=1e-6, atol=0) & (shares[1:] < 1.01 / _DRIFT_AGES)
    return np.max(jumps * shares[1:] * is_within_stretch, initial=0) / np.sqrt(12)


def _mean_loss(hardware, faults):
    design = hardware.design
    situations = _situations(design, faults)
    words = through_faults(hardware, situations, Words.certain(hardware.sent[situations.row, :, None]), faults)
    sound = hardware.sent[situations.row[words.situation], words.node][:, None]
    if design.combiner["kind"] in DROPPING_CHANGED_WORDS:
        words.is_changed = (words.values != sound).any(axis=(1, 2)) | words.variance.any(axis=1)
    if design.metric in PAIRED:
        words = replace(words, values=np.concatenate([words.values, sound], axis=1))
    sums = summed_losses(hardware, design.metric, situations, through_links(hardware, situations, words))
    return sums.by_situation.sum(), np.hypot(sums.error, _error_of_ages(situations, sums.by_situation))


def _undisturbed_mse(hardware):
    shares = hardware.design.source.shares
    words = Words.certain(hardware.sent[:, :, None])
    words.values[hardware.gains[words.node] == 0] = np.nan
    cases = words[np.arange(len(words)).reshape(len(shares), -1)]
    return shares @ expected_losses(hardware, "mse", cases, np.arange(len(shares)))


def rate_or_mean(hardware, faults):
    """The metric under these faults, and its standard error."""
    design = hardware.design
    if design.metric == "mse_generalisation":
        return _undisturbed_mse(hardware), 0
    value, error = _mean_loss(hardware, faults)
    if design.metric == "mse_noise":
        return value - _undisturbed_mse(hardware), error
    if design.metric == "nmse":
        variance = np.cov(design.source.targets, aweights=design.source.shares, ddof=0)
        return value / variance, error / variance
    return value, error
