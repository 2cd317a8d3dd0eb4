"""The program that runs a neural network."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from noisyvote_hw.base import Bits, Flags, Floats, Ints
from noisyvote_hw.programs.base import ChangedSums, Counts, FieldIndices, FlipBounds, Inputs, Operations, Program
from noisyvote_hw.programs.networks.flips import changed_outputs, new_arena, work_by_word
from noisyvote_hw.programs.networks.geometry import LANES
from noisyvote_hw.programs.networks.graph import Graph
from noisyvote_hw.programs.networks.kernels import Code, Outputs, outputs_of
from noisyvote_hw.programs.networks.parameters import FIELDS, WORD_BITS, Numbers, Packing

_SOURCES = Path(__file__).with_name("sources")


@dataclass(frozen=True, eq=False)
class NetworkProgram(Program):
    """A `Graph` with its weights, biases and scales. Each inference reads every word."""

    family = "networks"
    field_names = *FIELDS, "unused"
    bank_names = FIELDS
    way_to_shrink = "use a smaller network, or fewer `memory.bits`"
    way_to_fewer_inputs = "and train the network without them"
    not_struck = "the activations, and the layers' shapes, zero points and tables"
    c_files = tuple(_SOURCES / name for name in ("network.c", "network.h", "walk.h"))

    graph: Graph

    @cached_property
    def packing(self) -> Packing:
        return Packing(self.graph)

    @property
    def positions(self) -> tuple[int, ...]:
        return tuple(range(WORD_BITS))

    @property
    def bank_starts(self) -> Ints:
        return self.packing.bank_starts

    @cached_property
    def fields(self) -> FieldIndices:
        banks = np.repeat(np.arange(len(FIELDS)), np.diff(self.bank_starts))
        return np.where(self.packing.is_used, banks[:, None], len(FIELDS)).astype(np.uint8)

    @property
    def layers(self) -> Ints:
        """Only the steps with weights count as layers."""
        return np.cumsum([step.taps > 0 for step in self.graph.steps])[self.packing.word_steps] - 1

    def run(self, inputs: Inputs, words: Bits, broken: Flags) -> Floats:
        if broken.any():
            return np.full(self.sum_count * len(inputs), np.nan)
        outputs = outputs_of(
            self._code, self.packing.numbers(words), np.ascontiguousarray(inputs), new_arena(self.graph)
        )
        return self._sums(outputs).ravel().astype(float)

    def _sums(self, outputs: Outputs) -> Ints:
        gain, offset, is_difference = self.graph.readout
        values = outputs[1:] - outputs[:1] if is_difference else outputs
        return np.multiply(values, gain, dtype=np.int64) + offset

    @property
    def _code(self) -> Code:
        """Each caller gets its own, as it holds working memory."""
        graph = self.graph
        table = (graph.input_table - graph.input_zero_point).astype(np.int32)
        widest = max(max(step.taps, step.window.size) for step in graph.steps)
        return Code(self._steps, graph.constants, graph.columns, table, np.empty(widest, np.int32))

    @cached_property
    def _steps(self) -> np.ndarray:
        return self.graph.records(np.cumsum([1, *self.graph.sizes]).tolist(), self.packing.first_numbers)

    def operations(self, inputs: Inputs) -> Operations:
        products = sum(step.work for step in self.graph.steps)
        return Operations(comparisons=0, additions=0, products=products, other_reads=len(self.words))

    @property
    def sum_count(self) -> int:
        return self.graph.sum_count

    @property
    def sum_range(self) -> tuple[int, int]:
        """The last tensor is clamped, so this also holds however the words are damaged."""
        last = self.graph.steps[-1]
        low, high = last.low - last.zero_point, last.high - last.zero_point
        ends = np.array([[low, high], [high, low]] if self.graph.readout.is_difference else [[low, high]], np.int16)
        sums = self._sums(ends)
        return int(sums.min()), int(sums.max())

    @property
    def sum_limit(self) -> int:
        low, high = self.sum_range
        return max(-low, high + 1)

    @property
    def flip_work(self) -> Floats:
        return work_by_word(self.graph, self.packing)

    def joint_flip_effects(
        self, spans: Ints, patterns: Ints, inputs: Inputs, groups: Ints, flags: Counts
    ) -> Iterator[tuple[ChangedSums, float]]:
        flags[:, -1] += np.bincount(groups, minlength=flags.shape[-1]).astype(np.int32)
        intact = self.packing.numbers(self.words)
        inputs = np.ascontiguousarray(inputs)
        tiles = changed_outputs(self.graph, self.packing, self._code, intact, spans, patterns, inputs)
        for done, (flips, outcomes, rows, outputs) in enumerate(tiles, 1):
            sums = self._sums(outputs)
            changed = ChangedSums(flips + flips // len(patterns), rows, sums if len(sums) > 1 else sums[0], outcomes)
            yield changed, min(done * LANES / len(inputs), 1)

    def joint_flip_bounds(self, spans: Ints, patterns: Ints) -> FlipBounds:
        shape = len(spans), len(patterns)
        anywhere = np.array([np.full(shape, end) for end in self.sum_range])
        used = self.packing.is_used[spans].any(axis=1) @ (1 << np.arange(WORD_BITS))
        move = np.where(used[:, None] & patterns, anywhere[1] - anywhere[0], 0)
        return FlipBounds(np.ones(shape[0], bool), np.zeros(shape, bool), move, anywhere, anywhere)

    def test_codes(self) -> tuple[Ints, Ints]:
        """A spread of the codes that the input table has."""
        codes = np.unique(np.linspace(0, len(self.graph.input_table) - 2, 16).astype(np.int64))
        return np.repeat(np.arange(self.features), len(codes)), np.tile(codes, self.features)

    @cached_property
    def description(self) -> Numbers:
        """All but the words, as network.c reads it: header, steps, columns, input table and constants."""
        graph, packing = self.graph, self.packing
        places = graph.shared_places()
        steps = graph.records(places, packing.first_words - packing.bank_starts[:-1]).view("<i4")
        header = [len(graph.steps), len(graph.columns), len(graph.input_table), *graph.readout, graph.weight_bits]
        header += [self._tensor_bytes, *np.diff(self.bank_starts)]
        return np.concatenate([header, steps, graph.columns, graph.input_table, graph.constants]).astype(np.int32)

    @property
    def _tensor_bytes(self) -> int:
        return max(map(sum, zip(self.graph.shared_places(), self.graph.sizes, strict=True)))

    @property
    def scratch_bytes(self) -> int:
        """For the tensors, and for one channel's weights."""
        return self._tensor_bytes + max(step.taps for step in self.graph.steps)

    def c_initialiser(self, cells: str, protections: tuple[str, ...], stored_bits: tuple[int, ...]) -> list[int | str]:
        return [cells, "description", "scratch", *(f"NOISYVOTE_{code.upper()}" for code in protections), 1]
