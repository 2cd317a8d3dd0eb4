"""The export's README.md: what the design is, its sizes, and how to integrate it."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from noisyvote.circuit.design import exponent
from noisyvote.combiners.fixed_point.rules import FixedLinear, FixedTrimmed
from noisyvote.exporting.c_sources import first_cells
from noisyvote.exporting.coder_tables import CoderTables
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.vectors import Vectors
from noisyvote.exporting.verdicts import Verdicts
from noisyvote.wording.templates import environment
from noisyvote_hw.memory import Image, Protection

_PROTECTIONS: dict[Protection, str] = {"none": "none", "parity": "parity", "secded": "SECDED", "tmr": "TMR"}


def page(
    design: ExportedDesign,
    vectors: Vectors,
    verdicts: Verdicts,
    assumptions: Sequence[str],
    sections: Sequence[str],
    prefix: str | None,
) -> str:
    templates = environment(Path(__file__).parent)
    templates.filters |= {"text": _text, "sentence": _sentence}
    nodes = []
    for node, images, words in zip(design.live.tolist(), design.node_images, design.word_formats, strict=True):
        nodes.append(
            {
                "number": node,
                "blocks": sum(image.program.block_count for image in images),
                "protection": _protections(images[0]),
                "bits": sum(image.size_bits for image in images),
                "bytes": 4 * first_cells(images)[-1],
                "scratch_bytes": images[0].program.scratch_bytes,
                "word_bits": max(word.bits for word in words),
                "gain": design.gains[node],
                "link": design.links[node],
            }
        )
    return templates.get_template("page.md.jinja").render(
        design=design,
        program=design.program_type,
        version=version("noisyvote"),
        vectors=vectors,
        damaged=sum(map(bool, vectors.flips)),
        verdicts=verdicts,
        assumptions=assumptions,
        name=prefix or "noisyvote",
        NAME=(prefix or "noisyvote").upper(),
        sections=[section.strip() for section in sections if section],
        nodes=nodes,
        coder_bits=8 * CoderTables.of(design).size_bytes,
        sample_exponent=exponent(design.rule.grid.step),
        missing_words=_missing_words(design),
        deadline_s=design.timing.deadline_s,
    )


def _protections(image: Image) -> str:
    names = [_PROTECTIONS[code] for code in image.protections]
    if len(set(names)) == 1:
        return names[0]
    return ", ".join(f"{bank}: {name}" for bank, name in zip(image.program.bank_names, names, strict=True))


def _missing_words(design: ExportedDesign) -> str:
    if isinstance(rule := design.rule, FixedLinear) and not rule.decides:
        replacement = (
            "a weighted mean of those that arrived" if rule.stand_ins is None else "its mean on the training rows"
        )
        return f"A missing word is replaced by {replacement}"
    return "It takes the words that arrived" if isinstance(rule, FixedTrimmed) else "A missing node abstains"


def _sentence(value: str) -> str:
    """A message, in which only simple names between backquotes stay as code."""
    pieces = re.split(r"(`[\w.:() ]+`)", value)
    return "".join(piece if at % 2 else _text(piece) for at, piece in enumerate(pieces))


def _text(value: str) -> str:
    """A user's text, with nothing left in it that Markdown or HTML would act on."""
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in value)
    escaped = re.sub(r"[\\`*\[\]|~#$!]|(?<![^\W_])_|_(?![^\W_])|:(?=/)|(?<=www)\.", r"\\\g<0>", shown)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
