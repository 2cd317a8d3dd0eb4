"""Ensembles of trees in ONNX files, as skl2onnx, onnxmltools and CatBoost write them.

The trees predict as the file does, so a converter's rounding is kept. Prefer the library's own format.

| Matter | What is read |
|---|---|
| Trees | `TreeEnsembleClassifier`, `TreeEnsembleRegressor` and `TreeEnsemble`, with all branch modes, gaps, float and
  double, SUM and AVERAGE. Shared branches may take up to 2,000,000 copied vertices |
| Before them | Scaler, Imputer of NaN, OneHotEncoder, LabelEncoder, arithmetic with positive constants, and picking and
  joining columns |
| After them | Sums and means of trees, Exp, Sigmoid, Softmax, ArgMax, labels and ZipMap |
| Features | In order, or by name where each column is an input of its own. The table may then lack unused ones. A
  column that is only tested for equality holds categories, and must hold their codes |
| A forest's tied vote | It goes to the first class, as in scikit-learn. In a runtime, rounding decides it |

Where both of two classes have base values, the higher score decides, as in the specification, although ONNX Runtime
1.32 labels them otherwise.

Other operators are refused, as are MIN and MAX. A model whose BRANCH_NEQ sends gaps to the false branch takes no gaps,
since the runtime and the specification differ there.

In the code:
The graph is followed node by node. A tensor is first some `Columns` of the table (`onnx_columns.py`), then the trees'
`Outputs` (`onnx_trees.py`), and for a classifier last a `Decision` (`onnx_outputs.py`). A node that cannot be followed
matters only if the prediction depends on it, so a classifier's probabilities may go through anything.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from noisyvote.datasets.labels import MAX_CLASSES
from noisyvote.models.files import damaged
from noisyvote.models.onnx_file import Node, OnnxFile, open_onnx
from noisyvote.models.trees.forest import Forest, rewired
from noisyvote.models.trees.importers import catboost_models
from noisyvote.models.trees.importers.model import ImportedModel, InputRules
from noisyvote.models.trees.importers.onnx_columns import ON_COLUMNS, Attributes, Columns, check_width
from noisyvote.models.trees.importers.onnx_converters import SKL2ONNX, check_conversion, omissions_of
from noisyvote.models.trees.importers.onnx_outputs import ON_DECISIONS, ON_OUTPUTS, ON_STACKS, Decision, Outputs, Stack
from noisyvote.models.trees.importers.onnx_trees import (
    SOURCE,
    Branches,
    branches_by_id,
    branches_by_index,
    numbers,
    voting_trees,
)
from noisyvote.models.trees.importers.preprocessing import Preprocessed, columns_expecting_gaps
from noisyvote.models.trees.importers.refusals import one_class, only_known
from noisyvote.models.trees.importers.scores import Scores
from noisyvote.models.trees.importers.trees import learnt_gaps
from noisyvote.tasks.link_functions import LOG, LOGISTIC
from noisyvote.wording import Message
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError

Tensor = np.ndarray | Columns | Outputs | Stack | Decision | InputError  # the last says why it is not known

_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")  # in the order of TreeEnsemble's codes
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_LINKS = {"NONE": None, "EXP": LOG, "LOGISTIC": LOGISTIC}
_INPUT_TYPES = "float double int32 int64 bool string"
_HANDLERS: dict[type, Mapping[str, Callable[..., Tensor]]] = {
    Columns: ON_COLUMNS,
    Outputs: ON_OUTPUTS,
    Stack: ON_STACKS,
    Decision: ON_DECISIONS,
}
_OWN_FORMAT = (
    "if it is trees, bagged or boosted by gradients, import it as its library saves it, or a pipeline as .skops"
)
_FLOAT32_ROUNDING = 2.0**-23


def read_onnx(content: bytes) -> ImportedModel:
    file = open_onnx(content)
    graph = _Graph(file)
    answer = graph.answer()
    if file.producer == "CatBoost" and "params" in file.metadata:
        meaning = catboost_models.Meaning.of(file.metadata)
        forest, classes = _as_in_catboost(answer, meaning), meaning.classes
        if meaning.link == LOG or meaning.threshold != 0.5:
            graph.notes.append(Message.of("model.catboost_in_onnx", loss=meaning.loss, threshold=meaning.threshold))
    else:
        forest, classes = _forest(answer), answer.classes if isinstance(answer, Decision) else ()
    return graph.model(forest, classes)


def _forest(answer: Outputs | Decision) -> Forest:
    if isinstance(answer, Decision):
        return answer.outputs.scores.classifier(LOGISTIC if answer.outputs.transform == "LOGISTIC" else None)
    if answer.scores.count > 1 and answer.transform == "SOFTMAX":
        return answer.scores.classifier()
    if answer.scores.count > 1:
        cause = f"this {SOURCE} puts out {answer.scores.count} numbers, and the nodes serve one target"
        raise InputError(f"{cause}; train it on one, or if they are the scores of classes, end its graph with ArgMax")
    if answer.transform not in _LINKS:
        raise InputError(f"this {SOURCE} puts its one score through {answer.transform}; export it without that")
    return answer.scores.regressor(_LINKS[answer.transform])


def _as_in_catboost(answer: Outputs | Decision, meaning: catboost_models.Meaning) -> Forest:
    """The forest that CatBoost predicts with. Its graph lacks the link and the threshold, and lists unseen classes."""
    outputs = answer.outputs if isinstance(answer, Decision) else answer
    if outputs.transform == "EXP":  # the user has mended the graph
        return _forest(answer)
    scores = outputs.scores
    return meaning.forest(replace(scores, base=scores.base[: len(meaning.classes) or None]))


class _Graph:
    """What each tensor of a file is, in terms of the table's columns."""

    def __init__(self, file: OnnxFile) -> None:
        self._file = file
        self._tensors: dict[str, Tensor] = dict(file.constants)
        self._read: list[Preprocessed] = []  # the features of each operator of trees, one after another
        self._takes_gaps = True
        self._has_ways_for_gaps = False
        self.notes: list[Message] = []
        self._code_type: type[np.floating] = np.float32
        self._columns = 0
        # By name, a column that the graph drops need not be in the table.
        self._is_named = len(file.inputs) > 1 and all(given.shape[1:] == (1,) for given in file.inputs)
        used = {name for node in file.nodes for name in node.inputs}
        self._inputs = [given for given in file.inputs if given.name in used or not self._is_named]
        for given in self._inputs:
            only_known(SOURCE, "type of input", [given.type], _INPUT_TYPES)
            if len(given.shape) != 2 or given.shape[1] < 1:
                raise InputError("its input is not rows of a fixed length; export it with the shape [None, features]")
            check_width(self._columns + given.shape[1])
            columns = range(self._columns, self._columns + given.shape[1])
            self._tensors[given.name] = Columns(tuple(map(Preprocessed, columns)), given.type)
            self._columns = columns.stop
        for node in file.nodes:
            self._tensors |= dict(zip(node.outputs, self._follow(node), strict=False))

    def answer(self) -> Outputs | Decision:
        """The file's prediction: its labels if it has any, and else its only output."""
        outputs = [self._tensor(name) for name in self._file.outputs]
        answer = next((own for own in outputs if isinstance(own, Decision)), None)
        for output in () if answer else outputs:
            if isinstance(output, InputError):
                raise output
        if not answer and len(outputs) > 1:
            raise InputError(f"it has {len(outputs)} outputs, and none is a label; export a model with one output")
        found = answer or outputs[0]
        if not isinstance(found, Outputs | Decision):
            raise InputError(f"its output does not come from trees; {_OWN_FORMAT}")
        return found

    def model(self, forest: Forest, classes: Sequence[Any]) -> ImportedModel:
        """The imported model whose trees are this forest's, which read the features of the graph's operators."""
        check_conversion(self._file, forest, self._read)
        names = [given.name for given in self._inputs] if self._is_named else []
        categories: dict[int, set[Any]] = {}
        for feature in self._read:
            if feature.encoding:
                categories.setdefault(feature.column, set()).update(feature.encoding.known)
        if any(feature.column in categories and not feature.encoding for feature in self._read):
            raise InputError(f"it reads one column both as numbers and as categories; {_OWN_FORMAT}")
        # scikit-learn sends gaps both ways even if it has seen none.
        learnt = learnt_gaps(forest.trees) if forest.trees and self._file.producer != SKL2ONNX else ()
        preprocessed = self._read
        if not any(feature.steps or feature.encoding for feature in self._read):
            columns = np.array([feature.column for feature in self._read])
            forest = replace(forest, trees=tuple(rewired(tree, columns) for tree in forest.trees))
            preprocessed = []
        lists = {column: sorted(known) for column, known in categories.items()}
        rules = InputRules(lists, takes_gaps=self._takes_gaps, takes_new_categories=False)
        model = ImportedModel(SOURCE, forest, self._columns, rules, names, classes, self.notes, preprocessed)
        model.compares_codes_as = self._code_type
        model.expected_gaps = columns_expecting_gaps(self._read, learnt)
        unfilled = {own.column for own in self._read if own.takes_gaps(True) and not own.takes_gaps(False)}
        model.omissions = omissions_of(self._file.producer, forest, () if self._has_ways_for_gaps else unfilled)
        return model

    def _tensor(self, name: str) -> Tensor:
        return self._tensors.get(name, damaged(f"no node gives {name[:60]!r} before it is used"))

    def _follow(self, node: Node) -> Sequence[Tensor]:
        """The node's outputs."""
        operands = [self._tensor(name) for name in node.inputs if name]
        unknown = [operand for operand in operands if isinstance(operand, InputError)]
        if unknown or node.operator in ("Identity", "ai.onnx.ml.ZipMap"):
            return [(unknown or operands)[0]] * len(node.outputs)
        if isinstance(operands[0], Columns):
            if node.operator == "ai.onnx.ml.TreeEnsembleClassifier":
                return self._classifier(node.attributes, operands[0])
            if node.operator == "ai.onnx.ml.TreeEnsembleRegressor":
                return [self._regressor(node.attributes, operands[0])]
            if node.operator == "ai.onnx.ml.TreeEnsemble":
                return [self._ensemble(node.attributes, operands[0])]
        if node.operator in ("Add", "Mul"):
            operands.sort(key=lambda operand: isinstance(operand, np.ndarray))
        subject = next((operand for operand in operands if not isinstance(operand, np.ndarray)), None)
        try:
            return [_HANDLERS[type(subject)][node.operator](node.attributes, *operands)]
        except InputError as error:
            cause = str(error)
        except (ValueError, TypeError, LookupError, AttributeError):  # an unknown operator, or operands of other kinds
            cause = "is not among those that are read beside trees, or not on such operands"
        name = node.operator.removeprefix("ai.onnx.ml.")[:60]
        return [InputError(f"its operator {name} {cause}; {_OWN_FORMAT}")] * len(node.outputs)

    def _scores(self, branches: Branches, given: Columns, base: Floats, aggregate: str = "SUM") -> Scores:
        only_known(SOURCE, "aggregate", [aggregate], " ".join(_AGGREGATES))
        if aggregate in ("MIN", "MAX") and len(branches.roots) > 1:
            raise InputError(f"this {SOURCE} takes the {aggregate} of its trees; export one that sums or averages them")
        if not np.isin(branches.feature[branches.is_split], np.arange(len(given.features))).all():
            raise damaged("a split has no valid feature")
        self._takes_gaps &= branches.defines_gaps
        self._has_ways_for_gaps |= bool(branches.gap_is_true.any())
        self._code_type = np.float32 if given.in_float32 else np.float64
        as_given = {at for at, feature in enumerate(given.features) if not feature.steps}
        trees = voting_trees(branches, len(base), given.in_float32, as_given)
        check_width(len(self._read) + len(given.features))
        places = len(self._read) + np.arange(len(given.features))
        self._read += given.features
        moved = tuple(tree._replace(splits=replace(tree.splits, feature=places[tree.splits.feature])) for tree in trees)
        return Scores(moved, base, averaged=aggregate == "AVERAGE")

    def _regressor(self, attributes: Attributes, given: Columns) -> Outputs:
        base = _base(attributes, attributes.get("n_targets", 1))
        aggregate = attributes.get("aggregate_function", "SUM")
        scores = self._scores(branches_by_id(attributes, "target"), given, base, aggregate)
        return Outputs(scores, _transform(attributes))

    def _ensemble(self, attributes: Attributes, given: Columns) -> Outputs:
        base = _base(attributes, attributes.get("n_targets", 1))
        aggregate = _AGGREGATES[attributes.get("aggregate_function", 1)]
        scores = self._scores(branches_by_index(attributes), given, base, aggregate)
        return Outputs(scores, _TRANSFORMS[attributes.get("post_transform", 0)])

    def _classifier(self, attributes: Attributes, given: Columns) -> Sequence[Tensor]:
        """The labels and the scores."""
        classes = tuple(attributes.get("classlabels_strings") or attributes.get("classlabels_int64s", ()))
        if len(classes) < 2:
            raise one_class(SOURCE)
        transform = _transform(attributes)
        branches = branches_by_id(attributes, "class")
        scores = self._scores(branches, given, _base(attributes, len(classes)))
        voted = np.unique(branches.votes.score).tolist()
        has_shares = transform in ("NONE", "PROBIT") and branches.votes.weight.min(initial=0) >= 0
        if len(classes) == 2 and _misleads_runtime(attributes, branches, scores, has_shares):
            self.notes = [Message.of("model.onnx_runtime_differs")]
        if has_shares:
            scores = _as_forest(scores)
        if len(classes) == 2 and len(voted) == 1:  # the specification leaves this open, and the converters agree on it
            scores = _only(scores, voted[0])
            if has_shares:  # it is the second class's probability
                base = np.array([1 - scores.base[0], scores.base[0]])
                scores = scores.with_votes(lambda votes: {0: -votes[0], 1: votes[0]} if votes else {}, base)
        elif len(classes) == 2 and transform == "LOGISTIC" and _are_opposite(scores):
            scores = _only(scores, 1)
        outputs = Outputs(scores, transform)
        if scores.count < len(classes):
            return Decision(outputs, classes), InputError(
                f"it goes on from a classifier's probabilities; {_OWN_FORMAT}"
            )
        return Decision(outputs, classes), outputs


