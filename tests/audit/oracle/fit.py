"""True failure rates, in FIT: for each fault that has a rate, how often it comes times its chance to do harm.

Faults that are simply present are the condition under which the others are judged. Faults that meet are counted if they
are upsets of one word (or of one image, with `across_words`), two crashes, or flips. Other meetings are bounded, and
the bound is given as the error.
"""

from itertools import combinations, permutations
from math import comb
from typing import NamedTuple

import numpy as np

from audit.design import FIT_S, RATE_HZ, has_rate
from audit.oracle.effects import gauss_legendre, strike_rate, through_faults, through_links
from audit.oracle.rates import on_rows
from audit.oracle.sums import summed_losses
from audit.oracle.words import OutOfReach, Words

_PHASES = 8


class _Row(NamedTuple):
    """One row of the FMEDA, in faults a second."""

    silent: float
    detected: float
    unflagged: float = 0  # those that change or lose a word without a flag, harmful or not
    presence: float = 0  # the mean number that are present and not corrected
    left_out: float = 0  # a bound on the silent failures of several of these together that are not counted


def _changed(hardware, present, situations, words):
    """Each situation's part of the chance that the two versions of these words give different results."""
    words = through_links(hardware, situations, through_faults(hardware, situations, words, present))
    sums = summed_losses(hardware, "silent", situations, words)
    if sums.error:
        raise OutOfReach("too many patterns for FIT")
    return sums.by_situation


def _silent_shares(hardware, present, nodes, outputs):
    """The chance that the result changes if these nodes give each of these outputs, (types, outputs)."""
    types = len(hardware.sent)
    situations = on_rows(np.ones(types)).split(np.ones(len(outputs)))
    values = np.repeat(hardware.sent[situations.row, :, None], 2, axis=2)
    for node in nodes:
        values[:, node, 0, 0] = np.tile(hardware.formatted(outputs, node), types)
    return _changed(hardware, present, situations, Words.certain(values)).reshape(types, -1)


def _met_at_all(shares, inferences):
    """The chance that a fault which harms this share of inferences does so in a stay of a real number of them."""
    whole, part = divmod(inferences, 1)
    spared = np.maximum(1 - shares, 1e-300)
    return 1 - spared**whole * (1 - part * shares)


def _struck_nodes(keys, hardware, present):
    """Each live node that an upset strikes, and the chance that each result of its walk does silent harm."""
    memory = hardware.memory
    dead = {node for fault in present if fault["kind"] == "crash" for node in hardware.placed(fault)}
    for node in set(hardware.placed(keys)) - dead - set(np.flatnonzero(hardware.gains == 0)):
        harms = _silent_shares(hardware, present, [node], memory.result_values(node))
        harms[:, -1] = 0
        yield node, harms


def _upset_across_words(keys, hardware, present):
    """Every strike and every pair is tried on the whole image. Sets of three are bounded."""
    memory = hardware.memory
    row_shares = hardware.design.source.shares
    period_s = hardware.design.scenario["memory"]["scrub_every_s"]
    rate = strike_rate(keys)
    phases, widths = gauss_legendre([0, 1], _PHASES)
    alone, silent_pairs, flagged_pairs = memory.whole_strikes(keys.get("adjacent", [1]), keys["across_words"])
    strikes = rate * alone[1].sum()  # on one image, each second

    def failures(shares, rates, earlier):
        """Their rate, where the last strike of each meets this number of earlier ones."""
        met = [rates @ _met_at_all(shares, (1 - phase) * period_s * RATE_HZ) for phase in phases]
        return rate * widths * (rate * period_s * phases) ** earlier @ met

    total = np.zeros(5)
    for node, harms in _struck_nodes(keys, hardware, present):
        intact = memory.results(node, 0, np.zeros((1, 3), int))
        for earlier, (readings, rates) in enumerate([alone, silent_pairs]):
            results = memory.results(node, 0, readings)
            flow = rate * rates * (rate * period_s / 2) ** earlier
            total[0] += failures(row_shares @ np.take_along_axis(harms, results, axis=1), rates, earlier)
            total[2] += flow @ ((results != intact) & ~np.isnan(memory.values[results])).any(axis=0)
            total[3] += flow @ readings.any(axis=1) * period_s / 2
        for earlier, (readings, rates) in enumerate([alone, flagged_pairs]):
            total[1] += failures(
                row_shares @ np.isnan(memory.values[memory.results(node, 0, readings)]), rates, earlier
            )
        total[4] += strikes * (strikes * period_s) ** 2 / 6
    return _Row(*total[:4], left_out=total[4] + total[2] * total[3])


