"""Crashing nodes and flipping the bits that they send, alone and together, and counting the results that change."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.injection.baseline import Baseline, where_unequal
from noisyvote.injection.nodes.events import Event, events_of
from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.formats.base import quantise

_MOST_SETS = 2000  # of two or more events that are tried: so many of crashes alone, and as many with a flip
_MOST_WORDS = 2**27  # that either kind of set may take to combine


class Harms(NamedTuple):
    """What all the sets of some number of events do. Either each set is of crashes alone, or each has a flip."""

    sets: Ints  # (sets, their size): indices of the events
    shares: Floats  # (sets, combiners): of the results that change. With a flip, those that its crashes alone do not
    is_unmasked: Flags  # (sets, combiners): whether the set may change a result on some input


class NodeInjection(NamedTuple):
    """All that was tried. Each list of harms is for the sets of 1, 2, ... events, as far as they are few enough."""

    events: list[Event]
    acting: list[int]  # the events that are not on dead nodes alone, and so make up the sets
    of_crashes: list[Harms]
    with_flips: list[Harms]
    rows: int
    independent_rows: float
    independent_draws: float


class NodeFaultInjector:
    """Injects into one trial. The links are separate, so an event changes the words of its own nodes alone."""

    def __init__(self, prepared: PreparedTrial) -> None:
        hardware = prepared.hardware
        self._hardware = hardware
        self._baseline = Baseline(prepared, hardware)
        word_bits = hardware.codec.bits if hardware.codec else np.zeros(hardware.size, int)
        self._events = list(events_of(prepared.scenario, hardware.faults, hardware.live, word_bits))
        self._places = {node: at for at, node in enumerate(hardware.live.tolist())}
        self._arriving = lru_cache(maxsize=128)(self._flipped_arrival)
        self._changed_by_crashes: dict[tuple[int, ...], Flags] = {}

    def inject(self) -> NodeInjection:
        baseline, events = self._baseline, self._events
        acting = [at for at, event in enumerate(events) if not all(map(baseline.is_dead, event.nodes))]
        crashes = [at for at in acting if not events[at].is_flip]
        flips = [at for at in acting if events[at].is_flip]
        most = min(_MOST_SETS, _MOST_WORDS // baseline.words.size)
        crash_order = _highest_order(len(crashes), 0, most)
        flip_order = _highest_order(len(acting), len(crashes), most) if flips else 0
        if crash_order < len(crashes):
            flip_order = min(flip_order, crash_order + 1)

        of_crashes = [
            self._harms(list(combinations(crashes, size)), is_kept=size < flip_order)
            for size in range(1, crash_order + 1)
        ]
        with_flips = [self._single_flips(flips)] if flips else []
        for size in range(2, flip_order + 1):
            sets = [each for each in combinations(acting, size) if any(events[at].is_flip for at in each)]
            with_flips.append(self._harms(sets, is_kept=False))
        independent = baseline.independent_rows, baseline.independent_draws
        return NodeInjection(events, acting, of_crashes, with_flips, self._hardware.rows, *independent)

    def _harms(self, sets: Sequence[tuple[int, ...]], is_kept: bool) -> Harms:
        """Combine all the words again for each set. `is_kept` keeps what changes, for the sets that add a flip."""
        shares = []
        for members in sets:
            words = self._words_with([self._events[at] for at in members])
            changed = np.array([response.changes_with(words) for response in self._baseline.responses])
            crashes = tuple(at for at in members if not self._events[at].is_flip)
            if is_kept:
                self._changed_by_crashes[members] = changed
            elif 0 < len(crashes) < len(members):
                changed &= ~self._changed_by_crashes[crashes]
            shares.append(changed.mean(axis=1))
        return Harms(np.array(sets), np.array(shares), np.ones(np.shape(shares), bool))

    def _words_with(self, events: list[Event]) -> np.ndarray:
        """The words that arrive while all these events are present."""
        words = self._baseline.words.copy()
        by_class = words.reshape(self._hardware.words, len(self._places), -1)
        masks: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        for event in events:
            if event.is_flip:
                masks[event.class_index, event.nodes[0]][event.fault.path] |= event.mask
        for (class_index, node), flips in masks.items():
            by_class[class_index, self._places[node]] = self._arriving(class_index, node, tuple(flips.items()))
        down = [self._places[node] for event in events if not event.is_flip for node in event.nodes]
        by_class[:, down] = np.nan
        return words

    def _single_flips(self, flips: list[int]) -> Harms:
        """One flip moves one word, so the combiners' shortcuts serve."""
        baseline, codec = self._baseline, self._hardware.codec
        assert codec is not None
        shares, is_unmasked = [], []
        for event in (self._events[at] for at in flips):
            (node,) = event.nodes
            place = self._place(event.class_index, node)
            before, after = self._sent(event.class_index, node, {event.fault.path: event.mask})
            columns = np.flatnonzero(where_unequal(before, after))
            changes = baseline.changes(place, node, columns, before[columns], after[columns])
            shares.append([np.count_nonzero(changed) / len(before) for changed in changes])

            move = np.array(np.inf)
            if codec.weighs_bits and baseline.keeps_moves(node):
                move = np.abs(np.diff(codec.decode(np.array([0, event.mask]), np.full(2, node))))[0]
            is_unmasked.append([not response.masks(place, move, np.array(False)) for response in baseline.responses])
        return Harms(np.array(flips)[:, None], np.array(shares), np.array(is_unmasked))

    def _flipped_arrival(self, class_index: int, node: int, flips: tuple[tuple[str, int], ...]) -> Floats:
        before, after = self._sent(class_index, node, dict(flips))
        return self._baseline.arriving(self._place(class_index, node), node, before, after)

    def _sent(self, class_index: int, node: int, flips: dict[str, int]) -> tuple[Floats, Floats]:
        """One of a node's words in each column, without these flips and with them."""
        baseline, system = self._baseline, self._hardware.by_class[class_index]
        nominal = quantise(system.codec, system.outputs[node], node)[0]
        before, after = baseline.sent(node, nominal), baseline.sent(node, nominal, flips)
        return np.tile(before, baseline.passes), np.tile(after, baseline.passes)

    def _place(self, class_index: int, node: int) -> int:
        return class_index * len(self._places) + self._places[node]


def _highest_order(events: int, excluded: int, most: int) -> int:
    """The size up to which the sets of these events are few enough, without those of `excluded` ones alone.

    Single events are always tried.

    >>> _highest_order(10, 0, 2000), _highest_order(40, 0, 2000), _highest_order(100, 0, 2000)
    (10, 2, 1)
    """
    sets = 0
    for size in range(2, events + 1):
        sets += math.comb(events, size) - math.comb(excluded, size)
        if sets > most:
            return size - 1
    return events
