"""The kernels that run a network on `LANES` rows at once.

The *arena* has a row for each value of each tensor, and a lane for each inference. It holds values less their zero
points, and its row 0 is zeros, for padding. `steps` are `STEP_RECORD`s that count in its rows, and in `numbers`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyvote_hw.base import Ints, inlined, kernel, wide_vectors
from noisyvote_hw.base.jit import deferred_import
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.programs.networks.arithmetic import ADD_HEADROOM
from noisyvote_hw.programs.networks.geometry import LANES
from noisyvote_hw.programs.networks.graph import Operator
from noisyvote_hw.programs.networks.parameters import Numbers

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
LEVELS = 256  # of an int8


class Code(NamedTuple):
    """A graph as the kernels take it."""

    steps: Any
    constants: Numbers
    columns: Ints
    input_table: Numbers  # less the zero point
    slots: Numbers  # room for the arena's rows under one window


@kernel
def outputs_of(code: Code, numbers: Numbers, inputs: Inputs, arena: Arena) -> Outputs:
    last = code.steps[-1]
    outputs = np.empty((size_of(last), len(inputs)), np.int16)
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
    run_from(0, code, numbers, arena)


@inlined
def size_of(step: Any) -> Any:
    return step.height * step.width * step.channels


@inlined
def scaled(value: Any, multiplier: Any, shift: Any) -> Any:
    """A flipped shift of -32 counts as -31."""
    return rounded_shift(high_product(value << max(shift, 0), multiplier), min(max(-shift, 0), 31))


@inlined
def clamped(step: Any, value: Any) -> Any:
    return minimum(maximum(value, step.low - step.zero), step.high - step.zero)


@inlined
def scale_of(step: Any, channel: Any) -> Any:
    """The index of a channel's multiplier among the numbers. Its shift comes next."""
    return step.scales_at + 2 * min(channel, step.scales - 1)


@inlined
def activation(step: Any, numbers: Numbers, channel: Any, total: Any) -> Any:
    at = scale_of(step, channel)
    return clamped(step, scaled(total, numbers[at], numbers[at + 1]))


@inlined
def dense_sum(step: Any, numbers: Numbers, arena: Arena, channel: Any, first_row: Any) -> Any:
    """A channel's sum over consecutive rows of the arena."""
    weights = numbers[step.weights_at + channel * step.taps :]
    total = in_every_lane(numbers[step.biases_at + channel])
    for tap in range(step.taps):
        total = total + load(arena, first_row + tap) * weights[tap]
    return total


@kernel
def run_from(first: int, code: Code, numbers: Numbers, arena: Arena) -> None:
    wide_vectors()
    for at in range(first, len(code.steps)):
        step = code.steps[at]
        if step.taps:
            convolve(step, numbers, arena, code.slots, 0, step.channels)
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
def convolve(step: Any, numbers: Numbers, arena: Arena, slots: Numbers, first: int, stop: int) -> None:
    """Compute the channels from `first` up to `stop` of a step with weights."""
    wide_vectors()
    positions = step.height * step.width
    is_depthwise = step.operator == Operator.DEPTHWISE
    has_window = step.window_height * step.window_width * step.stride_y * step.stride_x > 1
    if not (is_depthwise or has_window):
        for position in range(positions):
            for channel in range(first, stop):
                total = dense_sum(step, numbers, arena, channel, step.input_at + position * step.taps)
                row = step.output_at + position * step.channels + channel
                store(arena, row, activation(step, numbers, channel, total))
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
            store(arena, row, activation(step, numbers, channel, total))


@kernel
def _pool(step: Any, arena: Arena, slots: Numbers) -> None:
    for position in range(step.height * step.width):
        _under_window(step, position, slots, 1)
        for channel in range(step.channels):
            total, largest, count = in_every_lane(0), in_every_lane(-LEVELS), 0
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
            store(arena, row, clamped(step, load(arena, row) - step.zero))


@kernel
def _elementwise(step: Any, constants: Numbers, arena: Arena) -> None:
    for value in range(size_of(step)):
        row = step.output_at + value
        if step.operator == Operator.ADD:
            one = scaled(load(arena, step.input_at + value) << ADD_HEADROOM, constants[0], constants[1])
            other = scaled(load(arena, step.other_at + value) << ADD_HEADROOM, constants[2], constants[3])
            store(arena, row, clamped(step, scaled(one + other, constants[4], constants[5])))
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
        store(arena, row, minimum(share, LEVELS - 1))
