"""Fitting imported networks to the data: their inputs to the columns, and their outputs to the labels."""

from collections.abc import Sequence
from dataclasses import replace

from noisyvote.datasets import Data, Rows
from noisyvote.datasets.labels import MAX_CLASSES, are_codes, key_function
from noisyvote.models.matching import TWO_CODES, check_class_order, feature_columns, listed_labels, spelt
from noisyvote.models.networks.ensemble import (
    FloatEnsemble,
    Member,
    NetworkEnsemble,
    QuantisedEnsemble,
    fitted_coding,
    takes_any_scales,
)
from noisyvote.models.networks.lowering import Words
from noisyvote.models.networks.network import Network
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.coder import InputMap

_ROUNDING = 0.02  # by which the int8 layers after a probability may move its ends


def classes_of(network: Network) -> tuple[str, ...]:
    """Its classes, if it is taken for a classifier. One that does not know them has 0, 1, ..."""
    if network.outputs > MAX_CLASSES:
        cause = f"the {network.source} has {network.outputs:,} outputs, past the limit of {MAX_CLASSES} classes"
        raise InputError(f"{cause}; a node sends one prediction, or a score for each class")
    return network.classes or tuple(map(str, range(max(network.outputs, 2))))


def matched(networks: Sequence[Network], copies: int, data: Data, training: Rows) -> NetworkEnsemble:
    """The ensemble that reads the data's columns, and scores the data's positive class as positive."""
    _check_columns(data)
    if len({network.is_quantised for network in networks}) > 1:
        raise InputError("some of the networks are quantised and some are not, but all nodes share one input coder")
    names = tuple(feature.name for feature in data.features)
    members = [
        Member(network, feature_columns(network, spelt(names), all(names)), _words(network, data))
        for network in networks
    ]
    on_nodes = tuple(member for member in members for _ in range(copies))
    task, inputs = data.task_type, InputMap()
    if networks[0].is_quantised:
        ensemble: NetworkEnsemble = QuantisedEnsemble.of(on_nodes, len(names), task=task, averaged=True)
    else:
        ranges = inputs.ranges([feature.range for feature in data.features])
        coding = fitted_coding(training.features, ranges, inputs, is_shared=not all(map(takes_any_scales, networks)))
        ensemble = FloatEnsemble(members=on_nodes, coding=coding, task=task, averaged=True)
    return replace(ensemble, tie=1 if members[0].words.factor < 0 else -1)  # its first class takes a tie


def check_guessed_classes(network: Network, decided: Floats, data: Data, targets: Floats) -> None:
    """Where a network knows its classes only as codes, refuse labels that the rows show to be in another order."""
    own, wanted = _keys(network, data)
    if set(own) == set(wanted) or data.labels is None:
        return
    if len(wanted) > 2:
        check_class_order(decided, targets, data.labels)
    elif (wrong := (decided != targets).mean()) > 0.5:
        negative, positive = data.labels
        cause = f"with its class {classes_of(network)[1]} taken as '{positive}', the network is wrong on {wrong:.0%}"
        raise InputError(f"{cause} of the rows; if that class is '{negative}', set `data.positive` to '{negative}'")


def _check_columns(data: Data) -> None:
    for name, feature in zip(data.feature_names, data.features, strict=True):
        if feature.categories is not None:
            remedy = "put into the table the numbers that it was trained on, or `drop` that column"
            raise InputError(f"'{name}' holds categories, and an imported network takes numbers; {remedy}")
        if feature.has_gaps:
            raise InputError(
                f"an imported network takes no missing values, and '{name}' has some; say `data.gaps: drop`"
            )


def _words(network: Network, data: Data) -> Words:
    if data.labels is None:
        if network.outputs > 1 or network.classes:
            cause = (
                f"the {network.source} is for {len(classes_of(network))} classes or outputs, and the task is regression"
            )
            raise InputError(f"{cause}; change `data.task`, or import a network with one output")
        return Words()
    if network.is_regressor:
        cause = f"the {network.source} predicts a number, and the task is classification"
        raise InputError(f"{cause}; change `data.task`, or import a classifier")
    own, wanted = _keys(network, data)
    if len(own) > 2 and data.positive is not None:
        cause = f"the {network.source} tells {len(own)} classes apart, and `data.positive` makes two of them"
        raise InputError(f"{cause}; remove that key, or import a network of that class against the rest")
    is_reversed = len(own) == 2 and own == wanted[::-1]
    is_coded = own in TWO_CODES if len(own) == 2 else are_codes(classes_of(network))
    if not (own == wanted or is_reversed or (is_coded and len(own) == len(wanted) and set(own) != set(wanted))):
        cause = f"the {network.source} has the {len(own)} classes {listed_labels(classes_of(network))}"
        remedy = "label the data as its training rows were labelled"
        raise InputError(f"{cause}, and the data have the {len(wanted)} classes {listed_labels(data.labels)}; {remedy}")
    sign = -1 if is_reversed else 1
    if network.outputs == 1 and _gives_a_probability(network):
        return Words(2 * sign, -sign)
    return Words(sign, is_difference=network.outputs == 2)


def _gives_a_probability(network: Network) -> bool:
    """Whether a classifier's one output is a probability. If it is not, its sign must be able to tell the class."""
    low, high = network.bounds(len(network.layers))
    if low >= -_ROUNDING * high and 0 < high <= 1 + _ROUNDING:
        return True
    if low < 0 < high:
        return False
    cause = f"the {network.source} has one output, from {low:.4g} to {high:.4g}, and no way to tell the class from it"
    raise InputError(f"{cause}; end it with a probability, or with a score whose sign is the class")


def _keys(network: Network, data: Data) -> tuple[list, list]:
    """The keys by which its classes and the data's are compared."""
    classes, labels = classes_of(network), data.labels or ()
    key = key_function(classes, labels)
    return list(map(key, classes)), list(map(key, labels))
