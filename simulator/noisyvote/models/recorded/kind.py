"""Node outputs that were recorded elsewhere."""

from typing import Self

import numpy as np

from noisyvote.datasets import Data, Rows
from noisyvote.models.base import EnsembleKind
from noisyvote.models.ensemble import Ensemble
from noisyvote.tasks import Task
from noisyvote.tasks.base import relative_balanced_error
from noisyvote.wording import Message
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError

_SAMPLE_ROWS = 2000
_NO_BETTER = 0.9  # an error above this share of a constant's suggests that the columns are out of order


class RecordedEnsemble(Ensemble):
    """The ensemble whose node outputs are the features."""

    @classmethod
    def of(cls, task: Task) -> Self:
        """Scores are summed, and predictions are averaged."""
        return cls(task=task, averaged=not task.has_classes)

    def outputs(self, features: Floats) -> Floats:
        rows, columns = features.shape
        return np.ascontiguousarray(features.T).reshape(columns // self.task.words, self.task.words * rows)


class Recorded(EnsembleKind):
    """Each feature column already is one node's output. Its own rule is the sign of the sum, or the mean.

    With K > 2 classes each node has K columns in a row, in the order of the sorted labels; the largest sum decides.
    """

    kind: str = "recorded"
    is_trained = False
    way_to_fewer_nodes = "`drop` some of the data's columns"

    @property
    def is_random(self) -> bool:
        return False

    def check(self, data: Data) -> None:
        classes = data.task_type.words
        if data.facts.features % classes:
            cause = f"each node needs a column for each of {classes} classes, and the data have {data.facts.features}"
            remedy = "`drop` the other columns, check the target's labels, or name one class as `data.positive`"
            raise InputError(f"{cause}; {remedy}")
        super().check(data)
        for name, feature in zip(data.feature_names, data.features, strict=True):
            if feature.categories is not None:
                raise InputError(f"'{name}' holds categories, and a recorded output is a number; `drop` that column")
            if feature.has_gaps:
                remedy = "say `data.gaps: drop`, and lose words with an `erasure` or `measured` channel"
                raise InputError(f"'{name}' has gaps, and a recorded node has an output on every row; {remedy}")

    def cautions(self, data: Data) -> list[Message]:
        classes = data.task_type.words
        if classes == 1:
            return []
        rows = data.sample(_SAMPLE_ROWS)
        ensemble = RecordedEnsemble.of(data.task_type)
        decisions = ensemble.results(ensemble.outputs(rows.features))
        error = np.mean(decisions != rows.targets)
        if relative_balanced_error(decisions, rows.targets) < _NO_BETTER:
            return []
        if error < _NO_BETTER * (data.task_type.trivial_error(rows.targets, rows.targets) or 0):
            return []
        return [Message.of("model.recorded_outputs_wrong", nodes=self.node_count(data), classes=classes, error=error)]

    def node_count(self, data: Data) -> int:
        return data.facts.features // data.task_type.words

    def train(self, data: Data, rows: Rows, rng: np.random.Generator) -> Ensemble:
        return RecordedEnsemble.of(data.task_type)
