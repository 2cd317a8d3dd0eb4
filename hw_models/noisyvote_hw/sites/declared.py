"""A fault site whose figures come from a vendor or the user."""

from pydantic import Field

from noisyvote_hw.base import NonNegative, Probability
from noisyvote_hw.sites.base import KNOWN_SITES, KnownSite, Site

_BY_LABEL: dict[str, KnownSite] = {"routing": "configuration", **{site: site for site in KNOWN_SITES}}


class Declared(Site):
    """Takes a vendor's or your own figures for a part that is not injected, such as the clock or the supply.

    They are taken as exact and constant over time.
    """

    kind: str = "declared"
    fit: NonNegative = Field(description="All its faults per 10^9 hours. 0 says that the device has no such part.")
    dangerous: Probability = Field(1, description="The share of its faults that can spoil a result.")
    diagnostic_coverage: Probability = Field(0, description="The share of the dangerous faults that are detected.")
    covers: tuple[KnownSite, ...] | None = Field(
        None,
        description="The known sites for which it accounts. Default: the one that its label names, where `routing` "
        "stands for `configuration`.",
    )
    source: str = Field("", max_length=500, description="Where the figures come from, for the report.")

    @property
    def covered(self) -> tuple[KnownSite, ...]:
        if self.covers is not None:
            return self.covers
        named = _BY_LABEL.get(self.name.lower())
        return (named,) if named else ()

    @property
    def fit_detected(self) -> float:
        return self.fit * self.dangerous * self.diagnostic_coverage

    @property
    def fit_silent(self) -> float:
        return self.fit * self.dangerous * (1 - self.diagnostic_coverage)
