"""A node: a SimPy process that holds one member's state and hands its words to the fusion process."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from simpy.events import ProcessGenerator

from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.formats.base import Codec, quantise
from noisyvote_hw.memory.core import Core, Outputs
from noisyvote_hw.signal.clock import Clock, ScrubSchedule

_NO_WORD = np.array([np.nan], np.float32)
_FLAGGED = np.array([True])


class WordSpan(NamedTuple):
    """What one node sent for the inferences `start` to `stop`, if that differs from its fault-free words.

    `deviation` is the sent word minus the fault-free word, or NaN if none was sent. `flagged` marks the errors that the
    node detected. Each array repeats cyclically if the span is longer than it.
    """

    node: int
    start: int
    stop: int
    deviation: Singles
    down: bool = False
    flagged: Flags | None = None
    compute_ticks: Ints | None = None


class Transmitter(NamedTuple):
    """One node's number format and its fault-free outputs and words. Each array has the shape (rows,)."""

    codec: Codec | None
    exact: Floats  # the fault-free output on each row
    nominal: Floats  # that output after quantisation
    overflowed: Flags | None  # where that output is out of the format's range, if anywhere
    all_finite: bool  # whether every quantised output is a finite number


class Node:
    """One ensemble member as a SimPy process, which can crash, be repaired, and have its memory upset and scrubbed.

    Before any change of state it computes the inferences that have already arrived, so that they use the earlier state.
    It has a transmitter for each word that its memory image gives.
    """

    def __init__(
        self,
        index: int,
        clock: Clock,
        transmitters: Sequence[Transmitter],
        core: Core | None,
        scrubs: ScrubSchedule | None,
        start: int = 0,
    ) -> None:
        self.index = index
        self.counts: Counter[str] = Counter()
        self._clock = clock
        self._transmitters = transmitters
        self._fits_format = all(own.all_finite and own.overflowed is None for own in transmitters)
        self._core = core
        self._scrubs = scrubs
        self._row_count = len(transmitters[0].exact)
        self._reached = start  # the first inference that has not been computed yet
        self._spans: list[list[WordSpan]] = [[] for _ in transmitters]
        self._crashes = 0  # how many faults hold it down
        self._noticed_crashes = 0  # how many of those the system knows of
        self._scrub_due = False

    def run(self, inboxes: Sequence[list[WordSpan]]) -> ProcessGenerator:
        """At the end of each window, put what each transmitter sent in it into its inbox at the fusion process."""
        while True:
            window = yield self._clock.window_ends
            self._advance(window.stop)
            if any(self._spans):
                for inbox, spans in zip(inboxes, self._spans, strict=True):
                    inbox += spans
                    spans.clear()

    def crash(self, is_noticed: bool) -> None:
        """Go down. A crash that the system notices flags every inference until its repair."""
        self._advance(self._clock.index)
        self._crashes += 1
        self._noticed_crashes += is_noticed

    def repair(self, was_noticed: bool) -> None:
        self._advance(self._clock.index)
        self._crashes -= 1
        self._noticed_crashes -= was_noticed

    def upset(self, word: int, mask: int) -> None:
        """Invert bits of the node's memory, until the next scrub."""
        assert self._core is not None
        self._advance(self._clock.index)
        self._core.flip(word, mask)
        if self._scrubs is not None and not self._scrub_due:
            self._scrub_due = True
            self._clock.env.process(self._scrub(self._core, self._scrubs))

    def _scrub(self, core: Core, scrubs: ScrubSchedule) -> ProcessGenerator:
        """Restore the memory at the next scrub. Scrubs of intact memory are not simulated."""
        yield self._clock.env.timeout(scrubs.ticks_until_next(int(self._clock.env.now)))
        self._advance(self._clock.index)
        core.scrub()
        self._scrub_due = False
        self.counts["scrubs"] += 1

    def _advance(self, stop: int) -> None:
        """Compute the pending inferences before `stop`, in the node's present state."""
        start = self._reached
        if stop <= start:
            return
        self._reached = stop
        outputs = None if self._core is None else self._core.outputs(start, stop)
        if self._crashes:
            flagged = _FLAGGED if self._noticed_crashes else None
            for spans in self._spans:
                spans.append(WordSpan(self.index, start, stop, _NO_WORD, down=True, flagged=flagged))
            return
        self.counts["computed"] += (stop - start) * len(self._transmitters)
        if outputs is None and self._fits_format:
            return
        for word, (transmitter, spans) in enumerate(zip(self._transmitters, self._spans, strict=True)):
            if outputs is not None:
                values = outputs.values.reshape(len(self._spans), -1)[word]
                own = Outputs(values, None if word else outputs.compute_ticks)
                spans.append(self._send(transmitter, own, start, stop))
            elif not transmitter.all_finite:
                spans.append(self._send(transmitter, Outputs(transmitter.exact[self._rows(start, stop)]), start, stop))
            elif transmitter.overflowed is not None:
                self._count("overflows", transmitter.overflowed[self._rows(start, stop)], stop - start)

    def _send(self, transmitter: Transmitter, outputs: Outputs, start: int, stop: int) -> WordSpan:
        """Quantise one word's outputs, and count overflows and detected errors."""
        values, compute_ticks = outputs
        words, overflowed = quantise(transmitter.codec, values, self.index)
        flagged = np.isnan(values)
        nominal = transmitter.nominal[np.arange(start, start + len(words)) % self._row_count]
        deviation = (words - nominal).astype(np.float32)
        deviation[flagged] = np.nan
        self._count("overflows", overflowed, stop - start)
        self._count("non_finite", np.isnan(words) & ~flagged, stop - start)
        any_flagged = self._count("flagged", flagged, stop - start)
        return WordSpan(self.index, start, stop, deviation, False, flagged if any_flagged else None, compute_ticks)

    def _rows(self, start: int, stop: int) -> Ints:
        """The evaluation rows of the inferences `start` to `stop`, up to one pass over the rows."""
        return np.arange(start, min(stop, start + self._row_count)) % self._row_count

    def _count(self, what: str, marks: Flags, length: int) -> int:
        """Add to `counts[what]` the true entries of `marks`, repeated cyclically over `length` inferences.

        Returns the number of true entries in one pass.
        """
        if count := np.count_nonzero(marks):
            passes, rest = divmod(length, len(marks))
            self.counts[what] += int(passes * count + np.count_nonzero(marks[:rest]))
        return int(count)
