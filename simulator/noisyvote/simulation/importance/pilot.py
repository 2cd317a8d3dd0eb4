"""The pilot run, which adapts the proposals on a random stream of its own."""

from dataclasses import replace
from functools import partial
from itertools import count, takewhile

import numpy as np

from noisyvote.combiners import Rule
from noisyvote.design import PreparedTrial
from noisyvote.scenario.schema.dependence import is_stationary
from noisyvote.simulation.engine import Simulation
from noisyvote.simulation.importance.ranks import one_pass, row_ranks
from noisyvote.simulation.readout import Readout
from noisyvote.simulation.scoring.weighted_scorer import WeightedLosses
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.importance.mixture import TARGETS
from noisyvote_hw.importance.noise import Boundaries
from noisyvote_hw.importance.sampler import Sampler
from noisyvote_hw.random.draws import BLOCK
from noisyvote_hw.signal import Tile
from noisyvote_hw.system.hardware import HardwareSystem

_PILOT_SHARE, _PILOT_LEAST, _PILOT_MOST = 1 / 24, 4096, 2**16  # the inferences of one round, from those of the trial
_WINDOW_WORDS = 2**18  # a window's draws are held until its paired runs have used them
_LEARNED_FROM = 30  # inferences at least, in effect; a lesson from fewer would be chance


def window_size(hardware: HardwareSystem) -> int:
    """The window under importance sampling. It is fixed, as the draws depend on where tiles begin."""
    return int(np.clip(2 ** int(np.log2(_WINDOW_WORDS / (len(hardware.live) * hardware.words))), BLOCK, 2**15))


def with_sampler(prepared: PreparedTrial) -> tuple[PreparedTrial, WeightedLosses]:
    """The trial with adapted proposals, and the losses against which its results are weighted."""
    hardware = prepared.hardware
    still = replace(hardware, faults=(), channels=(), timing=hardware.timing.model_copy(update={"deadline_s": None}))
    noiseless = one_pass(prepared, still)[0]
    losses = WeightedLosses(prepared, noiseless)
    ranks = row_ranks(prepared, noiseless)
    sampler = Sampler(_boundaries(prepared), ranks, hardware.live, hardware.size, hardware.words, hardware.images)
    prepared = replace(prepared, hardware=replace(hardware, sampler=sampler))
    for round_ in takewhile(lambda done: done < sampler.rounds, count()):
        sampler.start(hardware.stream.child("importance", "pilot", round_), is_pilot=True)
        sampler.learn(_pilot(prepared, sampler, losses))
    sampler.start(hardware.stream.child("importance"), is_pilot=False)
    return prepared, losses


def _boundaries(prepared: PreparedTrial) -> Boundaries:
    """A regressor's errors have no rare tail in Gaussian noise, so its noise is drawn as it is."""
    size, rules = len(prepared.hardware.live), prepared.design.rules
    if not prepared.task.has_classes:
        return Boundaries(np.zeros((0, size + 1)), has_others=False)
    steady = [rule for rule in rules if not rule.uses_fades]
    has_others = not all(rule.resembles_sum for rule in steady)
    sums = [np.append(rule.weights, rule.intercept) for rule in steady if rule.weights is not None]
    sums += [np.append(np.ones(size), 0)] * has_others
    varying = tuple(partial(_weights_in, rule, prepared.hardware.live) for rule in rules if rule.uses_fades)
    return Boundaries(np.unique(np.reshape(sums, (-1, size + 1)), axis=0), has_others, varying)


def _weights_in(rule: Rule, live: Ints, tile: Tile) -> Floats:
    return rule.for_fades(tile.known_fades(live)).weights_without(np.isnan(tile.deviation[live]))


def _pilot(prepared: PreparedTrial, sampler: Sampler, losses: WeightedLosses) -> Floats:
    """Run one round, and say how much each inference mattered to each target. Every metric counts alike."""
    hardware, window = prepared.hardware, window_size(prepared.hardware)
    length = int(np.clip(prepared.inferences * _PILOT_SHARE, _PILOT_LEAST, min(_PILOT_MOST, 32 * window)))
    if not is_stationary(prepared.scenario):  # its inferences come more slowly, so that it meets late onsets too
        rate_hz = hardware.timing.rate_hz * length / max(prepared.inferences, length)
        hardware = replace(hardware, timing=hardware.timing.model_copy(update={"rate_hz": rate_hz}))
    terms: dict[str, list[Floats]] = {}
    for batch in Simulation(hardware, {}, Readout(prepared, hardware)).run(0, length, window):
        for metric, found in losses.terms(batch):
            terms.setdefault(metric, []).append(found)
        if batch.flagged is not None and batch.weights is not None:
            terms.setdefault("detected", []).append((batch.flagged * batch.weights)[None])
        sampler.finish_window()
    importance = np.zeros((TARGETS + 1, length))
    for metric, parts in terms.items():
        for k, sizes in enumerate(np.abs(np.hstack(parts))):
            if sizes.any():
                importance[-1 if metric in ("unanswered", "detected") else k % TARGETS] += _tempered(sizes)
    return importance


def _tempered(sizes: Floats) -> Floats:
    """The sizes as shares of their total, flattened by a power below 1 while just a few of them make up all of it."""
    hit = np.flatnonzero(sizes)
    shares = sizes[hit] / sizes.max()
    while shares.sum() ** 2 < min(_LEARNED_FROM, 0.5 * len(hit)) * (shares @ shares) and shares.min() > 0:
        shares **= 0.7
    tempered = np.zeros(len(sizes))
    tempered[hit] = shares / shares.sum()
    return tempered
