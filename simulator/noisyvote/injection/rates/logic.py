"""From a sample of upsets in the logic to its failure rates.

A scrub does not reach a LUT, so its upset stays until the FPGA is configured again, or the mission ends. The rate is λ
Σ P_b as for memory, with that time in place of the scrub period.

- The value counts the upsets that harmed a row that was tried. With classes that is too few, as a wrong score seldom
  turns a decision, so the report gives the rate of wrong scores too.
- An upset that harmed none of n rows may harm 3.7/n of new ones. So for plain logic the upper limit comes to nearly
  every bit that is not shown to be masked. Hardening, a short `reconfigure_every_s` and `over: rows` each tighten it.
- Trials meet no such upset, so a verdict on any other metric allows for their share of all results.
- The upper limit takes every pair of upsets that meet to do harm, at λ²T/2 for a time T between configurations. With
  neither a mission nor reconfiguration, a requirement cannot pass.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Literal

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.intervals import Estimate
from noisyvote.design.specification import specification_of
from noisyvote.injection.logic.injector import Effects, LogicPart, Subject
from noisyvote.injection.logic.work import parts_of
from noisyvote.injection.nodes.events import Company
from noisyvote.injection.rates.timing import Service, Stay
from noisyvote.scenario.schema.injected import upsets_of
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.records.logic import OUTCOMES, BitKind, LogicRate, LogicResult, ModuleBits, ModuleOutcomes
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.faults.upset import FIT_S, MBIT, Upset
from noisyvote_hw.sites.rtl import Rtl

_PERIODS_S = (86400, 3600, 60, 1, 0.1, 0.01)  # of reconfiguration, which are tried for the advice
# What an interval allows for beside the sampling of bits: nothing, the other evaluation rows and noise, or new rows
_Allowance = Literal["none", "rows", "field"]
_AT_ALL_TIMES = Upset(fit_per_mbit=1)  # for a Stay, which asks only when a fault acts
_Stratum = tuple[BitKind, bool]  # a kind of bit, and whether it is guarded
_binomial = cache(intervals.clopper_pearson)


def logic_result(scenario: Scenario, parts: Iterable[LogicPart]) -> LogicResult:
    """Work out a point's rates from the parts, which other points may share, and which may hold further upsets."""
    site = scenario.logic
    assert site is not None
    wanted = set(parts_of(site))
    parts = sorted((part for part in parts if part.number in wanted), key=lambda part: part.number)
    subject = parts[0].subject
    if any(part.subject != subject for part in parts):
        raise DeviceError("the workers made different netlists; install one Yosys everywhere, and use a new folder")
    upsets = [upset for part in parts for upset in part.upsets][: site.injections]
    model = _RateModel(scenario, site, subject, upsets)
    is_latent = site.reconfigure_every_s is None
    return LogicResult(
        **site.model_dump(include={"hardening", "fit_per_mbit", "reconfigure_every_s"}),
        **subject.model_dump(include={"luts", "flip_flops", "rows", "evaluation_rows", "is_disturbed"}),
        modules=[_outcomes(module, upsets) for module in subject.modules],
        fit_wrong_sums=tuple(model.fit_of(lambda upset: upset.moves_scores, can_be_guarded=False)),
        fit=sum(module.bits for module in subject.modules) * site.fit_per_mbit / MBIT,
        fit_open=model.fit_open,
        fit_guarded=model.fit_guarded,
        fit_corrected=model.fit_of(lambda upset: upset.is_outvoted).value,
        fit_latent=model.fit_of(_is_unnoticed).value if is_latent else 0,
        silent=[model.rate(is_silent=True)],
        detected=[model.rate(is_silent=False)],
        silent_share=[{over: model.silent_share(over) for over in ("field", "rows")}],
    )


def _is_unnoticed(upset: Effects) -> bool:
    """Whether it stays without a flag, and would let a second upset do harm."""
    return upset.weakens_check or (upset.is_outvoted and upset.lasts)


def sample_mean(chances: Floats, kind: BitKind, population: int) -> Estimate:
    """The mean over a population of bits, from a sample. LUT bits are drawn without replacement, and may all be."""
    size = len(chances)
    if not size:
        return Estimate(0, 0, 1)
    if kind == "lut" and size >= population:
        return Estimate.exact(float(chances.mean()))
    # As many draws with replacement would be as likely to miss a given bit.
    draws = -population * math.log1p(-size / population) if kind == "lut" else size
    return intervals.bounded_mean(float(chances.mean()), float(np.mean(chances**2)), draws, 1)


