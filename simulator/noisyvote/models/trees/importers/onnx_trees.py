"""The trees in the attributes of ONNX's TreeEnsembleClassifier, TreeEnsembleRegressor and TreeEnsemble.

Their branches form a graph in which several may lead to one vertex. Converters write a split on a set of categories as
a chain of tests for equality that share their true branch; such a chain becomes one split again. Whatever else is
shared is copied.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from noisyvote.models.files import damaged
from noisyvote.models.trees.importers.refusals import only_known
from noisyvote.models.trees.importers.scores import VotingTree
from noisyvote.models.trees.importers.trees import library_tree
from noisyvote.models.trees.thresholds import at_most_in_float32, plain_tree
from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.errors import InputError

SOURCE = "ONNX model"
MAX_COPIED = 2_000_000  # vertices

_MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF")
_LEQ, _LT, _GTE, _GT, _EQ, _NEQ, _MEMBER, _LEAF = range(len(_MODES))
_MAX_CODE = 2**24  # float32 holds every whole number up to it


class Votes(NamedTuple):
    """What the leaves add to the scores, as parallel arrays."""

    vertex: Ints
    score: Ints
    weight: Floats


@dataclass(frozen=True, eq=False)
class Branches:
    """The vertices of all of an operator's trees, as parallel arrays. Each test leads to `if_true` or `if_false`."""

    roots: Ints
    mode: Ints
    feature: Ints
    value: Floats
    if_true: Ints
    if_false: Ints
    gap_is_true: Flags
    members: Mapping[int, Floats]  # of each test for membership
    votes: Votes

    @property
    def is_split(self) -> Flags:
        return self.mode != _LEAF

    @property
    def defines_gaps(self) -> bool:
        """False if runtimes differ on a gap: ONNX Runtime takes it as unequal to any number, whatever the file says."""
        return not np.any((self.mode == _NEQ) & ~self.gap_is_true)


def numbers(attributes: Mapping[str, Any], name: str) -> Floats:
    """An attribute that is either a list of float32s or, under a longer name, a tensor of float64s."""
    return np.array(attributes.get(f"{name}_as_tensor", attributes.get(name, ())), np.float64).ravel()


def _whole(attributes: Mapping[str, Any], name: str) -> Ints:
    return np.array(attributes[name], np.int64).ravel()


def _gap_ways(attributes: Mapping[str, Any], count: int) -> Flags:
    return np.array(attributes.get("nodes_missing_value_tracks_true") or np.zeros(count), bool)


def branches_by_id(attributes: Mapping[str, Any], prefix: str) -> Branches:
    """Read the older operators, which name a vertex by its tree's id and its own. `prefix` starts the votes' names."""
    modes = attributes["nodes_modes"]
    only_known(SOURCE, "kind of split", set(modes), " ".join(mode for mode in _MODES if mode != "BRANCH_MEMBER"))
    mode = np.array(list(map({name: code for code, name in enumerate(_MODES)}.get, modes)))
    trees = _whole(attributes, "nodes_treeids")
    keys = (trees << 32) + _whole(attributes, "nodes_nodeids")
    order = np.argsort(keys, kind="stable")
    if not np.diff(keys[order]).all():
        raise damaged("two vertices of a tree have the same id")

    def found(in_trees: Ints, ids: Ints) -> Ints:
        wanted = (in_trees << 32) + ids
        places = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
        if np.any(keys[places] != wanted):
            raise damaged("a branch or a vote names a vertex that its tree lacks")
        return places

    def children(name: str) -> Ints:
        return found(trees, np.where(mode == _LEAF, _whole(attributes, "nodes_nodeids"), _whole(attributes, name)))

    voters = found(_whole(attributes, f"{prefix}_treeids"), _whole(attributes, f"{prefix}_nodeids"))
    return Branches(
        roots=np.sort(np.unique(trees, return_index=True)[1]),
        mode=mode,
        feature=_whole(attributes, "nodes_featureids"),
        value=numbers(attributes, "nodes_values"),
        if_true=children("nodes_truenodeids"),
        if_false=children("nodes_falsenodeids"),
        gap_is_true=_gap_ways(attributes, len(mode)),
        members={},
        votes=Votes(voters, _whole(attributes, f"{prefix}_ids"), numbers(attributes, f"{prefix}_weights")),
    )


