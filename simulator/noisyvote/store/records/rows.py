"""What a verdict needs to know of the rows, beyond their number."""

from typing import Self

from pydantic import Field

from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.records.trial import Record
from noisyvote.wording import Message


class RowsRecord(Record):
    """How far the evaluation rows stand for new ones. A mapping has a value for each metric of one class."""

    subjects_per_row: dict[str, float] = Field(default_factory=dict)  # as in the plan
    learnt_share: float = 0  # of the test rows: those that repeat a row that the model learnt from
    learnt_shares: dict[str, float] = Field(default_factory=dict)
    dropped_share: float = 0  # of all rows: those that lack a feature, and were dropped without the user's word
    dropped_shares: dict[str, float] = Field(default_factory=dict)
    dropped_mse: float = 0  # on those rows, of predicting the mean
    has_ranges: bool = False  # whether the design refuses the rows outside `data.ranges`
    assumptions: tuple[Message, ...] = ()

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        data = scenario.data
        learnt, dropped = data.hold_out.repeats_of_training_rows, data.dropped_unasked
        if scenario.ensemble.has_learnt_from(data):
            learnt = learnt._replace(overall=1, by_class=dict.fromkeys(learnt.by_class, 1))
        return cls(
            subjects_per_row=data.hold_out.independence.by_class,
            learnt_share=learnt.overall,
            learnt_shares=learnt.by_class,
            dropped_share=dropped.overall,
            dropped_shares=dropped.by_class,
            dropped_mse=data.dropped_mse,
            has_ranges=bool(data.ranges),
            assumptions=(*data.assumptions, *scenario.ensemble.assumptions),
        )
