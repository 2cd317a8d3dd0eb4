"""Failure rates in FIT, from the tallies of an injection. docs/fit.md derives the formulas."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from noisyvote.injection.memory.strikes import Errors
from noisyvote.injection.memory.tallies import Harm, NodeFlips, PooledFlips, Zone
from noisyvote.injection.rates.limits import Curve, HarmSum
from noisyvote.injection.rates.timing import Service, Stay
from noisyvote.results.injection import FailureRates, FitLimits, Triple
from noisyvote.results.protection import FitBudget
from noisyvote.statistics.intervals import Estimate
from noisyvote_hw.base import Floats
from noisyvote_hw.faults.upset import FIT_S, Upset

_MORE_ROWS = [1.5, 2, 3, 5, *(step * 10**power for power in range(1, 7) for step in (1, 2, 5))]
_STEADY_SCRUBS = 100  # scrub periods for which a fault must act, for its start and end not to matter
_SHORTER_SCRUBS = 12  # powers of ten that are tried

_Limits = Callable[[HarmSum], Estimate]


class _Term(NamedTuple):
    """The events that `strikes` strikes in one word bring about, the last of them by one fault."""

    strikes: int
    stay: Stay
    errors: dict[Zone, Errors]  # per word and second
    sure: float = 1  # the share of them that the lower limit counts, as a further strike in the word may undo one


class _Sums(NamedTuple):
    """A term's harm. Errors whose pattern was not injected count as nothing, as their single flips, or as a read."""

    least: HarmSum
    likely: HarmSum
    most: HarmSum
    sure: float

    def interval(self, limits: _Limits) -> Floats:
        least = limits(self.least)
        high = least.high if self.most is self.least else limits(self.most).high
        return np.array([min(self.likely.value, self.most.value), self.sure * least.low, high])


