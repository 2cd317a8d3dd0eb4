"""The signal path from the nodes' words to the combiner: faults, then channels, the deadline and the medium."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np
from simpy.events import ProcessGenerator

from noisyvote_hw.base import Flags, Scratch, Singles, kernel, wide_vectors
from noisyvote_hw.faults.base import StateFault
from noisyvote_hw.signal import Clock, Effect, EffectSite, Stage, Tile, Window
from noisyvote_hw.signal.node import WordSpan
from noisyvote_hw.signal.tile import ALL_NOMINAL, DrawnWords
from noisyvote_hw.system.hardware import HardwareSystem
from noisyvote_hw.system.power import PowerMeter
from noisyvote_hw.timing.queues import Queues

Tap = Callable[[str, Tile], None]  # an observer, called after each step with the step's name and the tile


@dataclass
class _Step:
    """One stage of the signal path, with its event counts and the inferences for which it is active."""

    name: str
    stage: Stage
    counts: Counter[str]
    first: float = 0  # it acts on the inferences from `first` up to `stop`
    stop: float = math.inf


class SignalPath:
    """Applies one trial's effects, deadline and medium to each tile in turn, and counts what each step injects.

    With many classes, each class's words have a path of their own.
    """

    def __init__(self, hardware: HardwareSystem, clock: Clock) -> None:
        self._sampler = hardware.sampler
        self._nominal = hardware.nominal
        self._non_finite = hardware.non_finite if self._sampler else None
        self._refused = hardware.refused
        self._class_index = hardware.class_index
        self._medium = hardware.medium
        self._nominal_observations = hardware.nominal_observations
        self._buffer = Scratch(np.float32)

        on_words, on_observations = hardware.effects_on_words(), hardware.effects_on_observations()
        self.counts = {effect.path: site.counts for effect, site in on_words + on_observations}
        state_faults = [(effect, site) for effect, site in on_words if isinstance(effect, StateFault)]
        self.state_faults = [] if self._sampler else state_faults  # those that run as SimPy processes

        self._fault_steps: list[_Step] = []
        if self._sampler:  # importance sampling draws the nodes' states anew for each inference, in a stage
            for fault, site in sorted(state_faults, key=lambda pair: pair[0].rank):
                if stage := fault.weighted_stage(site, self._sampler):
                    self._fault_steps.append(_Step(fault.path, stage, site.counts))
        stateless = [(effect, site) for effect, site in on_words if not isinstance(effect, StateFault)]
        self._fault_steps += self._steps_of([pair for pair in stateless if pair[0].family() == "faults"], clock)

        self._link_steps = self._steps_of([pair for pair in stateless if pair[0].family() != "faults"], clock)
        if hardware.has_delays:
            stream = hardware.stream.child("timing")
            queues = Queues(
                hardware.timing,
                hardware.live,
                hardware.size,
                stream,
                hardware.age_s or 0,
                hardware.cycles,
                hardware.other_s,
            )
            self._link_steps.append(_Step("deadline", queues, self.counts.setdefault("deadline", Counter())))
        if self._sampler and hardware.channels:
            self._link_steps.append(_Step("noise", self._sampler.add_noise, Counter()))

        self._medium_steps = self._steps_of(on_observations, clock)

    def _steps_of(self, effects: list[tuple[Effect, EffectSite]], clock: Clock) -> list[_Step]:
        """A step for each effect that has a stage. A SimPy process switches on and off those with an onset or end."""
        steps = []
        for effect, site in effects:
            stage = effect.weighted_stage(site, self._sampler) if self._sampler else effect.stage(site)
            if stage is None:
                continue
            step = _Step(effect.path, stage, site.counts)
            if effect.is_timed:
                step.first = math.inf
                clock.env.process(_switch(step, *effect.active_ticks(site.age_s), clock))
            steps.append(step)
        return steps

    def switches(self, window: Window) -> set[int]:
        """The inferences of this window at which an effect begins or ends. No tile may span one."""
        steps = self._fault_steps + self._link_steps + self._medium_steps
        edges = {int(at) for step in steps for at in (step.first, step.stop) if window.start < at < window.stop}
        if self._sampler:
            edges |= self._sampler.edges(window)
        return edges

    def nominal_tile(self, start: int, stop: int) -> Tile:
        """A tile of nominal words. Its buffer is reused, so it is valid only until the next call."""
        buffer = self._buffer.array(len(self._nominal.words), stop - start)
        if self._sampler is None:
            return Tile(self._nominal, start, buffer, ALL_NOMINAL, class_index=self._class_index)
        rows = self._sampler.rows(start, stop)
        nominal = DrawnWords(self._nominal.words.take(rows, axis=1), self._nominal.centre)
        tile = Tile(nominal, start, buffer, ALL_NOMINAL, class_index=self._class_index, rows=rows)
        if self._non_finite is not None:
            tile.lose(np.arange(len(buffer)), tile.aligned(self._non_finite))
        return tile

    def through_faults(self, tile: Tile, window: Window, tap: Tap | None) -> None:
        _apply(self._fault_steps, tile, window, tap)

    def through_links(self, tile: Tile, window: Window, tap: Tap | None) -> None:
        _apply(self._link_steps, tile, window, tap)

    def through_medium(self, tile: Tile, window: Window) -> Tile:
        """The tile of observations that the receiver gets for this tile of words."""
        observed = self._medium.observe(tile, self._nominal_observations)
        _apply(self._medium_steps, observed, window, tap=None)
        if self._refused is not None:
            self._refuse(self._refused[tile.evaluation_rows], tile, observed)
        return observed

    @staticmethod
    def _refuse(refused: Flags, sent: Tile, observed: Tile) -> None:
        """Undo the inferences on refused rows: nothing reaches the combiner, and no fault raises a flag."""
        observed.lose(np.arange(len(observed.deviation)), np.tile(refused, (len(observed.deviation), 1)))
        if sent.flagged is not None:
            sent.flagged = sent.flagged & ~refused


def carry(
    paths: Sequence[SignalPath],
    tiles: Sequence[Tile],
    window: Window,
    tap: Tap | None = None,
    marks: bool = False,
    meter: PowerMeter | None = None,
) -> list[Tile]:
    """Pass each class's tile of words along its path, altering it in place, and return the tiles of observations.

    If `marks` is set, each tile's `altered` records which words the faults changed. The `meter` sees what is sent.
    """
    for path, tile in zip(paths, tiles, strict=True):
        path.through_faults(tile, window, tap)
    if len(tiles) > 1:
        _share_losses(tiles)
        _add_up_compute_times(tiles)
    if meter:
        for tile in tiles:
            meter.see_sent(tile)
    if marks:
        altered = reduce(or_, (tile.deviation != 0 for tile in tiles))
        for tile in tiles:
            tile.altered = altered
    for path, tile in zip(paths, tiles, strict=True):
        path.through_links(tile, window, tap)
    _share_losses(tiles)
    observed = [path.through_medium(tile, window) for path, tile in zip(paths, tiles, strict=True)]
    if observed[0] is not tiles[0]:
        _share_losses(observed)
        if meter:
            for tile in observed:
                meter.see_observed(tile)
    return observed


def _add_up_compute_times(tiles: Sequence[Tile]) -> None:
    """Give every class's tile the sum of the measured compute times, as a device runs a node's images in turn."""
    measured = [tile.compute_ticks for tile in tiles if tile.compute_ticks is not None]
    if len(measured) > 1:
        total = np.maximum(np.sum(measured, axis=0), -1)
        for tile in tiles:
            tile.compute_ticks = total


def _share_losses(tiles: Sequence[Tile]) -> None:
    """Lose a node's words for all classes wherever one of them is flagged or lost, as they travel together."""
    if len(tiles) > 1 and any(tile.lossy for tile in tiles):
        lost = np.zeros(tiles[0].deviation.shape, bool)
        counts = [_mark_lost(tile.deviation.ravel(), lost.ravel()) if tile.lossy else 0 for tile in tiles]
        total = np.count_nonzero(lost)
        for tile, count in zip(tiles, counts, strict=True):
            if count < total:
                tile.lose(np.arange(len(lost)), lost)