def branches_by_index(attributes: Mapping[str, Any]) -> Branches:
    """Read TreeEnsemble, which lists its splits and its leaves apart. Here the leaves follow the splits."""
    mode = _whole(attributes, "nodes_modes")
    only_known(SOURCE, "kind of split", np.unique(mode), " ".join(map(str, range(_LEAF))))
    weights = numbers(attributes, "leaf_weights")
    splits, leaves = len(mode), len(weights)

    def children(side: str) -> Ints:
        ids, is_leaf = _whole(attributes, f"nodes_{side}nodeids"), _whole(attributes, f"nodes_{side}leafs") != 0
        if np.any((ids < 0) | (ids >= np.where(is_leaf, leaves, splits))):
            raise damaged("a branch leads to no vertex")
        return np.pad(ids + splits * is_leaf, (0, leaves))

    roots = _whole(attributes, "tree_roots")
    if np.any((roots < 0) | (roots >= splits)):
        raise damaged("a tree starts at no vertex")
    values = numbers(attributes, "membership_values")
    sets = [part[~np.isnan(part)] for part in np.split(values, np.flatnonzero(np.isnan(values)))]
    by_membership = np.flatnonzero(mode == _MEMBER).tolist()
    return Branches(
        roots=roots,
        mode=np.pad(mode, (0, leaves), constant_values=_LEAF),
        feature=np.pad(_whole(attributes, "nodes_featureids"), (0, leaves)),
        value=np.pad(numbers(attributes, "nodes_splits"), (0, leaves)),
        if_true=children("true"),
        if_false=children("false"),
        gap_is_true=np.pad(_gap_ways(attributes, splits), (0, leaves)),
        members=dict(zip(by_membership, sets[: len(by_membership)], strict=True)),
        votes=Votes(splits + np.arange(leaves), _whole(attributes, "leaf_targetids"), weights),
    )


def voting_trees(branches: Branches, scores: int, in_float32: bool, as_given: Set[int]) -> tuple[VotingTree, ...]:
    """The trees, for inputs that are float32s or float64s.

    A feature is split by sets if it is only tested for equality with codes 0, 1, 2, ..., and is among those
    `as_given`, which no arithmetic has changed.
    """
    votes = branches.votes
    if len(votes.score) and not 0 <= votes.score.min() <= votes.score.max() < scores:
        raise damaged("a leaf votes for a score that the model lacks")
    graph = _Graph(branches, in_float32, as_given)
    by_vertex = scipy.sparse.csr_array((votes.weight, (votes.vertex, votes.score)), shape=(len(graph.left), scores))
    has_set = np.isin(np.arange(len(graph.left)), list(graph.sets))
    room = len(graph.left) + MAX_COPIED
    trees = []
    for root in branches.roots.tolist():
        order = graph.unfolded(root, room)
        room -= len(order)
        is_split = graph.left[order] >= 0
        left = np.where(is_split, 2 * np.cumsum(is_split) - 1, -1)
        tree = plain_tree(graph.feature[order], graph.threshold[order], left, left + 1, np.zeros(len(order)))
        sets = {at: graph.sets[order[at]] for at in np.flatnonzero(has_set[order]).tolist()}
        own = by_vertex[order]
        voted = np.unique(own.indices)
        columns = dict(zip(voted.tolist(), np.where(is_split, 0.0, own[:, voted].toarray().T), strict=True))
        trees.append(VotingTree(library_tree(tree, graph.gap_left[order], sets), columns))
    return tuple(trees)


class _Equality(NamedTuple):
    """A test of whether a feature is among some values."""

    values: Floats
    if_equal: int
    otherwise: int
    gap_is_equal: bool


