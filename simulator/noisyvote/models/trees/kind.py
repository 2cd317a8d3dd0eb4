"""The base class of the kinds of ensemble that are made of trees."""

import math
from abc import abstractmethod

import numpy as np
from pydantic import Field

from noisyvote.datasets import Data, Rows
from noisyvote.models.base import ProgramKind, UsualSize
from noisyvote.models.ensemble import Ensemble
from noisyvote.models.trees.ensemble import is_compacted
from noisyvote.models.trees.forest import Forest
from noisyvote_hw.base import MAX_NODES
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Memory
from noisyvote_hw.programs.base import Operations, Program
from noisyvote_hw.programs.coder import InputMap
from noisyvote_hw.programs.trees.program import TreeProgram

MAX_TREES = 100_000


class TreeKind(ProgramKind):
    """An ensemble of trees, which are shared out among the nodes."""

    way_to_fewer_nodes = "share the trees among fewer with `nodes`"

    nodes: int | None = Field(
        None, ge=1, le=MAX_NODES, description="How many nodes the trees are dealt to, in turn. Default: one a tree."
    )

    @property
    @abstractmethod
    def tree_count(self) -> int:
        """How many trees there are; with more than two classes, how many rounds of one tree for each class."""

    @property
    @abstractmethod
    def greatest_depth(self) -> int:
        """A depth that none of its trees passes."""

    @abstractmethod
    def grow(self, data: Data, rows: Rows, rng: np.random.Generator) -> Forest:
        """A forest of exactly `tree_count` rounds."""

    @abstractmethod
    def inputs(self, data: Data) -> InputMap:
        """What the trees that it grows read."""

    @property
    def usual_depth(self) -> int:
        """About how deep its trees are."""
        return self.greatest_depth

    def check(self, data: Data) -> None:
        if self.node_count(data) > self.tree_count:
            what = "trees" if data.task_type.words == 1 else "rounds of trees"
            raise InputError(f"{self.tree_count} {what} cannot fill {self.nodes} nodes; ask for fewer nodes", "nodes")
        super().check(data)

    def node_count(self, data: Data) -> int:
        return self.nodes or self.tree_count

    def trees_per_node(self, data: Data) -> int:
        """The most trees that a node has for each class."""
        return math.ceil(self.tree_count / self.node_count(data))

    def train(self, data: Data, rows: Rows, rng: np.random.Generator) -> Ensemble:
        return self.grow(data, rows, rng).deal(self.node_count(data))

    @property
    def program_type(self) -> type[Program] | None:
        return TreeProgram

    def most_operations(self, data: Data, memory: Memory | None) -> Operations:
        trees = self.trees_per_node(data)
        branches = trees * self.greatest_depth
        has_categories = any(feature.categories for feature in data.features)
        if memory and has_categories and is_compacted(len(self.inputs(data).inputs), memory):
            return Operations(comparisons=2 * branches, additions=trees)  # each may read a set word too
        return Operations(comparisons=branches, additions=trees)

    def usual_size(self, data: Data) -> UsualSize:
        """A tree is taken to be full, unless the rows run out: it then has about three in a leaf, and is unbalanced."""
        leaves = min(2**self.usual_depth, max(data.facts.rows / 3, 2))
        branches_on_path = min(self.usual_depth, 1.4 * math.log2(leaves))
        return UsualSize(self.tree_count * data.task_type.words, 2 * leaves - 1, branches_on_path + 1)
