"""The race: its work, and a careful NumPy program for it, in float32, in place, and drawing only the bits that flip."""

import numpy as np
from numpy.typing import NDArray

NODES, ROWS, COMBINERS, BITS = 32, 1000, 6, 8
FLIP_RATE, NOISE, STEP = 1e-3, 0.5, 2.0 ** (1 - BITS)

_rng = np.random.default_rng(8)
OUTPUTS = _rng.uniform(-0.99, 0.99, (ROWS, NODES)).astype(np.float32)
GAINS = _rng.uniform(0.8, 1.2, NODES).astype(np.float32)
WEIGHTS = _rng.uniform(0.5, 1.5, (COMBINERS, NODES)).astype(np.float32)
DECISIONS = OUTPUTS.sum(axis=1) >= 0

_PASSES_AT_ONCE = 4  # enough to outweigh the calls, and few enough for the caches


def with_numpy(inferences: int) -> NDArray[np.float64]:
    """Each combiner's mismatch over this many inferences, a multiple of 4,000."""
    rng, wrong = np.random.Generator(np.random.SFC64(1)), np.zeros(COMBINERS)
    intact = np.tile(np.rint(OUTPUTS.T / STEP), _PASSES_AT_ONCE).astype(np.int8, order="C")
    decisions = np.tile(DECISIONS, _PASSES_AT_ONCE)
    sent, heard = np.empty((2, *intact.shape), np.float32)
    scales, weights = GAINS[:, None] * np.float32(STEP), WEIGHTS / GAINS
    for _ in range(inferences // len(decisions)):
        codes = intact.copy()
        bits = rng.integers(codes.size * BITS, size=rng.binomial(codes.size * BITS, FLIP_RATE))
        codes.reshape(-1)[bits // BITS] ^= (1 << bits % BITS).astype(np.int8)
        np.multiply(codes, scales, out=sent)
        rng.standard_normal(dtype=np.float32, out=heard)
        heard *= NOISE
        heard += sent
        wrong += np.count_nonzero((weights @ heard >= 0) != decisions, axis=1)
    return wrong / inferences
