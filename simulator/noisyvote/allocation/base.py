"""The base classes of gain policies.

A node multiplies its word by its gain before the link, and the receiver divides by the gain again. So a higher gain
lowers the link's noise, at a cost in power.
"""

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field

from noisyvote.combiners import Evidence
from noisyvote_hw.base import Floats, Kind, NonNegative, Positive
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.errors import InputError

if TYPE_CHECKING:
    from noisyvote.theory.gains import Budget


class Gains(Kind):
    """A policy that chooses each node's gain."""

    package: ClassVar[str] = "noisyvote.allocation"
    is_fitted: ClassVar[bool] = False  # whether the gains are chosen to lower the loss on the training rows
    reads_links: ClassVar[bool] = False  # whether they depend on what the links do

    centre: bool = Field(
        False,
        description="On an analog link each node subtracts its mean word on the training rows before it sends, and the "
        "receiver adds that back. The mean then takes no power.",
    )

    def check(self, size: int) -> None:
        """Raise InputError if the keys do not suit an ensemble of `size` nodes."""
        for key in type(self).model_fields:
            values = getattr(self, key)
            if isinstance(values, tuple) and len(values) != size:
                raise InputError(f"has {len(values)} entries for {size} nodes; give one for each node", key)

    @property
    def needs_pilot(self) -> bool:
        """Whether the policy needs a pilot run, which measures what the faults do to the words."""
        return False

    @property
    def deaths(self) -> int | None:
        """How many dead nodes the policy plans for `lmmse` to survive; None if it does not plan for `lmmse`."""
        return None

    def usual(self, evidence: Evidence) -> Floats:
        """Gains of about the size that the policy will choose, for use before the links are known."""
        return self.allocate(evidence, LinkModel.gaussian(0 * evidence.noise))

    def allocate(self, evidence: Evidence, links: LinkModel) -> Floats:
        """Choose each node's gain for these links, (nodes,). `evidence.noise` is the noise that arises before the
        links.
        """
        raise NotImplementedError


class BudgetedGains(Gains):
    """A policy that shares out a budget. All such have the same keys, so that `gains.kind` can be swept."""

    constraint: Literal["gain", "power"] = Field(
        "gain",
        description="`gain` limits Σg², as the classification paper does. `power` limits Σg²E[h²], what is sent.",
    )
    budget: Positive | None = Field(
        None, description="The limit; under `power`, in the outputs' unit squared. Default: what gains of 1 use."
    )
    min_gain: NonNegative | tuple[NonNegative, ...] = Field(
        0, description="One number, or one per node. Above 0 it keeps a node on, as a spare."
    )
    max_gain: Positive | tuple[Positive, ...] | None = Field(None, description="One number, or one per node.")
    max_power: Positive | tuple[Positive, ...] | None = Field(
        None, description="A limit on each node's g²E[h²] on the training rows: one number, or one per node."
    )
    intercept: bool = Field(False, description="For `joint` in regression: plan for a combiner with an intercept.")
    calibrate: bool = Field(
        False,
        description="Plan gains, links and bits for the faults too: for the words that they change or "
        " lose, as measured in a pilot run.",
    )
    survive: int | None = Field(
        None,
        ge=0,
        description="For `joint`: plan for `lmmse`, and for the best worst case when any this many nodes die. "
        "Default: plan for `reweighted` or `robust_lr`, with all nodes alive.",
    )

    def check(self, size: int) -> None:
        super().check(size)
        if self.survive is not None and self.survive >= size:
            raise InputError(f"leaves none of the {size} nodes alive; give at most {size - 1}", "survive")
        lowest, highest = self._limits(size)
        if (lowest > highest).any():
            raise InputError("is above max_gain; lower it", "min_gain")
        if self.constraint == "gain":
            self._total(np.ones(size), lowest)

    @property
    def needs_pilot(self) -> bool:
        return self.calibrate

    def usual(self, evidence: Evidence) -> Floats:
        return self._budget(evidence, None).gains(np.ones(evidence.size))

    def budget_over(self, evidence: Evidence, links: LinkModel) -> "Budget":
        """The constraint on the gains over these links."""
        return self._budget(evidence, self._deviations(links))

    def _limits(self, size: int) -> tuple[Floats, Floats]:
        """Each node's lowest and highest gain."""
        return np.zeros(size) + self.min_gain, np.zeros(size) + (self.max_gain or np.inf)

    def _total(self, costs: Floats, lowest: Floats) -> float:
        """The size of the budget. Raises InputError if the lowest gains alone exceed it."""
        total = self.budget or float(costs.sum())
        least = costs @ np.square(lowest)
        if least > total * (1 + 1e-9):
            raise InputError(f"alone uses {least:.4g} of a budget of {total:.4g}; lower it, or raise that", "min_gain")
        return total

    def _budget(self, evidence: Evidence, deviations: Floats | None) -> "Budget":
        """The constraint on the gains, for links whose noise has these standard deviations.

        If `deviations` is None, the links are taken to be such that equal gains are best.
        """
        from noisyvote.theory.gains import Budget

        powers = evidence.sent.var(axis=1) if self.centre else np.square(evidence.sent).mean(axis=1)
        powers = powers * evidence.task_type.words
        costs = powers if self.constraint == "power" else np.ones(evidence.size)
        costs = np.maximum(costs, 1e-12 * (costs.max() or 1))
        lowest, highest = self._limits(evidence.size)
        if self.max_power is not None:
            highest = np.minimum(
                highest, np.sqrt(np.divide(self.max_power, np.maximum(powers, 1e-12 * (powers.max() or 1))))
            )
            if (lowest > highest).any():
                raise InputError("takes a node past max_power; lower it, or raise that", "min_gain")
        if deviations is None:
            deviations = np.sqrt(costs)
        return Budget(deviations, costs, self._total(costs, lowest), lowest, highest)

    def _deviations(self, links: LinkModel) -> Floats | None:
        """The standard deviation of each link's noise, or None if all links are noiseless.

        A noiseless link among noisy ones is given a trace of noise. Otherwise its gain would be 0, and its node off.
        """
        variances = np.diag(links.mean_covariance)
        if links.is_correlated:
            remedy = "describe the links by their variances, or use uniform or given gains"
            raise InputError(f"{self.kind} gains are derived for independent links, and these are correlated; {remedy}")
        if not variances.any():
            return None
        return np.sqrt(np.maximum(variances, 1e-18 * variances.max()))
