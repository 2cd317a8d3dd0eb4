"""A fault site whose figures come from a vendor or the user."""

from pydantic import Field, model_validator

from noisyvote_hw.base import NonNegative, Probability
from noisyvote_hw.errors import InputError
from noisyvote_hw.sites.base import KNOWN_SITES, KnownSite, Nature, Site

_BY_LABEL: dict[str, KnownSite] = {"routing": "configuration", **{site: site for site in KNOWN_SITES}}


class Declared(Site):
    """Takes a vendor's or your own figures for a part that is not injected, such as the clock or the supply.

    They are taken as exact and constant over time.
    """

    kind: str = "declared"
    fit: NonNegative = Field(description="All its faults per 10^9 hours. 0 says that the device has no such part.")
    dangerous: Probability = Field(1, description="The share of its faults that can spoil a result.")
    diagnostic_coverage: Probability = Field(0, description="The share of the dangerous faults that are detected.")
    nature: Nature = Field(
        "permanent", description="Whether its faults pass, as upsets do, or stay. Each nature has metrics of its own."
    )
    latent: Probability | None = Field(
        None,
        description="The share of all its faults that go unnoticed, and do harm only with a second fault. Default: "
        "none, with all those that are not dangerous as the upper limit.",
    )
    covers: tuple[KnownSite, ...] | None = Field(
        None,
        description="The known sites for which it accounts. Default: the one that its label names, where `routing` "
        "stands for `configuration`.",
    )
    source: str = Field("", max_length=500, description="Where the figures come from, for the report.")

    @model_validator(mode="after")
    def _silent_faults_are_not_latent(self) -> "Declared":
        silent = self.dangerous * (1 - self.diagnostic_coverage)
        if self.latent and self.latent + silent > 1 + 1e-9:
            cause = f"{silent:.3g} of its faults are silent by themselves, so at most {1 - silent:.3g} can be latent"
            raise InputError(f"{cause}; lower it, or give `dangerous` and `diagnostic_coverage`", "latent")
        return self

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

    @property
    def fit_latent(self) -> tuple[float, float, float]:
        """The rate of its latent faults, with the least and the most that it can be."""
        if self.latent is None:
            return 0, 0, self.fit * (1 - self.dangerous)
        return (self.fit * self.latent,) * 3
