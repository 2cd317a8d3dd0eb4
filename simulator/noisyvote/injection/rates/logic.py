"""From a sample of upsets in the logic to its failure rates. docs/sites.md gives the reasoning."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.intervals import Estimate
from noisyvote.design.specification import specification_of
from noisyvote.injection.logic.injector import KINDS, Effects, LogicPart, Subject
from noisyvote.injection.logic.work import batch_of, parts_of, sample_sizes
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
_binomial = cache(intervals.clopper_pearson)


def logic_result(scenario: Scenario, parts: Iterable[LogicPart]) -> LogicResult:
    """Work out a point's rates from the parts, which other points may share, and which may hold further upsets."""
    site = scenario.logic
    assert site is not None
    wanted = set(parts_of(site))
    parts = sorted((part for part in parts if part.number in wanted), key=lambda part: part.number)
    subject = parts[0].subject
    samples = {}
    if any(part.subject != subject for part in parts):
        raise DeviceError("the workers made different netlists; install one Yosys everywhere, and use a new folder")
    for target, size in sample_sizes(site).items():
        upsets = [upset for part in parts if batch_of(part.number)[0] == target for upset in part.upsets]
        samples[KINDS[target]] = upsets[:size]
    model = _RateModel(scenario, site, subject, samples)
    combiners = range(len(specification_of(scenario).combiners))
    return LogicResult(
        **site.model_dump(include={"hardening", "fit_per_mbit", "reconfigure_every_s"}),
        **subject.model_dump(include={"luts", "flip_flops", "loads", "rows", "evaluation_rows"}),
        modules=[_outcomes(module, samples[module.kind], len(combiners)) for module in subject.modules],
        fit_wrong_sums=tuple(model.wrong_sums()),
        fit=sum(module.bits for module in subject.modules) * site.fit_per_mbit / MBIT,
        fit_open=model.fit_open,
        silent=[model.rate(k, is_silent=True) for k in combiners],
        detected=[model.rate(k, is_silent=False) for k in combiners],
        silent_share=[{over: model.silent_share(k, over) for over in ("field", "rows")} for k in combiners],
    )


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


def _worst_outcome(upset: Effects, combiner: int) -> int:
    """The gravest thing that an upset did, as an index into OUTCOMES."""
    if upset.silent[combiner]:
        return OUTCOMES.index("silent")
    if upset.has_hung:
        return OUTCOMES.index("hung")
    return OUTCOMES.index("detected" if upset.detected else "masked")


def _outcomes(module: ModuleBits, sample: Sequence[Effects], combiners: int) -> ModuleOutcomes:
    """For each combiner, how many of one module's upsets had each outcome, and the share of its bits that would."""
    upsets = [upset for upset in sample if upset.module == module.module]
    counts = []
    shares = []
    open_share = module.open_bits / module.bits
    for k in range(combiners):
        worst = np.array([_worst_outcome(upset, k) for upset in upsets])
        counts.append([int(np.sum(worst == outcome)) for outcome in range(len(OUTCOMES))])
        marks = [worst > 0, *(worst == outcome for outcome in range(1, len(OUTCOMES)))]
        means = (sample_mean(marked.astype(float), module.kind, module.open_bits) for marked in marks)
        harmful, *each = (Estimate(*(open_share * end for end in mean)) for mean in means)
        shares.append([tuple(harmful.complement()), *map(tuple, each)])
    return ModuleOutcomes(**dict(module), injections=len(upsets), counts=counts, shares=shares)


