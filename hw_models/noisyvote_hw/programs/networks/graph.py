"""What a network's program does with its stored numbers: its steps, their shapes, and their constants.

All of this is the program's code, which upsets do not strike. Its weights, biases and scales are in `parameters.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyvote_hw.base import Ints
from noisyvote_hw.programs.networks.geometry import Shape, Window


class Operator(IntEnum):
    """As network.c numbers them. A dense layer is a convolution with one position."""

    CONVOLUTION = 0
    DEPTHWISE = 1
    ADD = 2
    AVERAGE_POOL = 3
    MAX_POOL = 4
    SOFTMAX = 5
    LOOK_UP = 6
    REORDER = 7


@dataclass(frozen=True, eq=False, kw_only=True)
class Step:
    """One operator on int8 tensors. Tensor 0 is the input, and tensor i + 1 is the output of step i.

    | Operator | Its `constants` |
    |---|---|
    | ADD | The multiplier and the shift of each input, and then of the sum |
    | SOFTMAX | exp(-d) in units of 2^-31, for each distance d from the largest input, from 0 to 255 |
    | LOOK_UP | The output for each input, from -128 to 127 |
    | REORDER | For each output, the place of its value in the input |
    """

    operator: Operator
    sources: tuple[int, ...]
    input_shape: Shape
    shape: Shape
    window: Window
    zero_point: int  # of its output
    low: int = -128  # the clamp on its output
    high: int = 127
    constants: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    bias_bits: int = 0
    scales: int = 0  # how many it has: one for each channel, one for all, or none if it has no weights

    @property
    def taps(self) -> int:
        """The weights of each channel."""
        by_operator = {Operator.CONVOLUTION: self.input_shape.channels, Operator.DEPTHWISE: 1}
        return self.window.size * by_operator.get(self.operator, 0)

    @property
    def work(self) -> int:
        """The values that it reads for all its outputs. With weights, each is multiplied by one."""
        return self.shape.size * (self.taps or self.window.size * len(self.sources))


class Readout(NamedTuple):
    """How the last tensor becomes the program's sums: `gain` × (value - zero point) + `offset`."""

    gain: int
    offset: int = 0
    is_difference: bool = False  # whether the one sum takes the second of two values less the first


STEP_COLUMNS = (
    "operator", "input_at", "other_at", "output_at",
    "input_height", "input_width", "input_channels", "height", "width", "channels",
    "window_height", "window_width", "stride_y", "stride_x", "dilation_y", "dilation_x", "pad_top", "pad_left",
    "input_zero", "other_zero", "zero", "low", "high", "constants_at",
    "taps", "bias_bits", "scales", "weights_at", "biases_at", "scales_at",
)  # fmt: skip
STEP_RECORD = np.dtype([(name, "<i4") for name in STEP_COLUMNS])


@dataclass(frozen=True, eq=False, kw_only=True)
class Graph:
    """The steps, with what comes before and after them."""

    columns: Ints  # for each value of the input tensor, which of the coded inputs it comes from
    input_table: Ints  # the int8 value of each code
    input_zero_point: int
    steps: tuple[Step, ...]
    readout: Readout
    weight_bits: int

    @property
    def sizes(self) -> list[int]:
        """The number of values in each tensor."""
        return [len(self.columns), *(step.shape.size for step in self.steps)]

    @property
    def sum_count(self) -> int:
        return 1 if self.readout.is_difference else self.sizes[-1]

    @property
    def constants(self) -> NDArray[np.int32]:
        """Those of all the steps in turn."""
        return np.concatenate([step.constants for step in self.steps]).astype(np.int32)

    @property
    def last_readers(self) -> list[int]:
        """For each tensor, the last step that reads it. The output is read after them all."""
        last = [*range(len(self.steps)), len(self.steps)]
        for at, step in enumerate(self.steps):
            for source in step.sources:
                last[source] = at
        return last

    def records(self, places: Sequence[int], starts: Ints) -> NDArray[np.void]:
        """A `STEP_RECORD` for each step, given where each tensor lies, and each step's weights, biases and scales."""
        zero_points = [self.input_zero_point, *(step.zero_point for step in self.steps)]
        rows = []
        constants_at = 0
        for at, step in enumerate(self.steps):
            tensors = step.sources[0], step.sources[-1], at + 1
            row = [step.operator, *(places[tensor] for tensor in tensors), *step.input_shape, *step.shape, *step.window]
            row += [*(zero_points[tensor] for tensor in tensors), step.low, step.high, constants_at]
            rows.append((*row, step.taps, step.bias_bits, step.scales, *starts[at]))
            constants_at += len(step.constants)
        return np.array(rows, STEP_RECORD)

    def shared_places(self) -> list[int]:
        """Where each tensor lies if it takes the lowest room that no tensor still in use has."""
        sizes, last_readers = self.sizes, self.last_readers
        places: list[int] = []
        for tensor, size in enumerate(sizes):
            in_use = [(at, at + sizes[own]) for own, at in enumerate(places) if last_readers[own] >= tensor - 1]
            place = 0
            for start, stop in sorted(in_use):
                if start < place + size:
                    place = max(place, stop)
            places.append(place)
        return places
