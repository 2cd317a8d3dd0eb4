"""Test vectors: rows, damage to the memories and lost words, with what the simulator makes of each."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from noisyvote.circuit.results import Combined, combined, encoded
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.probes import Reach, at_the_edges, probe
from noisyvote_hw.base import Flags, Ints, Singles
from noisyvote_hw.memory import Image
from noisyvote_hw.memory.protection import copies
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.random.streams import Stream

_NUMBERS = 2**17  # about, in all the cases together
_FEWEST_CASES, _MOST_CASES = 24, 480
_MOST_PROBED_NUMBERS, _MOST_PROBES = 2**18, 2000  # a large model gets more rows, to take all its paths
_REFUSED = 8


class Status(IntEnum):
    """As noisyvote.h numbers them."""

    OK = 0
    NO_ANSWER = 1
    BAD_INPUT = 2
    DEGRADED = 3
    OVERFLOW = 4


class Flip(NamedTuple):
    """Bits that are inverted in one stored word. `mask` is in the 64-bit layout of a word."""

    node: int
    image: int  # among the node's
    word: int  # its index into the image's `words`
    mask: int


@dataclass(frozen=True, eq=False)
class Vectors(Combined):
    """Whole inferences, each on a memory that is intact but for its own flips."""

    features: Singles
    inputs: Inputs
    flips: list[list[Flip]]
    sums: Ints  # (cases, nodes, classes)
    detected: Flags  # (cases, nodes); such a node's words are 0
    overflowed: Flags  # (cases, nodes): whether the built code flags a sum as out of its word's range
    plain: int  # how many of the first cases are timed. They have no damage and no loss
    has_table_rows: bool  # whether those are evaluation rows
    reach: Reach
    garbled: Combined  # more cases for the combiner alone, with bits of the words flipped
    refused: Singles  # rows for which the input coder has no codes

    @property
    def node_statuses(self) -> Ints:
        """What each node of the C returns."""
        return np.select([self.detected, self.overflowed], [Status.DEGRADED, Status.OVERFLOW], Status.OK)

    @property
    def statuses(self) -> Ints:
        """What the C's whole inference returns, in the cases that lose no word on a link."""
        conditions = [~self.answered, ~self.arrived.all(axis=1), self.overflowed.any(axis=1)]
        return np.select(conditions, [Status.NO_ANSWER, Status.DEGRADED, Status.OVERFLOW], Status.OK)