def _worst_outcome(upset: Effects) -> int:
    """The gravest thing that an upset did, as an index into OUTCOMES."""
    if upset.silent:
        return OUTCOMES.index("silent")
    if upset.has_hung:
        return OUTCOMES.index("hung")
    return OUTCOMES.index("detected" if upset.detected else "masked")


def _stratum(bits: Effects | ModuleBits) -> _Stratum:
    return bits.kind, bits.is_guarded


def _outcomes(module: ModuleBits, sample: Sequence[Effects]) -> ModuleOutcomes:
    """How many of one module's upsets had each outcome, and the share of its bits that would."""
    upsets = [upset for upset in sample if (upset.module, _stratum(upset)) == (module.module, _stratum(module))]
    open_share = module.open_bits / module.bits
    worst = np.array([_worst_outcome(upset) for upset in upsets])
    counts = [int(np.sum(worst == outcome)) for outcome in range(len(OUTCOMES))]
    marks = [worst > 0, *(worst == outcome for outcome in range(1, len(OUTCOMES)))]
    means = (sample_mean(marked.astype(float), module.kind, module.open_bits) for marked in marks)
    harmful, detected, hung, silent = (Estimate(*(open_share * end for end in mean)) for mean in means)
    shares = harmful.complement(), detected, hung, Estimate.exact(0) if module.is_guarded else silent
    return ModuleOutcomes(**dict(module), injections=len(upsets), counts=[counts], shares=[list(map(tuple, shares))])


