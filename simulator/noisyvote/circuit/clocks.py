"""The clocks that the circuit takes beside its walks. The counts follow the states of the Verilog in `sources`.

Each is the most that it can be on any row and with any words lost. The exported test bench holds the Verilog to them.
"""

import numpy as np

from noisyvote.circuit.design import BuiltDesign, WordFormat
from noisyvote.circuit.segments import SegmentTable
from noisyvote.combiners.fixed_point.rules import FixedLinear, FixedTrimmed
from noisyvote_hw.base import Ints
from noisyvote_hw.formats.floating import Floating
from noisyvote_hw.programs.base import Inputs, Program
from noisyvote_hw.timing.processor import Processor

_WALKER = Processor(branch_cycles=3, leaf_cycles=2, parity_cycles=1, secded_cycles=2, tmr_cycles=3)
_HANDOVER = 3  # `start`, the combiner's start, and `done`
_AROUND_A_WALK = 4  # to start it, to see its end, to finish the word, and to send it
_FETCH = 4  # of a sample, without its shifts


def walk_clocks(design: BuiltDesign, inputs: Inputs) -> Ints:
    """The clocks of the slowest node's walks on each row, with intact memory."""
    clocks = np.zeros((len(design.live), len(inputs)))
    for node, images in enumerate(design.node_images):
        for image in images:
            clocks[node] += _WALKER.cycles(image.program.operations(inputs), image.protection)
    return clocks.max(axis=0).astype(np.int64)


def longest_walks(design: BuiltDesign) -> int:
    """The same on any row, however the memory is damaged."""
    by_node = [
        sum(
            image.program.most_reads * (_WALKER.branch_cycles + _WALKER.checking_cycles(image.protection))
            for image in own
        )
        for own in design.node_images
    ]
    return round(max(by_node))


def other_clocks(design: BuiltDesign, table: SegmentTable) -> int:
    """From the first feature of a row until the circuit is ready for the next, without the walks."""
    return _HANDOVER + _coding(design, table) + _sending(design) + _combining(design)


def _coding(design: BuiltDesign, table: SegmentTable) -> int:
    """A clock for each feature, and for each input two for each probe and two more."""
    return len(design.raw.columns) + sum(2 * entry.probes + 2 for entry in table.inputs)


def _sending(design: BuiltDesign) -> int:
    """The slowest node's encoding of its words, for each of which it may wait for the other nodes' turns."""
    waiting = len(design.live) - 1
    return max(
        sum(_AROUND_A_WALK + waiting + _encoding(design, word, image.program) for word, image in zip(*own, strict=True))
        for own in zip(design.word_formats, design.node_images, strict=True)
    )


def _encoding(design: BuiltDesign, word: WordFormat, program: Program) -> int:
    """The places by which the encoder shifts a sum."""
    if isinstance(design.format, Floating):
        mantissa_bits = design.format.mantissa_bits
        return max(-design.encoder_shift(word), program.sum_bits - mantissa_bits, mantissa_bits)
    return 0 if word.levels else abs(design.encoder_shift(word))


def _fetching(design: BuiltDesign, word: WordFormat) -> int:
    """Reading a word, and shifting it into a sample. A float is shifted down furthest when it is 0."""
    shift = design.decoder_shift(word)
    if isinstance(design.format, Floating):
        return _FETCH + max(-(shift + 1), design.rule.grid.bits)
    return _FETCH + abs(shift)


def _combining(design: BuiltDesign) -> int:
    """The roll call and the clearing of each word, and each class's score."""
    fetches = np.array([[_fetching(design, word) for word in own] for own in design.word_formats])  # (nodes, classes)
    return 3 * fetches.size + sum(2 + _scoring(design, fetches, k) for k in range(design.classes))


def _scoring(design: BuiltDesign, fetches: Ints, k: int) -> int:
    rule, nodes, own = design.rule, len(fetches), int(fetches[:, k].sum())
    if isinstance(rule, FixedLinear):
        clocks = _weighted_sum(own, rule.factors)
        if rule.stand_ins is None and nodes > 1:  # a round for the mean that replaces a lost word, and its division
            clocks += _weighted_sum(own, rule.trust) + _division(rule.grid.bits) + 1
        return clocks
    if isinstance(rule, FixedTrimmed):  # each sample is compared with them all
        return (1 + nodes) * own + nodes + _division(rule.score_bits)
    return own + nodes + (int(fetches.sum()) if design.classes > 1 else 0)


def _weighted_sum(fetching: int, factors: Ints) -> int:
    """A product takes a clock for each bit of its factor, and one more."""
    return 1 + fetching + sum(abs(factor).bit_length() + 1 for factor in factors.tolist())


def _division(quotient_bits: int) -> int:
    return quotient_bits + 3
