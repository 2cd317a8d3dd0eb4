"""The kernels that try flips of a network's numbers on one tile of rows, starting from the intact tensors."""

from typing import Any, NamedTuple

import numpy as np

from noisyvote_hw.base import Flags, Ints, inlined, kernel, wide_vectors
from noisyvote_hw.programs.networks.geometry import LANES
from noisyvote_hw.programs.networks.kernels import (
    LEVELS,
    Arena,
    Code,
    Outputs,
    activation,
    clamped,
    convolve,
    dense_sum,
    differ,
    load,
    run_from,
    scale_of,
    scaled,
    size_of,
    store,
)
from noisyvote_hw.programs.networks.parameters import Changes, Numbers


class Groups(NamedTuple):
    """Groups of flips. All flips of a group first change the same channels of the same step. Each has an entry."""

    starts: Ints  # into the flips, with one more entry for the end
    step: Ints
    first_channel: Ints
    stop_channel: Ints
    reaches_later: Flags  # whether its flips also change numbers of later steps
    is_one_value: Flags  # whether they change one value, on which alone all later steps then depend
    is_dense_next: Flags  # whether the step after theirs is a dense layer


class Found(NamedTuple):
    """Room for what flips do to one tile of rows. An *outcome* is a lane with outputs that are not the intact ones."""

    flips: Numbers  # for each pair of a flip and a lane that has an outcome
    outcomes: Numbers
    lanes: Numbers  # of each outcome
    outputs: Outputs


@kernel
def flip_tile(
    code: Code, numbers: Numbers, groups: Groups, changes: Changes, rows: int, arenas: tuple[Arena, Arena], found: Found
) -> tuple[int, int]:
    """Try every flip on the tile that the first arena holds, and return the numbers of pairs and of outcomes found.

    The groups must come in falling order of their steps, as a flip overwrites the tensors of all later ones.
    """
    arena, spare = arenas
    last = code.steps[-1]
    intact = arena[last.output_at : last.output_at + size_of(last)].copy()
    counts = np.zeros(2, np.int64)
    for group in range(len(groups.step)):
        flips = range(groups.starts[group], groups.starts[group + 1])
        at, channel = groups.step[group], groups.first_channel[group]
        if groups.is_one_value[group]:
            values = _flipped_values(code.steps[at], numbers, arena, channel, changes, flips)
            _follow_values(code, numbers, groups, group, values, rows, arena, spare, intact, found, counts)
            continue
        channels = range(channel, groups.stop_channel[group])
        for flip in flips:
            if _rerun(code, numbers, at, channels, groups.reaches_later[group], changes, flip, arena, spare):
                for lane in range(rows):
                    outcome = _outcome(arena[last.output_at :], lane, intact, lane, found, counts)
                    if outcome >= 0:
                        found.flips[counts[0]], found.outcomes[counts[0]] = flip, outcome
                        counts[0] += 1
            _copy_channels(code.steps[at], channels, spare, arena)
    return counts[0], counts[1]


@inlined
def _outcome(outputs: Arena, column: Any, intact: Arena, lane: Any, found: Found, counts: Ints) -> Any:
    """Add a column of these outputs to `found` and return its index, or return -1 if it has this lane's intact ones."""
    differs = False
    for value in range(len(intact)):
        found.outputs[value, counts[1]] = outputs[value, column]
        differs |= outputs[value, column] != intact[value, lane]
    found.lanes[counts[1]] = lane
    counts[1] += differs
    return counts[1] - 1 if differs else -1


@kernel
def _copy_channels(step: Any, channels: range, source: Arena, target: Arena) -> None:
    """Copy these channels of a step's output from one arena to the other."""
    for position in range(step.height * step.width):
        for channel in channels:
            row = step.output_at + position * step.channels + channel
            store(target, row, load(source, row))


@kernel
def _rerun(
    code: Code,
    numbers: Numbers,
    at: int,
    channels: range,
    must_go_on: bool,
    changes: Changes,
    flip: int,
    arena: Arena,
    spare: Arena,
) -> bool:
    """Run the network from these channels of step `at` on, under one flip. Return False if they stay as they were.

    Their intact values are left in the spare arena.
    """
    step = code.steps[at]
    own = range(changes.starts[flip], changes.starts[flip + 1])
    _copy_channels(step, channels, arena, spare)
    _swap(numbers, changes, own)
    convolve(step, numbers, arena, code.slots, channels.start, channels.stop)
    goes_on = must_go_on
    for position in range(step.height * step.width):
        for channel in channels:
            row = step.output_at + position * step.channels + channel
            goes_on |= differ(load(arena, row), load(spare, row))
    if goes_on:
        run_from(at + 1, code, numbers, arena)
    _swap(numbers, changes, own)
    return goes_on


