"""The base class of the ensembles of trees that each trial trains."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from noisyvote.datasets import Data, Rows
from noisyvote.datasets.section import ColumnKey
from noisyvote.models.base import SizeLimit
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.inputs import made_finite, training_inputs
from noisyvote.models.trees.kind import TreeKind
from noisyvote.tasks import Task
from noisyvote_hw.base import Ints
from noisyvote_hw.errors import InputError, under


class TrainedTrees(TreeKind):
    """Trees that are grown on each trial's training rows."""

    features: tuple[Annotated[tuple[ColumnKey, ...], Field(min_length=1)], ...] | None = Field(
        None,
        description="One list for each node: the columns that it reads, by name or by index in the table. "
        "Default: every node reads all.",
    )

    @abstractmethod
    def grow_trees(self, task: Task, rows: Rows, views: Sequence[Ints] | None, rng: np.random.Generator) -> Forest:
        """A forest of `tree_count` trees on finite features. Tree t may read `views[t]`, or with None all of them."""

    def check(self, data: Data) -> None:
        super().check(data)
        if self.features is not None and len(self.features) != self.node_count(data):
            lists = len(self.features)
            remedy = f"give one for each, or say `size: {lists}` or `nodes: {lists}`"
            raise InputError(f"has {lists} lists for {self.node_count(data)} nodes; {remedy}", "features")
        self.columns_of_nodes(data)
        training_inputs(data.features)

    def size_limit(self, data: Data) -> SizeLimit | None:
        if data.categorical:  # each category is an input
            return None
        full_tree = 2 ** (self.greatest_depth + 1) - 1
        return SizeLimit(words=self.trees_per_node(data) * full_tree, inputs=2 * data.facts.features)

    def columns_of_nodes(self, data: Data) -> list[Ints]:
        """The indices of the features that each node reads."""
        if self.features is None:
            return [np.arange(data.facts.features)] * self.node_count(data)
        with under("features"):
            return [np.unique([data.feature_index(key) for key in keys]) for keys in self.features]

    def grow(self, data: Data, rows: Rows, rng: np.random.Generator) -> Forest:
        inputs = training_inputs(data.features)
        views = None
        if self.features is not None:
            sources = [derived.column for derived in inputs.inputs] or range(data.facts.features)
            nodes = [np.flatnonzero(np.isin(sources, columns)) for columns in self.columns_of_nodes(data)]
            views = [nodes[tree % len(nodes)] for tree in range(self.tree_count)]
        rows = replace(rows, features=made_finite(inputs(rows.features)))
        return replace(self.grow_trees(data.task_type, rows, views, rng), inputs=inputs)
