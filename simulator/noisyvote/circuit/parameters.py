"""parameters.vh: all that the Verilog knows of a design, beside its images."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np

from noisyvote.circuit.circuit import Circuit, index_bits
from noisyvote.circuit.design import BuiltDesign
from noisyvote.circuit.memories import FLASH_AT
from noisyvote.combiners.fixed_point.rules import FixedLinear, FixedTrimmed
from noisyvote_hw.devices.protocol.messages import PROTECTIONS
from noisyvote_hw.formats.fixed import Fixed
from noisyvote_hw.formats.floating import Floating
from noisyvote_hw.programs.base import Program
from noisyvote_hw.programs.coder import FixedCoding

_GROUP = 64  # entries of a table in one pair of braces. Verilator takes quadratic time to join them
_HEAD = """// The design's parameters, which each module includes at the head of its own. Written by noisyvote export.
// A table is indexed from its low end, so it lists the last node first, and within a node the last class.
/* verilator lint_off UNUSEDPARAM */
"""


def parameters(circuit: Circuit) -> str:
    sections = {
        "What a build may change": _settings(circuit),
        "Sizes": _sizes(circuit),
        "The input coder": _coder(circuit),
        "The nodes": _nodes(circuit),
        "The words": _words(circuit.design),
        "The flash": _flash(circuit),
        "The combiner": _combiner(circuit.design),
    }
    body = "".join(f"\n// {title}\n{''.join(lines)}" for title, lines in sections.items())
    return f"{_HEAD}{body}/* verilator lint_on UNUSEDPARAM */\n"


def _settings(circuit: Circuit) -> Iterator[str]:
    yield _one("COPIES", circuit.copies, "of the logic: 1 is plain, 2 are compared, and 3 vote")
    yield _one("[63:0] CLOCK_HZ", f"64'd{circuit.clock_hz}")
    yield _one("[127:0] SCRUB_CLOCKS", f"128'd{circuit.scrub_every_ns} * CLOCK_HZ / 1000000000", "from nanoseconds")


def _sizes(circuit: Circuit) -> Iterator[str]:
    design = circuit.design
    yield _one("NODES", len(design.live))
    yield _one("CLASSES", design.classes, "the words that a node sends, which is 1 unless there are over two classes")
    yield _one("FEATURES", len(design.features))
    yield _one("INPUTS", design.input_count, "which the coder derives from the features")
    yield _one(
        "CATEGORY_INPUTS", design.images[0].program.category_inputs, "the last of them, which sets are tested on"
    )
    yield _one("VALUE_BITS", design.value_bits, "of a threshold or a leaf")
    yield _one("CODE_BITS", design.code_bits)
    yield _one("NODE_BITS", index_bits(len(design.live)))
    yield _one("NODE_DIGITS", len(str(len(design.live) - 1)), "in the names of the images' files")
    yield _one("CLASS_BITS", index_bits(design.classes))
    yield _one("FEATURE_BITS", index_bits(len(design.features)))
    yield _one("INPUT_BITS", index_bits(design.input_count))
    yield _one("MOST_ADDRESS_BITS", index_bits(max(len(memory.words) for memory in circuit.memories)))
    yield _one("MOST_STORED_BITS", max(memory.width for memory in circuit.memories))
    yield _one("NODE_REQUEST_BITS", "2 + MOST_ADDRESS_BITS", "what a node asks of its images")
    yield _one("SCRUB_REQUEST_BITS", "1 + MOST_ADDRESS_BITS + MOST_STORED_BITS", "and what the scrubber does")


def _coder(circuit: Circuit) -> Iterator[str]:
    design, table = circuit.design, circuit.coder
    by_feature: list[list[int]] = [[] for _ in design.features]
    for at, derived in enumerate(design.derived_inputs):
        by_feature[derived.column].append(at)
    following = {at: after for own in by_feature for at, after in zip(own, [*own[1:], own[-1]], strict=True)}
    set_bits = max(index_bits(len(table.members)), 5)
    members = np.pad(np.array(table.members, bool), (0, 2**set_bits - len(table.members)))

    yield _one("ENTRIES", len(design.derived_inputs), "the inputs, and then one for each feature that is only checked")
    yield _one("ENTRY_BITS", index_bits(len(design.derived_inputs)))
    yield _one("SEGMENTS", len(table.segments))
    yield _one("SEGMENT_BITS", index_bits(len(table.segments)))
    yield _one("PAYLOAD_BITS", table.payload_bits)
    yield _table("FEATURE_FIRST_INPUT", (own[0] for own in by_feature))
    yield _table("INPUT_NEXT", (following[at] for at in sorted(following)))
    yield _table("INPUT_FIRST_SEGMENT", (entry.first_segment for entry in table.inputs))
    yield _table("INPUT_LAST_SEGMENT", (entry.last_segment for entry in table.inputs))
    yield _one("[0:0] HAS_SETS", int(bool(table.members)))
    yield _one("SET_BITS", set_bits)
    yield _table("SETS", np.packbits(members, bitorder="little").view("<u4"), "whether each category is in each set")
    yield _table("INPUT_SET", (entry.first_member for entry in table.inputs))
    yield _table("INPUT_LOW", (entry.low for entry in table.inputs), "the code of a category that is not in its set")
    yield _table("INPUT_HIGH", (entry.high for entry in table.inputs))
    yield _one("[0:0] CODES_IN_STEPS", int(isinstance(design.input_coder.coding, FixedCoding)))
    yield _table("INPUT_ORIGIN", (entry.origin for entry in table.inputs))
    yield _table("INPUT_EXPONENT", (entry.exponent for entry in table.inputs))


def _nodes(circuit: Circuit) -> Iterator[str]:
    memories, by_node = circuit.memories, circuit.design.node_images
    images = [image for own in by_node for image in own]
    protections = (PROTECTIONS.index(own[0].protection) for own in by_node)
    yield _table("NODE_PROTECTION", protections, "0 none, 1 parity, 2 SECDED, 3 TMR")
    yield _table("NODE_WORDS", (len(memory.words) for memory in memories))
    yield _table("NODE_STORED_BITS", (memory.width for memory in memories))
    masks = (sum(1 << position for position in memory.positions) for memory in memories)
    yield _table("NODE_STORED", masks, "which bits of a 64-bit word those are", 64)
    yield _table("NODE_POINTER_BITS", (index_bits(max(len(image.program.words) for image in own)) for own in by_node))
    sum_bits = (max(_sum_bits(image.program) for image in own) for own in by_node)
    yield _table("NODE_SUM_BITS", sum_bits)
    yield _table("IMAGE_BASE", (base for memory in memories for base in memory.bases))
    by_image = [image.program.verilog_parameters() for image in images]
    for name in by_image[0]:
        yield _table(name, (own[name] for own in by_image))


def _sum_bits(program: Program) -> int:
    """The width of the sum's register. It is wider than a value, as Verilog cannot extend a sign by 0 bits."""
    return max(program.sum_bits, program.value_bits + 1)


