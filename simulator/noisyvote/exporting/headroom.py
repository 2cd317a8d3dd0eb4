"""Whether the words hold every sum that the programs can give. Their range is chosen on the training rows alone."""

from collections.abc import Iterator

import numpy as np

from noisyvote.exporting.design import ExportedDesign, exponent
from noisyvote.wording.formats import counted, number
from noisyvote_hw.base import Floats
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.formats.fixed import Fixed, FixedCodec, finest_step

_WIDEST_WORD = 32


def overflow_cautions(design: ExportedDesign) -> Iterator[str]:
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
    yield (
        f"The words of {counted(len(exceeding), 'node')} may overflow on new rows, and nothing flags that. The sums "
        f"can lie between {number(float(ends.min()))} and {number(float(ends.max()))}, which the format does not "
        f"span; {overflows.sum():,} of {counted(len(rows), 'evaluation row')} overflow. To rule it out, "
        f"{_remedy(design, ends)}."
    )


def _remedy(design: ExportedDesign, ends: Floats) -> str:
    """A format that spans these sums, with the present step if the longest word allows that."""
    given, codec = design.format, design.codec
    if not (isinstance(given, Fixed) and isinstance(codec, FixedCodec)):
        return "give the format more exponent bits"
    if (codec.bits[design.live] != given.bits).any():
        return "give the format fewer fraction bits"
    step, bits = float(codec.steps[design.live].min()), given.bits
    while bits < _WIDEST_WORD and (bits < 2 or finest_step(ends, bits) > step):
        bits += 1
    fraction_bits = -exponent(max(step, finest_step(ends, bits)))
    return f"run and export with --set format.bits={bits} --set format.fraction_bits={fraction_bits}"
