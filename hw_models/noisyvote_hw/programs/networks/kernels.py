"""The kernels that run a network on `LANES` rows at once, intact or with flipped numbers.

The *arena* has a row for each value of each tensor, and a lane for each inference. It holds values less their zero
points, and its row 0 is zeros, for padding. `steps` are `STEP_RECORD`s that count in its rows, and in `numbers`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyvote_hw.base import Flags, Ints, inlined, kernel, wide_vectors
from noisyvote_hw.base.jit import deferred_import
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.programs.networks.arithmetic import ADD_HEADROOM
from noisyvote_hw.programs.networks.geometry import LANES
from noisyvote_hw.programs.networks.graph import Operator
from noisyvote_hw.programs.networks.parameters import Changes, Numbers

_OPERATIONS = "noisyvote_hw.programs.networks.lanes"  # it extends Numba, and so imports it
differ = deferred_import(f"{_OPERATIONS}:differ")
high_product = deferred_import(f"{_OPERATIONS}:high_product")
in_every_lane = deferred_import(f"{_OPERATIONS}:in_every_lane")
leading_zeros = deferred_import(f"{_OPERATIONS}:leading_zeros")
load = deferred_import(f"{_OPERATIONS}:load")
maximum = deferred_import(f"{_OPERATIONS}:maximum")
minimum = deferred_import(f"{_OPERATIONS}:minimum")
rounded_shift = deferred_import(f"{_OPERATIONS}:rounded_shift")
store = deferred_import(f"{_OPERATIONS}:store")

Arena = NDArray[np.int32]
Outputs = NDArray[np.int16]  # the last tensor less its zero point, (values, inferences)

_SUM_BITS = 12  # the integer bits of a softmax's sum
_FIRST_GUESS, _FIRST_SLOPE = round(48 / 17 * 2**29), round(-32 / 17 * 2**29)  # of a reciprocal
_LEVELS = 256  # of an int8


class Code(NamedTuple):
    """A graph as the kernels take it."""

    steps: Any
    constants: Numbers
    columns: Ints
    input_table: Numbers  # less the zero point
    slots: Numbers  # room for the arena's rows under one window


class Groups(NamedTuple):
    """Groups of flips. All flips of a group first change the same channels of the same step. Each has an entry."""

    starts: Ints  # into the flips, with one more entry for the end
    step: Ints
    first_channel: Ints
    stop_channel: Ints
    reaches_later: Flags  # whether its flips also change numbers of later steps
    is_one_value: Flags  # whether they change one value, on which alone all later steps then depend


class Found(NamedTuple):
    """Room for what flips do to one tile of rows. An *outcome* is a lane with outputs that are not the intact ones."""

    flips: Numbers  # for each pair of a flip and a lane that has an outcome
    outcomes: Numbers
    lanes: Numbers  # of each outcome
    outputs: Outputs


@kernel
def outputs_of(code: Code, numbers: Numbers, inputs: Inputs, arena: Arena) -> Outputs:
    last = code.steps[-1]
    outputs = np.empty((_size(last), len(inputs)), np.int16)
    for first in range(0, len(inputs), LANES):
        tile = inputs[first : first + LANES]
        run_tile(code, numbers, tile, arena)
        for value in range(len(outputs)):
            for lane in range(len(tile)):
                outputs[value, first + lane] = arena[last.output_at + value, lane]
    return outputs


@kernel
def run_tile(code: Code, numbers: Numbers, tile: Inputs, arena: Arena) -> None:
    """Fill the arena from up to `LANES` rows. Spare lanes repeat the last row."""
    highest = len(code.input_table) - 1
    for lane in range(LANES):
        row = tile[min(lane, len(tile) - 1)]
        for value in range(len(code.columns)):
            arena[1 + value, lane] = code.input_table[min(row[code.columns[value]], highest)]
    _run_from(0, code, numbers, arena)


@inlined
def _size(step: Any) -> Any:
    return step.height * step.width * step.channels


@inlined
def _scaled(value: Any, multiplier: Any, shift: Any) -> Any:
    """A flipped shift of -32 counts as -31."""
    return rounded_shift(high_product(value << max(shift, 0), multiplier), min(max(-shift, 0), 31))


@inlined
def _clamped(step: Any, value: Any) -> Any:
    return minimum(maximum(value, step.low - step.zero), step.high - step.zero)


@inlined
def _scale_of(step: Any, channel: Any) -> Any:
    """The index of a channel's multiplier among the numbers. Its shift comes next."""
    return step.scales_at + 2 * min(channel, step.scales - 1)


