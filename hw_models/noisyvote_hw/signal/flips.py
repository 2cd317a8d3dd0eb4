"""Flipping bits of the words in a tile, and the closed form of that. Faults and digital links share both."""

from collections.abc import Iterable

import numpy as np

from noisyvote_hw.base import Floats, Ints, Singles, inlined, kernel
from noisyvote_hw.formats.base import Codec
from noisyvote_hw.formats.fixed import FixedCodec
from noisyvote_hw.signal.distribution import WordDistribution
from noisyvote_hw.signal.effect import EffectSite
from noisyvote_hw.signal.tile import ALL_NOMINAL, ListedWords, Tile


def bit_moves(codec: Codec, words: Floats, node: int) -> Floats:
    """By how much a flip of each bit alone moves each of one node's words, (bits, words)."""
    owner = np.full(len(words), node)
    codes, _ = codec.encode(words, owner)
    flipped = np.array([codec.decode(codes ^ (1 << bit), owner) for bit in range(codec.bits[node])])
    return flipped - codec.decode(codes, owner)


def describe_flips(distribution: WordDistribution, site: EffectSite, chances: Iterable[Floats]) -> None:
    """Add random bit flips to the closed-form distribution of the words.

    `chances` holds a matrix q for each node, (bits, bits), where q_bc is the probability that bits b and c both flip.
    Bit b moves a word by d_b, so the mean moves by Σ q_bb d_b, and the variance is Σ (q_bc - q_bb q_cc) d_b d_c.
    """
    assert site.codec is not None
    if not site.codec.weighs_bits:
        return distribution.mark_intractable("bit flips in a float do not add up")
    if not distribution.is_certain(site.nodes):
        return distribution.mark_values_intractable("two effects flip bits of the same word")
    for node, both in zip(site.nodes, chances, strict=True):
        moves = bit_moves(site.codec, distribution.mean[node], node)
        singles = np.diag(both)
        covariance = both - np.outer(singles, singles)
        sizes = np.abs(moves[:, 0])
        if len(moves) == 1:
            distribution.flips[int(node)] = float(singles[0]), distribution.mean[node].copy(), moves[0]
        distribution.mean[node] += singles @ moves
        distribution.variance[node] = np.maximum(np.einsum("br,br->r", covariance @ moves, moves), 0)
        together = np.abs(covariance - np.diag(np.diag(covariance))) * np.add.outer(sizes, sizes) ** 4
        distribution.fourth_cumulant[node] = singles @ sizes**4 + together.sum() / 2
    return None


def flip_bits(tile: Tile, site: EffectSite, found: Ints, words: int) -> int:
    """Flip bits of words in a tile, and return the number of flips that fell on words that were already lost.

    Each of the first `words` columns of `found` gives a node, a column of the tile and a bit mask. No word may occur
    twice, and `found` must be left as it is for as long as the tile is in use.
    """
    codec = site.codec
    assert codec is not None
    if words and isinstance(codec, FixedCodec):
        nominal = tile.nominal.words, tile.first_row, codec.bits, codec.steps
        if tile.listed is ALL_NOMINAL:
            tile.listed = ListedWords(found[0, :words], found[1, :words], _nominal_moves(*nominal, found, words))
            return 0
        words = _flip_nominal(tile.deviation, *nominal, found, words)
    if not words:
        return 0
    nodes, columns, masks = found[:, :words]
    codes, _overflowed = codec.encode(tile.words_at(nodes, columns), nodes)
    before = codec.decode(codes, nodes)
    after = codec.decode(codes ^ masks, nodes)
    lost, spared = _shift(tile.deviation, nodes, columns, masks, before, after)
    if lost:
        site.counts["non_finite"] += lost
        tile.lossy = True
    return spared


@inlined
def _move(nominal: Floats, first_row: int, bits: Ints, steps: Floats, found: Ints, i: int) -> float:
    """By how much hit i moves its fixed-point word, if that has its nominal value."""
    node, row = np.uint64(found[0, i]), np.uint32(np.uint32(first_row + found[1, i]) % np.uint32(nominal.shape[1]))
    above_lowest = np.int64(nominal[node, row] / steps[node]) + (1 << (bits[node] - 1))
    return float(((above_lowest ^ found[2, i]) - above_lowest) * steps[node])


@kernel
def _nominal_moves(nominal: Floats, first_row: int, bits: Ints, steps: Floats, found: Ints, words: int) -> Singles:
    moves = np.empty(words, np.float32)
    for i in range(words):
        moves[i] = _move(nominal, first_row, bits, steps, found, i)
    return moves


@kernel
def _flip_nominal(
    deviation: Singles, nominal: Floats, first_row: int, bits: Ints, steps: Floats, found: Ints, words: int
) -> int:
    """Flip bits of the fixed-point words that still have their nominal value, and so need no rounding.

    The remaining hits are moved to the front of `found`, and their number is returned.
    """
    others = 0
    for i in range(words):
        node, column, mask = np.uint64(found[0, i]), np.uint64(found[1, i]), found[2, i]
        if deviation[node, column] == 0:
            deviation[node, column] = _move(nominal, first_row, bits, steps, found, i)
        else:
            found[0, others], found[1, others], found[2, others] = node, column, mask
            others += 1
    return others


@kernel
def _shift(
    deviation: Singles, nodes: Ints, columns: Ints, masks: Ints, before: Floats, after: Floats
) -> tuple[int, int]:
    """Add `after - before` to each word that was hit.

    Returns the number of words that became non-finite, and the number of flips that fell on words already lost.
    """
    lost = spared = 0
    for i in range(len(nodes)):
        old, mask = deviation[nodes[i], columns[i]], masks[i]
        new = np.float32(old + (after[i] - before[i]))
        deviation[nodes[i], columns[i]] = new if np.isfinite(new) else np.nan
        lost += np.isfinite(old) and not np.isfinite(new)
        while mask and np.isnan(old):
            mask, spared = mask & (mask - 1), spared + 1
    return lost, spared
