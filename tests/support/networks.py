"""Random int8 networks as programs, and a plain reference that runs one from its words, a row and a value at a time."""

import numpy as np

from noisyvote.models.networks.ensemble import Member, QuantisedEnsemble
from noisyvote.models.networks.importers.readers import read_network
from noisyvote.models.networks.lowering import Words
from noisyvote.tasks.regression import Regression
from noisyvote_hw.memory import Memory
from noisyvote_hw.programs.networks.graph import Operator
from support.tflite_files import random_int8_model


def as_program(network, **memory):
    """The program of a quantised network, whose codes are its int8 inputs plus 128."""
    member = Member(network, np.arange(network.features), Words())
    ensemble = QuantisedEnsemble.of([member], network.features, task=Regression(), averaged=True)
    return ensemble.programs(np.empty(0), np.empty(0), Memory(**memory))[1][0]


def random_program(seed, folder, **memory):
    """A random model's file, and its program."""
    content = random_int8_model(np.random.default_rng(seed))
    (path := folder / f"random{seed}.tflite").write_bytes(content)
    return content, as_program(read_network(path), **memory)


def int8_outputs(program, sums):
    """The last tensor, (rows, values), from what `run` gave."""
    gain, offset, _ = program.graph.readout
    return ((sums - offset) / gain).reshape(program.sum_count, -1).T + program.graph.steps[-1].zero_point


def wrapped(value):
    return (value + 2**31) % 2**32 - 2**31


def high_product(a, b):
    return (a * b + 2**30) // 2**31


def divided(value, divisor):
    """With halves away from zero."""
    return np.sign(value) * ((2 * np.abs(value) + divisor) // (2 * divisor))


def rescaled(value, multiplier, shift):
    return divided(high_product(wrapped(value * 2 ** max(shift, 0)), multiplier), 2 ** min(max(-shift, 0), 31))


def stored_numbers(graph, words):
    """For each step with weights: its weights, its biases, and its multipliers and shifts in turn."""
    stream, at, found = sum(int(word) << 32 * index for index, word in enumerate(words)), 0, {}
    for field in range(3):
        for index, step in enumerate(graph.steps):
            channels = step.shape.channels if step.taps else 0
            widths = [graph.weight_bits] * channels * step.taps, [step.bias_bits] * channels, [31, 6] * step.scales
            numbers = []
            for place, width in enumerate(widths[field]):
                code, at = stream >> at & 2**width - 1, at + width
                is_signed = field < 2 or place % 2
                numbers.append(code - 2**width if is_signed and code >= 2 ** (width - 1) else code)
            found.setdefault(index, []).append(np.array(numbers, np.int64))
            at += -at % 32
    return found


def windows(step, values):
    """For each output position: the input under the window, (rows, window, channels), and which is no padding."""
    window, (height, width, channels) = step.window, step.input_shape
    image = values.reshape(len(values), height, width, channels)
    for y, x in np.ndindex(step.shape.height, step.shape.width):
        places = [
            (
                y * window.stride_y + i * window.dilation_y - window.pad_top,
                x * window.stride_x + j * window.dilation_x - window.pad_left,
            )
            for i, j in np.ndindex(window.height, window.width)
        ]
        is_inside = np.array([0 <= i < height and 0 <= j < width for i, j in places])
        yield np.stack([image[:, i % height, j % width] for i, j in places], axis=1), is_inside


def softmax(values, exponentials):
    terms = exponentials[values.max(axis=1, keepdims=True) - values]
    total = divided(terms, 2**12).sum(axis=1, keepdims=True)
    bits = np.frexp(total)[1].astype(np.int64)
    half = total << 31 - bits
    estimate = 1515870810 + high_product(half, -1010580540)
    for _ in range(3):
        estimate = estimate + 4 * high_product(estimate, 2**29 - high_product(half, estimate))
    return divided(high_product(np.minimum(2 * estimate, 2**31 - 1), terms), 2 ** (bits + 3)) - 128


def reference_outputs(graph, words, codes):
    """The last tensor, (rows, values)."""
    numbers = stored_numbers(graph, words)
    tensors, zeros = [graph.input_table[codes[:, graph.columns]]], [graph.input_zero_point]
    for index, step in enumerate(graph.steps):
        values, zero, constants = tensors[step.sources[0]], zeros[step.sources[0]], step.constants
        found = []
        if step.taps:
            weights, biases, scales = numbers[index]
            for under, is_inside in windows(step, values - zero):
                for channel, own in enumerate(weights.reshape(len(biases), -1)):
                    read = under * is_inside[:, None]
                    if step.operator == Operator.DEPTHWISE:
                        read = read[:, :, channel * step.input_shape.channels // len(biases)]
                    total = wrapped(read.reshape(len(values), -1) @ own + biases[channel])
                    found.append(rescaled(total, *scales.reshape(-1, 2)[channel % step.scales]) + step.zero_point)
        elif step.operator == Operator.AVERAGE_POOL:
            found = [divided(under[:, inside].sum(axis=1), inside.sum()) for under, inside in windows(step, values)]
        elif step.operator == Operator.MAX_POOL:
            found = [under[:, inside].max(axis=1) for under, inside in windows(step, values)]
        elif step.operator == Operator.ADD:
            pairs = zip(step.sources, constants.reshape(3, 2), strict=False)
            total = sum(rescaled((tensors[source] - zeros[source]) * 2**20, *scale) for source, scale in pairs)
            found = [rescaled(total, *constants[4:]) + step.zero_point]
        elif step.operator == Operator.SOFTMAX:
            found = [softmax(values, constants)]
        else:
            found = [constants[values + 128] if step.operator == Operator.LOOK_UP else values[:, constants]]
        tensors.append(np.clip(np.column_stack(found), step.low, step.high))
        zeros.append(step.zero_point)
    return tensors[-1]
