"""An ensemble whose nodes each sum some trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice, repeat

import numpy as np

from noisyvote.models.ensemble import ProgramEnsemble
from noisyvote_hw.base import Floats, stacked
from noisyvote_hw.memory import Memory
from noisyvote_hw.programs.base import Operations, Program
from noisyvote_hw.programs.coder import Coding, InputMap
from noisyvote_hw.programs.trees.category_sets import compacted, set_words_of
from noisyvote_hw.programs.trees.cuts import coded
from noisyvote_hw.programs.trees.layout import FEATURE_BITS
from noisyvote_hw.programs.trees.packing import pack
from noisyvote_hw.programs.trees.tree import Tree
from noisyvote_hw.progress import steps

_INPUTS_PER_COLUMN = 32  # up to which all inputs are worked out at once


def is_compacted(inputs: int, memory: Memory) -> bool:
    """Whether trees with so many inputs, counting one for each set of categories, are stored as by `compacted`."""
    return inputs > 2**FEATURE_BITS or memory.categories == "bitmaps"


@dataclass(frozen=True, eq=False, kw_only=True)
class TreeEnsemble(ProgramEnsemble):
    """Trees that have been dealt to nodes. A classifier's base score is shared among the leaves."""

    members: tuple[tuple[Tree, ...], ...]  # the trees that each program sums
    has_bitmaps: bool = False  # whether it is in the form that is only packed, as `as_stored` may give it

    def outputs(self, features: Floats) -> Floats:
        words = self.task.words
        rows = len(features)
        nodes = len(self.members) // words
        by_node = [member for node in range(nodes) for member in self.members[node::nodes]]
        leaves = (tree.predict(inputs) for tree, inputs in self._with_inputs(by_node, features))
        sums = (sum(islice(leaves, len(member)), np.zeros(rows)) for member in steps(by_node))
        return stacked(sums, len(by_node), rows).reshape(nodes, words * rows)

    def _with_inputs(self, members: Sequence[Sequence[Tree]], features: Floats) -> Iterator[tuple[Tree, Floats]]:
        """Each tree, with inputs for it on these rows. Where there are very many, each tree gets only its own."""
        trees = (tree for member in members for tree in member)
        if len(self.inputs.inputs) <= _INPUTS_PER_COLUMN * features.shape[1]:
            yield from zip(trees, repeat(self.inputs(features)))
            return
        by_column = np.asfortranarray(features)
        for tree in trees:
            read, places = np.unique(tree.feature, return_inverse=True)
            own = InputMap(tuple(self.inputs.inputs[at] for at in read.tolist()))
            yield replace(tree, feature=places), own(by_column)

    def as_stored(self, memory: Memory, features: int) -> ProgramEnsemble:
        inputs = self.inputs.listed(features)
        if not is_compacted(len(inputs), memory):
            return self
        trees, read = compacted([tree for member in self.members for tree in member], inputs, memory.bits)
        has_bitmaps = any(derived.categories is not None for derived in inputs)
        return replace(self, members=self._dealt(trees), inputs=read, has_bitmaps=has_bitmaps)

    def programs(self, training: Floats, ranges: Floats, memory: Memory) -> tuple[Coding, list[Program]]:
        every_tree = [tree for member in self.members for tree in member]
        by_rank = memory.inputs == "rank"
        coding, moved = coded(every_tree, training, ranges, memory.bits, by_rank, self.inputs.unbounded)
        set_words = set_words_of(self.inputs) if self.has_bitmaps else None
        members = steps(self._dealt(moved))
        return coding, [pack(trees, coding, training.shape[1], memory.bits, set_words) for trees in members]

    def _dealt(self, trees: Sequence[Tree]) -> tuple[tuple[Tree, ...], ...]:
        """These trees in the place of its own, which they follow in order."""
        in_turn = iter(trees)
        return tuple(tuple(islice(in_turn, len(member))) for member in self.members)

    def word_counts(self) -> list[int]:
        return [sum(len(level) for tree in trees for level in tree.levels()) for trees in self.members]

    def operations(self, features: Floats) -> Iterator[Operations]:
        branches = (tree.branches(inputs) for tree, inputs in self._with_inputs(self.members, features))
        for trees in self.members:
            yield Operations(comparisons=reduce(np.add, islice(branches, len(trees))), additions=len(trees))

    def way_to_spread(self, node: int) -> str:
        return "share the trees among more nodes" if len(self.members[node]) > 1 else ""