@inlined
def _activation(step: Any, numbers: Numbers, channel: Any, total: Any) -> Any:
    at = _scale_of(step, channel)
    return _clamped(step, _scaled(total, numbers[at], numbers[at + 1]))


@inlined
def _dense_sum(step: Any, numbers: Numbers, arena: Arena, channel: Any, first_row: Any) -> Any:
    """A channel's sum over consecutive rows of the arena."""
    weights = numbers[step.weights_at + channel * step.taps :]
    total = in_every_lane(numbers[step.biases_at + channel])
    for tap in range(step.taps):
        total = total + load(arena, first_row + tap) * weights[tap]
    return total


@kernel
def _run_from(first: int, code: Code, numbers: Numbers, arena: Arena) -> None:
    wide_vectors()
    for at in range(first, len(code.steps)):
        step = code.steps[at]
        if step.taps:
            _convolve(step, numbers, arena, code.slots, 0, step.channels)
        elif step.operator == Operator.SOFTMAX:
            _softmax(step, code.constants[step.constants_at :], arena)
        elif step.operator == Operator.AVERAGE_POOL or step.operator == Operator.MAX_POOL:
            _pool(step, arena, code.slots)
        else:
            _elementwise(step, code.constants[step.constants_at :], arena)


@inlined
def _under_window(step: Any, position: Any, slots: Numbers, depth: Any) -> None:
    """List the arena's rows of the first `depth` channels under the window. Padding gets row 0."""
    top = position // step.width * step.stride_y - step.pad_top
    left = position % step.width * step.stride_x - step.pad_left
    for i in range(step.window_height):
        for j in range(step.window_width):
            y, x = top + i * step.dilation_y, left + j * step.dilation_x
            is_inside = 0 <= y < step.input_height and 0 <= x < step.input_width
            first = step.input_at + (y * step.input_width + x) * step.input_channels
            own = slots[(i * step.window_width + j) * depth :]
            for channel in range(depth):
                own[channel] = first + channel if is_inside else 0


@kernel
def _convolve(step: Any, numbers: Numbers, arena: Arena, slots: Numbers, first: int, stop: int) -> None:
    """Compute the channels from `first` up to `stop` of a step with weights."""
    wide_vectors()
    positions = step.height * step.width
    is_depthwise = step.operator == Operator.DEPTHWISE
    has_window = step.window_height * step.window_width * step.stride_y * step.stride_x > 1
    if not (is_depthwise or has_window):
        for position in range(positions):
            for channel in range(first, stop):
                total = _dense_sum(step, numbers, arena, channel, step.input_at + position * step.taps)
                row = step.output_at + position * step.channels + channel
                store(arena, row, _activation(step, numbers, channel, total))
        return
    multiple = step.channels // step.input_channels if is_depthwise else 1
    for position in range(positions):
        _under_window(step, position, slots, 1 if is_depthwise else step.input_channels)
        for channel in range(first, stop):
            offset = channel // multiple if is_depthwise else 0
            weights = numbers[step.weights_at + channel * step.taps :]
            total = in_every_lane(numbers[step.biases_at + channel])
            for tap in range(step.taps):
                if slots[tap]:
                    total = total + load(arena, slots[tap] + offset) * weights[tap]
            row = step.output_at + position * step.channels + channel
            store(arena, row, _activation(step, numbers, channel, total))