def _words(design: BuiltDesign) -> Iterator[str]:
    given, words = design.format, [word for own in design.word_formats for word in own]
    yield _one("[8*5-1:0] FORMAT", f'"{design.format_kind}"')
    yield _one("[8*12-1:0] ROUNDING", f'"{given.rounding if isinstance(given, Fixed) else "nearest_even"}"')
    yield _one("[0:0] SATURATES", int(getattr(given, "overflow", None) == "saturate"))
    yield _one("[0:0] MAY_OVERFLOW", int(design.may_overflow))
    yield _one("MANTISSA_BITS", given.mantissa_bits if isinstance(given, Floating) else 0)
    yield _one("WORD_BITS", design.word_bits)
    yield _table("NODE_WORD_BITS", (max(word.bits for word in own) for own in design.word_formats))
    yield _table("IMAGE_WORD_SHIFT", map(design.encoder_shift, words), "from sum to word")
    to_sample = map(design.decoder_shift, words)
    yield _table("IMAGE_SAMPLE_SHIFT", to_sample, "from word to sample; a float's exponent field is added")
    for bit, name in enumerate(("NODE_ZERO", "NODE_ONE")):
        levels = (own[0].levels[bit] if own[0].levels else 0 for own in design.word_formats)
        yield _table(name, levels, f"the sample of the sign bit {bit}")


