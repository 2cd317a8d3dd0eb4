"""The base class of combiners, which describe how the received words become one decision or prediction."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from pydantic import Field, field_validator, model_validator

from noisyvote.combiners.evidence import Evidence
from noisyvote.combiners.fixed_point.section import FixedPoint
from noisyvote.combiners.rule import LinearRule, Rule
from noisyvote.tasks import Centres, TaskName
from noisyvote_hw.base import Floats, Labelled, Singles
from noisyvote_hw.errors import InputError


class Combiner(Labelled):
    """The base class of combiners. For a plug-in, define `combine` in plain NumPy; built-in kinds override `fit`.

    Parameters
    ----------
    kind : str
        The name by which a scenario picks it; for a plug-in, "module:Class".
    label : str or None
        Its name in paths and results. The default is its kind.

    Examples
    --------
    >>> class Largest(Combiner):
    ...     def combine(self, words, evidence):
    ...         return np.nanmax(words, axis=0)
    >>> Largest(kind="mine:Largest").combine(np.array([[1.0, np.nan], [0.0, 2.0]]), None).tolist()
    [1.0, 2.0]
    """

    package: ClassVar[str] = "noisyvote.combiners"
    task: ClassVar[TaskName | None] = None  # the only task that it serves; None for any
    improves_on: ClassVar[str | None] = None  # the kind that it is compared with: its twin that ignores the noise
    is_linear: ClassVar[bool] = False  # whether it is known, before it is fitted, to be a weighted sum
    uses_fades: ClassVar[bool] = False  # whether it is a weighted sum whose weights follow the fades and losses
    persistence: ClassVar[float] = 0  # for about how many inferences it remembers
    is_told_faults: ClassVar[bool] = False  # whether words that a fault changed reach it as lost
    detects_faults: ClassVar[bool] = False  # whether it drops suspect words, so that its detections are scored
    is_order_statistic: ClassVar[bool] = False  # whether it is known to be a vote or a trimmed mean
    needs_separate_links: ClassVar[bool] = False  # whether it needs each node's word, which a shared medium hides

    fixed_point: FixedPoint | Literal[False] | None = Field(
        None,
        description="Run it in the integer arithmetic of the exported code: `true`, or the widths. For the linear "
        "combiners, `majority`, `median` and `trimmed_mean`. `false` is floating point. Default: fixed point where "
        "the design can be exported, which takes `memory`.",
    )

    @field_validator("fixed_point", mode="before")
    @classmethod
    def _widths(cls, given: Any) -> Any:
        """Read `true` as the default widths."""
        return given if given is None or given is False else FixedPoint.model_validate({} if given is True else given)

    @model_validator(mode="after")
    def _has_the_form_asked_for(self) -> Self:
        if self.fixed_point:
            self.check_fixed_point("fixed_point")
        return self

    def widths(self, is_buildable: bool) -> FixedPoint | None:
        """The widths at which it runs in fixed point, or None if it runs in floating point.

        On hardware that can be built, fixed point is the default of the built-in kinds that have such a form.
        """
        has_form = (self.is_linear or self.is_order_statistic) and not self.is_plug_in
        if self.fixed_point is None and is_buildable and has_form:
            return FixedPoint()
        return self.fixed_point or None

    def check_fixed_point(self, *place: str) -> None:
        """Raise InputError unless this combiner has a fixed-point form, which exporting needs too."""
        if not (self.is_linear or self.is_order_statistic):
            kinds = Combiner.kinds().items()
            usable = ", ".join(name for name, kind in kinds if kind.is_linear or kind.is_order_statistic)
            cause = f"{self.kind} has no form in fixed point, and so cannot be exported"
            raise InputError(f"{cause}; use one of: {usable}", *place)

    def check(self, task: TaskName, size: int) -> None:
        """Raise InputError if this combiner does not support this task with `size` nodes."""
        if self.task not in (None, task):
            usable = ", ".join(name for name, kind in Combiner.kinds().items() if kind.task in (None, task))
            raise InputError(f"{self.kind} is for {self.task}, and the data's task is {task}; use one of: {usable}")

    @property
    def needs_pilot(self) -> bool:
        """Whether this combiner is fitted to a pilot run with the faults on."""
        return False

    def fit(self, evidence: Evidence) -> Rule:
        """The rule that this combiner becomes on these training rows."""
        return _PlugIn(self, evidence)

    def combine(self, words: Floats, evidence: Evidence) -> Floats:
        """Combine the received words of a run of inferences.

        Parameters
        ----------
        words : ndarray of shape (nodes, inferences)
            A lost word is NaN. No column is all lost.
        evidence : Evidence
            The training rows and the covariance of the noise.

        Returns
        -------
        ndarray of shape (inferences,)
            The predictions, or scores whose signs are the decisions. NaN leaves an inference unanswered. With more
            than two classes it is called with each class's words, and the largest score decides.
        """
        raise InputError(f"{type(self).__name__} needs a method combine(self, words, evidence)")


class FittedCombiner(Combiner):
    """A combiner that learns from the training rows."""

    calibrate: bool = Field(
        False,
        description="Fit to moments measured in a pilot run with the faults on, and not to the declared noise. "
        "The papers know only the noise.",
    )

    @property
    def needs_pilot(self) -> bool:
        return self.calibrate


def robust_rule(evidence: Evidence, intercept: bool = False) -> LinearRule:
    """Fit the task's best linear rule under noise: `reweighted`, or `robust_lr` with or without an intercept."""
    kind = Combiner.kinds()[evidence.task_type.robust_combiner]
    keys = {"intercept": intercept} if "intercept" in kind.model_fields else {}
    return cast(LinearRule, kind.model_validate(keys).fit(evidence))


@dataclass(eq=False)
class _PlugIn(Rule):
    """The rule that calls a plug-in's `combine`, in float64 and without the centres."""

    combiner: Combiner
    evidence: Evidence

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        results = np.full(words.shape[1], np.nan, np.float32)
        answered = ~np.isnan(words).all(axis=0)
        if answered.any():
            try:
                found = self.combiner.combine(words[:, answered].astype(float) + centres.word, self.evidence)
                results[answered] = np.reshape(found, answered.sum()) - centres.result
            except Exception as error:
                failure = f"the plug-in {self.combiner.kind} failed ({type(error).__name__}: {error})"
                raise InputError(f"{failure}; combine must return one number for each column of words") from error
        return results
