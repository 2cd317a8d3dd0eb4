"""What the simulator's own format and rule make of the nodes' sums. The C and the Verilog must agree with it."""

from dataclasses import dataclass

import numpy as np

from noisyvote.circuit.design import BuiltDesign
from noisyvote_hw.base import Flags, Floats, Ints, Singles


@dataclass(frozen=True, eq=False)
class Combined:
    """What the combiner makes of some words. Each array has a row for each case."""

    words: Ints  # bit patterns, (cases, nodes, classes)
    lost: Flags  # on the links, (cases, nodes)
    arrived: Flags  # not lost, sent by a node that detected no error, and numbers all
    samples: Ints  # 0 where they did not arrive
    scores: Ints  # (cases, classes)
    answered: Flags
    results: Singles  # the prediction, or the class's index


def combined(design: BuiltDesign, words: Ints, lost: Flags, detected: Flags | bool = False) -> Combined:
    """The combiner's work on these bit patterns, by the rule that the simulator runs."""
    rule, values = design.rule, _decoded(design, words)
    arrived = ~(lost | detected | np.isnan(values).any(axis=2))
    values[~arrived] = np.nan
    samples, answered, outputs = rule.grid.samples(values), arrived.any(axis=1), rule.outputs(values.T)
    if design.classes > 1:
        outputs = np.nan_to_num(outputs).argmax(axis=0)[None].astype(np.float32)
    elif rule.decides:
        outputs = ((outputs >= 0) == design.positive_index).astype(np.float32)
    scores = np.where(answered, rule.integer_scores(samples.T, arrived.T), 0).T
    results = np.where(answered, outputs[0], design.fallback).astype(np.float32)
    return Combined(words, lost, arrived, samples, scores, np.asarray(answered), results)


def encoded(design: BuiltDesign, sums: Ints) -> tuple[Ints, Flags]:
    """The words for these sums, (cases, nodes, classes), as bit patterns, and which sums were out of range."""
    if (codec := design.codec) is None:
        return sums & 2 ** np.array([[word.bits for word in own] for own in design.word_formats]) - 1, np.zeros(
            sums.shape, bool
        )
    values = sums * np.array([[image.program.step for image in own] for own in design.word_images])
    words, overflowed = codec.encode(values.ravel(), _owners(design, sums))
    return words.reshape(sums.shape), overflowed.reshape(sums.shape)


def _decoded(design: BuiltDesign, words: Ints) -> Floats:
    if (codec := design.codec) is None:
        signs = 2 ** np.array([[word.bits - 1 for word in own] for own in design.word_formats])
        return ((words ^ signs) - signs) * np.array(
            [[image.program.step for image in own] for own in design.word_images]
        )
    return codec.decode(words.ravel(), _owners(design, words)).reshape(words.shape)


def _owners(design: BuiltDesign, words: Ints) -> Ints:
    """The scenario's node for each of these words, flattened."""
    return np.broadcast_to(design.live[:, None], words.shape).flatten()
