"""The memory's failure rates in FIT, from the tallies of an injection.

Let s_b be the share of rows that a flip of bit b silently changes, λ the upsets per bit and second, and τ the scrub
period. An upset stays until the next scrub, for a time that is uniform up to τ, and meets m inferences in that time.

    P_b          = the mean over m of 1 - (1 - s_b)^m
    fit_silent   = 3.6e12 × (λ Σ P_b + N λ^r τ^(r-1))
    fit_per_read = 3.6e12 × λ Σ s_b
    silent       = λ Σ s_b × τ / 2

`fit_silent` counts upsets that spoil at least one result, and `fit_detected` is the same for flags. `fit_per_read` is
the usual rate times vulnerability factor, which is lower, often by far. The second term is for r separate upsets that
meet in one word of w bits and defeat its code. Every pair of strikes is tried against the code. For single flips the
counts are these.

| Protection | r | Patterns in N |
|---|---|---|
| parity | 2 | w(w - 1)/2 |
| SECDED | 3 to go unflagged, 2 to be flagged | w(w - 1)(w - 2)/6, and w(w - 1)/2 |
| TMR | 2 | 3w |

The last of r upsets stays for 2/(r + 1) of a single one's time. A pattern that was not injected is estimated from
single flips, and the upper limit takes it to do harm whenever its word is read. That limit also counts every upset that
gets past the code and finds another fault present, since two can do together what neither does alone.

With `run.mission_s`, each rate is a mean over the mission. With neither a scrub nor a mission, upsets pile up without
end and no requirement can pass. FIT is then one over the mean time to failure, in which P_b is 1 for any harmful bit
and the second term is N^(1/r) λ / Γ(1 + 1/r). The intervals leave out the uncertainty of λ, which is often the larger.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from noisyvote.analysis.intervals import Estimate
from noisyvote.injection.memory.strikes import Errors
from noisyvote.injection.memory.tallies import BankFlips, Harm, PooledFlips, Zone
from noisyvote.injection.nodes.events import Company
from noisyvote.injection.rates import words
from noisyvote.injection.rates.limits import Curve, HarmSum
from noisyvote.injection.rates.timing import Service, Stay
from noisyvote.injection.rates.words import ErrorRates
from noisyvote.store.records.injection import FailureRates, FitLimits, Triple, ordered
from noisyvote.store.records.protection import FitBudget
from noisyvote_hw.base import Floats
from noisyvote_hw.faults.upset import FIT_S, Upset

_MORE_ROWS = [1.5, 2, 3, 5, *(step * 10**power for power in range(1, 7) for step in (1, 2, 5))]
_MORE_EFFORT = [4, 16, 64, 256]
_STEADY_SCRUBS = 100  # scrub periods for which a fault must act, for its start and end not to matter
_SHORTER_SCRUBS = 12  # powers of ten that are tried

_Limits = Callable[[HarmSum], Estimate]


class _Term(NamedTuple):
    """One term of the rate: the errors that so many strikes leave in one word, where the last is of one fault."""

    strikes: int
    stay: Stay
    errors: dict[Zone, ErrorRates]
    sure: float = 1  # the share of them that the lower limit counts, as a further strike in the word may undo one


class _Sums(NamedTuple):
    """A term's harm, under three assumptions about an error whose pattern was not injected.

    In `least` it is harmless, in `likely` it does the harm of its single flips, and in `most` it harms every read.
    """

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

    def __init__(self, injection: PooledFlips, upsets: Sequence[Upset], service: Service, company: Company) -> None:
        self._company = company
        self._injection = injection
        self._upsets = upsets
        self._service = service
        self._detected = next(iter(injection.tallies.values())).detected
        acting = [at for at, upset in enumerate(upsets) if service.active_share(upset) and not upset.is_inert]
        self._faults = {zone: [upsets[at] for at in acting if zone.faults >> at & 1] for zone in injection.tallies}
        self._acting = [upsets[at] for at in acting]
        self._piled = {zone: self._piled_hits(zone) for zone in injection.tallies if zone.height == 1}
        self._terms = [term for upset in self._acting for term in self._terms_of(upset)]
        self._sums: dict[int, list[_Sums]] = {}

    def rates(self, with_limits: bool) -> FailureRates:
        """The rates for new rows. `with_limits` adds the other limits that a verdict needs."""
        silent = range(self._detected)
        outcomes = range(self._detected + 1)
        corrected, latent = zip(*map(self._corrected, silent), strict=True)
        return FailureRates(
            fit_silent=[self._fit(k, HarmSum.in_field) for k in silent],
            fit_detected=self._fit(self._detected, HarmSum.in_field),
            fit_corrected=list(corrected),
            fit_latent=list(latent),
            fit_per_read=[self._per_read(k) for k in silent],
            silent_share=None if self._service.is_endless else [self._silent_share(k) for k in silent],
            limits=tuple(map(self._limits, outcomes)) if with_limits else (),
        )

    def judged(self, budget: FitBudget, with_overlap: bool = True) -> Triple:
        """The FIT and its interval, as a verdict on this budget takes them."""
        outcome = budget.outcome
        on_rows = partial(HarmSum.on_rows, is_noisy=outcome != self._detected)
        value, low, high = self._fit(outcome, on_rows if budget.basis == "rows" else HarmSum.in_field, with_overlap)
        unmasked = self._fit(outcome, _unmasked, with_overlap)[2] if budget.basis == "unmasked" else 0
        return value, low, max(high, unmasked)

    def by_bank(self, outcome: int, banks: dict[Zone, BankFlips], size: int) -> tuple[Floats, Floats]:
        """Each bank's FIT, and what it would be if every flip that is not shown to be masked did harm."""
        values, ceilings = list[Floats](), list[Floats]()
        for term, sums in zip(self._terms, self._sums_of(outcome), strict=True):
            if sums.likely.value <= sums.most.value:
                weights_of, harm = self._likely, sums.likely
            else:
                weights_of, harm = self._most, sums.most
            always = np.full(len(harm.by_bin), term.stay.spoils(np.ones(())))
            for found, weigh, by_bin in ((values, weights_of, harm.by_bin), (ceilings, self._most, always)):
                each = (
                    banks[zone._replace(code="none")].summed(outcome, weigh(outcome, errors, zone), by_bin, size)
                    for zone, errors in term.errors.items()
                )
                found.append(reduce(np.add, each))
        return FIT_S * self._per_s(values, size), FIT_S * self._per_s(ceilings, size)

    @property
    def strikes_per_s(self) -> float:
        """The rate of strikes on all the stored bits, as a mean over the mission."""
        return sum(
            upset.field_rate_per_bit_s * self._service.active_share(upset) * self._bits(zone)
            for zone, upsets in self._faults.items()
            for upset in upsets
            if zone.height == 1
        )

    def _bits(self, zone: Zone) -> int:
        return self._injection.tallies[zone].words * zone.word_bits

    def _terms_of(self, upset: Upset) -> Iterator[_Term]:
        """The terms for one, two and three strikes in a word. If upsets stay for ever, the last two are for 1 s."""
        service = self._service
        errors: list[dict[Zone, ErrorRates]] = [{}, {}, {}]
        for zone, others in self._faults.items():
            if upset not in others:
                continue
            errors[0][zone] = ErrorRates.exactly(words.alone(zone, upset).scaled(service.active_share(upset)))
            if zone.height == 1:  # strikes of all heights meet in these words
                last = words.hits(zone, upset)
                meeting_s = [1 if service.is_endless else service.meeting_s(upset, other) for other in others]
                earlier = np.tensordot(meeting_s, [words.hits(zone, other) for other in others], 1)
                errors[1][zone] = words.in_pairs(zone, last, earlier)
                errors[2][zone] = words.in_threes(zone, last, earlier, self._piled[zone])
        for count, by_zone in enumerate(errors, 1):
            if any(each.most.unflagged + each.most.flagged for each in by_zone.values()):
                yield self._term(count, upset, by_zone)

    def _term(self, strikes: int, upset: Upset, errors: dict[Zone, ErrorRates]) -> _Term:
        """The term for these errors, with the time for which they stay in memory.

        The last of r strikes comes late in a scrub period, and so stays for 2 / (r + 1) of a single strike's time.
        That holds in the steady state. Otherwise the value takes the whole time, and the lower limit that part.
        """
        service = self._service
        part = 2 / (strikes + 1)
        if strikes == 1 or service.is_endless:
            return _Term(strikes, Stay(service, upset), errors)
        undisturbed = math.exp(-self._strikes_per_word())
        if all(end - onset >= _STEADY_SCRUBS * service.scrub_s for onset, end in self._windows()):
            return _Term(strikes, Stay(service._replace(scrub_s=part * service.scrub_s), upset), errors, undisturbed)
        return _Term(strikes, Stay(service, upset), errors, part * undisturbed)

    def _windows(self) -> set[tuple[float, float]]:
        return {self._service.window(each) for upsets in self._faults.values() for each in upsets}

    def _strikes_per_word(self) -> float:
        """The mean number of strikes that a word takes between scrubs, where that is highest."""
        return max(float(hits[-1].sum()) * zone.word_bits for zone, hits in self._piled.items())

    def _piled_hits(self, zone: Zone) -> Floats:
        """The most `words.hits` per bit that pile up between scrubs; those of one second if they stay for ever."""
        service = self._service
        piled = np.zeros((3, zone.strikes.widest))
        for upset in self._faults[zone]:
            piled += words.hits(zone, upset) * (1 if service.is_endless else service.piling_s(upset))
        return piled

    def _summed(self, term: _Term, outcome: int, curve: Curve) -> _Sums:
        def total(weights_of: Callable[[int, ErrorRates, Zone], Floats]) -> HarmSum:
            harms = (
                self._injection.tallies[zone].weighted(outcome, weights_of(outcome, errors, zone))
                for zone, errors in term.errors.items()
            )
            return HarmSum(reduce(Harm.plus, harms), self._injection.sample, curve)

        known = total(self._least)
        if all(errors.is_exact for errors in term.errors.values()):
            return _Sums(known, known, known, term.sure)
        return _Sums(known, total(self._likely), total(self._most), term.sure)

    def _known(self, outcome: int, errors: Errors) -> Floats:
        """The weight of each error pattern, without the errors that were not injected."""
        return np.append(errors.injected, errors.flagged if outcome == self._detected else 0)

    def _least(self, outcome: int, errors: ErrorRates, _: Zone) -> Floats:
        """The weight of each error pattern in `_Sums.least`. `_likely` and `_most` give those of the other two."""
        return self._known(outcome, errors.least)

    def _likely(self, outcome: int, errors: ErrorRates, zone: Zone) -> Floats:
        weights = self._known(outcome, errors.likely)
        bits = zone.strikes.data_bits
        weights[:bits] += errors.likely.other_bits / bits
        return weights

    def _most(self, outcome: int, errors: ErrorRates, zone: Zone) -> Floats:
        weights = self._known(outcome, errors.most)
        weights[-1] += errors.most.others
        return weights

    def _sums_of(self, outcome: int) -> list[_Sums]:
        if outcome not in self._sums:
            self._sums[outcome] = [self._summed(term, outcome, term.stay.spoils) for term in self._terms]
        return self._sums[outcome]

    def _fit(self, outcome: int, limits: _Limits, with_overlap: bool = True) -> Triple:
        """The FIT with its interval. `with_overlap` takes every upset that meets another fault to do harm, at most."""
        value, low, high = self._per_s([sums.interval(limits) for sums in self._sums_of(outcome)])
        low *= 1 - self._company.down
        later_faults_per_s = 0.0
        if with_overlap:
            overlap = self.overlap_probability(outcome)
            if outcome != self._detected:  # a crash or a flip makes no upset raise a flag
                later_faults_per_s = self._company.meeting_per_s(overlap)
                overlap = min(overlap + self._company.unnoticed_down, 1)
            high += max(self._escapes_per_s(outcome) - high, 0) * overlap
        own = np.minimum([value, low, high], self.strikes_per_s)
        return _triple(FIT_S * (own + np.array([0, 0, later_faults_per_s])))

    def _per_s(self, each: Sequence[Floats | float], shape: int = 3) -> Floats:
        """The total rate, from a figure for each term. If upsets stay for ever it is 1 / MTTF of a Weibull law."""
        total = np.zeros(shape)
        for strikes in (1, 2, 3):
            own = sum(figure for figure, term in zip(each, self._terms, strict=True) if term.strikes == strikes)
            total += np.power(own, 1 / strikes) / math.gamma(1 + 1 / strikes) if self._service.is_endless else own
        return total

    def _events(self, errors: dict[Zone, ErrorRates], outcome: int) -> float:
        """The most of these errors that the code lets through, in all words. Flags count for detected errors alone."""
        tallies = self._injection.tallies
        counts_flags = outcome == self._detected
        total = 0.0
        for zone, (_, _, each) in errors.items():
            escaping = each.unflagged + each.flagged if counts_flags else each.unflagged
            total += tallies[zone].words * escaping
        return total

    def _escapes_per_s(self, outcome: int) -> float:
        """The rate of errors that the code lets through, harmful or not."""
        return float(self._per_s([self._events(term.errors, outcome) for term in self._terms], 1)[0])

    def overlap_probability(self, outcome: int) -> float:
        """An upper bound on the probability that an upset arrives while an earlier one is still unscrubbed.

        It counts earlier upsets that got past the code anywhere, and any strike in the same words. Injection tries one
        strike at a time, so it does not show that two upsets together are harmless.
        """
        service = self._service
        if service.is_endless:
            return 1
        earlier = sum(self._events(term.errors, outcome) * term.stay.mean_s for term in self._terms if term.strikes > 1)
        for zone, upsets in self._faults.items():
            for upset in upsets:
                piled = ErrorRates.exactly(words.alone(zone, upset).scaled(service.piling_s(upset)))
                earlier += self._events({zone: piled}, outcome) * self._share_before(upset)
        tallest = max(zone.height for zone in self._faults)
        return -math.expm1(-earlier - tallest * self._strikes_per_word())

    def _share_before(self, upset: Upset) -> float:
        """The share of this fault's strikes in a scrub period that precede a given one: half, or all at worst.

        It can be all where the faults act at different times.
        """
        return 0.5 if self._windows() == {self._service.window(upset)} else 1

    def _corrected(self, k: int) -> tuple[Triple, Triple]:
        """The FIT of the strikes that the code corrects, and of those among them that no scrub finds.

        A strike counts if, without the code, it would have changed combiner k's result or raised a flag.
        """
        corrected, latent = np.zeros((2, 3))
        for upset in self._acting:
            share = self._service.active_share(upset)
            struck = (zone for zone, upsets in self._faults.items() if upset in upsets)
            errors = {zone: ErrorRates.exactly(words.corrected(zone, upset).scaled(share)) for zone in struck}
            if any(each.most.unflagged for each in errors.values()):
                stay = Stay(self._service, upset)
                sums = self._summed(_Term(1, stay, errors), self._detected + 1 + k, stay.spoils)
                own = FIT_S * sums.interval(HarmSum.in_field)
                corrected += own
                latent += own * stay.unscrubbed
        return _triple(corrected), _triple(latent)

    def _per_read(self, outcome: int) -> Triple:
        """The FIT of single strikes, each counted by the share of results that it spoils."""
        singles = [term for term in self._terms if term.strikes == 1]
        each = [self._summed(term, outcome, np.asarray).interval(HarmSum.in_field) for term in singles]
        return _triple(FIT_S * sum(each, np.zeros(3)))

    def _silent_share(self, outcome: int) -> Triple:
        """The mean number of upsets in memory, each weighted by the share of rows that it spoils."""
        share = np.zeros(3)
        present = 0.0
        for term in self._terms:
            share += term.stay.mean_s * self._summed(term, outcome, np.asarray).interval(HarmSum.in_field)
            present += term.stay.mean_s * self._events(term.errors, outcome)
        overlap = self.overlap_probability(outcome)
        share[2] += present * overlap
        share[1] *= (1 - self.overlap_probability(self._detected)) ** 2  # another upset may flag or share the result
        return _triple(np.minimum(share, 1))

    def _limits(self, outcome: int) -> FitLimits:
        """The limits for a verdict, and forecasts of them with more rows and with shorter scrub periods."""
        service = self._service
        sample = self._injection.sample

        def on_rows(total: HarmSum) -> Estimate:
            return total.on_rows(is_noisy=outcome != self._detected)

        def forecast(times: float) -> tuple[float, float]:
            return sample.rows * times, self._fit(outcome, lambda total: total.in_field(times))[2]

        def with_effort(times: float) -> tuple[float, float, float]:
            for_new_rows = self._fit(outcome, lambda total: total.with_effort(times).in_field())
            return times, for_new_rows[2], self._fit(outcome, lambda total: on_rows(total.with_effort(times)))[2]

        by_scrub = []
        longest = min(service.scrub_s, service.mission_s, 1e9)
        for power in range(math.ceil(math.log10(longest)) - 1, -10, -1)[:_SHORTER_SCRUBS]:
            model = RateModel(self._injection, self._upsets, service._replace(scrub_s=10.0**power), self._company)
            by_scrub.append((10.0**power, model._fit(outcome, HarmSum.in_field)[2], model._fit(outcome, on_rows)[2]))
            if 10.0**power * service.rate_hz <= 1:
                break
        return FitLimits(
            on_rows=self._fit(outcome, on_rows),
            unmasked=self._fit(outcome, _unmasked)[2],
            without_pile_up=(
                self._fit(outcome, HarmSum.in_field, with_overlap=False)[2],
                self._fit(outcome, on_rows, with_overlap=False)[2],
            ),
            with_more_rows=[forecast(times) for times in _MORE_ROWS if sample.independent_draws > 1],
            with_shorter_scrubs=by_scrub,
            with_more_words=list(map(with_effort, _MORE_EFFORT)) if self._injection.is_sampled else [],
        )


def _unmasked(total: HarmSum) -> Estimate:
    """The interval whose upper limit takes every flip to do harm, unless it is shown to be masked."""
    return total.exact._replace(high=total.ceiling)


def _triple(figures: Floats) -> Triple:
    return ordered(*figures.tolist())