class _RateModel:
    """Each rate is the rate of upsets times the mean chance that one brings the outcome about before it is repaired.

    An upset of a guarded bit is never silent by itself, so those bits enter a silent rate only where upsets meet.
    """

    def __init__(self, scenario: Scenario, site: Rtl, subject: Subject, upsets: list[Effects]) -> None:
        self._subject = subject
        self._per_bit = site.fit_per_mbit / MBIT
        self._bits: Counter[_Stratum] = Counter()
        for module in subject.modules:
            self._bits[_stratum(module)] += module.open_bits
        self._samples = {own: [upset for upset in upsets if _stratum(upset) == own] for own in self._bits}
        self.fit_open = self._per_bit * self._bits.total()
        self.fit_guarded = self._per_bit * sum(bits for (_, is_guarded), bits in self._bits.items() if is_guarded)
        periods_s = site.reconfigure_every_s or math.inf, scenario.run.mission_s or math.inf
        self._service = Service(specification_of(scenario).timing.rate_hz, *periods_s)
        in_memory = subject.memory_bits * sum(upset.field_rate_per_bit_s for upset in upsets_of(scenario))
        self._others_per_s = self.fit_open / FIT_S + in_memory
        self._company = Company.of(scenario)

    def rate(self, is_silent: bool) -> LogicRate:
        """The FIT of silent or of detected errors."""

        def limits(allowance: _Allowance, service: Service, with_overlap: bool = True) -> Estimate:
            stay = Stay(service, _AT_ALL_TIMES)
            strata = self._strata(can_be_guarded=not is_silent)
            found = self._summed({own: self._chances(own, allowance, is_silent, stay) for own in strata})
            return self._with_overlaps(found, stay, is_silent) if with_overlap else found

        service = self._service
        longest_s = min(service.scrub_s, service.mission_s)
        shorter = [service._replace(scrub_s=period) for period in _PERIODS_S if period < longest_s]
        all_unmasked = Estimate.exact(self.fit_open - self.fit_guarded if is_silent else self.fit_open)
        return LogicRate(
            sampled=tuple(limits("none", service, with_overlap=False)),
            on_rows=tuple(limits("rows", service)),
            in_field=tuple(limits("field", service)),
            unmasked=self._with_overlaps(all_unmasked, Stay(service, _AT_ALL_TIMES), is_silent).high,
            without_pile_up=(
                limits("field", service, with_overlap=False).high,
                limits("rows", service, with_overlap=False).high,
            ),
            with_reconfiguration=[
                (own.scrub_s, limits("field", own).high, limits("rows", own).high) for own in shorter
            ],
        )

    def fit_of(self, is_counted: Callable[[Effects], bool], can_be_guarded: bool = True) -> Estimate:
        """The rate of the upsets of some sort, with the interval of the sampling."""
        strata = self._strata(can_be_guarded)
        return self._summed({own: np.tile(list(map(is_counted, self._samples[own])), (3, 1)) for own in strata})

    def silent_share(self, allowance: _Allowance) -> Estimate | None:
        """The mean number of lasting upsets in the logic, each weighted by the share of results that it spoils."""
        if self._service.is_endless:
            return None if self.fit_open else Estimate.exact(0)
        mean_s = Stay(self._service, _AT_ALL_TIMES).mean_s
        shares = {
            own: self._shares(own, allowance, is_silent=True) * [upset.lasts for upset in self._samples[own]]
            for own in self._strata(can_be_guarded=False)
        }
        value, low, high = self._summed(shares)
        overlap = self._overlap_probability(mean_s)
        fits = value, low * (1 - overlap), high + (self.fit_open - high) * overlap
        return Estimate(*(fit / FIT_S * mean_s for fit in fits)).clipped(0, 1)

    def _strata(self, can_be_guarded: bool) -> list[_Stratum]:
        return [own for own in self._bits if can_be_guarded or not own[1]]

    def _with_overlaps(self, found: Estimate, stay: Stay, is_silent: bool) -> Estimate:
        """Widen a rate of single upsets by all those that meet another fault while they stay."""
        if not self.fit_open:
            return found
        overlap = self._overlap_probability(stay.mean_s)
        later_faults = 0.0
        if is_silent:  # a crash or a flip makes no upset raise a flag
            later_faults = FIT_S * self._company.meeting_per_s(self.fit_open / FIT_S * stay.mean_s)
            overlap = min(overlap + self._company.unnoticed_down, 1)
        high = found.high + (self.fit_open - found.high) * overlap + later_faults
        return Estimate(found.value, found.low * (1 - self._company.down), high)

    def _overlap_probability(self, mean_s: float) -> float:
        """An upper bound on the probability that an upset which stays so long meets another.

        Upsets are injected one at a time, so nothing shows that two together are harmless.
        """
        return -math.expm1(-self._others_per_s * mean_s) if self._others_per_s else 0

    def _summed(self, chances: dict[_Stratum, Floats]) -> Estimate:
        """The FIT from each sampled upset's chance with its limits. The strata's margins add in quadrature."""
        ends = np.zeros(3)
        below = []
        above = []
        for stratum, own in chances.items():
            bits = self._bits[stratum]
            value, low, high = (sample_mean(row.astype(float), stratum[0], bits) for row in own)
            fit = self._per_bit * bits
            ends += fit * np.array([value.value, low.value, high.value])
            below.append(fit * (low.value - low.low))
            above.append(fit * (high.high - high.value))
        found = Estimate(*(ends + np.array([0, -math.hypot(*below), math.hypot(*above)])).tolist())
        return found.clipped(0, self._per_bit * sum(self._bits[stratum] for stratum in chances))

    def _shares(self, stratum: _Stratum, allowance: _Allowance, is_silent: bool) -> Floats:
        """Each upset's share of rows with the outcome, and its lower and upper limit, (3, upsets)."""
        subject = self._subject
        ends = []
        has_unseen_rows = allowance == "field" or (allowance == "rows" and subject.rows < subject.evaluation_rows)
        for upset in self._samples[stratum]:
            share = upset.silent if is_silent else upset.detected
            if is_silent and subject.is_disturbed and allowance != "none":  # noise may uncover what the netlist hid
                ends.append(Estimate(share, 0, 1))
            else:
                ends.append(_binomial(share, subject.independent_rows) if has_unseen_rows else Estimate.exact(share))
        return np.reshape(ends, (-1, 3)).T

    def _chances(self, stratum: _Stratum, allowance: _Allowance, is_silent: bool, stay: Stay) -> Floats:
        """Each upset's chance of the outcome, with its limits. An upset that is also silent is not counted as detected.

        A lasting upset goes on meeting rows until it is repaired. A passing one does only what it did in the
        simulation. A struck register or bit of RAM may both do harm at once, and last.
        """
        upsets = self._samples[stratum]
        shares = self._shares(stratum, allowance, is_silent)
        levels, places = np.unique(shares, return_inverse=True)
        later = stay.spoils(levels)[places].reshape(shares.shape)
        at_once = np.tile(np.minimum(shares[0] * self._subject.rows, 1), (3, 1))
        if is_silent and self._subject.is_disturbed and allowance != "none":
            at_once[1:] = [[0], [1]]
        lasting = later if stratum[0] == "lut" else np.maximum(later, at_once)
        chances = np.where([upset.lasts for upset in upsets], lasting, at_once)
        if not is_silent:
            chances[:2] *= 1 - self._chances(stratum, "none", True, stay)[0]
        return chances
