"""The folder c/: the code that all designs share, and this design's tables.

`int noisyvote_predict(const float *features, float *result)` takes the raw features in the table's order. It writes the
prediction, or the class's index among the sorted labels. With `positive` against the rest, 1 is that class. An imported
model of more than two classes keeps its own order of them.
`c/noisyvote.h` describes the other functions, with which a node and the combiner each link by themselves.

| Status | Meaning | In the Verilog |
|--:|---|---|
| 0 | An answer | `answered` |
| 1 | No word reached the combiner. The result is the mean training target, or -1 | No `answered` |
| 2 | A feature is infinite or outside `data.ranges`, or is a gap or a category that its column lacks | `refused` |
| 3 | An answer without some nodes, which detected an error. The report counts it as detected | `degraded` |
| 4 | An answer for which a sum was out of its word's range. The report does not count it as detected | `overflowed` |

- A gap is NaN, or a number under `data.missing`. A category is its own number if all of its column's are numbers, and
  else its index among the sorted names, which `noisyvote_category` looks up. A column also takes the gaps and the
  categories that an imported model expects. The export's page lists them.
- Each image lies in RAM, and is loaded on first use from a constant copy, from which `noisyvote_scrub()` rewrites it.
- The words lie end to end in 32-bit cells. So a strike on two consecutive cells can hit a word of over 32 bits twice,
  which `across_words` does not model.
- On an AVR, `-std=gnu99` keeps the constants in the first 64 kB of flash. Leave out `names.c` and `name_tables.c`.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from noisyvote.circuit.design import FORMATS, WordFormat, exponent
from noisyvote.combiners.fixed_point.rules import FixedLinear, FixedRule, FixedTrimmed
from noisyvote.exporting import c_text
from noisyvote.exporting.c_text import array, braces, defines
from noisyvote.exporting.coder_tables import CoderTables
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.part import Part
from noisyvote_hw.devices.protocol.messages import code_type
from noisyvote_hw.formats.fixed import Fixed
from noisyvote_hw.formats.floating import Floating
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.coder import FixedCoding

_SHARED = Path(__file__).parent / "c"
_CHOICES = {"FORMAT": FORMATS, "RULE": ("linear", "vote", "trimmed"), "LINK": ("none", "log", "logistic")}


def c_sources(design: ExportedDesign) -> Part:
    shared = [*_SHARED.glob("*.[ch]"), *design.program_type.c_files]
    nodes = range(len(design.live))
    listed = array("const struct noisyvote_node *const noisyvote_nodes[]", (f"&noisyvote_node_{at}" for at in nodes))
    files = {file.name: file.read_text(encoding="utf-8") for file in shared}
    files |= {f"node_{node}.c": _node(design, node) for node in nodes}
    files |= {
        "design.h": _header(design),
        "nodes.c": c_text.source("All the nodes, for a design on one chip.", "noisyvote.h", listed),
        "coder_tables.c": CoderTables.of(design).source(),
        "combiner_tables.c": _combiner(design),
        "name_tables.c": _names(design),
    }
    return Part({f"c/{name}": content for name, content in files.items()})


def cells(image: Image) -> NDArray[np.uint32]:
    """Each bank's words by address, with only the bits in use, and zeros to fill the last 32-bit cell."""
    shifted = (image.words[bank.by_address, None] >> np.array(bank.stored_bits, np.uint64) for bank in image.banks)
    bits = np.concatenate([(own & np.uint64(1)).astype(bool).ravel() for own in shifted])
    return np.packbits(np.append(bits, np.zeros(-len(bits) % 32, bool)), bitorder="little").view("<u4")


