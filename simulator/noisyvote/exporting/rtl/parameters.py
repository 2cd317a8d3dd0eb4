"""parameters.vh: all that the Verilog knows of a design, beside its images."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np

from noisyvote.combiners.fixed_point.rules import FixedLinear
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.rtl.circuit import Circuit
from noisyvote.exporting.rtl.memories import FLASH_AT
from noisyvote_hw.devices.protocol.messages import PROTECTIONS
from noisyvote_hw.formats.fixed import Fixed
from noisyvote_hw.formats.floating import Floating
from noisyvote_hw.programs.base import Program

_HEAD = """// The design's parameters, which each module includes at the head of its own. Written by noisyvote export.
// A table is indexed from its low end, so it lists the last node first, and within a node the last class.
/* verilator lint_off UNUSEDPARAM */
"""
_MOST_SHIFT = 500  # places: past this every word is 0 or out of range, as it is at this


def parameters(circuit: Circuit) -> str:
    sections = {
        "What a build may change": _settings(circuit),
        "Sizes": _sizes(circuit),
        "The nodes": _nodes(circuit),
        "The words": _words(circuit.design),
        "The flash": _flash(circuit),
    }
    if circuit.rule:
        sections["The combiner"] = _combiner(circuit.design, circuit.rule)
    body = "".join(f"\n// {title}\n{''.join(lines)}" for title, lines in sections.items())
    return f"{_HEAD}{body}/* verilator lint_on UNUSEDPARAM */\n"


def index_bits(count: int) -> int:
    """The width of an index to this many things. Verilog has no vector of 0 bits."""
    return max((count - 1).bit_length(), 1)


def _settings(circuit: Circuit) -> Iterator[str]:
    yield _one("COPIES", circuit.copies, "of the logic: 1 is plain, 2 are compared, and 3 vote")
    yield _one("[63:0] CLOCK_HZ", f"64'd{circuit.clock_hz}")
    yield _one("[127:0] SCRUB_CLOCKS", f"128'd{circuit.scrub_every_ns} * CLOCK_HZ / 1000000000", "from nanoseconds")


def _sizes(circuit: Circuit) -> Iterator[str]:
    design, image = circuit.design, circuit.design.node_images[0][0]
    yield _one("NODES", len(design.live))
    yield _one("CLASSES", design.classes, "the words that a node sends, which is 1 unless there are over two classes")
    yield _one("FEATURES", image.program.features, "coded inputs")
    yield _one("VALUE_BITS", image.program.value_bits, "of a code, a threshold or a leaf")
    yield _one("NODE_BITS", index_bits(len(design.live)))
    yield _one("NODE_DIGITS", len(str(len(design.live) - 1)), "in the names of the images' files")
    yield _one("CLASS_BITS", index_bits(design.classes))
    yield _one("FEATURE_BITS", index_bits(image.program.features))
    yield _one("MOST_ADDRESS_BITS", index_bits(max(len(memory.words) for memory in circuit.memories)))
    yield _one("MOST_STORED_BITS", max(memory.width for memory in circuit.memories))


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


def _words(design: ExportedDesign) -> Iterator[str]:
    given, words = design.format, [word for own in design.word_formats for word in own]
    rounding, mantissa_bits, last_place = given.rounding if isinstance(given, Fixed) else "nearest_even", 0, 0
    if isinstance(given, Floating):  # the exponent of a subnormal's last place
        mantissa_bits, last_place = given.mantissa_bits, 2 - 2 ** (given.exponent_bits - 1) - given.mantissa_bits
    yield _one("[8*5-1:0] FORMAT", f'"{design.format_kind}"')
    yield _one("[8*12-1:0] ROUNDING", f'"{rounding}"')
    yield _one("[0:0] SATURATES", int(getattr(given, "overflow", None) == "saturate"))
    yield _one("MANTISSA_BITS", mantissa_bits)
    yield _one("WORD_BITS", max(word.bits for word in words))
    yield _table("NODE_WORD_BITS", (max(word.bits for word in own) for own in design.word_formats))
    yield _table("IMAGE_WORD_SHIFT", (_limited(word.to_word - last_place) for word in words), "from sum to word")
    to_sample = (_limited(word.to_sample + last_place - bool(mantissa_bits)) for word in words)
    yield _table("IMAGE_SAMPLE_SHIFT", to_sample, "from word to sample; a float's exponent field is added")


def _flash(circuit: Circuit) -> Iterator[str]:
    *starts, end = accumulate(map(len, circuit.flash), initial=FLASH_AT)
    yield _one("[0:0] SCRUBS", int(circuit.scrub_every_ns > 0))
    yield _one("[31:0] SIGNATURE", f"32'h{circuit.signature:08x}")
    yield _one("FLASH_AT", FLASH_AT)
    yield _one("FLASH_BYTES", end - FLASH_AT)
    yield _table("NODE_FLASH_AT", starts)


def _combiner(design: ExportedDesign, rule: FixedLinear) -> Iterator[str]:
    averages, zeros = rule.stand_ins is None, np.zeros(len(design.live), np.int64)
    yield _one("SAMPLE_BITS", rule.grid.bits)
    yield _one("WEIGHT_BITS", rule.widths["weight"])
    yield _one("TRUST_BITS", int(rule.trust.sum()).bit_length() if averages else 1, "of the sum of all trust")
    yield _one("SCORE_BITS", rule.score_bits)
    yield _one("[95:0] BIAS", _literal(int(rule.bias), 96))
    yield _one("[0:0] AVERAGES", int(averages), "whether a lost word is replaced by a mean, or else by a stand-in")
    yield _one("[0:0] DECIDES", int(rule.decides), "whether the result is a class")
    yield _one("[0:0] TIE_IS_POSITIVE", int(rule.tie > 0))
    yield _one("[0:0] POSITIVE", design.positive_index if rule.decides and design.classes == 1 else 1, "its index")
    yield _table("NODE_WEIGHT", rule.factors)
    yield _table("NODE_TRUST", rule.trust if averages else zeros)
    yield _table("NODE_STAND_IN", zeros if rule.stand_ins is None else rule.stand_ins)
    for bit, name in enumerate(("NODE_ZERO", "NODE_ONE")):
        levels = (own[0].levels[bit] if own[0].levels else 0 for own in design.word_formats)
        yield _table(name, levels, f"the sample of the sign bit {bit}")


def _limited(places: int) -> int:
    return min(max(places, -_MOST_SHIFT), _MOST_SHIFT)


def _one(name: str, value: int | str, comment: str = "") -> str:
    return f"parameter {name} = {value}," + (f"  // {comment}\n" if comment else "\n")


def _table(name: str, values: Iterable[int], comment: str = "", bits: int = 32) -> str:
    entries = [_literal(int(value), bits) for value in values][::-1]
    lines = textwrap.wrap(", ".join(entries), 112, break_on_hyphens=False)
    listed = lines[0] if len(lines) == 1 and len(lines[0]) < 60 else "".join(f"\n    {line}" for line in lines) + "\n"
    return _one(f"[{len(entries)}*{bits}-1:0] {name}", f"{{{listed}}}", comment)


def _literal(value: int, bits: int) -> str:
    """A number of this width. One of 64 bits is a mask, and reads best in hexadecimal."""
    return f"64'h{value:016x}" if bits == 64 else f"{'-' * (value < 0)}{bits}'d{abs(value)}"
