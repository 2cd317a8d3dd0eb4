"""Bit errors under a wrong estimate of the fade, which all the bits of a word share.

The receiver turns each symbol by the phase of its estimate ĥ. With the true fade ĥ + e, a bit then arrives at the
amplitude |ĥ| + Re e, which is negative if the phase is off by over 90°. Under QPSK, Im e leaks the symbol's other bit
into it, with a sign that the scrambling makes random.
"""

import numpy as np

from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.channels.digital.errors import LOST, Transmission
from noisyvote_hw.random import draws
from noisyvote_hw.random.streams import Stream


def error_patterns(
    links: Transmission, along: Floats, leak: Floats | None, stream: Stream, nodes: Ints, start: int
) -> Ints:
    """Draw the wrong bits of each codeword from inference `start` on, as a mask, (links, inferences).

    `along` is each word's |ĥ| + Re e, and `leak` its Im e, or None for BPSK. The SNRs are those with no such error.
    """
    span = start, start + along.shape[1]
    sizes = np.sqrt(2 * links.snrs)[:, None]  # of a bit at a fade of 1, in standard deviations of the noise
    patterns = np.zeros(along.shape, np.int64)
    leaked = np.zeros(along.shape)
    for place in range(links.lengths.max()):
        if place % 2:
            leaked = -leaked  # what adds to one bit of a symbol is taken from the other
        elif leak is not None:
            leaked = np.where(draws.bernoulli(stream.child("signs", place).keys(nodes), 0.5, *span), leak, -leak)
        noise = draws.normals(stream.child("noise", place).keys(nodes), *span)
        is_wrong = (sizes * (along + leaked) + noise < 0) & (place < links.lengths[:, None])
        patterns |= is_wrong.astype(np.int64) << place
    return patterns


def decoded(links: Transmission, patterns: Ints) -> Ints:
    """A column for each word that is wrong or lost after decoding: its link, its inference, and its mask or `LOST`."""
    link, column = np.nonzero(patterns)
    wrong = patterns[link, column]
    syndromes = np.zeros_like(wrong)
    for place in range(links.lengths.max() if links.checks.any() else 0):
        syndromes ^= links.syndromes[link, place] * (wrong >> place & 1)
    repairs = links.repairs[link, syndromes]
    masks = np.where(repairs < 0, LOST, (wrong ^ repairs) >> links.checks[link])
    return np.array([link, column, masks]).compress(masks != 0, axis=1)
