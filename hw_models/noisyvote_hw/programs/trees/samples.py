"""Random trees, on which a device is compared with the reference walk."""

import numpy as np

from noisyvote_hw.programs.coder import FixedCoding
from noisyvote_hw.programs.trees.packing import pack
from noisyvote_hw.programs.trees.program import TreeProgram
from noisyvote_hw.programs.trees.tree import Tree


def random_program(rng: np.random.Generator, bits: int, features: int, most_words: int) -> TreeProgram:
    """A program of one to three unbalanced random trees."""
    count = int(rng.integers(1, min(3, most_words) + 1))
    trees = [_random_tree(rng, bits, features, (most_words // count - 1) // 2) for _ in range(count)]
    codes_as_they_are = FixedCoding(np.zeros(features), np.ones(features), 2**bits - 1)
    return pack(trees, codes_as_they_are, features, bits)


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