def _flash(circuit: Circuit) -> Iterator[str]:
    *starts, end = accumulate(map(len, circuit.flash), initial=FLASH_AT)
    yield _one("[0:0] SCRUBS", int(circuit.scrub_every_ns > 0))
    yield _one("[31:0] SIGNATURE", f"32'h{circuit.signature:08x}")
    yield _one("FLASH_AT", FLASH_AT)
    yield _one("FLASH_BYTES", end - FLASH_AT)
    yield _table("NODE_FLASH_AT", starts)


def _combiner(design: BuiltDesign) -> Iterator[str]:
    rule = design.rule
    linear = rule if isinstance(rule, FixedLinear) else None
    trimmed = rule if isinstance(rule, FixedTrimmed) else None
    yield _one("[8*7-1:0] RULE", '"linear"' if linear else '"trimmed"' if trimmed else '"vote"')
    yield _one("SAMPLE_BITS", rule.grid.bits)
    yield _one("SCORE_BITS", rule.score_bits)
    yield _one("[0:0] DECIDES", int(rule.decides), "whether the result is a class")
    yield _one("[0:0] TIE_IS_POSITIVE", int(rule.tie > 0))
    yield _one("[0:0] POSITIVE", design.positive_index if rule.decides and design.classes == 1 else 1, "its index")
    cuts = trimmed.cuts if trimmed else np.zeros(len(design.live) + 1)
    yield _table("CUTS", cuts, "the samples that a trimmed mean drops from each end, by the number that arrived")
    yield from _weights(linear, len(design.live))


def _weights(rule: FixedLinear | None, nodes: int) -> Iterator[str]:
    """What linear_rule.v reads. Under another rule they are all 0."""
    zeros = np.zeros(nodes, np.int64)
    trust = rule.trust if rule and rule.stand_ins is None else zeros
    yield _one("WEIGHT_BITS", rule.widths["weight"] if rule else 1)
    yield _one("TRUST_BITS", max(int(trust.sum()).bit_length(), 1), "of the sum of all trust")
    yield _one("[95:0] BIAS", _literal(int(rule.bias) if rule else 0, 96))
    yield _one("[0:0] AVERAGES", int(trust.any()), "whether a lost word is replaced by a mean, or else by a stand-in")
    yield _table("NODE_WEIGHT", rule.factors if rule else zeros)
    yield _table("NODE_TRUST", trust)
    yield _table("NODE_STAND_IN", zeros if rule is None or rule.stand_ins is None else rule.stand_ins)


def _one(name: str, value: int | str, comment: str = "") -> str:
    return f"parameter {name} = {value}," + (f"  // {comment}\n" if comment else "\n")


def _table(name: str, values: Iterable[int], comment: str = "", bits: int = 32) -> str:
    entries = [_literal(int(value), bits) for value in values][::-1]
    groups = [", ".join(entries[at : at + _GROUP]) for at in range(0, len(entries), _GROUP)]
    joined = groups[0] if len(groups) == 1 else ", ".join(f"{{{group}}}" for group in groups)
    lines = textwrap.wrap(joined, 112, break_on_hyphens=False)
    listed = lines[0] if len(lines) == 1 and len(lines[0]) < 60 else "".join(f"\n    {line}" for line in lines) + "\n"
    return _one(f"[{len(entries)}*{bits}-1:0] {name}", f"{{{listed}}}", comment)


def _literal(value: int, bits: int) -> str:
    """A number of this width. One of 64 bits is a mask, and reads best in hexadecimal."""
    return f"64'h{value:016x}" if bits == 64 else f"{'-' * (value < 0)}{bits}'d{abs(value)}"
