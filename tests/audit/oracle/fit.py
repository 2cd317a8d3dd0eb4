"""True failure rates, in FIT: for each fault that has a rate, how often it comes times its chance to do harm.

Faults that are simply present are the condition under which the others are judged. Two faults that meet are counted
only within one word of memory. Those that meet elsewhere are bounded, and the bound is given as the error.
"""

from typing import NamedTuple

import numpy as np

from audit.design import FIT_S, RATE_HZ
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


def _silent_shares(hardware, present, nodes, outputs):
    """The chance that the result changes if these nodes give each of these outputs, (types, outputs)."""
    types = len(hardware.sent)
    situations = on_rows(np.ones(types)).split(np.ones(len(outputs)))
    values = np.repeat(hardware.sent[situations.row, :, None], 2, axis=2)
    for node in nodes:
        values[:, node, 0, 0] = np.tile(hardware.formatted(outputs, node), types)
    words = through_faults(hardware, situations, Words.certain(values), present)
    sums = summed_losses(hardware, "silent", situations, through_links(hardware, situations, words))
    if sums.error:
        raise OutOfReach("too many patterns for FIT")
    return sums.by_situation.reshape(types, -1)


def _met_at_all(shares, inferences):
    """The chance that a fault which harms this share of inferences does so in a stay of a real number of them."""
    whole, part = divmod(inferences, 1)
    spared = np.maximum(1 - shares, 1e-300)
    return 1 - spared**whole * (1 - part * shares)


def upset(keys, hardware, present):
    """A strike comes at a uniform time between two scrubs, and meets the strikes that came before it."""
    memory = hardware.memory
    row_shares = hardware.design.source.shares
    period_s = hardware.design.scenario["memory"]["scrub_every_s"]
    rate = strike_rate(keys)
    phases, widths = gauss_legendre([0, 1], _PHASES)
    flows = [rate * memory.readings(rate * period_s * at, keys.get("adjacent", [1]), True) for at in phases]
    flows = widths[:, None] * flows
    stays = (1 - phases) * period_s * RATE_HZ
    dead = {node for fault in present if fault["kind"] == "crash" for node in hardware.placed(fault)}
    total = np.zeros(4)
    for node in set(hardware.placed(keys)) - dead - set(np.flatnonzero(hardware.gains == 0)):
        harms = _silent_shares(hardware, present, [node], memory.values * memory.steps[node, 0])
        harms[:, -1] = 0
        for results in memory.results_by_reading(node, 0):
            is_flagged = np.isnan(memory.values[results])
            silent = row_shares @ np.take_along_axis(harms, results, axis=1)
            for flow, stay in zip(flows, stays, strict=True):
                total[:2] += [flow @ _met_at_all(shares, stay) for shares in (silent, row_shares @ is_flagged)]
            total[2] += flows.sum(axis=0) @ ((results != results[:, :1]) & ~is_flagged).any(axis=0)
            total[3] += flows[:, 1:].sum() * period_s / 2
    return _Row(*total)


def crash(keys, hardware, present):
    """A crash stays for an exponential time, or else for the rest of the mission."""
    nodes = hardware.placed(keys)
    groups = [nodes] if keys.get("together") else [[node] for node in nodes]
    stay_s = keys.get("mean_down_s") or hardware.design.scenario["run"]["mission_s"] / 2
    rate = 1 / (keys["mean_up_s"] + stay_s)
    lost = np.array([np.nan])
    shares = [hardware.design.source.shares @ _silent_shares(hardware, present, own, lost)[:, 0] for own in groups]
    harms = np.array(shares) * stay_s * RATE_HZ
    return _Row(rate * np.sum(harms / (1 + harms)), 0, rate * len(groups), rate * len(groups) * stay_s)


def declared(keys):
    dangerous = keys["fit"] / FIT_S * keys.get("dangerous", 1)
    coverage = keys.get("diagnostic_coverage", 0)
    return _Row(dangerous * (1 - coverage), dangerous * coverage)


RATED_FAULTS = {"upset": upset, "crash": crash}
SITES = {"declared": declared}


def failure_rate(hardware, faults):
    """The metric under these faults, and a bound on what is left out of it."""
    rated = [keys for keys in faults if keys["kind"] == "upset" or "mean_up_s" in keys]
    present = [keys for keys in faults if keys not in rated]
    rows = [RATED_FAULTS[keys["kind"]](keys, hardware, present) for keys in rated]
    rows += [SITES[keys["kind"]](keys) for keys in hardware.design.scenario.get("sites", [])]
    total = _Row(*np.sum(rows, axis=0))
    if hardware.design.metric == "fit_detected":
        return FIT_S * total.detected, FIT_S * total.detected * total.presence
    return FIT_S * total.silent, FIT_S * total.unflagged * total.presence
