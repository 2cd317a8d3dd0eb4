"""The family of fault sites, and the parts of a device that a whole failure rate has to cover."""

from abc import abstractmethod
from typing import Literal

from pydantic import field_validator

from noisyvote_hw.base import Labelled
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Memory
from noisyvote_hw.signal import HardwareSummary

KnownSite = Literal["memory", "logic", "configuration", "clock", "supply", "processor"]
Nature = Literal["transient", "permanent"]  # whether a fault can be undone, as by a rewrite or a restart

MEMORY: KnownSite = "memory"
KNOWN_SITES: dict[KnownSite, str] = {
    MEMORY: "the model's memory",
    "logic": "the node's logic",
    "configuration": "the chip's configuration or routing",
    "clock": "the clock",
    "supply": "the supply",
    "processor": "the processor that codes the inputs and combines",
}


class Site(Labelled):
    """A part of the device that can fail, and has a row of its own in the FMEDA."""

    package = "noisyvote_hw.sites"

    @field_validator("label")
    @classmethod
    def _not_the_memory(cls, label: str | None) -> str | None:
        if label == MEMORY:
            raise InputError("is the name of the site that an `upset` fault measures; choose another label")
        return label

    def check(self, setting: HardwareSummary, memory: Memory | None) -> None:
        """Raise InputError if the site does not suit this hardware."""

    @property
    @abstractmethod
    def covered(self) -> tuple[KnownSite, ...]:
        """The known sites for which this one accounts."""
