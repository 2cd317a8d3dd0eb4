"""What a recorded device's trials measure: its rates of upsets, hangs and restarts, and its cross-sections.

A strike is a run of neighbouring flipped bits, and the same run at consecutive addresses in one read-back is one
strike. As many such pairs as chance explains are parted again. With N strikes:

    rate          = N / Σ (bits × seconds watched)
    cross-section = rate / flux,    flux = fluence / seconds elapsed
    FIT/Mbit      = 1e15 × cross-section × field flux

Seconds are the wall clock's, or simulated ones under an emulated beam. Memory is watched between two read-backs that
both succeed. Each rate has the exact Poisson interval, and each share the exact binomial one. They leave out the
uncertainty of the fluence. The host knows the order of bits and addresses, and not their places on the chip, so flips
that are no rectangle count as several strikes.

The `upset` entry at the upper limits takes strikes of each width and height at the Poisson limit of their own count.
The two declared sites take hangs and restarts as detected failures, and unexplained errors as silent ones. They cover
no known site until they are given `covers`, as a beam does not provoke a part's other failures.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
import scipy

from noisyvote.analysis.failure_rates.beam_strikes import FoundStrike, Shape, strikes_in, without_coincidences
from noisyvote.analysis.intervals import TAIL, Estimate, clopper_pearson
from noisyvote.store.records.plan import PointPlan, RecordingRecord
from noisyvote.store.records.trial import TrialLog, TrialResult
from noisyvote.wording import Message
from noisyvote_hw.devices.beam.log import DeviceLog, EventKind, FoundUpset
from noisyvote_hw.memory.strike import LONGEST_SIDE

_FIT_PER_MBIT = 1e15  # for one upset per bit and hour
_FIT = 1e9  # for one failure an hour
_PAST_SECDED = 3  # bits of the narrowest strike that SECDED can miss
_SURPRISE = 1e-3  # the p-value below which strikes are said not to be independent
_MATERIAL = 0.01  # the share of hidden strikes that is worth a warning


def poisson_rate(count: int, exposure: float) -> Estimate:
    """Events per unit of exposure, with the exact (Garwood) 95% interval.

    >>> [round(end, 3) for end in poisson_rate(10, 2)], round(poisson_rate(0, 1).high, 3)
    ([5.0, 2.398, 9.195], 3.689)
    """
    low = scipy.special.gammaincinv(count, TAIL) if count else 0
    high = scipy.special.gammaincinv(count + 1, 1 - TAIL)
    return Estimate(count / exposure, float(low) / exposure, float(high) / exposure)


@dataclass(frozen=True, eq=False)
class Measurement:
    """One recorded device, over all that was run of one design. A rate is None if nothing was watched."""

    label: str
    recording: RecordingRecord
    attempts: list[TrialLog]
    is_over: bool  # whether no more trials are to come
    lacks_a_log: bool = False  # whether the device was exposed for a time of which there is no log

    @cached_property
    def logs(self) -> list[DeviceLog]:
        return [attempt.log for attempt in self.attempts]

    @property
    def fatal_trials(self) -> list[int]:
        """The trials that broke off with the device down. None of their inferences is scored."""
        return sorted({trial for trial, log in self.attempts if log.broke_off and log.ends_down})

    @cached_property
    def upsets(self) -> list[FoundUpset]:
        return [upset for log in self.logs for upset in log.upsets]

    @cached_property
    def found_strikes(self) -> list[list[FoundStrike]]:
        """For each log, the flips that look like one strike each."""
        return list(map(strikes_in, self.logs))

    @cached_property
    def _seen(self) -> Counter[Shape]:
        return Counter(strike.shape for strikes in self.found_strikes for strike in strikes)

    @cached_property
    def _shapes(self) -> Counter[Shape]:
        return without_coincidences(list(zip(self.logs, self.found_strikes, strict=True)))

    @cached_property
    def widths(self) -> Counter[int]:
        """The strikes, by the number of neighbouring bits that each flipped."""
        return _by_side(shape.width for shape in self._shapes.elements())

    @cached_property
    def heights(self) -> Counter[int]:
        """The strikes, by the number of consecutive words that each flipped."""
        return _by_side(shape.height for shape in self._shapes.elements())

    @cached_property
    def _seen_heights(self) -> Counter[int]:
        """The same, if no two strikes had met by chance."""
        return _by_side(shape.height for shape in self._seen.elements())

    @property
    def strikes(self) -> int:
        return self.widths.total()

    def share(self, width: int) -> Estimate:
        """The share of the strikes that flipped this many bits."""
        return clopper_pearson(self.widths[width] / self.strikes, self.strikes)

    def share_of_height(self, height: int) -> Estimate:
        """The share of the strikes that flipped this many words. Its interval holds with or without coincidences."""
        seen = clopper_pearson(self._seen_heights[height] / self._seen.total(), self._seen.total())
        value = self.heights[height] / self.strikes
        shift = value - seen.value
        return Estimate(value, seen.low + min(shift, 0), seen.high + max(shift, 0)).clipped(0, 1)

    @property
    def multi_bit_share(self) -> Estimate | None:
        return clopper_pearson(1 - self.widths[1] / self.strikes, self.strikes) if self.strikes else None

    @property
    def most_by_width(self) -> dict[int, float]:
        """The upper limit of the mean count of each width that was seen, and of each that decides a code's worth."""
        widths = {*range(1, _PAST_SECDED + 1), *self.widths}
        return {width: poisson_rate(self.widths[width], 1).high for width in widths}

    @property
    def most_by_height(self) -> dict[int, float]:
        """The same for each height that was seen, and for one and two words."""
        counts = self.heights | self._seen_heights
        return {height: poisson_rate(counts[height], 1).high for height in {1, 2, *counts}}

    def events(self, kind: EventKind) -> list[int]:
        """How many inferences each event of this kind took."""
        return [event.inferences for log in self.logs for event in log.events if event.kind == kind]

    def total(self, field: str) -> float:
        """The sum of one of the logs' figures, such as `watched_s`."""
        return float(sum(getattr(log, field) for log in self.logs))

    @property
    def bit_seconds(self) -> float:
        """The exposure of the memory: the bits in use, times the seconds for which they were watched."""
        return sum(log.bits * log.watched_s for log in self.logs)

    @property
    def flux_per_cm2_s(self) -> float | None:
        """A fluence is taken to be spread evenly over the exposure, so it gives a flux only if all that is logged."""
        fluence = self.recording.fluence_per_cm2
        if fluence and self.is_over and not self.lacks_a_log and self.total("elapsed_s"):
            return fluence / self.total("elapsed_s")
        return self.recording.flux_per_cm2_s

    def strikes_per_bit(self, per_s: float | None = 1) -> Estimate | None:
        """The strikes per bit and unit of exposure, of which each second has `per_s`."""
        return poisson_rate(self.strikes, self.bit_seconds * per_s) if per_s and self.bit_seconds else None

    def events_per_device(self, kind: EventKind, per_s: float | None = 1) -> Estimate | None:
        """The events of this kind per unit of exposure, of which each second has `per_s`."""
        running_s = self.total("running_s")
        return poisson_rate(len(self.events(kind)), running_s * per_s) if per_s and running_s else None

    @property
    def cross_section_cm2_per_bit(self) -> Estimate | None:
        return self.strikes_per_bit(self.flux_per_cm2_s)

    @property
    def field_fit_per_mbit(self) -> Estimate | None:
        return self.strikes_per_bit(self._field_hours_per_s / _FIT_PER_MBIT)

    def field_fit(self, *kinds: EventKind) -> Estimate | None:
        """The device's rate of these events in the field, in FIT."""
        exposure = self.total("running_s") * self._field_hours_per_s / _FIT
        return poisson_rate(sum(len(self.events(kind)) for kind in kinds), exposure) if exposure else None

    @property
    def _field_hours_per_s(self) -> float:
        """The hours in the field for which a second of the test stands; 0 if that is not known."""
        flux = self.flux_per_cm2_s
        field_flux = self.recording.field_flux_per_cm2_h
        return flux / field_flux if flux and field_flux else 0

    def rates(self) -> dict[str, tuple[int, Estimate]]:
        """Each measured quantity by its name in device_rates.csv, with the count that it rests on."""
        found = {
            "rate_per_bit_s": (self.strikes, self.strikes_per_bit()),
            "cross_section_cm2_per_bit": (self.strikes, self.cross_section_cm2_per_bit),
            "field_fit_per_mbit": (self.strikes, self.field_fit_per_mbit),
        }
        for kind in get_args(EventKind):
            count = len(self.events(kind))
            found[f"{kind}_per_s"] = count, self.events_per_device(kind)
            found[f"{kind}_cross_section_cm2"] = count, self.events_per_device(kind, self.flux_per_cm2_s)
        if self.strikes:
            for width in range(1, max([2, *self.widths]) + 1):
                found[f"share_of_{width}_bit_strikes"] = self.widths[width], self.share(width)
            for height in range(1, max([2, *self._seen_heights]) + 1):
                found[f"share_of_{height}_word_strikes"] = self.heights[height], self.share_of_height(height)
        return {name: (count, rate) for name, (count, rate) in found.items() if rate}

    def cautions(self) -> Iterator[Message]:
        """Warnings on where the counts break the assumptions behind the rates."""
        if not self.bit_seconds:
            yield Message.of("beam.no_read_back", device=self.label)
            return
        if not self.strikes:
            yield Message.of("beam.no_strike", device=self.label)
        elif unseen := [width for width in range(2, _PAST_SECDED + 1) if not self.widths[width]]:
            yield Message.of("beam.unseen_widths", device=self.label, widths=unseen, share=self.share(unseen[0]).high)
        if (merged := self._merged_share()) > _MATERIAL:
            yield Message.of("beam.merged_strikes", device=self.label, share=merged)
        yield from self._clusters()
        if (tallest := max((shape.height for shape in self._seen), default=0)) > LONGEST_SIDE:
            yield Message.of("beam.tall_strike", device=self.label, words=tallest, most=LONGEST_SIDE)
        if stuck := sum(upset.stuck.bit_count() for upset in self.upsets):
            yield Message.of("beam.stuck_bits", device=self.label, bits=stuck)
        if self.recording.fluence_per_cm2:
            yield from self._fluence_cautions()

    def _fluence_cautions(self) -> Iterator[Message]:
        if self.lacks_a_log:
            yield Message.of("beam.log_missing", device=self.label)
        elif not self.is_over:
            yield Message.of("beam.exposure_unfinished", device=self.label)
        elif any(log.broke_off for log in self.logs):
            yield Message.of("beam.exposure_broke_off", device=self.label, recorded_s=self.total("elapsed_s"))

    def _merged_share(self) -> float:
        """About the share of strikes that another hides, by touching or undoing it before the next read-back."""
        flipped = sum(sum(upset.widths) for upset in self.upsets)
        return 2 * flipped / max(sum(log.bits * log.read_backs for log in self.logs), 1)

    def _clusters(self) -> Iterator[Message]:
        """Test that strikes are independent, within a word and within a read-back."""
        found = Counter[tuple[int, float]]()  # the runs of flips, by log and read-back
        for number, log in enumerate(self.logs):
            for upset in log.upsets:
                found[number, upset.time_s] += len(upset.widths)
        by_chance = sum(count * (count - 1) / 2 / self.logs[number].words for (number, _), count in found.items())
        scattered = sum(len(upset.widths) > 1 for upset in self.upsets)
        if scattered and scipy.special.gammainc(scattered, by_chance) < _SURPRISE:
            yield Message.of("beam.scattered_bits", device=self.label, words=scattered, by_chance=by_chance)
        by_read_back = (Counter(strike.time_s for strike in strikes) for strikes in self.found_strikes)
        most = max((count for counts in by_read_back for count in counts.values()), default=0)
        read_backs = self.total("read_backs")
        share = np.max([log.bits for log in self.logs]) * self.total("watched_s") / self.bit_seconds
        if most and read_backs * scipy.special.gammainc(most, share * self.strikes / read_backs) < _SURPRISE:
            yield Message.of("beam.burst", device=self.label, strikes=most)


def _by_side(sides: Iterable[int]) -> Counter[int]:
    """Count widths or heights. Those that an `upset` fault cannot have count as the largest that it can."""
    return Counter(min(side, LONGEST_SIDE) for side in sides)


def measurements(
    plan: PointPlan, results: Sequence[TrialResult], board_logs: Mapping[str, list[TrialLog]]
) -> list[Measurement]:
    """One for each recorded device that has a log. An emulator's logs are those of the finished trials."""
    found = []
    is_finished = len(results) >= plan.trials
    for device in plan.devices:
        label = device.label
        if device.recording is None:
            continue
        if plan.exposure and label in board_logs:
            is_over = is_finished or plan.exposure.is_closed
            found.append(Measurement(label, device.recording, board_logs[label], is_over, plan.exposure.lacks_a_log))
        else:
            logs = [
                TrialLog(trial, own.device_logs[label]) for trial, own in enumerate(results) if label in own.device_logs
            ]
            found.append(Measurement(label, device.recording, logs, is_finished))
    return [measurement for measurement in found if measurement.attempts]