def _transform(attributes: Attributes) -> str:
    transform = attributes.get("post_transform", "NONE")
    only_known(SOURCE, "post transform", [transform], " ".join(_TRANSFORMS))
    return str(transform)


def _base(attributes: Attributes, count: int) -> Floats:
    """The base of each score. One value serves all."""
    if count > MAX_CLASSES:
        raise InputError(f"this {SOURCE} has {count:,} scores, past the limit of {MAX_CLASSES}; merge some classes")
    base = numbers(attributes, "base_values")
    if len(base) not in (0, 1, count):
        raise damaged(f"it has {len(base)} base values for {count} scores")
    return np.zeros(count) + (base if len(base) else 0)


def _only(scores: Scores, kept: int) -> Scores:
    return scores.with_votes(lambda votes: {0: votes[kept]} if kept in votes else {}, scores.base[[kept]])


def _are_opposite(scores: Scores) -> bool:
    """Whether the first of two scores is minus the second, as CatBoost writes log-odds."""
    sums = (np.add(tree.votes.get(0, 0.0), tree.votes.get(1, 0.0)) for tree in scores.trees)
    return not scores.base.sum() and not any(map(np.any, sums))


def _misleads_runtime(attributes: Attributes, branches: Branches, scores: Scores, has_shares: bool) -> bool:
    """Whether ONNX Runtime's label for two classes may not be that of the higher score.

    It looks at one score only, and compares it with 0.5 if no vote is negative, and else with 0. Where both classes
    have votes and base values, it also takes the first's votes for the second's.
    """
    if not has_shares and branches.votes.weight.min(initial=0) >= 0:
        return True
    if len(np.unique(branches.votes.score)) < 2:
        return False
    return len(numbers(attributes, "base_values")) > 0 or not (has_shares or _are_opposite(scores))


def _as_forest(scores: Scores) -> Scores:
    """Scores as the mean of their trees, if each tree's votes are probabilities divided by the number of trees.

    That division was rounded to float32, which would break tied votes. So a vote is taken as a round number if it is
    within that rounding of one.
    """
    count = len(scores.trees)
    highest = max((own.max() for tree in scores.trees for own in tree.votes.values()), default=0)
    if scores.base.any() or highest * count > 1 + _FLOAT32_ROUNDING:
        return scores

    def probabilities(shares: Floats) -> Floats:
        found = shares * count
        rounded = found.round(4)
        return np.where(np.abs(found - rounded) <= _FLOAT32_ROUNDING * found, rounded, found)

    each = scores.with_votes(lambda votes: {k: probabilities(own) for k, own in votes.items()}, scores.base)
    return replace(each, averaged=True)
