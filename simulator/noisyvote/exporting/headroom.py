"""Whether the words hold every sum that the programs can give. Their range is chosen on the training rows alone."""

from collections.abc import Iterator

import numpy as np

from noisyvote.exporting.design import ExportedDesign, exponent
from noisyvote.wording import Message
from noisyvote_hw.base import Floats
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.formats.fixed import Fixed, FixedCodec, finest_step

_WIDEST_WORD = 32


def overflow_cautions(design: ExportedDesign) -> Iterator[Message]:
    """A warning if some input may take a node's sum out of its word's range, with the format that holds them all."""
    codec, nodes = design.codec, design.live.tolist()
    ends = np.array(
        [[np.multiply(image.program.sum_range, image.program.step) for image in own] for own in design.node_images]
    )
    exceeding = [at for at, node in enumerate(nodes) if quantise(codec, ends[at].ravel(), node)[1].any()]
    if not exceeding:
        return
    rows = design.inputs(design.prepared.model.split.evaluation.features)
    overflows = np.zeros(len(rows), bool)
    for at in exceeding:
        for image in design.node_images[at]:
            overflows |= quantise(codec, image.outputs(rows), nodes[at])[1]
    yield Message.of(
        "export.may_overflow",
        nodes=len(exceeding),
        lowest=ends.min(),
        highest=ends.max(),
        overflowing=overflows.sum(),
        rows=len(rows),
        remedy=_remedy(design, ends),
    )


def _remedy(design: ExportedDesign, ends: Floats) -> Message:
    """A format that spans these sums, with the present step if the longest word allows that."""
    given, codec = design.format, design.codec
    if not (isinstance(given, Fixed) and isinstance(codec, FixedCodec)):
        return Message.of("remedy.more_exponent_bits")
    if (codec.bits[design.live] != given.bits).any():
        return Message.of("remedy.fewer_fraction_bits")
    step = float(codec.steps[design.live].min())
    bits = given.bits
    while bits < _WIDEST_WORD and (bits < 2 or finest_step(ends, bits) > step):
        bits += 1
    fraction_bits = -exponent(max(step, finest_step(ends, bits)))
    return Message.of("remedy.wider_format", bits=bits, fraction_bits=fraction_bits)
