"""The folder check/: the vectors as C, and the programs that run them on the host and on a Cortex-M3."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from noisyvote.circuit.results import Combined
from noisyvote.exporting import c_text
from noisyvote.exporting.c_sources import first_cells
from noisyvote.exporting.c_text import array, braces
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.part import Part
from noisyvote.exporting.vectors import Vectors

_SHARED = Path(__file__).parent / "check"


def c_check(design: ExportedDesign, vectors: Vectors) -> Part:
    files = {file.name: file.read_text(encoding="utf-8") for file in _SHARED.iterdir()}
    rules = files.pop("rules.mk")
    files["vectors.c"] = _source(design, vectors)
    return Part({f"check/{name}": content for name, content in files.items()}, make=rules, checks=["check-host"])


def _source(design: ExportedDesign, vectors: Vectors) -> str:
    flips = [braces(flip) for flip in _flipped_bits(design, vectors)]
    each = vectors.features.view(np.uint32), vectors.inputs, vectors.node_statuses, vectors.statuses
    inferences = (
        braces([*map(_nested, case), combined]) for *case, combined in zip(*each, _combinations(vectors), strict=True)
    )
    refused = [_nested(row.view(np.uint32)) for row in vectors.refused]
    counts = [vectors.plain, len(vectors.features), len(flips), len(vectors.garbled.words), len(refused)]
    return c_text.source(
        "The simulator's results.",
        "vectors.h",
        f"const struct counts counts = {braces(counts)};\n",
        array("const struct inference inferences[]", inferences, one_a_line=True),
        array("const struct flip flips[]", flips),
        array("const struct combination garbled[]", _combinations(vectors.garbled), one_a_line=True),
        array("const uint32_t refused[][NOISYVOTE_FEATURES]", refused or ["{0}"], one_a_line=True),
    )


def _flipped_bits(design: ExportedDesign, vectors: Vectors) -> Iterator[tuple[int, int, int]]:
    """Each flip's case, its node, and its bit in that node's memory."""
    for case, flips in enumerate(vectors.flips):
        for node, at, word, mask in flips:
            image = design.node_images[node][at]
            bank = image.bank_of(word)
            stored = bank.stored_bits
            first = 32 * first_cells(design.node_images[node])[at]
            first += sum(earlier.size_bits for earlier in image.banks if earlier.first < bank.first)
            first += int(bank.addresses[word - bank.first]) * len(stored)
            yield from ((case, node, first + bit) for bit, position in enumerate(stored) if mask >> position & 1)


def _combinations(cases: Combined) -> Iterator[str]:
    each = cases.words, cases.lost, cases.scores, cases.answered, cases.results.view(np.uint32)
    return (braces(map(_nested, case)) for case in zip(*each, strict=True))


def _nested(values: np.ndarray) -> str:
    return braces(map(_nested, values)) if np.ndim(values) else str(int(values))
