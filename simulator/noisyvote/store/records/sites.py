"""The fault sites of a point. These records are the stored format: a change needs a step in the upgrade."""

from typing import Self

from noisyvote.store.records.injection import Triple
from noisyvote.store.records.trial import Record
from noisyvote_hw.sites.base import KnownSite, Nature, Site
from noisyvote_hw.sites.declared import Declared


class SiteRecord(Record):
    """One of the scenario's `sites`."""

    label: str
    covers: tuple[KnownSite, ...]
    declared: tuple[float, float, float] | None = None  # in FIT: all its faults, the detected and the silent ones
    source: str = ""  # of the declared figures
    nature: Nature = "permanent"  # of the declared faults
    latent: Triple = (0, 0, 0)  # the FIT of those that are latent, with its limits

    @classmethod
    def of(cls, site: Site) -> Self:
        record = cls(label=site.name, covers=site.covered)
        if isinstance(site, Declared):
            record.declared, record.source = (site.fit, site.fit_detected, site.fit_silent), site.source
            record.nature, record.latent = site.nature, site.fit_latent
        return record