def first_cells(images: list[Image]) -> list[int]:
    """Where each of a node's images starts in its memory, and where the last one ends."""
    return np.cumsum([0, *(-(-image.size_bits // 32) for image in images)]).tolist()


def _header(design: ExportedDesign) -> str:
    image, word_bits = design.node_images[0][0], design.word_bits
    choices = {f"{group}_{name}": at for group, names in _CHOICES.items() for at, name in enumerate(names, 1)}
    names = ", \\\n    ".join(f"noisyvote_node_{node}" for node in range(len(design.live)))
    sizes = defines(
        scenario_hash=c_text.text(design.key),
        features=len(design.raw.columns),
        nodes=len(design.live),
        words=design.classes,
        classes=len(design.class_names),
        code_bytes=image.program.features * code_type(image.program.value_bits).itemsize,
        word_bits=word_bits,
        scrub_every_s=float(design.scrub_every_s or 0),
        sample_bits=design.rule.grid.bits,
        sample_exponent=exponent(design.rule.grid.step),
    )
    coder = defines(inputs=image.program.features, codes_in_steps=isinstance(design.input_coder.coding, FixedCoding))
    coder += defines(category_inputs=image.program.category_inputs, coder_entries=len(design.derived_inputs))
    coder += defines(markers=len(design.raw.markers), has_blanks=design.input_coder.derived.has_blanks)
    return f"""/* The sizes and constants of one design. Written by noisyvote export. */
#ifndef NOISYVOTE_DESIGN_H
#define NOISYVOTE_DESIGN_H

#include <stdint.h>

/* WORDS is what each node sends for one inference. CLASSES is 0 for regression, and SCRUB_EVERY_S is 0 for never. */
{sizes}
/* A word, in its low bits. */
typedef uint{32 if word_bits <= 32 else 64}_t noisyvote_word;

/* The rest is for the exported code itself. */
{defines(**choices)}
/* The input coder. The last CATEGORY_INPUTS of its inputs are categories that the nodes look up in sets.
 * It has an entry for each input, and then for each feature that is only checked.
 * A blank is a number that the model takes for missing. */
{coder}
/* The words that one image gives, and their format. */
{defines(sums=image.program.sum_count)}{_format(design)}{defines(may_overflow=design.may_overflow)}
/* The combiner. */
{_rule(design.rule)}{_result(design)}
#define NOISYVOTE_NODE_NAMES \\
    {names}

#endif
"""


def _format(design: ExportedDesign) -> str:
    given, kind = design.format or Fixed(), defines(format=f"NOISYVOTE_FORMAT_{design.format_kind.upper()}")
    if isinstance(given, Fixed):
        return kind + defines(rounding=given.rounding.upper(), saturates=given.overflow == "saturate")
    if isinstance(given, Floating):
        widths = defines(exponent_bits=given.exponent_bits, mantissa_bits=given.mantissa_bits)
        return kind + widths + defines(saturates=given.overflow == "saturate")
    return kind


def _rule(rule: FixedRule) -> str:
    if isinstance(rule, FixedLinear):
        return defines(rule="NOISYVOTE_RULE_LINEAR", bias=rule.bias, has_stand_ins=rule.stand_ins is not None)
    if isinstance(rule, FixedTrimmed):
        return defines(rule="NOISYVOTE_RULE_TRIMMED", fraction_bits=rule.fraction_bits)
    return defines(rule="NOISYVOTE_RULE_VOTE")


def _result(design: ExportedDesign) -> str:
    if design.rule.decides:
        return defines(tie=design.rule.tie, positive_class=design.positive_index) if design.classes == 1 else ""
    before, factor, after, addend, power, link = design.rule.scaling
    scaling = defines(shift_before=before, factor=factor, shift_after=after, addend=addend, value_exponent=power)
    return scaling + defines(link=f"NOISYVOTE_LINK_{(link or 'none').upper()}")


def _node(design: ExportedDesign, node: int) -> str:
    images, members = design.node_images[node], []
    *starts, size = first_cells(images)
    for image, word in zip(design.word_images[node], design.word_formats[node], strict=True):
        cells_at, widths = (
            f"memory + {starts[images.index(image)]}",
            tuple(len(bank.stored_bits) for bank in image.banks),
        )
        walked = braces(image.program.c_initialiser(cells_at, image.protections, widths))
        members.append(braces([walked, word.bits, word.to_word]))
    program, beside_words = images[0].program, []
    if program.scratch_bytes:
        beside_words.append(f"static int8_t scratch[{program.scratch_bytes}];\n")
    if len(program.description):
        beside_words.append(array("static const NOISYVOTE_ROM int32_t description[]", program.description))
    return c_text.source(
        f"Node {node}: its memory, the intact copy, and how to read them.",
        "noisyvote.h",
        f"static volatile uint32_t memory[{size} + 1];\n",
        array(
            f"static const NOISYVOTE_ROM uint32_t intact[{size}]",
            (f"0x{cell:08X}" for image in images for cell in cells(image)),
        ),
        *beside_words,
        array("static const NOISYVOTE_ROM struct noisyvote_member members[]", members, one_a_line=True),
        f"const struct noisyvote_node noisyvote_node_{node} = {{members, memory, intact, {size}}};\n",
    )


def _combiner(design: ExportedDesign) -> str:
    rule = design.rule
    links = (braces(map(_link, own)) for own in design.word_formats)
    tables = [
        array("const NOISYVOTE_ROM struct noisyvote_link noisyvote_links[][NOISYVOTE_WORDS]", links, one_a_line=True)
    ]
    if isinstance(rule, FixedLinear):
        name, values = ("trust", rule.trust) if rule.stand_ins is None else ("stand_ins", rule.stand_ins)
        tables.append(array("const NOISYVOTE_ROM int32_t noisyvote_weights[]", rule.factors))
        tables.append(array(f"const NOISYVOTE_ROM int32_t noisyvote_{name}[]", values))
    if isinstance(rule, FixedTrimmed):
        tables.append(array("const NOISYVOTE_ROM uint16_t noisyvote_cuts[]", rule.cuts))
    fallback = f"const float noisyvote_fallback = {c_text.single(design.fallback)};\n"
    return c_text.source("The combiner's tables.", "tables.h", *tables, fallback)


def _link(word: WordFormat) -> str:
    levels = [braces(word.levels)] if word.levels else []
    return braces([word.bits, word.to_sample, *levels])


def _names(design: ExportedDesign) -> str:
    categories = [
        braces([at, c_text.single(number), c_text.text(name)])
        for at, column in enumerate(design.raw.columns)
        for name, number in zip(column.categories, column.numbers, strict=True)
    ]
    lists = {"feature": [column.name for column in design.raw.columns], "class": list(design.class_names)}
    tables = [
        array(f"const char *const noisyvote_{what}_names[]", map(c_text.text, names), one_a_line=True)
        for what, names in lists.items()
        if names
    ]
    listed = array("const struct noisyvote_named noisyvote_categories[]", [*categories, "{0, 0, 0}"], True)
    return c_text.source("The names of the features, classes and categories.", "tables.h", *tables, listed)
