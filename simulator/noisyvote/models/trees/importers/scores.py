"""Trees whose leaves add to several scores at once, as CatBoost's and ONNX's do, and the forests that they make."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from noisyvote.models.trees.forest import Forest, summed_by_class
from noisyvote.models.trees.importers.trees import LibraryTree, library_tree
from noisyvote.models.trees.thresholds import plain_tree
from noisyvote.tasks import BINARY, REGRESSION
from noisyvote.tasks.link_functions import LinkFunction
from noisyvote_hw.base import Floats
from noisyvote_hw.programs.trees.tree import Tree

_EMPTY = library_tree(plain_tree([0], np.zeros(1), [-1], [-1], [0]), [False], {})


class VotingTree(NamedTuple):
    splits: LibraryTree  # its own values are not used
    votes: Mapping[int, Floats]  # for each score that it adds to, a value for each vertex

    def giving(self, values: Floats | float) -> LibraryTree:
        return replace(self.splits, value=np.where(self.splits.left < 0, values, 0.0))


@dataclass(frozen=True, eq=False)
class Scores:
    """One score or more. Each is its `base` plus the sum of the trees' votes for it, or their mean."""

    trees: tuple[VotingTree, ...]
    base: Floats
    averaged: bool = False

    @property
    def count(self) -> int:
        return len(self.base)

    def with_votes(self, change: Callable[[Mapping[int, Floats]], Mapping[int, Floats]], base: Floats) -> Self:
        return replace(self, trees=tuple(tree._replace(votes=change(tree.votes)) for tree in self.trees), base=base)

    def rescaled(self, scale: Floats | float, shift: Floats | float = 0.0) -> Self:
        """Each score times `scale`, plus `shift`. Both are one number, or one for each score."""
        scales = np.broadcast_to(scale, self.count)
        base = self.base * scales + np.broadcast_to(shift, self.count)
        return self.with_votes(lambda votes: {k: own * scales[k] for k, own in votes.items()}, base)

    def summed(self) -> Self:
        """The same scores as a sum of trees."""
        if not self.averaged:
            return self
        return replace(self.rescaled(1 / len(self.trees)), base=self.base, averaged=False)

    def regressor(self, link: LinkFunction | None) -> Forest:
        """The forest that predicts the only score."""
        trees = tuple(tree.giving(tree.votes.get(0, 0.0)) for tree in self.trees)
        return Forest(trees, REGRESSION, self.averaged, float(self.base[0]), tie=-1, link=link)

    def classifier(self, link: LinkFunction | None = None) -> Forest:
        """The forest that decides by the sign of the only score, or else for the first of the highest."""
        if self.count == 1:
            return replace(self.regressor(link), task=BINARY)
        if self.count == 2:
            margin = self.with_votes(
                lambda votes: {0: np.subtract(votes.get(1, 0.0), votes.get(0, 0.0))}, np.diff(self.base)
            )
            return margin.classifier()
        return summed_by_class(self._in_rounds(), self.base, self.averaged)

    def _in_rounds(self) -> Sequence[Tree]:
        """Rounds of one tree for each score. Where each tree votes for one score, those with fewer get empty trees."""
        if self.averaged or any(len(tree.votes) > 1 for tree in self.trees):
            return [tree.giving(tree.votes.get(k, 0.0)) for tree in self.trees for k in range(self.count)]
        by_score = [[tree.giving(tree.votes[k]) for tree in self.trees if k in tree.votes] for k in range(self.count)]
        rounds = max(map(len, by_score))
        return [own[at] if at < len(own) else _EMPTY for at in range(rounds) for own in by_score]