class _Graph:
    """The branches as splits that go left up to a threshold, or on a set of codes. Vertices may still be shared."""

    def __init__(self, branches: Branches, in_float32: bool, as_given: Set[int]) -> None:
        self._branches = branches
        self._in_float32 = in_float32
        mode = branches.mode
        if any(len(array) != len(mode) for array in (branches.feature, branches.value, branches.gap_is_true)):
            raise damaged("the lists that describe its vertices differ in length")
        is_mirrored = np.isin(mode, (_GTE, _GT, _NEQ))
        self.feature = branches.feature.copy()
        self.left = np.where(mode == _LEAF, -1, np.where(is_mirrored, branches.if_false, branches.if_true))
        self.right = np.where(is_mirrored, branches.if_true, branches.if_false)
        self.gap_left = branches.gap_is_true != is_mirrored
        self.threshold = np.where(np.isin(mode, (_LT, _GTE)), self._below(branches.value), self._at(branches.value))
        self.sets: dict[int, frozenset[int]] = {}

        equalities = self._equalities()
        as_numbers = set(self.feature[mode < _EQ].tolist())
        as_numbers |= {int(self.feature[at]) for at, test in equalities.items() if not _are_codes(test.values)}
        added: list[tuple[int, float, int, int, bool]] = []
        for at, test in equalities.items():
            self.left[at], self.right[at], self.gap_left[at] = test.if_equal, test.otherwise, test.gap_is_equal
            if self.feature[at] in as_given and self.feature[at] not in as_numbers:
                self.sets[at] = frozenset(map(int, test.values))
            else:
                self._by_thresholds(at, test, added)
        if added:
            arrays = self.feature, self.threshold, self.left, self.right, self.gap_left
            joined = (np.append(*pair) for pair in zip(arrays, zip(*added, strict=True), strict=True))
            self.feature, self.threshold, self.left, self.right, self.gap_left = joined

    def _rounded(self, values: Floats) -> Floats:
        return values.astype(np.float32) if self._in_float32 else values

    def _at(self, values: Floats) -> Floats:
        """The highest numbers that the operator takes as at most these."""
        return at_most_in_float32(self._rounded(values).astype(np.float64)) if self._in_float32 else values

    def _below(self, values: Floats) -> Floats:
        """The highest numbers that the operator takes as less than these."""
        with np.errstate(over="ignore"):
            return self._at(np.nextafter(self._rounded(values), -np.inf).astype(np.float64))

    def _equalities(self) -> dict[int, _Equality]:
        """The test that each chain of tests for equality makes, by its first vertex."""
        branches = self._branches
        is_test = np.isin(branches.mode, (_EQ, _NEQ, _MEMBER))
        after = self.right
        goes_on = is_test & is_test[after] & (self.feature[after] == self.feature) & (self.left[after] == self.left)
        is_split = self.left >= 0
        entered = np.unique(np.concatenate([branches.roots, self.left[is_split], after[is_split & ~goes_on]]))
        room = len(after) + MAX_COPIED
        found = {}
        for first in entered[is_test[entered]].tolist():
            chain = [first]
            while goes_on[chain[-1]] and len(chain) <= room:
                chain.append(int(after[chain[-1]]))
            room -= len(chain)
            if room < 0:
                raise _too_tangled()
            values = np.concatenate([branches.members.get(at, branches.value[at : at + 1]) for at in chain])
            values = np.unique(self._rounded(values[~np.isnan(values)]))
            found[first] = _Equality(values, self.left[first], after[chain[-1]], self.gap_left[chain].any())
        return found

    def _by_thresholds(self, at: int, test: _Equality, added: list[tuple[int, float, int, int, bool]]) -> None:
        """Make the test from a threshold below each value and one at it. Their vertices go into `added`."""
        rest = test.otherwise
        for low, high in zip(self._below(test.values)[::-1], self._at(test.values)[::-1], strict=True):
            place = len(self.left) + len(added)
            added.append((self.feature[at], high, test.if_equal, rest, test.gap_is_equal))
            added.append((self.feature[at], low, test.otherwise, place, not test.gap_is_equal))
            rest = place + 1
        if len(test.values):
            self.threshold[at], self.left[at], self.right[at], self.gap_left[at] = added.pop()[1:]
        else:
            self.threshold[at] = -np.inf

    def unfolded(self, root: int, room: int) -> Ints:
        """The vertices of one tree, level by level, with a shared vertex once for each way to it."""
        levels = [np.array([root])]
        while len(splits := levels[-1][self.left[levels[-1]] >= 0]):
            levels.append(np.column_stack([self.left[splits], self.right[splits]]).ravel())
            room -= len(levels[-1])
            if room < 0 or len(levels) > len(self.left):
                raise _too_tangled()
        return np.concatenate(levels)


def _are_codes(values: Floats) -> bool:
    return bool(np.all((values >= 0) & (values <= _MAX_CODE) & (values == np.trunc(values))))


def _too_tangled() -> InputError:
    cause = f"its branches form a loop, or share so much that trees would need over {MAX_COPIED:,} more vertices"
    return InputError(f"{cause}; import the model in its own library's format")
