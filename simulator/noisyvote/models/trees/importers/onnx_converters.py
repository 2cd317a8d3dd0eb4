"""What skl2onnx and onnxmltools lose of a model without a warning, so that the file predicts otherwise.

| Converter | What it loses | What happens here |
|---|---|---|
| skl2onnx | The exponential of a Poisson or gamma `HistGradientBoostingRegressor` | Refused if the table shows it |
| skl2onnx | Splits on sets of categories | Refused if the file shows it, by repeating a test |
| skl2onnx | That a one-hot encoder gave XGBoost a sparse matrix, whose zeros are gaps | Refused |
| skl2onnx | The ways that a forest learnt for gaps | A table with gaps draws a warning |
| onnxmltools | The lists of pandas categories, and that zeros were gaps | Refused if the table shows it |
| onnxmltools | The sigmoid of XGBoost's `reg:logistic`, and the square of LightGBM's `reg_sqrt` | Refused if the table
  shows it |
| onnxmltools | The number of trees that a LightGBM forest averages | Refused |
| onnxmltools | LightGBM's linear leaves, and each tree's class in an XGBoost forest of many classes | The file runs as
  it is, since nothing shows it |

The library's own format has none of these faults, though linear leaves are refused there.
"""

from collections.abc import Collection, Sequence

import numpy as np

from noisyvote.models.matching import NO_BETTER, losses_beside_constant
from noisyvote.models.onnx_file import OnnxFile
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.importers.model import LastStep, Omissions
from noisyvote.models.trees.importers.preprocessing import Preprocessed
from noisyvote.models.trees.importers.trees import LibraryTree
from noisyvote.tasks import REGRESSION
from noisyvote.tasks.link_functions import LOG, LOGISTIC
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.trees.tree import Tree

SKL2ONNX, ONNXMLTOOLS = "skl2onnx", "OnnxMLTools"  # as they sign a file

_AS_SKOPS = "import the model as `skops.io.dump` writes it"
_AS_SAVED = "import the model as its `save_model` writes it"
_ZERO = 1e-40  # a threshold of 0 is read as half of float32's least step


def omissions_of(producer: str, forest: Forest, without_ways: Collection[int]) -> Omissions:
    """What this converter may have lost. The columns `without_ways` pass gaps to trees that send them all right."""
    is_plain_sum = forest.task == REGRESSION and forest.link is None
    if producer == SKL2ONNX:
        step = _lost_by_skl2onnx(forest.base) if is_plain_sum else None
        return Omissions(gap_ways=frozenset(without_ways), last_step=step)
    if producer == ONNXMLTOOLS:
        step = _lost_by_onnxmltools(forest.base) if is_plain_sum else None
        return Omissions(zeros_as_gaps=True, ordered_categories=True, last_step=step)
    return Omissions()


def _lost_by_skl2onnx(base: float) -> LastStep | None:
    """The step that may be missing after trees which start from this base score."""
    if base.is_integer():  # that of a forest, or a median of counts, and not the logarithm of a mean
        return None
    cause = "skl2onnx leaves it out of a Poisson or gamma HistGradientBoostingRegressor"
    remedy = f"{_AS_SKOPS}, or if it was trained on the target's logarithm, give that as the target"
    return LastStep(LOG.predictions, _mends_the_mean, "exponential", f"{cause}; {remedy}")


def _lost_by_onnxmltools(base: float) -> LastStep | None:
    """The step that may be missing after trees which start from this base score."""
    if 0 < base < 1:  # XGBoost's base is then a probability, to which the converter adds log-odds
        shift = LOGISTIC.score(base) - base
        advice = f"onnxmltools leaves it out of XGBoost's logistic regressors; {_AS_SAVED}"
        return LastStep(lambda sums: LOGISTIC.predictions(sums + shift), _makes_it_useful, "sigmoid", advice)
    if base == 0:  # as LightGBM's always is
        advice = "onnxmltools leaves it out under LightGBM's `reg_sqrt`; train the model without that setting"
        return LastStep(lambda sums: sums * np.abs(sums), _makes_it_useful, "square", advice)
    return None


def _mends_the_mean(outputs: Floats, mended: Floats, targets: Floats) -> bool:
    """Whether a step lowers the MSE, and removes most of the bias or raises outputs that are ten times too low.

    On noisy counts even the right model's MSE is near a constant's. And a model of a low quantile gains from any rise.
    """
    if targets.min() < 0:  # no model with an exponential is trained on such targets
        return False
    loss, constant = losses_beside_constant(REGRESSION, outputs, targets)
    mean = targets.mean()
    is_mended = abs(mended.mean() - mean) < abs(outputs.mean() - mean) / 4 or outputs.mean() < mean / 10
    return bool(is_mended and constant > 0 and np.mean(np.square(mended - targets)) < loss)


def _makes_it_useful(outputs: Floats, mended: Floats, targets: Floats) -> bool:
    """Whether a step halves the MSE, and only with it does the model beat a constant."""
    loss, constant = losses_beside_constant(REGRESSION, outputs, targets)
    lower = np.mean(np.square(mended - targets))
    return bool(lower < loss / 2 and lower < NO_BETTER * constant <= loss)


def check_conversion(file: OnnxFile, forest: Forest, features: Sequence[Preprocessed]) -> None:
    """Refuse a file which shows by itself that its converter has garbled the model. Its trees read these features."""
    if file.producer == SKL2ONNX and _tests_one_hot_for_gaps(forest, features):
        cause = "its trees were trained on a sparse matrix, whose zeros XGBoost takes for gaps and this file does not"
        remedy = "give the fitted pipeline from Python as `ensemble.model`, or train it with a dense one-hot encoder"
        raise InputError(f"{cause}; {remedy}")
    if file.producer == SKL2ONNX and any(map(_repeats_a_test_of_zero, forest.trees)):
        cause = "a tree repeats the test `x <= 0`, which skl2onnx writes in place of each split on a set of categories"
        raise InputError(f"{cause}; {_AS_SKOPS}")
    if file.producer == ONNXMLTOOLS and forest.task == REGRESSION and file.nodes[-1].operator == "Div":
        divisor, trees = file.constants[file.nodes[-1].inputs[1]].item(), len(forest.trees)
        if divisor != trees:
            cause = (
                f"onnxmltools divides the sum of this forest's {trees:,} trees by {divisor:g}, which is not their mean"
            )
            raise InputError(f"{cause}; {_AS_SAVED}")


def _tests_one_hot_for_gaps(forest: Forest, features: Sequence[Preprocessed]) -> bool:
    """Whether some split sends the 0 and the 1 of a one-hot feature the same way, and so parts only gaps from them."""
    is_one_hot = np.array([bool(own.encoding and own.encoding.is_one_hot and not own.steps) for own in features])
    return any(
        np.any((tree.left >= 0) & is_one_hot[tree.feature] & ((tree.threshold < 0) | (tree.threshold >= 1)))
        for tree in forest.trees
    )


def _repeats_a_test_of_zero(tree: Tree) -> bool:
    """Whether some split at 0 has the very same split below it, which could part no training rows."""
    assert isinstance(tree, LibraryTree)
    at_zero = (tree.left >= 0) & (np.abs(tree.threshold) < _ZERO)
    if at_zero.sum() < 2:
        return False
    above: dict[int, frozenset[tuple[int, bool]]] = {0: frozenset()}
    for at in np.concatenate(tree.levels()).tolist():
        own = {(int(tree.feature[at]), bool(tree.gap_left[at]))} if at_zero[at] else set()
        if own & above[at]:
            return True
        above[tree.left[at]] = above[tree.right[at]] = above[at] | own
    return False
