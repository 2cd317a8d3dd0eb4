"""Ensembles with one network on each node: in floating point, or quantised already."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from noisyvote.models.ensemble import ProgramEnsemble
from noisyvote.models.networks.lowering import Feed, Words, lowered
from noisyvote.models.networks.network import Network, Quantisation
from noisyvote.models.networks.quantising import quantised
from noisyvote_hw.base import Floats, Ints, Singles
from noisyvote_hw.memory import Memory
from noisyvote_hw.programs.base import Operations, Program
from noisyvote_hw.programs.coder import Coding, FixedCoding, InputMap, RankCoding, in_float32
from noisyvote_hw.programs.networks.program import NetworkProgram
from noisyvote_hw.progress import steps

INPUT_BITS = WEIGHT_BITS = 8

_LEVELS = np.arange(-128, 128)
_MOST_CALIBRATION_ROWS = 4096
_NEIGHBOURS = 4  # float32 numbers on each side of a level's edge, among which its rounding turns


@dataclass(frozen=True, eq=False)
class Member:
    """A network, the inputs that it reads, and what its node sends."""

    network: Network
    columns: Ints
    words: Words

    def real_words(self, inputs: Floats) -> Floats:
        """The words of a floating-point network, with all rows of the first word first."""
        outputs = self.network.real_outputs(inputs[:, self.columns]).T
        values = outputs[1] - outputs[0] if self.words.is_difference else outputs.ravel()
        return np.asarray(self.words.factor * values + self.words.offset)


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkEnsemble(ProgramEnsemble):
    """The mean of the networks' words. Nodes may share a member, and then share its program."""

    members: tuple[Member, ...]  # of each node
    coding: Coding

    @abstractmethod
    def _program(self, member: Member, training: Floats, memory: Memory) -> NetworkProgram: ...

    def programs(self, training: Floats, ranges: Floats, memory: Memory) -> tuple[Coding, list[Program]]:
        made = {member: self._program(member, training, memory) for member in steps(self._distinct)}
        return self.coding, [made[member] for member in self.members]

    @property
    def _distinct(self) -> list[Member]:
        return list(dict.fromkeys(self.members))

    def word_counts(self) -> list[int]:
        return [word_count(member.network) for member in self.members]

    def operations(self, features: Floats) -> Iterator[Operations]:
        return (operations_of(member.network) for member in self.members)


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatEnsemble(NetworkEnsemble):
    """Networks that run as they are, and are quantised when they go into memory."""

    coding: FixedCoding

    def outputs(self, features: Floats) -> Floats:
        inputs = finite(self.inputs(features), self.coding)
        found = {member: member.real_words(inputs) for member in steps(self._distinct)}
        return np.array([found[member] for member in self.members])

    def _program(self, member: Member, training: Floats, memory: Memory) -> NetworkProgram:
        spread_out = training[:: -(-len(training) // _MOST_CALIBRATION_ROWS)]
        rows = self.coding.inputs(in_float32(spread_out))[:, member.columns].astype(float)
        origin, step = self.coding.origin[member.columns], self.coding.step[member.columns]
        if takes_any_scales(member.network):
            network, given = _reading_codes(member.network, origin, step), Quantisation(1.0, -128)
        else:
            network, given = member.network, Quantisation(float(step[0]), round(-128 - origin[0] / step[0]))
            rows = origin + step * rows
        words = member.words
        if not self.task.has_classes:
            network, centre = _centred(network, rows)
            words = words._replace(offset=words.offset + words.factor * centre)
        feed = Feed(training.shape[1], member.columns, _LEVELS)
        return lowered(quantised(network, given, rows, memory.bits), feed, words, memory.bits, memory.bias_bits)


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantisedEnsemble(NetworkEnsemble):
    """Networks that came in int8. The coder has the edges of all their input levels, so it rounds as each one does."""

    coding: RankCoding

    @classmethod
    def of(cls, members: Sequence[Member], inputs: int, **rule: Any) -> Self:
        edges = np.unique([_edges(own) for own in {member.network.quantisation(0) for member in members}])
        return cls(members=tuple(members), coding=RankCoding([edges.astype(float)] * inputs), **rule)

    def outputs(self, features: Floats) -> Floats:
        codes = self.coding.inputs(in_float32(features))
        found = {
            member: program.step * program.run(codes, program.words, np.zeros(1, bool))
            for member, program in self._as_they_came.items()
        }
        return np.array([found[member] for member in self.members])

    @cached_property
    def _as_they_came(self) -> dict[Member, NetworkProgram]:
        return {member: self._program(member, np.empty(0), Memory()) for member in self._distinct}

    def _program(self, member: Member, training: Floats, memory: Memory) -> NetworkProgram:
        table = np.append(_rounded(self.coding.cuts[0].astype(np.float32), member.network.quantisation(0)), 127)
        feed = Feed(len(self.coding.cuts), member.columns, table)
        return lowered(member.network, feed, member.words, WEIGHT_BITS, memory.bias_bits)


def word_count(network: Network, weight_bits: int = WEIGHT_BITS) -> int:
    """The most words that it takes: with 32 bits for each bias, and a scale for each channel."""
    weighted = (layer.weights for layer in network.layers if layer.weights is not None)
    return sum(-(-own.size * weight_bits // 32) + len(own) + -(-len(own) * 37 // 32) for own in weighted)


def operations_of(network: Network) -> Operations:
    """A value that a layer without weights reads counts as a product too."""
    each = (layer.products or layer.shape.size * layer.window.size * len(layer.sources) for layer in network.layers)
    return Operations(comparisons=0, additions=0, products=sum(each), other_reads=word_count(network))


def takes_any_scales(network: Network) -> bool:
    """Whether only dense layers read its input, so that their weights can take up a scale for each feature."""
    return all(layer.operator == "dense" for layer in network.layers if 0 in layer.sources)


def fitted_coding(training: Floats, ranges: Floats, inputs: InputMap, is_shared: bool = False) -> FixedCoding:
    """Codes of 8 bits that span the training rows and the ranges: in steps for each input, or in one that holds 0."""
    values = in_float32(np.vstack([training, ranges]))
    if is_shared:
        values = np.broadcast_to([[np.nanmin(values)], [0], [np.nanmax(values)]], (3, values.shape[1]))
    return FixedCoding.fit(values, INPUT_BITS, inputs.unbounded)


def finite(inputs: Floats, coding: FixedCoding) -> Floats:
    """The inputs with each infinity, which marks a gap or a category, as the number that its code stands for."""
    ends = np.clip(inputs, coding.origin, coding.origin + coding.top * coding.step)
    return np.where(np.isinf(inputs), ends, inputs)


def _reading_codes(network: Network, origin: Floats, step: Floats) -> Network:
    """The same network, for inputs that are codes."""
    layers = [
        replace(layer, weights=layer.weights * step, biases=layer.biases + layer.weights @ origin)
        if 0 in layer.sources and layer.weights is not None and layer.biases is not None
        else layer
        for layer in network.layers
    ]
    return replace(network, layers=tuple(layers))


def _centred(network: Network, rows: Floats) -> tuple[Network, float]:
    """A regressor with its mean output taken off, so that its 256 levels need not reach down to 0, and that mean."""
    *earlier, last = network.layers
    if last.biases is None:
        return network, 0
    outputs = network.real_outputs(rows)
    centre = float(np.clip(outputs.mean(), outputs.min(), outputs.max()))  # so that a constant leaves exactly 0
    last = replace(last, biases=last.biases - centre, low=last.low - centre, high=last.high - centre)
    return replace(network, layers=(*earlier, last)), centre


def _rounded(values: Singles, quantisation: Quantisation) -> Ints:
    """Each value's int8, with the division in float32 and halves away from zero."""
    ratios = (values / np.float32(quantisation.scale)).astype(float)
    whole = np.trunc(ratios + np.copysign(0.5, ratios))
    return np.clip(whole + quantisation.zero_point, -128, 127).astype(np.int64)


def _edges(quantisation: Quantisation) -> Singles:
    """For each level but the last, the largest float32 that is rounded to it."""
    halves = ((_LEVELS[:-1] + 0.5 - quantisation.zero_point) * quantisation.scale).astype(np.float32)
    near = (halves.view(np.int32)[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1, dtype=np.int32)).view(np.float32)
    return np.where(_rounded(near, quantisation) <= _LEVELS[:-1, None], near, np.float32(-np.inf)).max(axis=1)
