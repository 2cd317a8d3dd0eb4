"""Random trees, on which a device is compared with the reference walk."""

import numpy as np

from noisyvote_hw.base import Ints
from noisyvote_hw.programs.coder import FixedCoding
from noisyvote_hw.programs.trees.category_sets import SetTree
from noisyvote_hw.programs.trees.layout import SET_WORD_AT
from noisyvote_hw.programs.trees.packing import pack
from noisyvote_hw.programs.trees.program import TreeProgram
from noisyvote_hw.programs.trees.tree import Tree


def random_program(
    rng: np.random.Generator, bits: int, features: int, most_words: int, set_words: tuple[int, ...] | None = None
) -> TreeProgram:
    """A program of one to three unbalanced random trees. `set_words` is as in `SetTreeProgram`."""
    if set_words:
        most_words -= 1  # for the word that may have to follow the last
    count = int(rng.integers(1, min(3, most_words) + 1))
    most_branches = (most_words // count - 1) // (2 + max(set_words or (0,)))
    trees = [_random_tree(rng, bits, features, most_branches) for _ in range(count)]
    if set_words:
        trees = [_with_random_sets(rng, tree, bits, features, set_words) for tree in trees]
    codes_as_they_are = FixedCoding(np.zeros(features), np.ones(features), 2**bits - 1)
    return pack(trees, codes_as_they_are, features, bits, set_words)


def random_codes(rng: np.random.Generator, bits: int, set_words: tuple[int, ...], rows: int) -> Ints:
    """Codes of the inputs that are categories, (rows, those inputs)."""
    shape = rows, len(set_words)
    return rng.integers(np.add(set_words, 1), size=shape) << SET_WORD_AT | rng.integers(bits, size=shape)


def _with_random_sets(
    rng: np.random.Generator, tree: Tree, bits: int, features: int, set_words: tuple[int, ...]
) -> SetTree:
    branches = np.flatnonzero((tree.left >= 0) & (tree.feature >= features - len(set_words))).tolist()
    bitmaps = {at: rng.random(bits * (1 + set_words[tree.feature[at] - features])) < 0.5 for at in branches}
    return SetTree(tree.feature, tree.threshold, tree.left, tree.right, tree.value, bitmaps)


def _random_tree(rng: np.random.Generator, bits: int, features: int, most_branches: int) -> Tree:
    size = 2 * int(rng.integers(most_branches // 2, most_branches + 1)) + 1
    left = np.full(size, -1)
    leaves = [0]
    for child in range(1, size, 2):
        left[leaves.pop(rng.integers(len(leaves)))] = child
        leaves += [child, child + 1]
    feature = rng.integers(features, size=size)
    threshold = rng.integers(2**bits, size=size).astype(float)
    return Tree(feature, threshold, left, np.where(left < 0, -1, left + 1), rng.uniform(-1, 1, size))
