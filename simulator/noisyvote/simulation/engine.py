"""The SimPy model of one trial: a clock, a process for each node and each fault, and the fusion process.

The clock cuts the inferences into windows. At the end of each, the nodes hand over the spans in which their words were
not the nominal ones. The fusion process lays those into tiles, which hold all nodes' words over a few thousand
inferences, carries each tile through the faults and channels, and has the combiners read it.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
import simpy
from simpy.events import ProcessGenerator
from simpy.rt import RealtimeEnvironment

from noisyvote_hw.base import Flags, Floats, Ints, Singles, page_aligned
from noisyvote_hw.base.arrays import keep_freed_memory
from noisyvote_hw.base.jit import processor_name
from noisyvote_hw.memory.core import Core
from noisyvote_hw.random.draws import BLOCK
from noisyvote_hw.signal import MAX_WIDTH, TICKS_PER_S, Clock, Node, Tile, Window
from noisyvote_hw.signal.node import WordSpan
from noisyvote_hw.signal.tile import KnownFades
from noisyvote_hw.system.hardware import HardwareSystem
from noisyvote_hw.system.power import PowerMeter
from noisyvote_hw.system.signal_path import SignalPath, Tap, carry, overlay

_TILE_WORDS = 2**18  # few enough for a second-level cache, and enough to outweigh the Python around each kernel
Cores = Mapping[int, Core]  # by the index of the image, which is the node unless each class has an image


class TileReader(Protocol):
    """Turns the tiles of observations, one for each class, into a row of results for each combiner."""

    size: int  # the number of combiners
    needs_fault_mask: bool

    def combine(self, tiles: Sequence[Tile], results: Singles, column: int) -> None: ...


class Batch(NamedTuple):
    """One window's results. They are valid until the next batch is asked for."""

    start: int
    stop: int
    results: Singles  # (combiners, at least stop - start)
    flagged: Flags | None  # inferences in which a node flagged an error
    latency_ticks: Ints | None
    last_arrival: int  # the tick at which its last inference arrived
    weights: Floats | None = None  # each inference's likelihood ratio, under importance sampling
    rows: Ints | None = None  # each inference's evaluation row, under importance sampling; else they come in turn

    @property
    def trimmed(self) -> Singles:
        return self.results[:, : self.stop - self.start]


def cut(start: int, stop: int, width: int, also: Iterable[int] = ()) -> Iterator[tuple[int, int]]:
    """Split a range of inferences at the multiples of `width` and at the indices in `also`."""
    also = sorted(also)
    while start < stop:
        end = min(stop, start - start % width + width, *(at for at in also if at > start))
        yield start, end
        start = end


