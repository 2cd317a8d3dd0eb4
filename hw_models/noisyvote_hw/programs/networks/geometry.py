"""The shapes of tensors, and the windows that convolutions and pools slide over them."""

from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Ints

LANES = 32  # the inferences that the kernels run at once

_LONGEST_STEP = 2**15


class Shape(NamedTuple):
    """A tensor's shape. Its values are stored in this order, so the channels of one position lie together."""

    height: int
    width: int
    channels: int

    @property
    def positions(self) -> int:
        return self.height * self.width

    @property
    def size(self) -> int:
        return self.positions * self.channels


class Window(NamedTuple):
    """A sliding window. The padding below and to the right follows from the output's shape."""

    height: int = 1
    width: int = 1
    stride_y: int = 1
    stride_x: int = 1
    dilation_y: int = 1
    dilation_x: int = 1
    pad_top: int = 0
    pad_left: int = 0

    @property
    def size(self) -> int:
        return self.height * self.width

    def fits(self, given: Shape, shape: Shape) -> bool:
        """Whether it is well formed, and meets the input at each position of an output of this shape."""
        if min(self[:6]) < 1 or min(self[6:]) < 0 or max(self) > _LONGEST_STEP:
            return False
        ys, xs = self.along_axes(given, shape)
        return bool((ys >= 0).any(axis=1).all() and (xs >= 0).any(axis=1).all())

    def along_axes(self, given: Shape, shape: Shape) -> tuple[Ints, Ints]:
        """The input's rows, (output height, window height), and likewise its columns. -1 stands for padding."""

        def along(inputs: int, outputs: int, extent: int, stride: int, dilation: int, padding: int) -> Ints:
            places = np.arange(outputs)[:, None] * stride + np.arange(extent) * dilation - padding
            return np.where((places >= 0) & (places < inputs), places, -1)

        return along(given.height, shape.height, *self[0::2]), along(given.width, shape.width, *self[1::2])


def taps(given: Shape, shape: Shape, window: Window) -> Ints:
    """The input's positions under the window, (output positions, window's size). -1 stands for padding.

    >>> taps(Shape(1, 3, 1), Shape(1, 2, 1), Window(width=3, stride_x=2, pad_left=1)).tolist()
    [[-1, 0, 1], [1, 2, -1]]
    """
    ys, xs = window.along_axes(given, shape)
    y, x = ys[:, None, :, None], xs[None, :, None, :]
    return np.where((y < 0) | (x < 0), -1, y * given.width + x).reshape(shape.positions, window.size)
