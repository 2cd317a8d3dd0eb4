"""One row of the FMEDA, or the sum of several, and the metrics of ISO 26262-5 that follow from it.

The safety goal is that no wrong result goes unflagged. The metrics are given apart for transient and for permanent
faults, as many corrected upsets would hide a poorly covered supply. They cover the listed sites, and certify nothing.

| Metric | Over the rows of one nature |
|---|---|
| `single_point_fault_metric` | 1 - Σ silent / Σ `fit` |
| `latent_fault_metric` | 1 - Σ latent / (Σ `fit` - Σ silent) |
| `diagnostic_coverage` | As for one row, from the sums |
| `fit_silent` | Σ silent. Its sum over both natures is the contribution to the PMHF |

A detected fault is taken to reach a safe state in time, and a scrub to come soon enough. Latent faults have no term of
their own in the PMHF, and a declared site is taken to fail by itself.

The definitions were checked against excerpts of these summaries, and not against the standard's own text:

- https://fta-studio.pages.dev/guides/pmhf-spfm-lfm-asil-d-hardware-metrics
- https://motodemy.com/learn/functional-safety/hardware-safety-metrics-spfm-lfm-pmhf
- https://tudoor.com/de/blog/iso-26262-compliant-safety-analysis-methods-de
- https://www.safelink-innovations.com/post/calculation-of-hardware-metrics-using-an-fmeda
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from noisyvote.analysis.intervals import Estimate
from noisyvote_hw.sites.base import Nature

_ZERO = Estimate.exact(0.0)


class SiteRates(NamedTuple):
    """The rates of one site, in FIT. The intervals are for new rows.

    >>> clock = SiteRates("clock", 4, Estimate.exact(1.5), Estimate.exact(0.5), latent=Estimate.exact(0.7))
    >>> clock.safe.value, clock.coverage.value, clock.spfm.value, clock.lfm.value
    (2.0, 0.75, 0.875, 0.8)
    """

    site: str  # its label; empty for a sum of sites
    fit: float  # the rate of all its faults
    detected: Estimate
    silent: Estimate
    corrected: Estimate = _ZERO  # those that would do harm without the mechanism that corrects them
    latent: Estimate = _ZERO  # those that do no harm alone and stay unnoticed; they count in another column too
    also_silent: float = 0  # the part of `detected` that is silent on other rows, and so counts in both
    origin: str = ""  # where its figures come from
    nature: Nature | None = "permanent"  # None for a sum over both natures, which has no metrics

    @classmethod
    def sum_of(cls, rows: Sequence[Self]) -> Self:
        natures = {row.nature for row in rows}
        return cls(
            site="",
            fit=sum(row.fit for row in rows),
            detected=added(row.detected for row in rows),
            silent=added(row.silent for row in rows),
            corrected=added(row.corrected for row in rows),
            latent=added(row.latent for row in rows),
            also_silent=sum(row.also_silent for row in rows),
            nature=natures.pop() if len(natures) == 1 else None,
        )

    @property
    def safe(self) -> Estimate:
        """The rate of the faults that would change no result and raise no flag, even without a mechanism."""
        dangerous = added([self.corrected, self.detected, self.silent])
        return Estimate.exact(self.fit).minus(dangerous).clipped(0, self.fit)

    @property
    def coverage(self) -> Estimate | None:
        """The diagnostic coverage: the share of dangerous faults that are corrected, or detected and never silent."""
        only_detected = self.detected.minus(Estimate.exact(self.also_silent)).clipped(0, self.fit)
        caught = added([only_detected, self.corrected]).clipped(0, self.fit)
        missed = self.silent
        if self.nature is None or not caught.value + missed.value:
            return None

        def share(caught_fit: float, missed_fit: float) -> float:
            return caught_fit / (caught_fit + missed_fit) if caught_fit else 0

        return Estimate(
            share(caught.value, missed.value), share(caught.low, missed.high), share(caught.high, missed.low)
        )

    @property
    def spfm(self) -> Estimate | None:
        """The single-point fault metric, with every silent failure counted as a single-point or a residual fault."""
        if self.nature is None or not self.fit:
            return None
        return Estimate(*(min(end / self.fit, 1) for end in self.silent)).complement()

    @property
    def lfm(self) -> Estimate | None:
        """The latent-fault metric: of the faults that are not silent by themselves, the share that is not latent."""
        if self.nature is None or self.silent.value >= self.fit:
            return None

        def share(latent_fit: float, silent_fit: float) -> float:
            return latent_fit / max(self.fit - silent_fit, latent_fit) if latent_fit else 0

        return Estimate(*map(share, self.latent, self.silent)).complement()


def added(estimates: Iterable[Estimate]) -> Estimate:
    """The sum of estimates that may depend on each other in any way. Its limits are the sums of their limits."""
    return Estimate(*map(sum, zip(_ZERO, *estimates, strict=True)))
