"""The cheapest mix of protections, and what it was asked to meet. A change here needs a step in the upgrade."""

from typing import Literal, NamedTuple

from noisyvote.store.records.injection import Triple
from noisyvote.store.records.trial import Record


class FitBudget(NamedTuple):
    """The most FIT that a requirement leaves to the model's memory, for one outcome."""

    outcome: int  # a combiner's index for its silent failures, or one past the last for detected ones
    basis: Literal["field", "rows", "unmasked"]  # which upper limit is judged
    fit: float


class ProtectionMix(Record):
    """A protection for each bank of each node, under which the upper limits keep to all the budgets."""

    protections: list[str]  # empty if no mix does
    bits: int = 0  # of the images
    judged: tuple[Triple, ...] = ()  # for each budget
    uniform: str | None = None  # the cheapest protection that would do for all nodes alike
