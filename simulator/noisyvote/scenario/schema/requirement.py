"""An item of the scenario's `requirements` list."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from noisyvote.scenario.schema.metrics import METRICS
from noisyvote_hw.base import NonNegative, Section
from noisyvote_hw.errors import InputError, suggest


class Requirement(Section):
    """A limit on a metric. It passes only if the whole 95% interval keeps to it, and is judged at every point."""

    combiner: str | None = Field(None, description="A combiner's label. Default: each combiner that has the metric.")
    metric: str = Field(description="One of the metrics.")
    at_most: NonNegative | None = Field(
        None, description="The highest value allowed, in the metric's unit. Or give `at_least`."
    )
    at_least: NonNegative | None = Field(None, description="The lowest value allowed, in the metric's unit.")
    over: Literal["field", "rows"] = Field(
        "field",
        description="`field` judges it for new rows from the same source. `rows` says that the evaluation rows are all "
        "that there are.",
    )

    @field_validator("metric")
    @classmethod
    def _known_metric(cls, name: str) -> str:
        known = [key for key, metric in METRICS.items() if metric.can_be_required]
        if name not in known:
            raise InputError(f"'{name}' is not a metric that can be required; {suggest(name, known)}")
        return name

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if (self.at_most is None) == (self.at_least is None):
            raise InputError("needs exactly one of at_most and at_least")
        if METRICS[self.metric].is_rate and self.limit > 1:
            key = "at_least" if self.at_most is None else "at_most"
            in_fit = f"fit_{self.metric}"
            otherwise = f", or require {in_fit} for a limit in FIT" if in_fit in METRICS else ""
            raise InputError(f"{self.metric} is a share from 0 to 1; write 5% as 0.05{otherwise}", key)
        return self

    @property
    def limit(self) -> float:
        return self.at_most or self.at_least or 0

    def __str__(self) -> str:
        sign = "≥" if self.at_most is None else "≤"
        scope = " on these rows" if self.over == "rows" else ""
        return f"{self.metric} {sign} {self.limit:g}{scope}"