def _tile_width(hardware: HardwareSystem) -> int:
    """The inferences in a tile.

    On AMD's Zen the kernels are as quick from the third-level cache, so tiles are twice as wide, which halves the time
    in Python. That changes no result. Importance sampling is left out, as its draws depend on where tiles begin.
    """
    factor = 2 if processor_name().startswith("znver") and not hardware.sampler else 1
    blocks = factor * _TILE_WORDS // (len(hardware.live) * hardware.words) // BLOCK
    return min(max(blocks, 1) * BLOCK, factor * MAX_WIDTH // 2)


class Simulation:
    """One run of the hardware. `run` yields a window at a time, so that paired runs can advance side by side.

    The observer `tap` is shown each tile of words as the nodes sent it ("nodes") and after each effect on the words,
    and then the tile of observations once it has been combined ("combined"). Tiles record which words the faults
    altered up to the inference `marked_until`, or throughout if the readout needs that.
    """

    def __init__(
        self, hardware: HardwareSystem, cores: Cores, readout: TileReader | None = None, tap: Tap | None = None
    ) -> None:
        self.lag_s = 0.0  # the most by which a paced run fell behind the wall clock
        self.marked_until = np.inf if readout and readout.needs_fault_mask else 0
        self.meter: PowerMeter | None = None  # if set, it is shown what the nodes send
        self._hardware = hardware
        self._cores = cores
        self._readout = readout
        self._tap = tap
        self._tile_width = _tile_width(hardware)
        is_paced = hardware.timing.is_paced
        self._env = RealtimeEnvironment(factor=1 / TICKS_PER_S, strict=False) if is_paced else simpy.Environment()
        poisson_key = hardware.stream.child("arrivals").keys([0]) if hardware.timing.arrivals == "poisson" else None
        self._clock = Clock(self._env, hardware.timing.rate_hz, poisson_key)
        self._paths = [SignalPath(system, self._clock) for system in hardware.by_class]
        self._results = np.empty((0, 0), np.float32)
        self.nodes: list[list[Node]] = []  # for each of a node's images

    def run(self, start: int, stop: int, window: int, cuts: Iterable[int] = ()) -> Iterator[Batch]:
        """Simulate the inferences `start` to `stop`, in windows that end at the multiples of `window` and at `cuts`."""
        keep_freed_memory()
        env, hardware = self._env, self._hardware
        self._results = page_aligned(self._readout.size if self._readout else 0, min(window, stop - start))
        inboxes: list[list[WordSpan]] = [[] for _ in self._paths]
        decided = simpy.Store(env)
        env.process(self._clock.run(cut(start, stop, window, cuts)))
        env.process(self._fuse(inboxes, decided))
        together = hardware.words_per_image
        classes = (slice(first, first + together) for first in range(0, hardware.words, together))
        self.nodes = [self._start_nodes(own, inboxes[own], start) for own in classes]
        if isinstance(env, RealtimeEnvironment):
            env.sync()
        while start < stop:
            batch = _next_batch(env, decided)
            if isinstance(env, RealtimeEnvironment):
                self.lag_s = max(self.lag_s, time.monotonic() - env.real_start - env.now / TICKS_PER_S)
            start = batch.stop
            yield batch

    def _start_nodes(self, classes: slice, inboxes: list[list[WordSpan]], start: int) -> list[Node]:
        """Start the processes of the nodes that send these classes' words from one image each, and of their faults."""
        systems, path = self._hardware.by_class[classes], self._paths[classes.start]
        system = systems[0]
        first_image = classes.start // len(systems) * system.size
        nodes = [
            Node(index, self._clock, transmitters, self._cores.get(first_image + index), system.scrubs, start)
            for index, transmitters in enumerate(zip(*(own.transmitters() for own in systems), strict=True))
        ]
        for node in system.live:
            self._env.process(nodes[node].run(inboxes))
        for fault, site in path.state_faults:
            for process in fault.processes(self._env, site, nodes, system.images):
                self._env.process(process)
        return nodes

    @property
    def counts(self) -> dict[str, int]:
        """How much each effect has injected so far, and what the nodes have counted.

        An effect that takes all of a node's words at once is counted once, and any other once for each class.
        """
        groups = {name: counts.copy() for name, counts in self._paths[0].counts.items()}
        groups["nodes"] = Counter()
        for node in chain(*self.nodes):
            groups["nodes"].update(node.counts)
        for effect, _ in self._hardware.effects():
            if not effect.takes_all_words:
                for path in self._paths[1:]:
                    groups[effect.path].update(path.counts[effect.path])
        return {f"{group}.{what}": int(count) for group, counts in groups.items() for what, count in counts.items()}

    def _fuse(self, inboxes: list[list[WordSpan]], decided: simpy.Store) -> ProcessGenerator:
        """The fusion process, which puts a batch of results into `decided` at the end of each window."""
        while True:
            window = yield self._clock.window_ends
            yield self._env.timeout(0)  # the nodes wake on the same event, and hand over first
            decided.put(self._decide(window, inboxes))
            for inbox in inboxes:
                inbox.clear()

    def _decide(self, window: Window, inboxes: list[list[WordSpan]]) -> Batch:
        """Carry a window's words to the receiver and combine them, tile by tile."""
        width = window.stop - window.start
        sampler = self._hardware.sampler
        rows = sampler.start_window(window) if sampler else None
        flagged = None
        latency = np.empty(width, np.int64) if self._hardware.has_delays else None
        ranges = list(cut(window.start, window.stop, self._tile_width, self._paths[0].switches(window)))
        by_class = [self._sent_tiles(ranges, path, inbox) for path, inbox in zip(self._paths, inboxes, strict=True)]
        for tiles in zip(*by_class, strict=True):
            column = tiles[0].start - window.start
            columns = slice(column, column + tiles[0].width)
            observed = carry(self._paths, tiles, window, self._tap, tiles[0].start < self.marked_until, self.meter)
            if self._readout:
                self._readout.combine(observed, self._results, column)
            if self._tap:
                for tile in observed:
                    self._tap("combined", tile)
            for tile in tiles:
                if tile.flagged is not None:
                    if flagged is None:
                        flagged = np.zeros(width, bool)
                    flagged[columns] |= tile.flagged
            if latency is not None and tiles[0].latency_ticks is not None:
                latency[columns] = tiles[0].latency_ticks
        last_arrival = int(window.arrivals(window.stop - 1, window.stop)[0])
        weights = sampler.weights(window) if sampler else None
        return Batch(window.start, window.stop, self._results, flagged, latency, last_arrival, weights, rows)

    def _sent_tiles(self, ranges: list[tuple[int, int]], path: SignalPath, inbox: list[WordSpan]) -> Iterator[Tile]:
        """The tile for each of these ranges of inferences, as the nodes sent it."""
        waiting = sorted(inbox, key=lambda span: -span.start)
        current: list[WordSpan] = []
        for start, stop in ranges:
            while waiting and waiting[-1].start < stop:
                current.append(waiting.pop())
            tile = path.nominal_tile(start, stop)
            if tile.rows is None:  # importance sampling draws the rows, and the nodes' states on them, by itself
                overlay(tile, current)
            current = [span for span in current if span.stop > stop]
            if self._tap:
                self._tap("nodes", tile)
            yield tile


def received_words(hardware: HardwareSystem, inferences: int) -> Singles:
    """The centred observations that the receiver reads, (observations, inferences), with memory left intact.

    With many classes there is a row for each class and observation, with all of class 0 first.
    """
    return record(hardware, inferences, {})[0]


def record(
    hardware: HardwareSystem, inferences: int, cores: Cores, loses_faulty: bool = False
) -> tuple[Singles, KnownFades | None]:
    """The `received_words`, and the fades that the receiver knows. `loses_faulty` erases what a fault changed."""
    live = hardware.live_observations
    tiles: list[list[Singles]] = [[] for _ in range(hardware.words)]
    fades: list[KnownFades | None] = []

    def keep(stage: str, tile: Tile) -> None:
        if stage == "combined":
            words = tile.received(live)
            if tile.altered is not None:
                words[tile.altered[live]] = np.nan
            tiles[tile.class_index].append(words)
            if tile.class_index == 0:
                fades.append(tile.known_fades(live))

    simulation = Simulation(hardware, cores, tap=keep)
    simulation.marked_until = inferences if loses_faulty else 0
    for _ in simulation.run(0, inferences, 2**17):
        pass
    return np.block(tiles), KnownFades.joined(fades, [words.shape for words in tiles[0]])


def _next_batch(env: simpy.Environment, decided: simpy.Store) -> Batch:
    """Advance the simulation until the fusion process delivers its next batch."""
    try:
        batch = env.run(decided.get())
    except Exception as error:  # SimPy raises a copy of what a process raised, without its attributes
        original = error.__cause__
        if original is not None and type(original) is type(error):
            raise original from original.__cause__
        raise
    assert isinstance(batch, Batch)
    return batch