@kernel
def _mark_lost(words: Singles, lost: Flags) -> int:
    """Set `lost` wherever a word is NaN, and return the number of those words."""
    wide_vectors()
    count = np.int32(0)
    for i in range(len(words)):
        is_lost = words[i] != words[i]
        lost[i], count = lost[i] | is_lost, np.int32(count + is_lost)
    return int(count)


def _apply(steps: list[_Step], tile: Tile, window: Window, tap: Tap | None) -> None:
    for step in steps:
        if step.first <= tile.start < step.stop:
            step.counts["injected"] += step.stage(tile, window)
            if tap:
                tap(step.name, tile)


def _switch(step: _Step, onset: int, end: int, clock: Clock) -> ProcessGenerator:
    """The SimPy process that turns a step on and off at these ticks."""
    yield clock.env.timeout(onset)
    step.first = clock.index
    yield clock.env.timeout(end - onset)
    step.stop = clock.index


def overlay(tile: Tile, spans: Iterable[WordSpan]) -> None:
    """Write into a tile of nominal words what the nodes sent in their place."""
    for span in spans:
        begin, end = max(span.start, tile.start), min(span.stop, tile.stop)
        columns = slice(begin - tile.start, end - tile.start)
        skip = begin - span.start
        tile.lossy |= _repeat_into(tile.deviation[span.node, columns], span.deviation, skip)
        if span.down:
            if tile.down is None:
                tile.down = np.zeros(tile.deviation.shape, bool)
            tile.down[span.node, columns] = True
        if span.flagged is not None:
            if tile.flagged is None:
                tile.flagged = np.zeros(tile.width, bool)
            tile.flagged[columns] |= _repeated(span.flagged, skip, end - begin)
        if span.compute_ticks is not None:
            if tile.compute_ticks is None:
                tile.compute_ticks = np.full(tile.deviation.shape, -1)
            tile.compute_ticks[span.node, columns] = _repeated(span.compute_ticks, skip, end - begin)


def _repeated(pattern: np.ndarray, skip: int, count: int) -> np.ndarray:
    """`count` entries of a repeating pattern, from its entry `skip` on."""
    return pattern[np.arange(skip, skip + count) % len(pattern)]


@kernel
def _repeat_into(target: Singles, pattern: Singles, skip: int) -> bool:
    """Fill `target` with the repeating pattern from its entry `skip` on; return whether a word was lost."""
    if len(pattern) == 1:
        target[:] = pattern[0]
        return bool(np.isnan(pattern[0]))
    done, lost = 0, False
    while done < len(target):
        source, rest = pattern[(skip + done) % len(pattern) :], target[done:]
        for i in range(min(len(source), len(rest))):
            rest[i] = source[i]
            lost |= np.isnan(source[i])
        done += len(source)
    return lost
