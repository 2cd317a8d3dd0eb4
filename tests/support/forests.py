"""Small trees, and their memory images."""

from itertools import product

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from noisyvote_hw.memory import Image
from noisyvote_hw.memory.section import Memory
from noisyvote_hw.programs.coder import FixedCoding
from noisyvote_hw.programs.trees.packing import fit_coding, pack
from noisyvote_hw.programs.trees.tree import Tree


def copied(fitted):
    """A scikit-learn tree, for rows that float32 holds exactly."""
    tree = fitted.tree_
    arrays = tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.value[:, 0, 0]
    return Tree(*map(np.array, arrays))


def stump(threshold):
    """-1 on the left and 1 on the right."""
    left, right = np.array([1, -1, -1]), np.array([2, -1, -1])
    return Tree(np.zeros(3, np.int64), np.array([threshold, 0, 0]), left, right, np.array([0.0, -1, 1]))


def grown(depths, rows=203, features=5):
    """Fitted scikit-learn trees of these depths, and rows of which they saw half."""
    rng = np.random.default_rng(1)
    table = rng.normal(size=(rows, features)).astype(np.float32).astype(float)
    seen = table[: rows // 2]
    trees = [DecisionTreeRegressor(max_depth=depth, random_state=0) for depth in depths]
    return [tree.fit(seen, seen.sum(axis=1) + rng.normal(size=len(seen))) for tree in trees], table


def packed(trees, rows, **keys):
    """One node's image of these trees, and the rows as its inputs."""
    memory = Memory(**keys)
    coding = fit_coding(trees, rows, memory.bits, memory.inputs == "rank")
    return Image.of(pack(trees, coding, rows.shape[1], memory.bits), memory.protection), coding.inputs(rows)


def random_tree(rng, depth, features, top):
    """Any shape up to this depth, with whole thresholds up to `top`. Some of its vertices may be out of reach."""
    levels, left = [0], []
    for level in levels:
        splits = level < depth and rng.random() < 0.75
        left.append(len(levels) if splits else -1)
        levels += [level + 1] * (2 * splits)
    left, size = np.array(left), len(left)
    tests = rng.integers(features, size=size), rng.integers(top + 1, size=size).astype(float)
    return Tree(*tests, left, np.where(left < 0, -1, left + 1), rng.normal(size=size))


def random_image(seed, trees, depth, features, bits):
    """An image of random trees, and every input that it can be given."""
    rng, top = np.random.default_rng(seed), 2**bits - 1
    coding = FixedCoding(np.zeros(features), np.ones(features), top)
    image = Image.of(pack([random_tree(rng, depth, features, top) for _ in range(trees)], coding, features, bits))
    return image, np.array(list(product(range(top + 1), repeat=features)), np.uint32)


def flipped_outputs(image, inputs, patterns):
    """The outputs with each pattern in each word in turn, by a plain walk: (vertices, patterns, rows)."""
    flips = np.eye(len(image.program.words), dtype=np.uint64)[:, None] * patterns.astype(np.uint64)[:, None]
    return np.array([[image.outputs(inputs, image.words ^ flip) for flip in of_word] for of_word in flips])
