"""Measuring a plug-in channel: its noise and its losses at a range of gains, on the training rows."""

from dataclasses import replace

import numpy as np

from noisyvote.simulation.engine import Simulation
from noisyvote_hw.base import Floats
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.channels.response import LinkResponse, ResponseCurve
from noisyvote_hw.random.streams import Stream
from noisyvote_hw.signal import MAX_WIDTH, Tile
from noisyvote_hw.signal.medium import SEPARATE_LINKS
from noisyvote_hw.system.hardware import HardwareSystem
from noisyvote_hw.timing.section import Timing

INFERENCES = 8192  # at each gain
_STEP_DB = 3.0  # between the levels that are measured
_SUBSTEPS = 12  # into which each step is divided by interpolation
_STEPS_BELOW = 14  # steps below the usual gain: enough to cover deep fades
_SIGNIFICANT = 5.0  # the standard errors by which a slope must differ from 1, or an offset from 0, to be kept


def levels_db(size: int, varies: bool) -> Floats:
    """The levels to measure at, about the usual gain: up to that of one node with the whole budget, in a good fade."""
    above = int(np.ceil((10 * np.log10(size) + 6) / _STEP_DB))
    return _STEP_DB * (np.arange(-_STEPS_BELOW, above + 1, dtype=float) if varies else np.zeros(1))


def measure(channel: Channel, hardware: HardwareSystem, gains: Floats, levels: Floats, seed: int) -> ResponseCurve:
    """The channel's curve over all nodes, at these levels about these gains, as if it were alone and always active.

    Every level and every trial uses the same draws, so the curve is smooth and adds nothing to the trials' spread.
    """
    gains = np.where(gains > 0, gains, 1)
    columns = np.arange(INFERENCES) * max(hardware.rows / INFERENCES, 1) % hardware.rows
    columns = (np.arange(hardware.words)[:, None] * hardware.rows + columns.astype(int)).ravel()
    alone = replace(
        hardware,
        outputs=hardware.outputs[:, columns],
        stream=Stream((seed, "link pilot")),
        timing=Timing(rate_hz=hardware.timing.rate_hz),
        faults=(),
        channels=[channel.model_copy(update={"onset_s": 0, "end_s": None})],
        images=(),
        scrub_every_s=None,
        clocked=False,
        cycles=None,
        medium=SEPARATE_LINKS,
    )
    found = [_response(replace(alone, gains=gains * 10 ** (level / 20))) for level in levels]
    if len(found) == 1:  # a curve needs two levels, so make it flat
        found = [found[0], found[0]]
    table = LinkResponse(*np.moveaxis(np.array(found), 0, -1))
    return _refined(ResponseCurve.through(20 * np.log10(gains) + levels[0], _STEP_DB, table), table.loss)


def _refined(curve: ResponseCurve, losses: Floats) -> ResponseCurve:
    """The curve in finer steps. Losses that end somewhere between two levels are taken to last up to the second."""
    places = np.arange(_SUBSTEPS * (losses.shape[1] - 1) + 1) / _SUBSTEPS
    found = curve.at(10 ** ((curve.firsts_db[:, None] + places * curve.step_db) / 20))
    below, above = losses[:, np.floor(places).astype(int)], losses[:, np.ceil(places).astype(int)]
    loss = np.where(np.minimum(below, above) < 0.01 * np.maximum(below, above), np.maximum(below, above), found.loss)
    return ResponseCurve.through(curve.firsts_db, curve.step_db / _SUBSTEPS, found._replace(loss=loss))


def _response(hardware: HardwareSystem) -> LinkResponse:
    """Regress each node's errors on its words."""
    sums = np.zeros((6, hardware.size))  # of 1, x, e, x², xe and e² over the centred words x that arrive with errors e
    means = hardware.nominal.moments[0][:, None]

    def add(stage: str, tile: Tile) -> None:
        if stage == "combined":
            arrived = ~np.isnan(tile.deviation)
            errors = np.where(arrived, tile.deviation, 0).astype(float)
            words = (tile.nominal.words[:, tile.start : tile.stop] - means) * arrived
            sums[:] += [own.sum(axis=1) for own in (arrived, words, errors, words**2, words * errors, errors**2)]

    for _ in Simulation(hardware, {}, tap=add).run(0, INFERENCES, MAX_WIDTH):
        pass
    counts = np.maximum(sums[0], 1)
    word, error, word_square, product, error_square = sums[1:] / counts
    variance = word_square - word**2
    covariance = product - word * error

    # Fit e = slope × x + offset by least squares, and set each coefficient to 0 unless it is significant.
    threshold = _SIGNIFICANT**2 * error_square / counts
    varies = variance > 1e-12 * (word_square + np.square(means[:, 0]))
    has_slope = varies & (covariance**2 > threshold * variance)
    slope = np.where(has_slope, covariance / np.where(varies, variance, 1), 0)
    offset = error - slope * word
    has_offset = offset**2 > threshold
    offset *= has_offset
    explained = 2 * (slope * product + offset * error - slope * offset * word) - slope**2 * word_square - offset**2
    loss = 1 - sums[0] / (INFERENCES * hardware.words)
    return LinkResponse(1 + slope, offset, np.maximum(error_square - explained, 0), loss)
