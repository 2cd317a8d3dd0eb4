"""The failure rates of crashes and of flips of sent words, from their injection.

An event is a silent failure if it goes unnoticed and a result is spoilt while it lasts, by it alone or together with
the events that it finds present. Events are independent, so the chance of each such set follows from their rates.

| Fault | All its FIT | Detected | Silent |
|---|---|---|---|
| `crash` | 3.6e12 / `mean_up_s` for each node, or once with `together` | The share `diagnostic_coverage`, if it lasts
  until an inference | Any other, if a result changes before its repair |
| `bit_flip` | 3.6e12 × `rate` × bits sent a second | None | The inferences whose result the flips change |

Events are injected alone and in sets, up to the size at which there would be over 2,000 sets. The upper limit takes the
binomial limit of each set's share of rows, and takes every larger set to do harm. So an unnoticed crash that lasts for
far more inferences than there are rows counts in full. A crash that is never repaired needs `run.mission_s`.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.injection.nodes.injector import Harms, NodeInjection
from noisyvote.injection.rates.timing import quadrature, spoils, spoils_before_repair
from noisyvote.scenario.schema.injected import is_node_fault
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.records.injection import FaultRates, FitLimits, NodeFaults, ordered
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.faults.upset import FIT_S

_MORE_ROWS = (2, 5, 10, 30, 100, 300, 1e3, 1e4, 1e5, 1e6)
_FOR_EVER = 1e30  # inferences

_End = Literal["value", "low", "high"]
_Shares = Callable[[Harms], Floats]


def node_faults(scenario: Scenario, injection: NodeInjection) -> NodeFaults:
    """The rates of each of the scenario's crashes and flips that have a rate."""
    model = _RateModel(scenario, injection)
    rates = {fault.path: model.rates(fault) for fault in scenario.faults if is_node_fault(fault)}
    return NodeFaults(rows=injection.rows, is_noisy=injection.independent_draws < math.inf, faults=rates)


