"""An ensemble whose nodes each sum some trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np

from noisyvote.models.ensemble import ProgramEnsemble
from noisyvote_hw.base import Floats, stacked
from noisyvote_hw.memory import Memory
from noisyvote_hw.programs.base import Operations, Program
from noisyvote_hw.programs.coder import Coding
from noisyvote_hw.programs.trees.cuts import coded
from noisyvote_hw.programs.trees.packing import pack
from noisyvote_hw.programs.trees.tree import Tree
from noisyvote_hw.progress import steps


@dataclass(frozen=True, eq=False, kw_only=True)
class TreeEnsemble(ProgramEnsemble):
    """Trees that have been dealt to nodes. A classifier's base score is shared among the leaves."""

    members: tuple[tuple[Tree, ...], ...]  # the trees that each program sums

    def outputs(self, features: Floats) -> Floats:
        words = self.task.words
        rows = len(features)
        nodes = len(self.members) // words
        inputs = self.inputs(features)
        zeros = np.zeros(rows)
        by_node = [member for node in range(nodes) for member in self.members[node::nodes]]
        sums = (sum((tree.predict(inputs) for tree in member), zeros) for member in steps(by_node))
        return stacked(sums, len(by_node), rows).reshape(nodes, words * rows)

    def programs(self, training: Floats, ranges: Floats, memory: Memory) -> tuple[Coding, list[Program]]:
        every_tree = [tree for member in self.members for tree in member]
        by_rank = memory.inputs == "rank"
        coding, moved = coded(every_tree, training, ranges, memory.bits, by_rank, self.inputs.unbounded)
        in_turn = iter(moved)
        members = [list(islice(in_turn, len(member))) for member in self.members]
        return coding, [pack(trees, coding, training.shape[1], memory.bits) for trees in steps(members)]

    def word_counts(self) -> list[int]:
        return [sum(len(level) for tree in trees for level in tree.levels()) for trees in self.members]

    def operations(self, features: Floats) -> Iterator[Operations]:
        inputs = self.inputs(features)
        for trees in self.members:
            branches = reduce(np.add, (tree.branches(inputs) for tree in trees))
            yield Operations(comparisons=branches, additions=len(trees))

    def way_to_spread(self, node: int) -> str:
        return "share the trees among more nodes" if len(self.members[node]) > 1 else ""
