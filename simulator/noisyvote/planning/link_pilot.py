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
_STEP_DB, _REFINED = 3.0, 12
_STEPS_BELOW = 14  # the usual gain, which covers deep fades
_SIGNIFICANT = 5.0  # standard errors, from which on a slope or an offset is believed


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
    table = LinkResponse(*np.moveaxis(np.array(found * 2 if len(found) == 1 else found), 0, -1))
    return _refined(ResponseCurve.through(20 * np.log10(gains) + levels[0], _STEP_DB, table), table.loss)


def _refined(curve: ResponseCurve, losses: Floats) -> ResponseCurve:
    """The curve in finer steps. Losses that end somewhere between two levels are taken to last up to the second."""
    places = np.arange(_REFINED * (losses.shape[1] - 1) + 1) / _REFINED
    found = curve.at(10 ** ((curve.firsts_db[:, None] + places * curve.step_db) / 20))
    below, above = losses[:, np.floor(places).astype(int)], losses[:, np.ceil(places).astype(int)]
    loss = np.where(np.minimum(below, above) < 0.01 * np.maximum(below, above), np.maximum(below, above), found.loss)
    return ResponseCurve.through(curve.firsts_db, curve.step_db / _REFINED, found._replace(loss=loss))


def _response(hardware: HardwareSystem) -> LinkResponse:
    """Regress each node's errors on its words."""
    sums, means = np.zeros((6, hardware.size)), hardware.nominal.moments[0][:, None]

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
    spread, covariance = word_square - word**2, product - word * error
    believed = _SIGNIFICANT**2 * error_square / counts
    varies = spread > 1e-12 * (word_square + np.square(means[:, 0]))
    shrink = np.where(varies & (covariance**2 > believed * spread), covariance / np.where(varies, spread, 1), 0)
    offset = error - shrink * word
    offset *= offset**2 > believed
    explained = 2 * (shrink * product + offset * error - shrink * offset * word) - shrink**2 * word_square - offset**2
    loss = 1 - sums[0] / (INFERENCES * hardware.words)
    return LinkResponse(1 + shrink, offset, np.maximum(error_square - explained, 0), loss)