class _RateModel:
    """The rates of all events, (events, combiners), as means over the mission. Tables are (events, ages)."""

    def __init__(self, scenario: Scenario, injection: NodeInjection) -> None:
        self._injection = injection
        self._combiners = len(scenario.combiners)
        self._rate_hz = scenario.timing.rate_hz
        events = injection.events
        self._is_flip = np.array([event.is_flip for event in events], bool)
        self._down_s = np.array([event.down_s for event in events])
        self._unnoticed = np.array([event.unnoticed for event in events])[:, None]
        self._tabulate(scenario.run.mission_s)

        self._value = self._silent(lambda harms: harms.shares, "value")
        by_itself = self._silent(lambda harms: harms.shares, "value", alone=True)
        self._value = np.maximum(self._value, by_itself)  # where only small sets were tried, these miss much
        rows, draws = injection.independent_rows, injection.independent_draws
        self._in_field = self._limit(rows, "low"), self._limit(rows, "high")
        self._on_rows = self._limit(draws, "low"), self._limit(draws, "high")
        self._alone = self._limit(rows, "high", alone=True), self._limit(draws, "high", alone=True)
        self._unmasked = self._silent(lambda harms: harms.is_unmasked.astype(float), "high")
        self._with_more_rows = {times: self._limit(rows * times, "high") for times in _MORE_ROWS if draws > 1}

    def _tabulate(self, mission_s: float | None) -> None:
        """Without a mission every fault acts at all times. The value is then for age 0, and the limit for any age."""
        events = self._injection.events
        ages_s, self._weights = np.zeros(1), np.ones(1)
        onsets_s, ends_s = np.zeros((len(events), 1)), np.full((len(events), 1), np.inf)
        if mission_s:
            onsets_s[:, 0] = [min(event.fault.onset_s, mission_s) for event in events]
            ends_s[:, 0] = [min(event.fault.end_s or math.inf, mission_s) for event in events]
            edges_s = np.unique([0, mission_s, *onsets_s.ravel(), *ends_s.ravel()])
            ages_s, lengths_s = np.hstack([quadrature(start_s, end_s) for start_s, end_s in pairwise(edges_s)])
            self._weights = lengths_s / mission_s
        is_active = (onsets_s <= ages_s) & (ages_s < ends_s)

        def chances(at_s: Floats) -> Floats:
            found = np.reshape([event.chances(at_s) for event in events], is_active.shape)
            return np.asarray(np.minimum(found * is_active, 1 - 1e-15))

        self._per_s = np.array([event.per_s for event in events])[:, None] * is_active
        self._left_s = np.maximum(ends_s - ages_s, 0)
        self._present = chances(ages_s)
        self._most_present = self._present if mission_s else chances(np.array([np.inf]))

    def rates(self, fault: Fault) -> FaultRates:
        """The sums over one fault's events."""
        own = np.array([at for at, event in enumerate(self._injection.events) if event.fault.path == fault.path], int)

        def fit(rates: Floats, k: int) -> float:
            return FIT_S * float(rates[own, k].sum())

        def limits(k: int) -> FitLimits:
            rows = self._injection.rows
            return FitLimits(
                on_rows=ordered(fit(self._value, k), *(fit(end, k) for end in self._on_rows)),
                unmasked=fit(self._unmasked, k),
                without_pile_up=(fit(self._alone[0], k), fit(self._alone[1], k)),
                with_more_rows=[(rows * times, fit(high, k)) for times, high in self._with_more_rows.items()],
                with_shorter_scrubs=[],
            )

        combiners = range(self._combiners)
        return FaultRates(
            fit=FIT_S * float((self._per_s[own] @ self._weights).sum()),
            is_crash=not self._is_flip[own].any(),
            diagnostic_coverage=1 - float(self._unnoticed[own].max(initial=0)),
            down_s=float(self._down_s[own].max(initial=0)),
            detected=self._detected(own),
            silent=[ordered(fit(self._value, k), *(fit(end, k) for end in self._in_field)) for k in combiners],
            limits=list(map(limits, combiners)),
        )

    def _detected(self, events: Ints) -> tuple[float, float, float]:
        """The rate of the noticed crashes that last until an inference, and so flag it."""
        crashes = events[~self._is_flip[events]]
        noticed = FIT_S * self._per_s[crashes] * (1 - self._unnoticed[crashes])
        every_row = np.ones((len(crashes), 1))
        value = noticed * self._spoils(crashes[:, None], every_row, "value")[:, 0]
        low = noticed * self._spoils(crashes[:, None], every_row, "low")[:, 0] * (1 - self._present[crashes])
        total = float((value @ self._weights).sum())
        return ordered(total, float((low @ self._weights).sum()), total)

    def _limit(self, observations: float, end: _End, alone: bool = False) -> Floats:
        """One limit of the silent rates, if each set's share was found on so many independent observations."""
        return self._silent(partial(_share_limits, observations=observations, end=end), end, alone)

    def _silent(self, shares_of: _Shares, end: _End, alone: bool = False) -> Floats:
        """The silent failures per second. With `alone`, as if no event ever met another."""
        injection = self._injection
        rates = np.zeros((len(injection.events), self._combiners))
        for by_size, are_flips in ((injection.of_crashes, False), (injection.with_flips, True)):
            # A flip is gone by the next inference, so a crash never finds one present.
            company = np.array([at for at in injection.acting if are_flips or not self._is_flip[at]], int)
            for harms in by_size[:1] if alone else by_size:
                self._add(rates, harms, shares_of(harms), company[:0] if alone else company, end)
            if end == "high" and not alone and 0 < len(by_size) < len(company):
                own = company[self._is_flip[company] == are_flips]
                rates[own] += self._in_larger_sets(own, company, len(by_size))[:, None]
        return np.asarray(np.minimum(rates, (self._per_s * self._unnoticed @ self._weights)[:, None]))

    def _add(self, rates: Floats, harms: Harms, shares: Floats, company: Ints, end: _End) -> None:
        """Add what each event does when it finds the others of a set present.

        The value takes the chance that just those others are. The upper limit takes the chance that at least they are,
        which also covers what happens as they are repaired. Only the lower limit lets a noticed crash hide the harm.
        """
        sets = harms.sets
        unnoticed = (self._most_present if end == "high" else self._present) * self._unnoticed
        log_absent = np.zeros(unnoticed.shape)
        if end != "high":
            log_absent[company] = np.log1p(-(self._present if end == "low" else unnoticed)[company])
        flips = self._is_flip[sets].sum(axis=1)
        # The flips of one inference are one failure, which they share.
        chances = (shares / flips[:, None])[:, :, None] if flips.any() else self._spoils(sets, shares, end)

        for position in range(sets.shape[1]):
            latest, others = sets[:, position], np.delete(sets, position, axis=1)
            not_absent = others if end == "low" else sets
            rest_absent = np.exp(log_absent.sum(axis=0) - log_absent[not_absent].sum(axis=1))
            per_s = self._per_s[latest] * self._unnoticed[latest] * unnoticed[others].prod(axis=1) * rest_absent
            per_s[self._is_flip[latest] != flips.any()] = 0
            np.add.at(rates, latest, (chances * per_s[:, None]) @ self._weights)

    def _spoils(self, sets: Ints, shares: Floats, end: _End) -> Floats:
        """The chance of a spoilt result before any crash of a set is repaired, (sets, combiners, ages)."""
        repairs_per_inference = (1 / self._down_s[sets]).sum(axis=1) / self._rate_hz
        mean = 1 / np.maximum(repairs_per_inference, 1 / _FOR_EVER)
        before_repair = spoils_before_repair(shares, mean[:, None])[:, :, None]
        left = np.minimum(self._left_s[sets].min(axis=1) * self._rate_hz, _FOR_EVER)
        before_end = spoils(shares[:, :, None], left[:, None])
        return np.asarray(before_repair * before_end if end == "low" else np.minimum(before_repair, before_end))

    def _in_larger_sets(self, events: Ints, company: Ints, tried: int) -> Floats:
        """An upper limit on the rate at which these events find `tried` or more others present."""
        mean_present = (self._most_present * self._unnoticed)[company].sum(axis=0)
        chance = np.minimum(mean_present**tried / math.factorial(tried), 1)
        return np.asarray(self._per_s[events] * self._unnoticed[events] * chance @ self._weights)


def _share_limits(harms: Harms, observations: float, end: _End) -> Floats:
    """The lower or upper confidence limit of each share."""
    if math.isinf(observations):
        return harms.shares
    levels, places = np.unique(harms.shares, return_inverse=True)
    limits = np.array([getattr(intervals.clopper_pearson(level, observations), end) for level in levels.tolist()])
    return np.asarray(np.where(harms.is_unmasked, limits[places].reshape(harms.shares.shape), harms.shares))