def upset(keys, hardware, present):
    """A strike comes at a uniform time between two scrubs, and meets the strikes that came before it."""
    if "across_words" in keys:
        return _upset_across_words(keys, hardware, present)
    memory = hardware.memory
    row_shares = hardware.design.source.shares
    period_s = hardware.design.scenario["memory"]["scrub_every_s"]
    rate = strike_rate(keys)
    phases, widths = gauss_legendre([0, 1], _PHASES)
    flows = [rate * memory.readings(rate * period_s * at, keys.get("adjacent", [1]), True) for at in phases]
    flows = widths[:, None] * flows
    stays = (1 - phases) * period_s * RATE_HZ
    total = np.zeros(4)
    for node, harms in _struck_nodes(keys, hardware, present):
        for results in memory.results_by_reading(node, 0):
            is_flagged = np.isnan(memory.values[results])
            silent = row_shares @ np.take_along_axis(harms, results, axis=1)
            for flow, stay in zip(flows, stays, strict=True):
                total[:2] += [flow @ _met_at_all(shares, stay) for shares in (silent, row_shares @ is_flagged)]
            total[2] += flows.sum(axis=0) @ ((results != results[:, :1]) & ~is_flagged).any(axis=0)
            total[3] += flows[:, 1:].sum() * period_s / 2
    return _Row(*total, left_out=total[2] * total[3])


def crash(keys, hardware, present):
    """A crash stays for an exponential time, or else for the rest of the mission. It may find one other present."""
    nodes = [node for node in hardware.placed(keys) if hardware.gains[node] > 0]
    groups = [nodes] if keys.get("together") else [[node] for node in nodes]
    stay_s = keys.get("mean_down_s") or hardware.design.scenario["run"]["mission_s"] / 2
    rate = 1 / (keys["mean_up_s"] + stay_s)
    coverage = keys.get("diagnostic_coverage", 0)
    unnoticed = rate * (1 - coverage)

    def spoils(dead, for_s):
        share = hardware.design.source.shares @ _silent_shares(hardware, present, dead, np.array([np.nan]))[:, 0]
        return 1 - 1 / (1 + share * for_s * RATE_HZ)

    found = unnoticed * stay_s  # the chance that one other is down
    alone = sum(spoils(group, stay_s) for group in groups) * (1 - found) ** (len(groups) - 1)
    in_pairs = 2 * found * sum(spoils(first + second, stay_s / 2) for first, second in combinations(groups, 2))
    in_threes = 4 * comb(len(groups), 3) * found**2  # at the most
    every = rate * len(groups)
    silent = unnoticed * (alone + in_pairs)
    return _Row(silent, every * coverage, every * (1 - coverage), every * stay_s, unnoticed * in_threes)


def bit_flip(keys, hardware, present):
    """Flips last for one inference, so each result that they change is one failure."""
    situations = on_rows(hardware.design.source.shares)
    words = through_faults(hardware, situations, Words.certain(hardware.sent[situations.row, :, None]), [keys])
    sound = hardware.sent[situations.row[words.situation], words.node][:, None]
    words.values = np.concatenate([words.values, sound], axis=1)
    flips = hardware.by_node(keys, "rate").sum() * hardware.codec.bits
    return _Row(RATE_HZ * _changed(hardware, present, situations, words).sum(), 0, RATE_HZ * flips, flips)


def declared(keys):
    dangerous = keys["fit"] / FIT_S * keys.get("dangerous", 1)
    coverage = keys.get("diagnostic_coverage", 0)
    return _Row(dangerous * (1 - coverage), dangerous * coverage)


RATED_FAULTS = {"upset": upset, "crash": crash, "bit_flip": bit_flip}
SITES = {"declared": declared}


def failure_rate(hardware, faults):
    """The metric under these faults, and a bound on what is left out of it."""
    rated = [keys for keys in faults if has_rate(keys)]
    present = [keys for keys in faults if keys not in rated]
    rows = [RATED_FAULTS[keys["kind"]](keys, hardware, present) for keys in rated]
    rows += [SITES[keys["kind"]](keys) for keys in hardware.design.scenario.get("sites", [])]
    total = _Row(*np.sum(rows, axis=0))
    if hardware.design.metric == "fit_detected":
        return FIT_S * total.detected, FIT_S * total.detected * total.presence
    meetings = sum(first.unflagged * second.presence for first, second in permutations(rows, 2))
    return FIT_S * total.silent, FIT_S * (total.left_out + meetings)
