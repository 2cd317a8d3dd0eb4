"""What a trial's effects could have done to the words, whether or not they did. Verdicts allow for that."""

import math
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from noisyvote.design import Design, PreparedTrial
from noisyvote.store.records.trial import ExposureRecord
from noisyvote_hw.base import Flags, Floats
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.formats.fixed import FixedCodec
from noisyvote_hw.signal import Exposure


class Exposures(NamedTuple):
    """The exposure of each effect, and what all of them together can do to each node's words."""

    by_effect: dict[str, ExposureRecord]  # by path, for those that act on a live node
    moves: Floats  # (classes, nodes): the most by which a word can change; infinite if there is no limit
    can_be_lost: Flags  # (nodes,)


def exposures(prepared: PreparedTrial) -> Exposures:
    """Ask each effect for its exposure, in the order of the signal path. Add the deadline and recorded devices."""
    hardware, setting = prepared.hardware, prepared.scenario.setting
    found: dict[str, ExposureRecord] = {}
    moves = np.zeros((hardware.words, hardware.size))
    typical_moves = np.zeros_like(moves)
    can_be_lost = np.zeros(hardware.size, bool)
    for k, system in enumerate(hardware.by_class):
        lowest, highest = system.nominal.words.min(axis=1), system.nominal.words.max(axis=1)
        for effect, site in system.effects():
            nodes = hardware.live if hardware.medium.is_shared else site.nodes
            word_range = (lowest - typical_moves[k])[nodes].min(), (highest + typical_moves[k])[nodes].max()
            exposure = effect.mean_exposure(replace(site, word_range=word_range), setting)
            reach = exposure.reach
            typical_moves[k, nodes] += reach.move or 0
            moves[k, nodes] += reach.move if reach.is_limit and reach.move is not None else math.inf
            can_be_lost[nodes] |= reach.loses

            own = _record(exposure, effect.is_stationary(setting))
            if effect.path in found:  # it has acted on an earlier class's words too
                own = _of_both(found[effect.path], own, are_independent=not effect.takes_all_words)
            found[effect.path] = own

    if hardware.has_delays and hardware.timing.deadline_s is not None:
        timing = hardware.slowest_timing
        # A new row can have a longer walk than any evaluation row.
        on_any_row = prepared.scenario.timing_of_longest_walks(prepared.design.other_cycles)
        can_be_late = hardware.clocked or timing.can_be_late(hardware.size) or on_any_row.can_be_late(hardware.size)
        is_random = timing.is_random or hardware.clocked
        found["deadline"] = ExposureRecord(
            state=is_random, strike=can_be_late, reach=0, loses=can_be_late, flags=False, settles=True
        )
        can_be_lost |= can_be_late
    for name in prepared.scenario.recorded_devices:
        found[f"devices.{name}"] = ExposureRecord(settles=True)  # its verdicts are for the length of the test
        moves[:] = math.inf
        can_be_lost[:] = True
    return Exposures(found, moves, can_be_lost)


def _record(exposure: Exposure, settles: bool) -> ExposureRecord:
    return ExposureRecord(
        state=exposure.state,
        strike=exposure.strike,
        reach=exposure.reach.move,
        loses=exposure.reach.loses,
        flags=exposure.reach.flags,
        settles=settles,
        counter=exposure.counter,
        observations=exposure.observations,
    )


def _of_both(first: ExposureRecord, second: ExposureRecord, are_independent: bool) -> ExposureRecord:
    """The exposure to an effect that acts on two of a node's words, by one draw or by independent ones."""
    both = second.model_copy()
    both.reach = None if first.reach is None or second.reach is None else max(first.reach, second.reach)
    both.loses = first.loses or second.loses
    if are_independent:
        both.state = first.state + second.state - first.state * second.state
        both.strike = first.strike + second.strike - first.strike * second.strike
    return both


def word_span(design: Design) -> float | None:
    """The distance from the lowest to the highest word that a node can send; None without a format or a memory."""
    if design.codec:
        return design.codec.span
    return max((2 * image.program.sum_limit * image.program.step for image in design.images), default=None)


def can_wrap(design: Design) -> bool:
    """Whether the format wraps around, and some input may take a node's output out of its range."""
    if not (isinstance(design.codec, FixedCodec) and design.codec.wraps):
        return False
    for at, image in enumerate(design.images):
        extreme_outputs = np.multiply(image.program.sum_range, image.program.step)
        _, overflows = quantise(design.codec, extreme_outputs, at % design.size)
        if overflows.any():
            return True
    return not design.images  # without images, nothing bounds the outputs


def word_spread(prepared: PreparedTrial) -> float:
    """The RMS over the rows of the farthest that a live node's word lies from what can replace it when it is lost."""
    hardware = prepared.hardware
    words = hardware.of_live_observations(hardware.nominal_observations.words)
    stand_ins = prepared.task.stand_ins(prepared.evidence.words, prepared.evidence.averaged)
    if stand_ins is None:  # a lost word is replaced by a mean of the others
        farthest = np.ptp(words, axis=0)
    else:
        distances = (abs(node_words - stand_in) for node_words, stand_in in zip(words, stand_ins, strict=False))
        farthest = reduce(np.maximum, distances)
    farthest = np.maximum(farthest, hardware.medium.harm_of_loss(hardware.nominal.words))
    return float(np.sqrt(np.square(farthest).mean()))