class RateModel:
    """The failure rates of one injection under its nodes' protections, for given upset faults and times."""

    def __init__(self, injection: PooledFlips, upsets: Sequence[Upset], service: Service) -> None:
        self._injection, self._upsets, self._service = injection, upsets, service
        self._detected = len(next(iter(injection.tallies.values())).flips) - 1  # the last outcome
        acting = [at for at, upset in enumerate(upsets) if service.active_share(upset) and not upset.is_inert]
        self._faults = {zone: [upsets[at] for at in acting if zone.faults >> at & 1] for zone in injection.tallies}
        self._terms = [term for at in acting for term in self._terms_of(upsets[at])]
        self._sums: dict[int, list[_Sums]] = {}

    def rates(self, with_limits: bool) -> FailureRates:
        """The rates for new rows. `with_limits` adds what a verdict needs besides."""
        silent, outcomes = range(self._detected), range(self._detected + 1)
        return FailureRates(
            fit_silent=[self._fit(k, HarmSum.in_field) for k in silent],
            fit_detected=self._fit(self._detected, HarmSum.in_field),
            fit_per_read=[self._per_read(k) for k in silent],
            silent_share=None if self._service.is_endless else [self._silent_share(k) for k in silent],
            limits=tuple(map(self._limits, outcomes)) if with_limits else (),
        )

    def judged(self, budget: FitBudget, piling: bool = True) -> Triple:
        """The interval that a verdict would hold against this budget."""
        outcome = budget.outcome
        on_rows = partial(HarmSum.on_rows, is_noisy=outcome != self._detected)
        value, low, high = self._fit(outcome, on_rows if budget.basis == "rows" else HarmSum.in_field, piling)
        unmasked = self._fit(outcome, _unmasked, piling)[2] if budget.basis == "unmasked" else 0
        return value, low, max(high, unmasked)

    def by_node(self, outcome: int, nodes: dict[Zone, NodeFlips], size: int) -> tuple[Floats, Floats]:
        """Each node's FIT, and what it would be if every flip that is not shown to be masked did harm."""
        values, ceilings = list[Floats](), list[Floats]()
        for term, sums in zip(self._terms, self._sums_of(outcome), strict=True):
            weights_of, harm = (
                (self._likely, sums.likely) if sums.likely.value <= sums.most.value else (self._most, sums.most)
            )
            always = np.full(len(harm.by_bin), term.stay.spoils(np.ones(())))
            for found, weigh, by_bin in ((values, weights_of, harm.by_bin), (ceilings, self._most, always)):
                each = (
                    nodes[zone._replace(code="none")].summed(outcome, weigh(outcome, errors, zone), by_bin, size)
                    for zone, errors in term.errors.items()
                )
                found.append(reduce(np.add, each))
        return FIT_S * self._per_s(values, size), FIT_S * self._per_s(ceilings, size)

    @property
    def strikes_per_s(self) -> float:
        """On all the stored bits, as a mean over the mission."""
        return sum(
            upset.field_rate_per_bit_s * self._service.active_share(upset) * self._bits(zone)
            for zone, upsets in self._faults.items()
            for upset in upsets
        )

    def _bits(self, zone: Zone) -> int:
        return self._injection.tallies[zone].words * zone.word_bits

    def _terms_of(self, upset: Upset) -> Iterator[_Term]:
        """Single strikes, pairs and threes. If upsets stay for ever, the last two are those of the first second."""
        service = self._service
        errors: list[dict[Zone, Errors]] = [{}, {}, {}]
        for zone, others in self._faults.items():
            if upset not in others:
                continue
            layout, code, rates = zone.strikes, zone.code, _by_width(upset)
            errors[0][zone] = layout.weighted(code, rates * service.active_share(upset))
            meeting = [1 if service.is_endless else service.meeting_s(upset, other) for other in others]
            met = sum(time_s * _by_width(other, layout.widest) for time_s, other in zip(meeting, others, strict=True))
            pairs = product(enumerate(rates, 1), enumerate(np.asarray(met), 1))
            each = (layout.in_pairs(code, a, b).scaled(first * second / 2) for (a, first), (b, second) in pairs)
            errors[1][zone] = reduce(Errors.plus, each)
            errors[2][zone] = layout.in_threes(code).scaled(rates.sum() * np.sum(met) * self._piled(zone) / 6)
        for strikes, by_zone in enumerate(errors, 1):
            if any(each.unflagged + each.flagged for each in by_zone.values()):
                yield self._term(strikes, upset, by_zone)

    def _term(self, strikes: int, upset: Upset, errors: dict[Zone, Errors]) -> _Term:
        """The last of r strikes comes late in a scrub period, and so stays for 2 / (r + 1) of a single strike's time.

        That holds in the steady state. Otherwise the value takes the whole time, and the lower limit that part.
        """
        service, part = self._service, 2 / (strikes + 1)
        if strikes == 1 or service.is_endless:
            return _Term(strikes, Stay(service, upset), errors)
        undisturbed = math.exp(-self._most_in_a_word())
        if all(end - onset >= _STEADY_SCRUBS * service.scrub_s for onset, end in self._windows()):
            return _Term(strikes, Stay(service._replace(scrub_s=part * service.scrub_s), upset), errors, undisturbed)
        return _Term(strikes, Stay(service, upset), errors, part * undisturbed)

    def _windows(self) -> set[tuple[float, float]]:
        return {self._service.window(each) for upsets in self._faults.values() for each in upsets}

    def _most_in_a_word(self) -> float:
        """The mean number of strikes that a word takes between scrubs, where that is highest."""
        return max(self._piled(zone) * zone.word_bits for zone in self._faults)

    def _piled(self, zone: Zone) -> float:
        """The most strikes per bit that pile up between scrubs; those of one second if they stay for ever."""
        service, upsets = self._service, self._faults[zone]
        return sum(each.field_rate_per_bit_s * (1 if service.is_endless else service.piling_s(each)) for each in upsets)

    def _summed(self, term: _Term, outcome: int, curve: Curve) -> _Sums:
        def total(weights_of: Callable[[int, Errors, Zone], Floats]) -> HarmSum:
            harms = (
                self._injection.tallies[zone].weighted(outcome, weights_of(outcome, errors, zone))
                for zone, errors in term.errors.items()
            )
            return HarmSum(reduce(Harm.plus, harms), self._injection.sample, curve)

        known = total(self._least)
        if any(errors.others for errors in term.errors.values()):
            return _Sums(known, total(self._likely), total(self._most), term.sure)
        return _Sums(known, known, known, term.sure)

    def _least(self, outcome: int, errors: Errors, _: Zone) -> Floats:
        """The weight of each pattern, as `_Sums` has it; so too for `_likely` and `_most`."""
        return np.append(errors.injected, errors.flagged if outcome == self._detected else 0)

    def _likely(self, outcome: int, errors: Errors, zone: Zone) -> Floats:
        weights, bits = self._least(outcome, errors, zone), zone.strikes.data_bits
        weights[:bits] += errors.other_bits / bits
        return weights

    def _most(self, outcome: int, errors: Errors, zone: Zone) -> Floats:
        weights = self._least(outcome, errors, zone)
        weights[-1] += errors.others
        return weights

    def _sums_of(self, outcome: int) -> list[_Sums]:
        if outcome not in self._sums:
            self._sums[outcome] = [self._summed(term, outcome, term.stay.spoils) for term in self._terms]
        return self._sums[outcome]

    def _fit(self, outcome: int, limits: _Limits, piling: bool = True) -> Triple:
        value, low, high = self._per_s([sums.interval(limits) for sums in self._sums_of(outcome)])
        if piling:
            high += max(self._escaping(outcome) - high, 0) * self._chance_of_company(outcome)
        return _triple(FIT_S * np.minimum([value, low, high], self.strikes_per_s))

    def _per_s(self, each: Sequence[Floats | float], shape: int = 3) -> Floats:
        """Add up a figure for each term. If upsets stay for ever, a rate is one over the Weibull mean time."""
        total = np.zeros(shape)
        for strikes in (1, 2, 3):
            own = sum(figure for figure, term in zip(each, self._terms, strict=True) if term.strikes == strikes)
            total += np.power(own, 1 / strikes) / math.gamma(1 + 1 / strikes) if self._service.is_endless else own
        return total

    def _events(self, errors: dict[Zone, Errors], outcome: int) -> float:
        """How many of these errors the code lets through, in all words. Flags count for detected errors alone."""
        tallies, counts_flags = self._injection.tallies, outcome == self._detected
        return sum(
            tallies[zone].words * (each.unflagged + counts_flags * each.flagged) for zone, each in errors.items()
        )

    def _escaping(self, outcome: int) -> float:
        """The events a second that the code lets through, harmful or not."""
        return float(self._per_s([self._events(term.errors, outcome) for term in self._terms], 1)[0])

    def _chance_of_company(self, outcome: int) -> float:
        """At most how often such an event finds an earlier one in memory, or shares its word with another strike.

        Injection tries one word at a time, so it does not show that an upset in company is harmless.
        """
        service = self._service
        if service.is_endless:
            return 1
        earlier = sum(self._events(term.errors, outcome) * term.stay.mean_s for term in self._terms if term.strikes > 1)
        for zone, upsets in self._faults.items():
            for upset in upsets:
                piled = zone.strikes.weighted(zone.code, _by_width(upset) * service.piling_s(upset))
                earlier += self._events({zone: piled}, outcome) * self._share_before(upset)
        return -math.expm1(-earlier - self._most_in_a_word())

    def _share_before(self, upset: Upset) -> float:
        """How much of a fault's pile a strike finds, on average: half, unless it is of a fault that acts later."""
        return 0.5 if self._windows() == {self._service.window(upset)} else 1

    def _per_read(self, outcome: int) -> Triple:
        singles = [term for term in self._terms if term.strikes == 1]
        each = [self._summed(term, outcome, np.asarray).interval(HarmSum.in_field) for term in singles]
        return _triple(FIT_S * sum(each, np.zeros(3)))

    def _silent_share(self, outcome: int) -> Triple:
        """The mean number of upsets in memory, each weighted by the share of rows that it spoils."""
        share, present = np.zeros(3), 0.0
        for term in self._terms:
            share += term.stay.mean_s * self._summed(term, outcome, np.asarray).interval(HarmSum.in_field)
            present += term.stay.mean_s * self._events(term.errors, outcome)
        company = self._chance_of_company(outcome)
        share[2] += present * company
        share[1] *= (1 - self._chance_of_company(self._detected)) ** 2  # another upset may flag or share the result
        return _triple(np.minimum(share, 1))

    def _limits(self, outcome: int) -> FitLimits:
        service, sample = self._service, self._injection.sample

        def on_rows(total: HarmSum) -> Estimate:
            return total.on_rows(is_noisy=outcome != self._detected)

        def forecast(times: float) -> tuple[float, float]:
            return sample.rows * times, self._fit(outcome, lambda total: total.in_field(times))[2]

        by_scrub = []
        longest = min(service.scrub_s, service.mission_s, 1e9)
        for power in range(math.ceil(math.log10(longest)) - 1, -10, -1)[:_SHORTER_SCRUBS]:
            model = RateModel(self._injection, self._upsets, service._replace(scrub_s=10.0**power))
            by_scrub.append((10.0**power, model._fit(outcome, HarmSum.in_field)[2], model._fit(outcome, on_rows)[2]))
            if 10.0**power * service.rate_hz <= 1:
                break
        return FitLimits(
            on_rows=self._fit(outcome, on_rows),
            unmasked=self._fit(outcome, _unmasked)[2],
            without_pile_up=(self._fit(outcome, HarmSum.in_field, False)[2], self._fit(outcome, on_rows, False)[2]),
            with_more_rows=[forecast(times) for times in _MORE_ROWS if sample.independent_draws > 1],
            with_shorter_scrubs=by_scrub,
        )


def _unmasked(total: HarmSum) -> Estimate:
    return total.exact._replace(high=total.ceiling)


def _by_width(upset: Upset, widest: int = 0) -> Floats:
    """Strikes per bit and second in the field, by how many neighbouring bits they flip."""
    shares = np.pad(upset.adjacent, (0, max(widest - len(upset.adjacent), 0)))
    return upset.field_rate_per_bit_s * shares


def _triple(figures: Floats) -> Triple:
    value, low, high = figures.tolist()
    return value, min(low, value), max(high, value)