@inlined
def _swap(numbers: Numbers, changes: Changes, entries: Any) -> None:
    """Make these changes, or undo them if they are made."""
    for entry in entries:
        index = changes.indices[entry]
        numbers[index], changes.values[entry] = changes.values[entry], numbers[index]


@kernel
def _flipped_values(step: Any, numbers: Numbers, arena: Arena, channel: int, changes: Changes, flips: range) -> Arena:
    """The value of a dense layer's unit under each of these flips, (flips, LANES)."""
    wide_vectors()
    values = np.empty((flips.stop - flips.start, LANES), np.int32)
    intact = dense_sum(step, numbers, arena, channel, step.input_at)
    first_weight, scale_at = step.weights_at + channel * step.taps, scale_of(step, channel)
    for flip in flips:
        total, multiplier, shift = intact, numbers[scale_at], numbers[scale_at + 1]
        for entry in range(changes.starts[flip], changes.starts[flip + 1]):
            index, new = changes.indices[entry], changes.values[entry]
            if index == scale_at:
                multiplier = new
            elif index == scale_at + 1:
                shift = new
            elif index == step.biases_at + channel:
                total = total + (new - numbers[index])
            else:
                total = total + load(arena, step.input_at + index - first_weight) * (new - numbers[index])
        store(values, flip - flips.start, clamped(step, scaled(total, multiplier, shift)))
    return values


@kernel
def _follow_values(
    code: Code,
    numbers: Numbers,
    groups: Groups,
    group: int,
    values: Arena,
    rows: int,
    arena: Arena,
    spare: Arena,
    intact: Arena,
    found: Found,
    counts: Ints,
) -> None:
    """Find the outcomes of a group's flipped values. The later steps run once for each distinct value on each row.

    The spare arena's lanes then hold values of one row. A dense next step only adds the change to its sums.
    """
    wide_vectors()
    at, channel, first_flip = groups.step[group], groups.first_channel[group], groups.starts[group]
    step, last = code.steps[at], code.steps[-1]
    unit = step.output_at + channel
    lowest = -128 - step.zero
    changing = np.empty(len(values), np.int32)
    outcomes = np.zeros((LANES, LEVELS), np.int32)  # first 1 for a value that occurs, and then 1 + its outcome
    changing_count = 0
    for flip in range(len(values)):
        if differ(load(values, flip), load(arena, unit)):
            changing[changing_count] = flip
            changing_count += 1
            for lane in range(LANES):
                outcomes[lane, np.uint32(values[flip, lane] - lowest)] = 1

    after = code.steps[min(at + 1, len(code.steps) - 1)]
    is_dense_next = groups.is_dense_next[group]
    sums = np.empty((after.channels if is_dense_next else 0, LANES), np.int32)
    for other in range(len(sums)):
        store(sums, other, dense_sum(after, numbers, arena, other, after.input_at))

    distinct = np.zeros((LEVELS // LANES + 1, LANES), np.int32)
    listed = distinct.ravel()
    harmed = np.empty(LANES, np.int32)
    harmed_count = 0
    for lane in range(rows):
        own = outcomes[lane]
        own[arena[unit, lane] - lowest] = 0
        count = 0
        for level in range(LEVELS):
            listed[count] = level + lowest
            count += own[level]
        listed[count : count + LANES] = arena[unit, lane]
        earlier_outcomes = counts[1]
        for batch in range((count + LANES - 1) // LANES):
            if is_dense_next:
                moves = load(distinct, batch) - arena[unit, lane]
                for other in range(len(sums)):
                    total = moves * numbers[after.weights_at + other * after.taps + channel] + sums[other, lane]
                    store(spare, after.output_at + other, activation(after, numbers, other, total))
            else:
                for row in range(step.output_at, step.output_at + step.channels):
                    store(spare, row, arena[row, lane])
                store(spare, unit, load(distinct, batch))
            run_from(at + 1 + is_dense_next, code, numbers, spare)
            differs = False
            for value in range(len(intact)):
                differs |= differ(load(spare, last.output_at + value), intact[value, lane])
            for column in range(min(count - batch * LANES, LANES)):
                outcome = _outcome(spare[last.output_at :], column, intact, lane, found, counts) if differs else -1
                own[distinct[batch, column] - lowest] = outcome + 1
        harmed[harmed_count] = lane
        harmed_count += counts[1] > earlier_outcomes

    pairs = counts[0]
    for flip in changing[:changing_count]:
        for lane in harmed[:harmed_count]:
            outcome = outcomes[lane, np.uint32(values[flip, lane] - lowest)]
            found.flips[pairs], found.outcomes[pairs] = first_flip + flip, outcome - 1
            pairs += outcome > 0
    counts[0] = pairs
