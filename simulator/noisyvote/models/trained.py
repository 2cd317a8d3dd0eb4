"""The base class of the built-in ensembles, which each trial trains."""

from typing import Annotated

import numpy as np
from pydantic import Field

from noisyvote.datasets import Data
from noisyvote.datasets.section import ColumnKey
from noisyvote.models.base import ProgramKind
from noisyvote.models.inputs import training_inputs
from noisyvote_hw.base import Ints
from noisyvote_hw.errors import InputError, under


class TrainedKind(ProgramKind):
    """An ensemble that is trained on each trial's training rows, and whose nodes may read only some features."""

    features: tuple[Annotated[tuple[ColumnKey, ...], Field(min_length=1)], ...] | None = Field(
        None,
        description="One list for each node: the columns that it reads, by name or by index in the table. "
        "Default: every node reads all.",
    )

    def check(self, data: Data) -> None:
        super().check(data)
        if self.features is not None and len(self.features) != self.node_count(data):
            lists = len(self.features)
            keys = " or ".join(f"`{key}: {lists}`" for key in ("size", "nodes") if key in type(self).model_fields)
            cause = f"has {lists} lists for {self.node_count(data)} nodes"
            raise InputError(f"{cause}; give one for each, or say {keys}", "features")
        self.columns_of_nodes(data)
        training_inputs(data.features)

    def columns_of_nodes(self, data: Data) -> list[Ints]:
        """The indices of the features that each node reads."""
        if self.features is None:
            return [np.arange(data.facts.features)] * self.node_count(data)
        with under("features"):
            return [np.unique([data.feature_index(key) for key in keys]) for keys in self.features]

    def inputs_of_nodes(self, data: Data) -> list[Ints]:
        """Which of the `training_inputs` each node reads."""
        sources = [derived.column for derived in training_inputs(data.features).listed(data.facts.features)]
        return [np.flatnonzero(np.isin(sources, columns)) for columns in self.columns_of_nodes(data)]
