"""Perceptrons in node memory, and what they give when their words are struck.

A *reading* is as in `memory.py`: the mask of a word's data bits that are still wrong after correction, or a detected
error. A *result* is the int8 of an output plus 128, or 256 for a detected error.

Detected errors are counted in full. Of undetected ones, only one word of a node is wrong at a time, and a word takes
at most two strikes, or three where SECDED stops any two. Exposures at which more would matter are out of reach.
"""

from functools import cache
from math import factorial

import numpy as np

from audit.oracle.words import OutOfReach

_BITS = 32
_DETECTED = 2**_BITS
_FLAGGED = 256
_FIELDS = "weight", "bias", "scale"
_WIDTHS = {"none": 32, "parity": 33, "secded": 39, "tmr": 32}
_NAMES = [number for number in range(3, 64) if number.bit_count() > 1][:_BITS]  # of the data bits, under SECDED
_MOST_STRIKES = 0.03  # on one word, on average
_MOST_WRONG_WORDS = 0.03  # of one node, on average


# The arithmetic of TensorFlow Lite Micro's reference kernels


def _wrapped(value):
    return (value + 2**31) % 2**32 - 2**31


def _high_product(a, b):
    return (a * b + 2**30) >> 31


def _divided(value, divisor):
    """With halves away from zero."""
    return np.sign(value) * ((2 * np.abs(value) + divisor) // (2 * divisor))


def _softmax(values, exponentials):
    terms = exponentials[values.max(axis=-1, keepdims=True) - values].astype(np.int64)
    total = _divided(terms, 2**12).sum(axis=-1, keepdims=True)
    bits = np.frexp(total)[1].astype(np.int64)
    half = total << 31 - bits
    estimate = 1515870810 + _high_product(half, -1010580540)
    for _ in range(3):
        estimate = estimate + 4 * _high_product(estimate, 2**29 - _high_product(half, estimate))
    return _divided(_high_product(np.minimum(2 * estimate, 2**31 - 1), terms), 2 ** (bits + 3)) - 128


def _places(graph):
    """The first bit and the width of each number, by step and field, and the field of each word."""
    places, fields = {}, []
    for field in _FIELDS:
        for index, step in enumerate(graph.steps):
            units = step.shape.channels if step.taps else 0
            widths = {"weight": [graph.weight_bits] * units * step.taps, "bias": [step.bias_bits] * units}
            widths = np.array(widths.get(field, [31, 6] * step.scales), np.int64)
            places[index, field] = _BITS * len(fields) + np.cumsum(widths) - widths, widths
            fields += [field] * -(-int(widths.sum()) // _BITS)
    return places, fields


def _numbers(images, firsts, widths):
    """The signed numbers at these places, (images, numbers)."""
    at, place = np.divmod(firsts, _BITS)
    codes = (images[:, at] >> place | images[:, (at + 1) % images.shape[1]] << _BITS - place) & (1 << widths) - 1
    return codes - (codes >> widths - 1 << widths)


def _results(graph, images, codes):
    """What each image of data words gives on each row, (images, rows, outputs)."""
    places, _ = _places(graph)
    values, zero = graph.input_table[codes[:, graph.columns]][None].astype(np.int64), graph.input_zero_point
    for index, step in enumerate(graph.steps):
        if step.taps:
            weights, biases, scales = (_numbers(images, *places[index, field])[:, None] for field in _FIELDS)
            sums = (values - zero) @ weights.reshape(len(images), -1, step.taps).swapaxes(1, 2) + biases
            multipliers, shifts = scales[..., ::2] % 2**31, scales[..., 1::2]
            high = _high_product(_wrapped(_wrapped(sums) << np.maximum(shifts, 0)), multipliers)
            values = _divided(high, 1 << np.clip(-shifts, 0, 31)) + step.zero_point
        elif step.operator.name == "SOFTMAX":
            values = _softmax(values, step.constants)
        else:
            values = step.constants[values + 128]
        values, zero = np.clip(values, step.low, step.high).astype(np.int64), step.zero_point
    return values + 128


# One word


def _decoded(masks, protection):
    """The reading for each mask of wrong stored bits."""
    data = masks % _DETECTED
    is_odd = np.bitwise_count(masks) % 2 == 1
    if protection != "secded":
        return np.where(is_odd & (protection == "parity"), _DETECTED, data)
    syndromes = (masks >> _BITS) % 64
    repairs = np.zeros(64, np.int64)
    for bit, name in enumerate(_NAMES):
        syndromes ^= (data >> bit & 1) * name
        repairs[name] = 1 << bit
    return np.where(is_odd, data ^ repairs[syndromes], np.where(syndromes == 0, data, _DETECTED))


@cache
def _struck_word(protection, adjacent):
    """A word's readings but the intact one, and the sum of the shares of the sequences of 1, 2... strikes for each."""
    width = _WIDTHS[protection]
    spans = np.arange(1, len(adjacent) + 1)[:, None]
    strikes = ((2**spans - 1) << np.minimum(np.arange(width), width - spans)).ravel()
    shares = np.repeat(adjacent, width).astype(float)
    if protection == "tmr":  # the second strike falls on another copy, in 3 × 2 ways
        levels = [(strikes[:0], shares[:0]), ((strikes[:, None] & strikes).ravel(), 6 * np.outer(shares, shares))]
    else:
        masks, sums, levels = np.zeros(1, np.int64), np.ones(1), []
        for _ in range(3 if protection == "secded" and len(adjacent) == 1 else 2):
            masks, which = np.unique((masks[:, None] ^ strikes).ravel(), return_inverse=True)
            sums = np.bincount(which, np.outer(sums, shares).ravel())
            levels.append((_decoded(masks, protection), sums))
    readings = np.unique(np.concatenate([[0], *(own for own, _ in levels)]))
    sums = [np.bincount(np.searchsorted(readings, own), each.ravel(), len(readings)) for own, each in levels]
    return readings[1:], np.array(sums)[:, 1:]


def _chances(protection, strikes_per_bit, adjacent, with_one_more):
    """The chance of each of `_struck_word`'s readings, or the rate at which one more strike brings it about."""
    _, sums = _struck_word(protection, adjacent)
    strikes = strikes_per_bit * _WIDTHS[protection] * (3 if protection == "tmr" else 1)
    if strikes > _MOST_STRIKES:
        raise OutOfReach("too many strikes on a word")
    counts = np.arange(len(sums)) + (not with_one_more)
    weights = np.array([strikes_per_bit**count / factorial(count) for count in counts])
    weights[:-1] *= np.exp(-strikes)  # the last count stands for the higher ones too
    return weights @ sums


# The nodes


class NetworkMemory:
    """The images of the nodes' networks, with the methods of `Memory` that the formats and FIT use."""

    def __init__(self, scenario, networks):
        given = scenario["memory"]["protection"]
        self._protections = given if isinstance(given, dict) else dict.fromkeys(_FIELDS, given)
        self._codes = sorted(set(self._protections.values()))
        upsets = [keys for keys in scenario["faults"] if keys["kind"] == "upset"]
        self._adjacent = tuple(upsets[0].get("adjacent", [1]) if upsets else [1])
        self._networks = networks
        self._struck = {}
        self.values = np.append(np.arange(_FLAGGED), np.nan)  # NaN marks the result that is a detected error

    def result_values(self, node):
        """The word that each result stands for."""
        program = self._networks.programs[node]
        gain, offset, _ = program.graph.readout
        return ((self.values - 128 - program.graph.steps[-1].zero_point) * gain + offset) * program.step

    def outputs(self):
        """What the intact images give, (types, nodes, words)."""
        return np.stack([self.result_values(node)[self._intact(node)] for node in self._nodes], axis=1)

    def leaves(self):
        """The ends of what each image can give, (2, nodes, 1)."""
        lasts = [program.graph.steps[-1] for program in self._networks.programs]
        ends = [self.result_values(node)[[last.low + 128, last.high + 128]] for node, last in enumerate(lasts)]
        return np.transpose(ends)[..., None]

    def readings(self, strikes_per_bit, adjacent, with_one_more):
        """For FIT: the intact reading, whose rate is left at 0, and then those under each protection in use."""
        return np.concatenate(
            [[0], *(_chances(code, strikes_per_bit, tuple(adjacent), with_one_more) for code in self._codes)]
        )

    def results_by_reading(self, node, word):
        """For each stored word, the result at each of `readings`, (types, readings). Other protections' do nothing."""
        intact = self._intact(node)[:, word, None]
        for code, results in self._words(node):
            idle = {own: intact.repeat(len(_struck_word(own, self._adjacent)[0]), axis=1) for own in self._codes}
            yield np.hstack([intact, *(idle | {code: results[..., word].T}).values()])

    def struck(self, node, exposures):
        """For each type of row, the node's distinct outputs, (outputs, words), and their chances at each exposure."""
        words = self._words(node)
        by_code = {
            code: np.array([_chances(code, e, self._adjacent, False) for e in exposures]) for code in self._codes
        }
        wrong, unflagged = [], np.ones(len(exposures))
        for code, _ in words:
            is_detected = _struck_word(code, self._adjacent)[0] == _DETECTED
            passed = 1 - by_code[code] @ is_detected
            wrong.append(by_code[code] * ~is_detected / passed[:, None])
            unflagged *= passed
        wrong = np.hstack(wrong)
        if wrong.sum(axis=1).max() > _MOST_WRONG_WORDS:
            raise OutOfReach("too many wrong words at once")
        chances = np.column_stack([1 - unflagged, unflagged * (1 - wrong.sum(axis=1)), unflagged[:, None] * wrong])
        intact = self._intact(node)[None]
        results = np.concatenate([np.full_like(intact, _FLAGGED), intact, *(own for _, own in words)])
        for own in results.swapaxes(0, 1):
            _, firsts, which = np.unique(own @ 512 ** np.arange(own.shape[1]), return_index=True, return_inverse=True)
            yield self.result_values(node)[own[firsts]], np.array([np.bincount(which, each) for each in chances])

    @property
    def _nodes(self):
        return range(len(self._networks.programs))

    def _intact(self, node):
        program = self._networks.programs[node]
        return _results(program.graph, program.words.astype(np.int64)[None], self._networks.codes)[0]

    def _words(self, node):
        """For each word, its protection and the results when it alone has each reading, (readings, types, outputs)."""
        program = self._networks.programs[node]
        if id(program) not in self._struck:
            found = self._struck[id(program)] = []
            for address, field in enumerate(_places(program.graph)[1]):
                readings, _ = _struck_word(self._protections[field], self._adjacent)
                images = np.tile(program.words.astype(np.int64), (len(readings), 1))
                images[:, address] ^= readings % _DETECTED
                results = _results(program.graph, images, self._networks.codes)
                results[readings == _DETECTED] = _FLAGGED
                found.append((self._protections[field], results))
        return self._struck[id(program)]


def struck_networks(hardware, words, exposures, state, row):
    """The table after upsets, which change all of a node's words together. Each entry has a state and a row."""
    parts = []
    for node in np.unique(words.node):
        for at, (outputs, chances) in enumerate(hardware.memory.struck(node, exposures)):
            chosen = (words.node == node) & (row == at)
            if chosen.any():
                own, which = words[chosen].split(chances[state[chosen]])
                own.values[:, 0] = hardware.formatted(outputs[which], node)
                own.is_flagged |= np.isnan(outputs[which, 0])
                parts.append(own.merged())
    return type(words).joined(*parts)
