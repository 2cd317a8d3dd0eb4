"""Measuring what the nodes put on their links: the power, and the channel uses."""

from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, Singles, inlined, kernel, wide_vectors
from noisyvote_hw.base.jit import trailing_zeros
from noisyvote_hw.base.vectors import Array, Emitter, Vector, vector_code
from noisyvote_hw.channels.digital.channel import Digital
from noisyvote_hw.channels.fading import Fading
from noisyvote_hw.signal import Tile
from noisyvote_hw.system.hardware import HardwareSystem

_MASK_BITS = 64


class Transmitted(NamedTuple):
    """Totals over some inferences and all nodes."""

    analog_power: float  # the sum of the squared amplitudes
    digital_power: float  # a node counts as its squared gain in each inference in which it sends
    channel_uses: float


def digital_symbols(hardware: HardwareSystem) -> Floats:
    """The symbols that a word of each node takes on a digital link; 0 where the link is not one."""
    symbols = np.zeros(hardware.size)
    for effect, site in hardware.effects():
        if isinstance(effect, Digital):
            symbols[site.nodes] = effect.symbols(site)
    return symbols


class PowerMeter:
    """Adds up what is sent in the inferences `start` to `stop`.

    The nominal words' share follows from the rows. To that it adds the change in each word that a fault has altered
    or stopped, in order of time, so that the window's size changes no bit of the sum.
    """

    def __init__(self, hardware: HardwareSystem, start: int, stop: int) -> None:
        self._hardware = hardware
        self._origins = np.zeros(hardware.size) if hardware.origins is None else hardware.origins
        self._accepted = np.ones(hardware.rows, bool) if hardware.refused is None else ~hardware.refused
        rows = np.arange(hardware.rows)
        passes = (stop - 1 - rows) // hardware.rows - (start - 1 - rows) // hardware.rows
        self._visits = (passes * self._accepted).astype(float)
        self._changes = np.zeros((hardware.words, 2, hardware.size))  # in the squared words, and in their number
        self._controlled = np.zeros(hardware.words)  # the power sent, where the medium sets the gains
        self._words_vary = not all(fault.is_inert for fault in hardware.faults) or hardware.recorded

    @property
    def is_random(self) -> bool:
        """Whether another trial of the same design on the same rows could give other totals."""
        hardware = self._hardware
        active = [fault for fault in hardware.faults if not fault.is_inert]
        are_steady = all(fault.is_simply_present and not (fault.is_timed or fault.is_plug_in) for fault in active)
        is_controlled = hardware.medium.planned_power is not None
        return not are_steady or hardware.recorded or (is_controlled and (hardware.has_delays or self._has_fades))

    @property
    def _has_fades(self) -> bool:
        return any(isinstance(channel, Fading) for channel in self._hardware.channels)

    def see_sent(self, tile: Tile) -> None:
        """Take in a tile as it leaves the nodes, after their faults."""
        rows = tile.nominal.words, tile.first_row, self._origins, self._accepted
        if tile.listed is not None:
            if len(tile.listed.nodes):
                _add_listed(*rows, *tile.listed, self._changes[tile.class_index])
        elif self._words_vary or tile.lossy:
            _add_changes(*rows, tile.deviation, self._hardware.live, self._changes[tile.class_index])

    def see_observed(self, tile: Tile) -> None:
        """Take in a tile of observations, for the power that its medium had the nodes send."""
        if tile.powers is not None:
            powers = tile.powers * self._accepted[tile.evaluation_rows]
            self._controlled[tile.class_index] = np.append(self._controlled[tile.class_index], powers).cumsum()[-1]

    def totals(self) -> Transmitted:
        hardware = self._hardware
        squares, words = self._changes.sum(axis=0)
        for system in hardware.by_class:
            nominal = system.nominal.words
            for node in hardware.live.tolist():
                squares[node] += np.square(nominal[node] - self._origins[node]) @ self._visits
            words[hardware.live] += self._visits.sum()
        symbols = digital_symbols(hardware)
        is_digital = symbols > 0
        uses = words @ np.where(is_digital, symbols, 1)
        if hardware.medium.is_shared:
            uses = len(hardware.live_observations) * hardware.words * self._visits.sum()
        if hardware.medium.planned_power is not None:
            return Transmitted(float(self._controlled.sum()), 0, float(uses))
        powers = np.square(hardware.gains) * np.where(is_digital, words / hardware.words, np.maximum(squares, 0))
        return Transmitted(float(powers[~is_digital].sum()), float(powers[is_digital].sum()), float(uses))


@inlined
def _plus_square(squares: float, word: float, change: float) -> float:
    """Add how far a change in a word moves its square."""
    return squares + change * (2 * word + change)


@kernel
def _add_listed(
    nominal: Floats,
    first_row: int,
    origins: Floats,
    accepted: Flags,
    nodes: Ints,
    columns: Ints,
    deviations: Singles,
    changes: Floats,
) -> None:
    """`_add_changes` for a tile that lists its changed words. It gives the same bits."""
    i, rows = 0, np.uint32(len(accepted))
    while i < len(nodes):
        node = nodes[i]
        words, origin, squares = nominal[node], origins[node], changes[0, node]
        while i < len(nodes) and nodes[np.uint64(i)] == node:
            row = np.uint32(np.uint32(first_row + columns[np.uint64(i)]) % rows)
            if accepted[row]:
                squares = _plus_square(squares, words[row] - origin, np.float64(deviations[np.uint64(i)]))
            i += 1
        changes[0, node] = squares


@kernel
def _add_changes(
    nominal: Floats, first_row: int, origins: Floats, accepted: Flags, deviation: Singles, nodes: Ints, changes: Floats
) -> None:
    """Add to `changes`, (2, nodes), how far the squared words and the words sent differ from the nominal ones.

    Most faults alter few words, so bit masks pick those out first.
    """
    wide_vectors()
    width, rows = deviation.shape[1], np.uint32(len(accepted))
    whole = width // _MASK_BITS
    masks, marked = np.empty(whole + 1, np.uint64), np.empty(whole + 1, np.uint64)
    for node in nodes:
        own, words, origin = deviation[node], nominal[node], origins[node]
        _mask_changes(own, whole, masks)
        masks[whole] = (1 << width % _MASK_BITS) - 1
        count = np.uint64(0)
        for i in range(whole + 1):
            marked[count] = i
            count += np.uint64(masks[i] != 0)
        squares, sent = changes[0, node], changes[1, node]
        for i in marked[:count]:
            mask = masks[i]
            while mask:
                column = i * np.uint64(_MASK_BITS) + trailing_zeros(mask)
                mask &= mask - np.uint64(1)
                row = np.uint32(np.uint32(np.uint64(first_row) + column) % rows)
                word, change = words[row] - origin, np.float64(own[column])
                if accepted[row] and np.isnan(change):
                    squares -= word * word
                    sent -= 1
                elif accepted[row] and change:
                    squares = _plus_square(squares, word, change)
        changes[0, node], changes[1, node] = squares, sent


@vector_code
def _mask_changes(code: Emitter, deviations: Array, count: Vector, masks: Array) -> None:
    """Fill the first `count` masks with a bit for each word, which is set unless its deviation is 0."""
    for i in code.range(0, count):
        masks.store(i, deviations.load(i * _MASK_BITS, _MASK_BITS).nonzero_mask())
