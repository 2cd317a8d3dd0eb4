"""Quantising a trained floating-point network to int8 activations and narrow weights, on its training rows."""

from dataclasses import replace

import numpy as np

from noisyvote.models.networks.lowering import FIXED_OUTPUTS
from noisyvote.models.networks.network import Layer, Network, Quantisation
from noisyvote_hw.base import Floats

_KEEP_THEIR_SCALE = ("average_pool", "max_pool", "reorder")
_SATURATES_AT = {"logistic": 8.0, "tanh": 4.0}  # past which its int8 output no longer changes
_CLIPS = np.linspace(1, 0.2, 17)  # the shares of the largest weight that are tried as the end of the range
_FINEST_CHANNEL = 1 / 8  # of the layer's coarsest. A finer scale gains nothing, and needs a wider bias


def quantised(network: Network, given: Quantisation, rows: Floats, weight_bits: int) -> Network:
    """The network in integers, for inputs of this quantisation. Each tensor gets the range that it has on the rows."""
    count = len(network.sizes)
    lows, highs = np.zeros((2, count))
    means = [np.zeros(size) for size in network.sizes]
    for tensors in network.tensors(rows):
        lows = np.minimum(lows, [tensor.min() for tensor in tensors])
        highs = np.maximum(highs, [tensor.max() for tensor in tensors])
        means = [mean + tensor.sum(axis=0) / len(rows) for mean, tensor in zip(means, tensors, strict=True)]

    found, layers = [given], []
    for tensor, layer in enumerate(network.layers, 1):
        source = layer.sources[0]
        readers = [later.operator for later in network.layers if tensor in later.sources]
        end = max((_SATURATES_AT.get(reader, np.inf) for reader in readers), default=np.inf)
        output = FIXED_OUTPUTS.get(layer.operator) or _spanning(max(lows[tensor], -end), min(highs[tensor], end))
        found.append(found[source] if layer.operator in _KEEP_THEIR_SCALE else output)
        if layer.weights is not None:
            layer = _with_integer_weights(layer, found[source].scale, means[source], weight_bits)
        layers.append(replace(layer, output=found[-1]))
    return replace(network, layers=tuple(layers), input=given)


def _spanning(low: float, high: float) -> Quantisation:
    """The finest quantisation of a range that includes 0."""
    scale = max(float(high - low) / 255, 1e-20) if high > low else 1.0
    return Quantisation(scale, round(-128 - low / scale))


def _with_integer_weights(layer: Layer, input_scale: float, mean_input: Floats, bits: int) -> Layer:
    """Round the weights to a scale for each channel, and let the biases take up the mean of what that changes."""
    assert layer.weights is not None
    assert layer.biases is not None
    top = 2 ** (bits - 1) - 1
    scales = _best_scales(layer.weights, top)
    floors = np.abs(layer.biases) / (input_scale * 2**30)
    scales = np.maximum(np.maximum(scales, _FINEST_CHANNEL * scales.max() or 1e-20), floors)
    weights = np.clip(np.rint(layer.weights / scales[:, None]), -top, top)

    lost = replace(layer, weights=layer.weights - weights * scales[:, None], low=-np.inf, high=np.inf)
    biases = lost.real_outputs(mean_input[None]).reshape(-1, layer.shape.channels).mean(axis=0)
    return replace(layer, weights=weights, biases=np.rint(biases / (input_scale * scales)), weight_scales=scales)


def _best_scales(weights: Floats, top: int) -> Floats:
    """For each channel, the scale with the least squared error. With few bits that clips the largest weights."""
    tried = np.maximum(np.outer(_CLIPS, np.abs(weights).max(axis=1)) / top, 1e-20)
    errors = [
        np.square(weights - np.clip(np.rint(weights / own[:, None]), -top, top) * own[:, None]).sum(axis=1)
        for own in tried
    ]
    return tried[np.argmin(errors, axis=0), np.arange(len(weights))]
