"""A design as it is built: with one of its combiners, in integers, and the nodes that are switched on."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from noisyvote.circuit.raw_features import RawFeatures
from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.datasets.labels import label_order
from noisyvote.design import Design
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.formats.fixed import FixedCodec
from noisyvote_hw.formats.floating import Floating
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.base import Inputs, Program
from noisyvote_hw.programs.coder import DerivedInput, InputCoder, RankCoding

FORMATS = ("fixed", "float", "sign")

_MOST_SHIFT = 500  # places: past this every word is 0 or out of range, as it is at this


class WordFormat(NamedTuple):
    """How one image's sum becomes a word, and the word a sample. Without a format, the word is the sum.

    A fixed word is the sum times 2^`to_word`, and its sample is the word times 2^`to_sample`. For a floating word the
    same holds of its value. A sign has neither: its two `levels` are the samples of the words 0 and 1.
    """

    bits: int
    to_word: int = 0
    to_sample: int = 0
    levels: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class BuiltDesign(Design):
    """A design with the choice of its combiner. Its live nodes count from 0."""

    rule: FixedRule  # one of the `rules`

    @property
    def classes(self) -> int:
        """The words that a node sends for one inference: 1, or one for each of more than two classes."""
        return self.task.words

    @cached_property
    def node_images(self) -> list[list[Image]]:
        """The images of each live node."""
        return [list(self.images[node :: self.size]) for node in self.live]

    @cached_property
    def word_images(self) -> list[list[Image]]:
        """For each live node, the image from which each of its words comes."""
        return [[image for image in own for _ in range(image.program.sum_count)] for own in self.node_images]

    def sums(self, inputs: Inputs) -> Ints:
        """The sums of the intact nodes, (rows, live nodes, words)."""
        by_node = [np.concatenate([image.run(inputs)[0] for image in own]) for own in self.node_images]
        return np.reshape(by_node, (len(by_node), self.classes, len(inputs))).transpose(2, 0, 1)

    @property
    def program_type(self) -> type[Program]:
        return type(self.images[0].program)

    @property
    def input_coder(self) -> InputCoder:
        """The `coder`, which a design with memory always has."""
        assert self.coder is not None
        return self.coder

    @cached_property
    def raw(self) -> RawFeatures:
        return RawFeatures.of(self)

    def inputs(self, rows: Floats) -> Inputs:
        """The codes of rows of features as the simulator holds them."""
        return self.input_coder(rows)

    @cached_property
    def derived_inputs(self) -> tuple[DerivedInput, ...]:
        """The programs' inputs, and then one for each column that is only checked."""
        return self.input_coder.derived.with_unread(len(self.features))

    @property
    def input_count(self) -> int:
        """How many inputs the programs read."""
        return self.images[0].program.features

    def input_values(self, at: int, column: Floats) -> Floats:
        """The values of input `at` for these values of its column."""
        return self.derived_inputs[at].values(np.broadcast_to(column[:, None], (len(column), len(self.features))))

    def codes(self, at: int, values: Floats) -> Ints:
        """The codes of these values of input `at`. A gap that the input cannot have is coded as 0 is."""
        known = np.where(np.isnan(values), 0, values)
        if at >= self.input_count:
            return np.zeros(len(values), np.int64)
        if self.derived_inputs[at].codes is not None:
            return known.astype(np.int64)
        coding = self.input_coder.coding
        codes = (
            np.searchsorted(coding.cuts[at], known)
            if isinstance(coding, RankCoding)
            else coding.of_input(at).inputs(known)
        )
        return codes.astype(np.int64)

    @property
    def value_bits(self) -> int:
        return self.images[0].program.value_bits

    @property
    def code_bits(self) -> int:
        return self.images[0].program.code_bits

    @property
    def positive_index(self) -> int:
        """Of two classes, the place of the positive one among the sorted labels. Against all the rest, it is 1."""
        negative, positive = self.labels or ("0", "1")
        return int(negative == f"not {positive}" or label_order(negative) < label_order(positive))

    @property
    def class_names(self) -> tuple[str, ...]:
        """The classes, by the index that the exported code gives; none for regression."""
        if not self.task.has_classes:
            return ()
        labels = self.labels or ("0", "1")
        return labels if self.classes > 1 or self.positive_index else labels[::-1]

    @property
    def fallback(self) -> float:
        """The result when no word arrives."""
        return -1.0 if self.task.has_classes else self.centres.result

    @property
    def format_kind(self) -> str:
        """One of `FORMATS`. A sum that is sent as it is counts as `fixed`."""
        return self.format.kind if self.format else "fixed"

    @cached_property
    def word_formats(self) -> list[list[WordFormat]]:
        """By live node, and then by class."""
        each = zip(self.live, self.word_images, strict=True)
        return [[self._word_format(node, image) for image in images] for node, images in each]

    def _word_format(self, node: int, image: Image) -> WordFormat:
        codec, grid = self.codec, self.rule.grid
        if codec is None:
            bits, unit = image.program.sum_bits, image.program.step
        elif self.format_kind == "sign":
            levels = grid.samples(codec.decode(np.arange(2), np.full(2, node)))
            return WordFormat(1, levels=tuple(levels.tolist()))
        else:
            bits = int(codec.bits[node])
            unit = codec.steps[node] if isinstance(codec, FixedCodec) else 1
        return WordFormat(bits, exponent(image.program.step) - exponent(unit), exponent(unit) - exponent(grid.step))

    @property
    def word_bits(self) -> int:
        """The width of the widest word."""
        return max(word.bits for own in self.word_formats for word in own)

    def encoder_shift(self, word: WordFormat) -> int:
        """The places from a sum to a fixed word. For a float, it is the exponent field if the sum is not shifted."""
        return _limited(word.to_word - self._last_place)

    def decoder_shift(self, word: WordFormat) -> int:
        """The places from a word to its sample. A float's exponent field is added to them."""
        return _limited(word.to_sample + self._last_place - isinstance(self.format, Floating))

    @property
    def _last_place(self) -> int:
        """The exponent of the last place of a subnormal float; 0 in any other format."""
        given = self.format
        return 2 - 2 ** (given.exponent_bits - 1) - given.mantissa_bits if isinstance(given, Floating) else 0

    @cached_property
    def may_overflow(self) -> bool:
        """Whether the sum of an intact program may be out of its word's range. The built code then flags that."""
        for node, images in zip(self.live.tolist(), self.node_images, strict=True):
            ends = np.ravel([np.multiply(image.program.sum_range, image.program.step) for image in images])
            if quantise(self.codec, ends, node)[1].any():
                return True
        return False


def parts_of(design: Design) -> dict[str, Any]:
    """The values of a design's fields, from which to make one of a subclass."""
    return {field.name: getattr(design, field.name) for field in fields(Design)}


def built_designs(design: Design) -> dict[int, BuiltDesign]:
    """The design with each of its combiners that can be built, by that combiner's index."""
    given = design.format
    if not design.images or (given and (given.is_plug_in or given.kind not in FORMATS)):
        return {}
    rules = {k: rule for k, rule in enumerate(design.rules) if isinstance(rule, FixedRule)}
    return {k: BuiltDesign(**parts_of(design), rule=rule) for k, rule in rules.items()}


def _limited(places: int) -> int:
    return min(max(places, -_MOST_SHIFT), _MOST_SHIFT)


def exponent(power_of_two: float) -> int:
    return math.frexp(power_of_two)[1] - 1
