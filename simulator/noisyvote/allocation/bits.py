"""Sharing a number of bits among the nodes' words."""

import numpy as np

from noisyvote_hw.base import Floats, Ints


def share_bits(harm: Floats, total: int) -> Ints:
    """How many of `total` bits to give each node, so that the sum of their harms is least.

    `harm[node, b]` is the node's error when it is given b of the bits. Dynamic programming finds the optimum even where
    a further bit helps more than the one before it did.

    >>> share_bits(np.array([[9.0, 8.0, 1.0], [3.0, 1.0, 0.5]]), 2).tolist()
    [2, 0]
    """
    size, choices = harm.shape
    # least[n] is the least harm of the nodes so far if they use n bits, and taken[node, n] is that node's part of n.
    least = np.where(np.arange(total + 1) == 0, 0, np.inf)
    taken = np.zeros((size, total + 1), np.int8)
    for node in range(size):
        padded = np.concatenate([np.full(choices - 1, np.inf), least])
        earlier = np.lib.stride_tricks.sliding_window_view(padded, choices)[:, ::-1]  # [n, b] is least[n - b]
        options = earlier + harm[node]
        taken[node] = options.argmin(axis=1)
        least = options.min(axis=1)
    shares = np.zeros(size, np.int64)
    for node in reversed(range(size)):
        shares[node] = taken[node, total - shares.sum()]
    return shares
