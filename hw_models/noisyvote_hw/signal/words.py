"""What a plug-in fault or channel is shown of the words."""

from itertools import count

import numpy as np

from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.formats.base import Codec
from noisyvote_hw.random import draws
from noisyvote_hw.random.streams import Stream
from noisyvote_hw.signal.clock import TICKS_PER_S, Window
from noisyvote_hw.signal.tile import Tile

_ROUNDING = 2.0**-40  # the relative error that dividing out a gain and a fade can leave in a value


class WordFormat:
    """The number format of some nodes' words. Its arrays have a row for each node."""

    def __init__(self, codec: Codec, nodes: Ints) -> None:
        self.bits = codec.bits[nodes]
        self._codec = codec
        self._nodes = nodes

    def encode(self, values: Floats) -> Ints:
        """The unsigned bit pattern of each value. That of a lost word means nothing.

        A value within rounding error of one of the format's values gets that value's pattern, whatever the rounding
        mode.
        """
        values = np.asarray(values, float)
        owners = self._owners(values)
        flat = values.ravel()
        codes = self._codec.encode(flat, owners)[0]
        for nudge in (1 + _ROUNDING, 1 - _ROUNDING):
            near = self._codec.encode(flat * nudge, owners)[0]
            codes = np.where(np.abs(self._codec.decode(near, owners) - flat) <= _ROUNDING * np.abs(flat), near, codes)
        return codes.reshape(values.shape)

    def decode(self, codes: Ints) -> Floats:
        """The values of these patterns, with NaN for one that is not a finite number. Bits past a word are ignored."""
        codes = np.asarray(codes, np.int64)
        owners = self._owners(codes)
        masks = (1 << self._codec.bits[owners]) - 1
        return self._codec.decode(codes.ravel() & masks, owners).reshape(codes.shape)

    def _owners(self, array: np.ndarray) -> Ints:
        """The node of each entry of the flattened array."""
        if array.shape[:1] != self._nodes.shape:
            raise ValueError(f"the format needs a row for each of {len(self._nodes)} nodes, and got {array.shape}")
        return np.repeat(self._nodes, array.size // len(self._nodes))


class Words:
    """A batch of words that the simulator passes to the `apply` method of a fault or a channel.

    A word is the number that one node sends for one inference. A batch covers the effect's nodes over consecutive
    inferences, and the batches of a trial come in order of time. Only the simulator creates these objects.

    Attributes
    ----------
    values : ndarray of float, shape (nodes, inferences)
        The words, in the units of a node's output, with NaN for a lost word. A channel's include gain and fade.
    nodes : ndarray of int, shape (nodes,)
        The node that each row of `values` belongs to, counted from 0.
    times_s : ndarray of float, shape (inferences,)
        The arrival time of each column's inference, in seconds from the start of the mission, or else of the trial.
    gains : ndarray of float, shape (nodes,)
        Each node's transmit gain, as a factor on its amplitude. A channel's include any path loss.
    fades : ndarray of float, shape (nodes, inferences)
        The amplitude of each word's fade. It is 1 without a `fading` channel, and for a fault, which acts before it.
    format : WordFormat or None
        The words' number format, or None without one. `format.bits` holds each node's word length.
        `format.encode(values)` gives the unsigned bit patterns of an array with a row for each node, and
        `format.decode(codes)` their values. These are values in the node: a channel divides out gain and fade first.

    Examples
    --------
    >>> import noisyvote
    >>> batches = []
    >>> class Probe(noisyvote.Fault):
    ...     def apply(self, words):
    ...         batches.append(words)
    ...         return words.values
    >>> scenario = {
    ...     "data": {"name": "diabetes"},
    ...     "ensemble": {"kind": "bagging", "size": 4, "max_depth": 3},
    ...     "combiners": ["bem"],
    ...     "run": {"trials": 1, "inferences": 100},
    ... }
    >>> scenario["faults"] = [Probe(kind="probe", nodes=[1, 3])]
    >>> results = noisyvote.run(scenario, workers=1)
    >>> words = batches[-1]
    >>> len(words.values), words.nodes.tolist(), words.times_s[:3].tolist()
    (2, [1, 3], [0.0, 0.001, 0.002])
    """

    def __init__(
        self,
        values: Floats,
        nodes: Ints,
        gains: Floats,
        codec: Codec | None,
        stream: Stream,
        age_s: float,
        tile: Tile,
        window: Window,
    ) -> None:
        self.values = values
        self.nodes = nodes.copy()
        self.gains = gains.copy()
        self.times_s = age_s + window.arrivals(tile.start, tile.stop) / TICKS_PER_S
        self.fades = np.ones(values.shape) * (1 if tile.raw_fades is None else tile.raw_fades[nodes])
        self.fades /= 1 if tile.noise_scale is None else tile.noise_scale[nodes]  # in float64, so that it divides out
        self.format = None if codec is None else WordFormat(codec, nodes)
        self._stream = stream
        self._span = tile.start, tile.stop
        self._calls = count()

    def normal(self) -> Floats:
        """Draw a standard normal number for each word.

        Each call gives new, independent draws. They depend only on the seed, the trial, the effect, the node, the
        inference and the number of earlier draws from this batch, so a run repeats exactly on any number of workers.

        Returns
        -------
        ndarray of float, shape (nodes, inferences)
            Draws with mean 0 and variance 1.

        Examples
        --------
        >>> from noisyvote import Channel
        >>> class MultiplicativeNoise(Channel):
        ...     def apply(self, words):
        ...         return words.values * (1 + 0.05 * words.normal())
        """
        return draws.normals(self._stream.child(next(self._calls)).keys(self.nodes), *self._span).astype(float)

    def uniform(self) -> Floats:
        """Draw a uniform number between 0 and 1 for each word.

        Each call gives new, independent draws. They depend only on the seed, the trial, the effect, the node, the
        inference and the number of earlier draws from this batch, so a run repeats exactly on any number of workers.

        Returns
        -------
        ndarray of float, shape (nodes, inferences)
            Draws strictly between 0 and 1.

        Examples
        --------
        >>> import numpy as np
        >>> from noisyvote import Fault
        >>> class SignFlip(Fault):
        ...     def apply(self, words):
        ...         return np.where(words.uniform() < 0.01, -words.values, words.values)
        """
        return draws.uniforms(self._stream.child(next(self._calls)).keys(self.nodes), *self._span)