def make_vectors(design: ExportedDesign, table_rows: bool = False) -> Vectors:
    """Rows that take the programs' paths; then equal parts of rows at the edges, damaged memories, and lost words.

    All follow from the design alone. With `table_rows`, one more part of evaluation rows comes first.
    """
    rng = Stream((design.scenario.seed, design.trial)).child("vectors").generator()
    nodes = len(design.live)
    size = len(design.raw.columns) + design.node_images[0][0].program.features + nodes * design.classes
    part = int(np.clip(_NUMBERS // size, _FEWEST_CASES, _MOST_CASES)) // 4
    asked = _table_rows(design, part, rng) if table_rows else np.zeros((0, len(design.raw.columns)), np.float32)
    probes = probe(design, part, max(part, min(_MOST_PROBED_NUMBERS // size, _MOST_PROBES)), rng)
    edges, damaged, lossy = (probes.rows[rng.permutation(len(probes.rows))[:part]] for _ in range(3))
    features = np.vstack([asked, probes.rows, at_the_edges(design, edges, rng), damaged, lossy])
    inputs, intact = design.inputs(design.raw.read(features)[0]), len(features) - 2 * part
    is_damaged = [False] * intact + [True] * part + [case % 2 == 1 for case in range(part)]
    flips = [_damage(design, row, rng) if wanted else [] for row, wanted in zip(inputs, is_damaged, strict=True)]
    sums, detected = _sums(design, inputs, flips)
    words, overflowed = encoded(design, sums)
    words[detected] = 0
    lost = np.vstack([np.zeros((intact + part, nodes), bool), _losses(part, nodes, rng)])
    bits = np.array([[word.bits for word in own] for own in design.word_formats])
    hits = rng.integers(2**bits, size=(part, *bits.shape)) * (
        rng.random((part, *bits.shape)) < rng.random((part, 1, 1))
    )
    garbled = combined(
        design, words[:part] ^ hits, _losses(part, nodes, rng)[::-1] & (np.arange(part) % 2 == 1)[:, None]
    )
    return Vectors(
        **vars(combined(design, words, lost, detected)),
        features=features,
        inputs=inputs,
        flips=flips,
        sums=sums,
        detected=detected,
        overflowed=overflowed.any(axis=2) & ~detected & design.may_overflow,
        plain=len(asked) or len(probes.rows),
        has_table_rows=table_rows,
        reach=probes.reach,
        garbled=garbled,
        refused=_refused(design, features[:_REFUSED], rng),
    )


def _table_rows(design: ExportedDesign, count: int, rng: np.random.Generator) -> Singles:
    table = design.raw.written(design.table.features)
    table = table[design.raw.read(table)[1]]
    if not len(table):
        return table
    return table[np.resize(rng.permutation(len(table)), count)]


def _refused(design: ExportedDesign, rows: Singles, rng: np.random.Generator) -> Singles:
    """The rows, each with one feature that its column never had."""
    rows = rows.copy()
    for row in rows:
        column = design.raw.columns[at := int(rng.integers(len(row)))]
        unknown = [np.inf, -np.inf]
        if not column.has_gaps:
            unknown.append(np.nan)
        if column.categories:
            unknown += [-0.37, -0.37]
        if column.range:
            outwards = np.array([-np.inf, np.inf], np.float32)
            unknown += 2 * np.nextafter(np.array(column.range, np.float32), outwards).tolist()
        row[at] = rng.choice(unknown)
    return rows[~design.raw.read(rows)[1]]


def _damage(design: ExportedDesign, row: Inputs, rng: np.random.Generator) -> list[Flip]:
    """Flips in a few images, each at a word that this row reads."""
    images = len(design.node_images[0])
    count = len(design.live) * images
    flips = []
    for chosen in rng.choice(count, rng.integers(1, min(count, 4) + 1), replace=False).tolist():
        node, image = divmod(chosen, images)
        flips += [Flip(node, image, *hit) for hit in _hits(design.node_images[node][image], row, rng)]
    return flips


def _hits(image: Image, row: Inputs, rng: np.random.Generator) -> list[tuple[int, int]]:
    """In each bank, one to three neighbouring bits of a word, or under TMR perhaps of two copies: word, and mask."""
    is_read = image.reads(row[None])
    hits = []
    for bank in image.banks:
        address, stored = int(rng.choice(np.flatnonzero(is_read[bank.data]))), copies(bank.protection)
        mask = bank.layout.mask(int(rng.integers(len(bank.stored_bits))), int(rng.choice([1, 1, 2, 3])))
        struck = rng.choice(stored, min(int(rng.integers(1, 3)), stored), replace=False)
        hits += [(bank.first + stored * address + copy, mask) for copy in struck.tolist()]
    return hits


def _losses(cases: int, nodes: int, rng: np.random.Generator) -> Flags:
    """Every word lost, then all but one, then just one, and then any share of them."""
    lost = rng.random((cases, nodes)) < rng.random((cases, 1))
    alone = np.arange(nodes) == rng.integers(nodes)
    lost[:3] = np.ones(nodes, bool), ~alone, alone
    return lost


def _sums(design: ExportedDesign, inputs: Inputs, flips: list[list[Flip]]) -> tuple[Ints, Flags]:
    sums = design.sums(inputs)
    detected = np.zeros(sums.shape[:2], bool)
    for case, own in enumerate(flips):
        for node, at in {flip[:2] for flip in own}:
            image = design.node_images[node][at]
            stored = image.words.copy()
            for flip in (flip for flip in own if flip[:2] == (node, at)):
                stored[flip.word] ^= np.uint64(flip.mask)
            found, is_flagged = image.run(inputs[case : case + 1], stored)
            sums[case, node, at : at + len(found)] = found
            detected[case, node] |= is_flagged.any()
    return sums, detected
