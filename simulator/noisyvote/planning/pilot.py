"""A pilot run: measuring what the combiner would receive on the training rows, with the faults on."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from noisyvote.combiners import Evidence, LinearRule
from noisyvote.simulation.engine import Simulation
from noisyvote.simulation.hosting import software_cores
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.signal import Tile
from noisyvote_hw.system.hardware import HardwareSystem

_LEAST_PASSES = 16
_MOST_INFERENCES = 2**20
_WINDOW = 2**16
_ROUNDING = 2.5e-7  # the rounding error of a deviation in float32, as a share of it


def pilot_passes(inferences: int, rows: int) -> int:
    """The number of passes through the rows in the pilot run for a trial of this many inferences."""
    return max(math.ceil(min(inferences, _MOST_INFERENCES) / rows), _LEAST_PASSES)


def measured(evidence: Evidence, hardware: HardwareSystem, inferences: int) -> Evidence:
    """The evidence with each row's mean observation, and the covariance about those, as a pilot run measures them.

    `evidence` holds all nominal observations. The pilot lasts as long as a trial, within limits, and has a random
    stream of its own. A lost observation counts as what linear rules put in its place.
    """
    hardware = replace(hardware.unpaced, stream=hardware.stream.child("pilot"), clocked=False)
    live = hardware.live_observations
    passes = pilot_passes(inferences, hardware.rows)
    sums = np.zeros((hardware.words * hardware.rows, evidence.size))
    products = np.zeros((evidence.size, evidence.size))

    def measure(tile: Tile) -> None:
        deviation = np.zeros(tile.deviation.shape)
        deviation[live] = _filled(tile, evidence, live) if tile.lossy else tile.deviation[live]
        np.add(products, deviation @ deviation.T, out=products)
        np.add.at(sums, _columns(tile), deviation.T)

    _run(hardware, passes, measure)
    bias = _without_rounding(sums.T / passes, evidence.words)
    covariance = (products - sums.T @ sums / passes) / (passes * len(sums))
    floor = 1e-12 * np.diag(products) / (passes * len(sums))  # larger than the rounding error of that difference
    return replace(evidence, words=evidence.words + bias, noise=covariance + np.diag(floor), bias=bias)


def of_faults(evidence: Evidence, hardware: HardwareSystem, inferences: int) -> tuple[Evidence, Floats]:
    """For planners: the evidence on the words that faulty nodes do send, and the share that each node loses.

    That share is taken from its closed form if there is one, as a pilot meets few of the outages that last long.
    """
    timing = hardware.unpaced.timing.model_copy(update={"deadline_s": None})
    hardware = replace(hardware, channels=(), timing=timing, stream=hardware.stream.child("pilot"), clocked=False)
    passes = pilot_passes(inferences, hardware.rows)
    sums, counts = np.zeros((2, *evidence.words.shape))  # of the deviations that arrive, for each node and row
    products = np.zeros((hardware.size, hardware.size))

    def add_means(tile: Tile) -> None:
        np.add.at(sums.T, _columns(tile), np.nan_to_num(tile.deviation).T.astype(float))
        np.add.at(counts.T, _columns(tile), 1.0 - np.isnan(tile.deviation).T)

    def add_products(tile: Tile) -> None:
        residuals = np.nan_to_num(tile.deviation - bias[:, _columns(tile)])
        np.add(products, residuals @ residuals.T, out=products)

    _run(hardware, passes, add_means)
    sent = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    usual = (sums + counts * evidence.words).sum(axis=1, keepdims=True) / sent  # for rows that never got through
    node_deviates = sums.any(axis=1, keepdims=True)
    bias = np.where(counts > 0, sums / np.maximum(counts, 1), node_deviates * (usual - evidence.words))
    if sums.any():  # a second run, with the same draws, gives the covariance about those means
        _run(hardware, passes, add_products)
    losses = 1 - counts.mean(axis=1) / passes
    known = hardware.distribution()
    if not known.erasures_intractable:
        losses = np.zeros(hardware.size)
        for nodes, chance in known.erasures:
            losses[nodes] += (1 - losses[nodes]) * chance
    bias = _without_rounding(bias, evidence.words)
    return replace(evidence, words=evidence.words + bias, noise=products / np.sqrt(sent * sent.T), bias=bias), losses


def _run(hardware: HardwareSystem, passes: int, see: Callable[[Tile], None]) -> None:
    """Go through the rows so many times, and show each tile as it reaches the combiner."""

    def tap(stage: str, tile: Tile) -> None:
        if stage == "combined":
            see(tile)

    for _ in Simulation(hardware, software_cores(hardware), tap=tap).run(0, passes * hardware.rows, _WINDOW):
        pass


def _columns(tile: Tile) -> Ints:
    """Where a tile's inferences lie in the evidence."""
    return tile.class_index * tile.nominal.rows + np.arange(tile.start, tile.stop) % tile.nominal.rows


def _without_rounding(bias: Floats, nominal: Floats) -> Floats:
    """The bias with a stuck node's word made exactly constant, lest a fit find a signal in float32's rounding.

    A constant within that rounding of 0 is 0, or a fit would magnify it into an intercept.
    """
    words = nominal + bias
    rounding = _ROUNDING * np.abs(bias).max(axis=1)
    is_constant = np.ptp(words, axis=1) <= rounding
    levels = words.mean(axis=1)
    levels[np.abs(levels) <= rounding] = 0
    return np.where(is_constant[:, None], levels[:, None] - nominal, bias)


def _filled(tile: Tile, evidence: Evidence, live: Ints) -> Floats:
    """The live nodes' deviations, with a stand-in for each lost word."""
    words, training = tile.words(live), replace(evidence, words=evidence.words[live])
    stand_ins = LinearRule.of(training, np.ones(len(live))).replacements(words)
    stand_ins = np.where(np.isnan(stand_ins), training.words.mean(axis=1, keepdims=True), stand_ins)
    nominal = training.words.take(_columns(tile), axis=1)
    return np.where(np.isnan(words), stand_ins - nominal, tile.deviation[live])