@kernel
def _pool(step: Any, arena: Arena, slots: Numbers) -> None:
    for position in range(step.height * step.width):
        _under_window(step, position, slots, 1)
        for channel in range(step.channels):
            total, largest, count = in_every_lane(0), in_every_lane(-_LEVELS), 0
            for tap in range(step.window_height * step.window_width):
                if slots[tap]:
                    value = load(arena, slots[tap] + channel) + step.input_zero
                    total, largest, count = total + value, maximum(largest, value), count + 1
            row = step.output_at + position * step.channels + channel
            store(arena, row, largest if step.operator == Operator.MAX_POOL else total)
            if step.operator == Operator.AVERAGE_POOL:
                for lane in range(LANES):
                    size = (abs(arena[row, lane]) + count // 2) // count
                    arena[row, lane] = size if arena[row, lane] > 0 else -size
            store(arena, row, _clamped(step, load(arena, row) - step.zero))


@kernel
def _elementwise(step: Any, constants: Numbers, arena: Arena) -> None:
    for value in range(_size(step)):
        row = step.output_at + value
        if step.operator == Operator.ADD:
            one = _scaled(load(arena, step.input_at + value) << ADD_HEADROOM, constants[0], constants[1])
            other = _scaled(load(arena, step.other_at + value) << ADD_HEADROOM, constants[2], constants[3])
            store(arena, row, _clamped(step, _scaled(one + other, constants[4], constants[5])))
        elif step.operator == Operator.REORDER:
            store(arena, row, load(arena, step.input_at + constants[value]))
        else:
            for lane in range(LANES):
                arena[row, lane] = constants[arena[step.input_at + value, lane] + step.input_zero + 128] - step.zero


@kernel
def _softmax(step: Any, exponentials: Numbers, arena: Arena) -> None:
    wide_vectors()
    largest = load(arena, step.input_at)
    for value in range(step.channels):
        largest = maximum(largest, load(arena, step.input_at + value))
    for value in range(step.channels):
        store(arena, step.output_at + value, largest - load(arena, step.input_at + value))
    total = in_every_lane(0)
    for row in range(step.output_at, step.output_at + step.channels):
        lanes = arena[row]
        for lane in range(LANES):
            lanes[lane] = exponentials[np.uint32(lanes[lane])]
        total = total + rounded_shift(load(arena, row), _SUM_BITS)

    headroom = leading_zeros(total)
    half = total << (headroom - 1)
    estimate = high_product(half, _FIRST_SLOPE) + _FIRST_GUESS
    for _ in range(3):
        estimate = estimate + (high_product(estimate, 2**29 - high_product(half, estimate)) << 2)
    reciprocal = minimum(estimate, 2**30 - 1) + minimum(estimate, 2**30)  # doubled, up to 2^31 - 1
    for row in range(step.output_at, step.output_at + step.channels):
        share = rounded_shift(high_product(reciprocal, load(arena, row)), _SUM_BITS + 23 - headroom)
        store(arena, row, minimum(share, _LEVELS - 1))


# Flips


@kernel
def flip_tile(
    code: Code, numbers: Numbers, groups: Groups, changes: Changes, rows: int, arenas: tuple[Arena, Arena], found: Found
) -> tuple[int, int]:
    """Try every flip on the tile that the first arena holds, and return the numbers of pairs and of outcomes found.

    The groups must come in falling order of their steps, as a flip overwrites the tensors of all later ones.
    """
    arena, spare = arenas
    last = code.steps[-1]
    intact = arena[last.output_at : last.output_at + _size(last)].copy()
    counts = np.zeros(2, np.int64)
    for group in range(len(groups.step)):
        flips = range(groups.starts[group], groups.starts[group + 1])
        at, channel = groups.step[group], groups.first_channel[group]
        if groups.is_one_value[group]:
            values = _flipped_values(code.steps[at], numbers, arena, channel, changes, flips)
            _follow_values(code, numbers, at, channel, values, flips.start, rows, arena, spare, intact, found, counts)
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
def _copy_channels(step: Any, channels: range, source: Arena, target: Arena) -> bool:
    """Copy these channels of a step's output from one arena to the other, and return whether that changed any."""
    differs = False
    for position in range(step.height * step.width):
        for channel in channels:
            row = step.output_at + position * step.channels + channel
            differs |= differ(load(source, row), load(target, row))
            store(target, row, load(source, row))
    return differs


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
    _convolve(step, numbers, arena, code.slots, channels.start, channels.stop)
    goes_on = must_go_on
    for position in range(step.height * step.width):
        for channel in channels:
            row = step.output_at + position * step.channels + channel
            goes_on |= differ(load(arena, row), load(spare, row))
    if goes_on:
        _run_from(at + 1, code, numbers, arena)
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
    intact = _dense_sum(step, numbers, arena, channel, step.input_at)
    first_weight, scale_at = step.weights_at + channel * step.taps, _scale_of(step, channel)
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
        store(values, flip - flips.start, _clamped(step, _scaled(total, multiplier, shift)))
    return values


@kernel
def _follow_values(
    code: Code,
    numbers: Numbers,
    at: int,
    channel: int,
    values: Arena,
    first_flip: int,
    rows: int,
    arena: Arena,
    spare: Arena,
    intact: Arena,
    found: Found,
    counts: Ints,
) -> None:
    """Find the outcomes of a unit's flipped values. The later steps run once for each distinct value on each row.

    The spare arena's lanes then hold values of one row. A dense next step only adds the change to its sums.
    """
    wide_vectors()
    step, last = code.steps[at], code.steps[-1]
    unit = step.output_at + channel
    lowest = -128 - step.zero
    changing = np.empty(len(values), np.int32)
    outcomes = np.zeros((LANES, _LEVELS), np.int32)  # first 1 for a value that occurs, and then 1 + its outcome
    changing_count = 0
    for flip in range(len(values)):
        if differ(load(values, flip), load(arena, unit)):
            changing[changing_count] = flip
            changing_count += 1
            for lane in range(LANES):
                outcomes[lane, np.uint32(values[flip, lane] - lowest)] = 1

    after = code.steps[min(at + 1, len(code.steps) - 1)]
    is_dense_next = at + 1 < len(code.steps) and _is_dense(after)
    sums = np.empty((after.channels if is_dense_next else 0, LANES), np.int32)
    for other in range(len(sums)):
        store(sums, other, _dense_sum(after, numbers, arena, other, after.input_at))

    distinct = np.zeros((_LEVELS // LANES + 1, LANES), np.int32)
    listed = distinct.ravel()
    harmed = np.empty(LANES, np.int32)
    harmed_count = 0
    for lane in range(rows):
        own = outcomes[lane]
        own[arena[unit, lane] - lowest] = 0
        count = 0
        for level in range(_LEVELS):
            listed[count] = level + lowest
            count += own[level]
        listed[count : count + LANES] = arena[unit, lane]
        earlier_outcomes = counts[1]
        for batch in range((count + LANES - 1) // LANES):
            if is_dense_next:
                moves = load(distinct, batch) - arena[unit, lane]
                for other in range(len(sums)):
                    total = moves * numbers[after.weights_at + other * after.taps + channel] + sums[other, lane]
                    store(spare, after.output_at + other, _activation(after, numbers, other, total))
            else:
                for row in range(step.output_at, step.output_at + step.channels):
                    store(spare, row, arena[row, lane])
                store(spare, unit, load(distinct, batch))
            _run_from(at + 1 + is_dense_next, code, numbers, spare)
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


@inlined
def _is_dense(step: Any) -> Any:
    positions = step.input_height * step.input_width * step.height * step.width
    return step.operator == Operator.CONVOLUTION and positions * step.window_height * step.window_width == 1