class _RateModel:
    """Each rate is the rate of upsets times the mean chance that one brings the outcome about before it is repaired."""

    def __init__(self, scenario: Scenario, site: Rtl, subject: Subject, samples: dict[BitKind, list[Effects]]) -> None:
        self._subject = subject
        self._samples = samples
        self._per_bit = site.fit_per_mbit / MBIT
        self._bits = {kind: sum(each.open_bits for each in subject.modules if each.kind == kind) for kind in samples}
        self.fit_open = self._per_bit * sum(self._bits.values())
        periods_s = site.reconfigure_every_s or math.inf, scenario.run.mission_s or math.inf
        self._service = Service(specification_of(scenario).timing.rate_hz, *periods_s)
        in_memory = subject.memory_bits * sum(upset.field_rate_per_bit_s for upset in upsets_of(scenario))
        self._others_per_s = self.fit_open / FIT_S + in_memory

    def rate(self, k: int, is_silent: bool) -> LogicRate:
        """The FIT of silent or of detected errors under combiner k."""

        def limits(allowance: _Allowance, service: Service, with_overlap: bool = True) -> Estimate:
            stay = Stay(service, _AT_ALL_TIMES)
            found = self._summed({kind: self._chances(kind, k, allowance, is_silent, stay) for kind in self._samples})
            overlap = self._overlap_probability(stay.mean_s) if with_overlap else 0
            return found._replace(high=found.high + (self.fit_open - found.high) * overlap)

        service = self._service
        longest_s = min(service.scrub_s, service.mission_s)
        shorter = [service._replace(scrub_s=period) for period in _PERIODS_S if period < longest_s]
        return LogicRate(
            sampled=tuple(limits("none", service, with_overlap=False)),
            on_rows=tuple(limits("rows", service)),
            in_field=tuple(limits("field", service)),
            without_pile_up=(
                limits("field", service, with_overlap=False).high,
                limits("rows", service, with_overlap=False).high,
            ),
            with_reconfiguration=[
                (own.scrub_s, limits("field", own).high, limits("rows", own).high) for own in shorter
            ],
        )

    def wrong_sums(self) -> Estimate:
        """The rate of upsets that changed a sum unflagged, with the interval of the sampling."""
        return self._summed(
            {kind: np.tile([upset.moves_sums for upset in upsets], (3, 1)) for kind, upsets in self._samples.items()}
        )

    def silent_share(self, k: int, allowance: _Allowance) -> Estimate | None:
        """The mean number of lasting upsets in the logic, each weighted by the share of results that it spoils."""
        if self._service.is_endless:
            return None if self.fit_open else Estimate.exact(0)
        mean_s = Stay(self._service, _AT_ALL_TIMES).mean_s
        shares = {
            kind: self._shares(kind, k, allowance, is_silent=True) * [upset.lasts for upset in upsets]
            for kind, upsets in self._samples.items()
        }
        value, low, high = self._summed(shares)
        overlap = self._overlap_probability(mean_s)
        fits = value, low * (1 - overlap), high + (self.fit_open - high) * overlap
        return Estimate(*(fit / FIT_S * mean_s for fit in fits)).clipped(0, 1)

    def _overlap_probability(self, mean_s: float) -> float:
        """An upper bound on the probability that an upset which stays so long meets another.

        Upsets are injected one at a time, so nothing shows that two together are harmless.
        """
        return -math.expm1(-self._others_per_s * mean_s) if self._others_per_s else 0

    def _summed(self, chances: dict[BitKind, Floats]) -> Estimate:
        """The FIT from each sampled upset's chance with its limits. The kinds' margins add in quadrature."""
        ends = np.zeros(3)
        below = []
        above = []
        for kind, own in chances.items():
            value, low, high = (sample_mean(row.astype(float), kind, self._bits[kind]) for row in own)
            fit = self._per_bit * self._bits[kind]
            ends += fit * np.array([value.value, low.value, high.value])
            below.append(fit * (low.value - low.low))
            above.append(fit * (high.high - high.value))
        found = Estimate(*(ends + np.array([0, -math.hypot(*below), math.hypot(*above)])).tolist())
        return found.clipped(0, self.fit_open)

    def _shares(self, kind: BitKind, k: int, allowance: _Allowance, is_silent: bool) -> Floats:
        """Each upset's share of rows with the outcome, and its lower and upper limit, (3, upsets)."""
        subject = self._subject
        ends = []
        has_unseen_rows = allowance == "field" or (allowance == "rows" and subject.rows < subject.evaluation_rows)
        for upset in self._samples[kind]:
            share = upset.silent[k] if is_silent else upset.detected
            meets_noise = allowance == "rows" and is_silent and upset.moves_sums
            draws = subject.independent_draws if meets_noise else math.inf
            draws = subject.independent_rows if has_unseen_rows else draws
            ends.append(_binomial(share, draws) if draws < math.inf else Estimate.exact(share))
        return np.reshape(ends, (-1, 3)).T

    def _chances(self, kind: BitKind, k: int, allowance: _Allowance, is_silent: bool, stay: Stay) -> Floats:
        """Each upset's chance of the outcome, with its limits. An upset that is also silent is not counted as detected.

        A lasting upset goes on meeting rows until it is repaired. A passing one does only what it did in the
        simulation. A struck register or bit of RAM may both do harm at once, and last.
        """
        upsets = self._samples[kind]
        shares = self._shares(kind, k, allowance, is_silent)
        levels, places = np.unique(shares, return_inverse=True)
        later = stay.spoils(levels)[places].reshape(shares.shape)
        at_once = np.minimum(shares[0] * self._subject.rows, 1)
        lasting = later if kind == "lut" else np.maximum(later, at_once)
        chances = np.where([upset.lasts for upset in upsets], lasting, at_once)
        if not is_silent:
            chances = np.where([upset.has_hung for upset in upsets], 1, chances)
            chances[:2] *= 1 - self._chances(kind, k, "none", True, stay)[0]
        return chances
