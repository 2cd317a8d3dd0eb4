"""The base class of the ensembles of trees that each trial trains."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from noisyvote.datasets import Data, Rows
from noisyvote.models.base import SizeLimit
from noisyvote.models.inputs import made_finite, training_inputs
from noisyvote.models.trained import TrainedKind
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.kind import TreeKind
from noisyvote.tasks import Task
from noisyvote_hw.base import Ints
from noisyvote_hw.programs.coder import InputMap


class TrainedTrees(TrainedKind, TreeKind):
    """Trees that are grown on each trial's training rows."""

    @abstractmethod
    def grow_trees(self, task: Task, rows: Rows, views: Sequence[Ints] | None, rng: np.random.Generator) -> Forest:
        """A forest of `tree_count` trees on finite features. Tree t may read `views[t]`, or with None all of them."""

    def size_limit(self, data: Data) -> SizeLimit | None:
        if any(feature.categories for feature in data.features):  # each category is an input
            return None
        full_tree = 2 ** (self.greatest_depth + 1) - 1
        return SizeLimit(words=self.trees_per_node(data) * full_tree, inputs=2 * data.facts.features)

    def inputs(self, data: Data) -> InputMap:
        return training_inputs(data.features)

    def grow(self, data: Data, rows: Rows, rng: np.random.Generator) -> Forest:
        inputs = self.inputs(data)
        views = None
        if self.features is not None:
            nodes = self.inputs_of_nodes(data)
            views = [nodes[tree % len(nodes)] for tree in range(self.tree_count)]
        rows = replace(rows, features=made_finite(inputs(rows.features)))
        return replace(self.grow_trees(data.task_type, rows, views, rng), inputs=inputs)
