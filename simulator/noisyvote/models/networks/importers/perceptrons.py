"""scikit-learn's perceptrons, alone or behind scalers, which are folded into the first layer."""

import math
from typing import Any
from warnings import catch_warnings

import numpy as np

from noisyvote.models.networks.network import Layer, Network, check_size, dense, elementwise
from noisyvote.models.scikit_objects import class_name, steps_of
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError

PERCEPTRONS = ("MLPClassifier", "MLPRegressor")

_SCALERS = "StandardScaler, MinMaxScaler, MaxAbsScaler or RobustScaler"
_PROBE_ROWS = 16


def is_perceptron(model: Any) -> bool:
    """Whether the last step of this estimator is a perceptron, or of a subclass of one."""
    return any(kind.__name__ in PERCEPTRONS for kind in type(steps_of(model)[-1]).__mro__)


def from_scikit(model: Any) -> Network:
    *scalers, perceptron = steps = steps_of(model)
    source = type(perceptron).__name__
    if class_name(perceptron) not in PERCEPTRONS:
        raise InputError(f"a {source} cannot be imported as a network; use scikit-learn's {' or '.join(PERCEPTRONS)}")
    if not hasattr(perceptron, "coefs_"):
        raise InputError(f"this {source} is not fitted; call its `fit` first")
    _check_outputs(perceptron)
    check_size(layers=len(perceptron.coefs_), weights=sum(map(np.size, perceptron.coefs_)))
    features = len(perceptron.coefs_[0])
    gain, offset = np.ones(features), np.zeros(features)
    for scaler in scalers:
        own_gain, own_offset = _scaling(scaler)
        gain, offset = gain * own_gain, offset * own_gain + own_offset
    network = Network(
        layers=_layers(perceptron, gain, offset),
        features=features,
        source=source,
        names=tuple(map(str, getattr(steps[0], "feature_names_in_", ()))),
        classes=tuple(map(str, getattr(perceptron, "classes_", ()))),
        is_regressor=source == "MLPRegressor",
    )
    scaled_probes = np.random.default_rng(0).normal(size=(_PROBE_ROWS, features))
    _verify(network, model, (scaled_probes - offset) / gain)
    return network


def _check_outputs(perceptron: Any) -> None:
    source, outputs, activation = type(perceptron).__name__, perceptron.n_outputs_, perceptron.out_activation_
    if source == "MLPRegressor":
        if outputs > 1:
            raise InputError(f"this {source} is multi-output, with {outputs} targets; train it on one target")
        if activation != "identity":
            cause = f"this {source} ends in `{activation}`, as with the loss `poisson`"
            raise InputError(f"{cause}; train it with the loss `squared_error`")
    elif outputs > 1 and activation != "softmax":
        raise InputError(f"this {source} is multilabel; train it on one column of classes")
    elif len(perceptron.classes_) < 2:
        raise InputError(f"this {source} knows only one class; train it on two or more")


def _scaling(scaler: Any) -> tuple[Floats, Floats]:
    """The gain and the offset with which a scaler maps x to gain × x + offset."""
    name = class_name(scaler)
    if name is None or name not in _SCALERS.replace(",", "").split():
        remedy = f"use {_SCALERS}, or pass the last step and give as `data` the rows that the earlier steps put out"
        raise InputError(f"the step {type(scaler).__name__} cannot be folded into a network; {remedy}")
    if not hasattr(scaler, "n_features_in_"):
        raise InputError(f"this {name} is not fitted; call its `fit` first")
    if getattr(scaler, "clip", False):
        raise InputError(f"a {name} with `clip=True` cannot be folded into a network; train with `clip=False`")
    scale = np.asarray(1 if scaler.scale_ is None else scaler.scale_, np.float64)
    if name == "MinMaxScaler":
        return scale, np.asarray(scaler.min_, np.float64)
    centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    return 1 / scale, -np.asarray(0 if centre is None else centre, np.float64) / scale


def _layers(perceptron: Any, gain: Floats, offset: Floats) -> tuple[Layer, ...]:
    activations = [perceptron.activation] * (len(perceptron.coefs_) - 1) + [perceptron.out_activation_]
    layers: list[Layer] = []
    for coefficients, intercepts, activation in zip(
        perceptron.coefs_, perceptron.intercepts_, activations, strict=True
    ):
        weights, biases = np.array(coefficients.T, np.float64, order="C"), np.array(intercepts, np.float64)
        if not layers:
            weights, biases = weights * gain, biases + weights @ offset
        layers.append(dense(len(layers), weights, biases, low=0.0 if activation == "relu" else -math.inf))
        if activation in ("tanh", "logistic", "softmax"):
            layers.append(elementwise(activation, len(layers), len(biases)))
        elif activation not in ("relu", "identity"):
            raise InputError(f"the activation `{activation}` is not supported; use relu, identity, tanh or logistic")
    return tuple(layers)


def _verify(network: Network, model: Any, rows: Floats) -> None:
    """Refuse a network that does not give the estimator's own answers for these rows."""
    import pandas as pd

    given = pd.DataFrame(rows, columns=network.names, copy=True) if network.names else rows.copy()
    with catch_warnings(action="ignore"):
        answers = model.predict_proba(given) if network.classes else model.predict(given)
    due = np.reshape(answers, (len(rows), -1))[:, -network.outputs :]
    if not np.allclose(network.real_outputs(rows), due, rtol=0, atol=1e-5 * np.abs(due).max()):
        cause = f"the imported network does not give the predictions of this {network.source}"
        raise InputError(f"{cause}; scale the features beforehand, and import the perceptron alone")
