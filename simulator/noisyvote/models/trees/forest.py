"""Trees and the rule that joins them, before they are dealt to nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from noisyvote.models.trees.ensemble import TreeEnsemble
from noisyvote.tasks import BINARY, Multiclass, Task
from noisyvote.tasks.link_functions import LinkFunction
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.programs.coder import InputMap
from noisyvote_hw.programs.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class Forest:
    """A list of trees whose score is `base` plus the mean or the sum of the trees. Two classes go by its sign.

    With K > 2 classes the trees come in rounds of K, one for each class in order, and `base` is 0.
    """

    trees: tuple[Tree, ...]
    task: Task
    averaged: bool
    base: float = 0.0
    tie: Literal[-1, 1] = 1
    inputs: InputMap = field(default_factory=InputMap)  # what the trees read
    link: LinkFunction | None = None  # turns the score into a prediction, or into a classifier's probability

    @property
    def rounds(self) -> int:
        """How many trees there are for each word that a node sends."""
        return len(self.trees) // self.task.words

    def deal(self, nodes: int) -> TreeEnsemble:
        """Give round t to node t mod `nodes`, leaving the ensemble's own prediction as it is.

        A classifier's node sends the plain sum of its trees, so that a tied vote stays exactly 0 in float32.
        """
        trees = self.trees
        base = self.base
        words = self.task.words
        if self.task.has_classes:
            trees = _with_base(trees, base, self.averaged)
            base = 0.0
        members = tuple(trees[word::words][node::nodes] for word in range(words) for node in range(nodes))
        if not self.task.has_classes and self.averaged and nodes < len(trees):
            # Every tree must keep the weight 1/T, so a node with an extra tree swings more than the others. Scaling
            # about a typical output keeps each node near the target all the same; the centre cancels in the mean.
            centre = float(np.mean([tree.value[tree.left < 0].mean() for tree in trees]))
            scale = nodes / len(trees)
            shifts = [centre * (1 / len(member) - scale) for member in members]
            members = tuple(tuple(rescaled(tree, scale, shifts[t]) for tree in members[t]) for t in range(nodes))
        link = None if self.task.has_classes else self.link
        return TreeEnsemble(
            task=self.task,
            averaged=self.averaged,
            base=base,
            tie=self.tie,
            link=link,
            inputs=self.inputs,
            members=members,
        )

    def negated(self) -> Self:
        """The same classifier, with the other class as +1."""
        trees = tuple(rescaled(tree, -1) for tree in self.trees)
        return replace(self, trees=trees, base=-self.base, tie=-1 if self.tie == 1 else 1)


def summed_by_class(trees: Sequence[Tree], bases: Sequence[float] | Floats, averaged: bool = False) -> Forest:
    """The classifier with a score for each class, from the classes' base scores and rounds of one tree for each.

    Two classes need one score only, which is the second's minus the first's.
    """
    classes = len(bases)
    if classes == 2:
        signed = tuple(tree if at % 2 else rescaled(tree, -1) for at, tree in enumerate(trees))
        return Forest(signed, BINARY, averaged, float(bases[1] - bases[0]), tie=-1)
    by_class = [_with_base(tuple(trees[k::classes]), float(bases[k]), averaged) for k in range(classes)]
    return Forest(tuple(tree for each in zip(*by_class, strict=True) for tree in each), Multiclass(classes), averaged)


def one_for_each_class(tree: Tree, values: Floats) -> list[Tree]:
    """Copies of the tree whose leaves hold one column each of these values, (vertices, classes)."""
    return [replace(tree, value=np.where(tree.left < 0, own, 0.0)) for own in values.T]


def _with_base(trees: tuple[Tree, ...], base: float, averaged: bool) -> tuple[Tree, ...]:
    """The trees with a base score shared among their leaves."""
    if not (base and trees):
        return trees
    shares = np.full(len(trees), base if averaged else float(np.float32(base / len(trees))))
    if not averaged:  # shares that were rounded to float32 add up without error, so a tie stays a tie
        shares[0] += base - shares.sum()
    return tuple(rescaled(tree, 1, share) for tree, share in zip(trees, shares, strict=True))


def rescaled(tree: Tree, scale: float, shift: float = 0.0) -> Tree:
    """The tree that gives `scale` times this one's output, plus `shift`."""
    return replace(tree, value=tree.value * scale + shift)


def rewired(tree: Tree, columns: Ints) -> Tree:
    """The tree that reads column `columns[k]` where this one reads feature k."""
    return replace(tree, feature=np.where(tree.left < 0, 0, columns[tree.feature]))
