"""Ranking the evaluation rows by how easily their results can go wrong."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Simulation
from noisyvote.simulation.importance import margins
from noisyvote.simulation.importance.hazards import hazards
from noisyvote.simulation.readout import Readout
from noisyvote_hw.base import Floats, Ints, Singles, slabs
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.faults.crash import Crash
from noisyvote_hw.signal import TICKS_PER_S, Tile
from noisyvote_hw.system.hardware import HardwareSystem
from noisyvote_hw.timing.section import Timing

_WINDOW = 2**15


def one_pass(prepared: PreparedTrial, hardware: HardwareSystem) -> tuple[Singles, Singles]:
    """Run each row once. Returns the results, (combiners, rows), and the centred words, (classes, nodes, rows)."""
    words = np.empty((hardware.words, len(hardware.live), hardware.rows), np.float32)

    def keep(stage: str, tile: Tile) -> None:
        if stage == "combined":
            words[tile.class_index, :, tile.start : tile.stop] = tile.received(hardware.live)

    batches = Simulation(hardware, {}, Readout(prepared, hardware), keep).run(0, hardware.rows, _WINDOW)
    return np.hstack([batch.trimmed.copy() for batch in batches]), words


def row_ranks(prepared: PreparedTrial, noiseless: Singles) -> Ints:
    """For each row, the number of rows that are at least as hard, by the margin that puts it highest.

    Rows are also ranked within their class, as the error on each class is estimated by itself. `noiseless` holds the
    results of hardware without any fault or channel.
    """
    classes = [np.flatnonzero(rows) for rows in prepared.task.class_metrics(prepared.truth).values()]
    ranks = np.full(prepared.truth.rows, prepared.truth.rows)
    refused = prepared.hardware.refused
    for margin in _margins(prepared, noiseless):
        if refused is not None:  # nothing can change the result of such a row
            margin = np.where(refused, np.inf, margin)
        ranks = np.minimum(ranks, _ranks(margin))
        for rows in classes:
            ranks[rows] = np.minimum(ranks[rows], len(classes) * _ranks(margin[rows]))
    return ranks


def _ranks(margins: Floats) -> Ints:
    """The number of margins that are no larger than each, ties included. Rounding errors do not break a tie."""
    with np.errstate(over="ignore"):
        rounded = margins.astype(np.float32)
    return np.searchsorted(np.sort(rounded), rounded, "right")


def _margins(prepared: PreparedTrial, noiseless: Singles) -> Iterator[Floats]:
    """Every measure of the rows' margins, in every state of the faults that are simply present."""
    task, truth = prepared.task, prepared.truth
    if not task.has_classes:
        yield -np.abs(truth.targets - truth.centres.result)  # the error when there is no answer
    ways = hazards(prepared.hardware)
    sums, votes = _sums(prepared)
    tolerance = prepared.scenario.run.tolerance
    stand_ins = task.stand_ins(prepared.evidence.words, prepared.evidence.averaged)
    for hardware in _steady_states(prepared):
        results, words = one_pass(prepared, hardware)
        yield from np.where(task.differ(results, noiseless, tolerance), 0.0, 1.0)
        if not task.has_classes:
            yield from -np.abs(np.nan_to_num(results - noiseless))
        elif task.words == 1:
            yield from np.abs(np.nan_to_num(results))  # the score of any rule, a plug-in's too

        parts = []
        for some in slabs(truth.rows, words[..., 0].size):
            own = words[..., some].astype(float) + hardware.centre
            if task.has_classes:
                parts.append(list(margins.of_decisions(own, sums, votes, ways)))
            else:
                parts.append(list(margins.of_predictions(own[0], sums, stand_ins, tolerance, ways)))
        yield from np.hstack(parts)


def _sums(prepared: PreparedTrial) -> tuple[Floats, bool]:
    """The weights and the intercepts of the sums that the combiners resemble, and whether any resembles a vote."""
    rules = prepared.design.rules
    sums = [np.append(rule.weights, rule.intercept) for rule in rules if rule.weights is not None]
    votes = not all(rule.resembles_sum for rule in rules)
    if votes:
        size = len(prepared.hardware.live)
        is_mean = prepared.evidence.averaged and not prepared.task.has_classes
        sums.append(np.append(np.full(size, 1 / size if is_mean else 1), 0))
    return np.unique(sums, axis=0), votes


def _steady_states(prepared: PreparedTrial) -> Iterator[HardwareSystem]:
    """The hardware with only the faults that draw nothing at random, such as dead, stuck and drifting nodes.

    First it is as at the trial's start. If those faults change, it is also held at the last moment before each onset,
    each end and the trial's end, where a drift has gone furthest.
    """
    hardware, setting = prepared.hardware, prepared.scenario.setting
    faults = [fault for fault in hardware.faults if not _is_random(fault)]
    steady = replace(hardware, faults=faults, channels=())
    yield steady

    changing = [fault for fault in faults if not fault.is_stationary(setting)]
    if not changing:
        return
    first_s = hardware.age_s or 0
    last_s = first_s + prepared.inferences / hardware.timing.rate_hz
    edges_s = {last_s, *(edge for fault in changing for edge in (fault.onset_s, fault.end_s or 0))}
    at_once = Timing().model_copy(update={"rate_hz": TICKS_PER_S})
    for edge_s in sorted(edges_s):
        if first_s < edge_s <= last_s:
            yield replace(steady, timing=at_once, age_s=max(edge_s - 2 * hardware.rows / TICKS_PER_S, first_s))


def _is_random(fault: Fault) -> bool:
    """Whether the fault draws from a proposal. Any other has the same stage with importance sampling as without."""
    if isinstance(fault, Crash):
        return fault.mean_up_s is not None
    return type(fault).weighted_stage is not Fault.weighted_stage
