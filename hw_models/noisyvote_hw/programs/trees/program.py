"""The program that sums decision trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from noisyvote_hw.base import Bits, Flags, Floats, Ints
from noisyvote_hw.programs.base import ChangedSums, Counts, FieldIndices, FlipBounds, Inputs, Operations, Program
from noisyvote_hw.programs.paths import PathSearch, SplitLevels
from noisyvote_hw.programs.trees import walk
from noisyvote_hw.programs.trees.layout import (
    FEATURE_AT,
    LEAF_AT,
    POINTER_AT,
    SET_WORD_AT,
    feature_of,
    is_leaf,
    is_set_word,
    pointer_of,
    value_of,
)
from noisyvote_hw.programs.trees.masking import Subtrees
from noisyvote_hw.programs.trees.paths import LeafSearch
from noisyvote_hw.programs.trees.rewalk import IntactTrees, rewalk, rewalk_spans

_SOURCES = Path(__file__).with_name("sources")


@dataclass(frozen=True, eq=False)
class TreeProgram(Program):
    """Trees that lie end to end, a word for each vertex. `walk.py` defines how they are run. A tree is a block."""

    family = "trees"
    field_names: ClassVar[tuple[str, ...]] = "threshold", "leaf_value", "feature", "pointer", "leaf_flag"
    way_to_shrink = "use fewer or shallower trees"
    way_to_fewer_inputs = "or, if its trees split by sets of categories, say `memory.categories: bitmaps`"
    block_name = "trees"
    path_name = "leaves"
    c_files = _SOURCES / "walk.c", _SOURCES / "walk.h"
    verilog_files = (_SOURCES / "walker.v",)

    trees: int
    depth: int  # of the deepest tree

    @property
    def _numbers(self) -> int:
        return self.features - self.category_inputs

    @property
    def feature_bits(self) -> int:
        return (self.features - 1).bit_length()

    @property
    def pointer_bits(self) -> int:
        return (len(self.words) - 1).bit_length()

    @property
    def positions(self) -> tuple[int, ...]:
        slots = [(0, self.value_bits), (FEATURE_AT, self.feature_bits), (POINTER_AT, self.pointer_bits), (LEAF_AT, 1)]
        return tuple(first + bit for first, width in slots for bit in range(width))

    @cached_property
    def fields(self) -> FieldIndices:
        return self._vertex_fields()

    def _vertex_fields(self) -> FieldIndices:
        others = ["feature"] * self.feature_bits + ["pointer"] * self.pointer_bits + ["leaf_flag"]
        of_branch, of_leaf = (
            [self.field_names.index(name) for name in [value] * self.value_bits + others]
            for value in ("threshold", "leaf_value")
        )
        return np.array([of_branch, of_leaf], np.uint8)[self.words >> LEAF_AT]

    def run(self, inputs: Inputs, words: Bits, broken: Flags) -> Floats:
        return walk.sums(self._tables(words, broken), inputs, self.trees, self.depth)

    def reads(self, inputs: Inputs, words: Bits, broken: Flags) -> Flags:
        return walk.visits(self._tables(words, broken), inputs, self.trees, self.depth)[: len(words)]

    def operations(self, inputs: Inputs) -> Operations:
        tables = self._tables(self.words, np.zeros(len(self.words), bool))
        return Operations(comparisons=walk.branches(tables, inputs, self.trees, self.depth), additions=self.trees)

    def _tables(self, words: Bits, broken: Flags) -> walk.Tables:
        return walk.decode(
            words, broken, self.value_bits, self.feature_bits, self.pointer_bits, self._numbers, self.features
        )

    @property
    def sum_limit(self) -> int:
        return self.trees << (self.value_bits - 1)

    @property
    def sum_range(self) -> tuple[int, int]:
        return self._subtrees.sum_range

    @property
    def rounding_limit(self) -> float:
        """Half a step for each leaf, and a little for the rounding of the exact sum."""
        return self.trees * 0.501

    @property
    def block_count(self) -> int:
        return self.trees

    @property
    def block_starts(self) -> Ints:
        return self._intact.roots

    @property
    def reads_per_block(self) -> int:
        return self.depth + 1

    def flip_effects(
        self, blocks: range, patterns: Ints, inputs: Inputs, groups: Ints, flags: Counts
    ) -> Iterator[tuple[ChangedSums, float]]:
        return rewalk(self._intact, blocks, patterns, inputs, groups, flags)

    def joint_flip_effects(
        self, spans: Ints, patterns: Ints, inputs: Inputs, groups: Ints, flags: Counts
    ) -> Iterator[tuple[ChangedSums, float]]:
        return rewalk_spans(self._intact, spans, patterns, inputs, groups, flags)

    def flip_bounds(self, blocks: range, patterns: Ints) -> FlipBounds:
        return self._subtrees.bounds(self.addresses(blocks), patterns)

    def joint_flip_bounds(self, spans: Ints, patterns: Ints) -> FlipBounds:
        return self._subtrees.joint_bounds(spans, patterns, super().joint_flip_bounds(spans, patterns))

    @cached_property
    def _intact(self) -> IntactTrees:
        intact = IntactTrees.of(self.words, self.value_bits, self._numbers, self.depth)
        assert len(intact.roots) == self.trees + 1
        return intact

    @cached_property
    def _subtrees(self) -> Subtrees:
        return Subtrees(self._intact)

    def test_codes(self) -> tuple[Ints, Ints]:
        """The input and the threshold of each branch that has one."""
        words = self._intact.words
        branches = words[~is_leaf(words) & ~is_set_word(words) & (feature_of(words) < self._numbers)]
        return feature_of(branches), value_of(branches)

    def path_search(self, split: SplitLevels) -> PathSearch:
        return LeafSearch(self._intact, split, {})

    def c_initialiser(self, cells: str, protections: tuple[str, ...], stored_bits: tuple[int, ...]) -> list[int | str]:
        shape = self.features, self.category_inputs, len(self.words), self.trees, self.depth
        widths = self.value_bits, self.feature_bits, self.pointer_bits
        return [cells, *shape, *widths, f"NOISYVOTE_{protections[0].upper()}", *stored_bits]

    def verilog_parameters(self) -> dict[str, int]:
        return {"IMAGE_LAST_VERTEX": len(self.words) - 1, "IMAGE_LAST_TREE": self.trees - 1, "IMAGE_DEPTH": self.depth}

    def definition(self) -> tuple[int, int, int]:
        return len(self.words), self.trees, self.depth


@dataclass(frozen=True, eq=False)
class SetTreeProgram(TreeProgram):
    """Trees that hold their sets of categories as bitmaps. `layout.py` says where those lie."""

    field_names = *TreeProgram.field_names, "category_set", "padding"

    set_words: tuple[int, ...]  # for each input that is a category, how many set words a branch on it has

    @property
    def category_inputs(self) -> int:
        return len(self.set_words)

    @property
    def code_bits(self) -> int:
        return max(self.value_bits, SET_WORD_AT + max(self.set_words, default=0).bit_length())

    @cached_property
    def _tests_a_set(self) -> Flags:
        words = self._intact.words
        return ~is_leaf(words) & ~is_set_word(words) & (feature_of(words) >= self._numbers)

    @cached_property
    def fields(self) -> FieldIndices:
        fields, at_set_word = self._vertex_fields(), is_set_word(self._intact.words)
        fields[at_set_word | self._tests_a_set, : self.value_bits] = self.field_names.index("category_set")
        fields[at_set_word, self.value_bits :] = self.field_names.index("padding")
        return fields

    @property
    def reads_per_block(self) -> int:
        return 2 * self.depth + 1 if any(self.set_words) else self.depth + 1

    def flip_effects(
        self, blocks: range, patterns: Ints, inputs: Inputs, groups: Ints, flags: Counts
    ) -> Iterator[tuple[ChangedSums, float]]:
        """Each word is a span of its own, as the faster `rewalk` knows only thresholds."""
        return Program.flip_effects(self, blocks, patterns, inputs, groups, flags)

    @cached_property
    def _subtrees(self) -> Subtrees:
        return Subtrees(self._intact, self.set_words)

    def path_search(self, split: SplitLevels) -> PathSearch:
        branches = np.flatnonzero(self._tests_a_set).tolist()
        return LeafSearch(self._intact, split, {branch: self._members(branch) for branch in branches})

    def _members(self, branch: int) -> frozenset[int]:
        """The codes that go right at a branch that tests a set."""
        words = self._intact.words
        first = pointer_of(words[branch]) + 2
        count = self.set_words[feature_of(words[branch]) - self._numbers]
        bitmap = value_of(np.append(words[branch], words[first : first + count]))
        word, bit = np.nonzero(bitmap[:, None] >> np.arange(self.value_bits) & 1)
        return frozenset((word << SET_WORD_AT | bit).tolist())
