"""Closed forms and optimisers. They use NumPy and SciPy alone, so that they are an independent check on the simulator.

The regression paper is "Regression with an ensemble of noisy base functions" (Ben-Hur, Cassuto, Cohen). The
classification paper is "Mitigating noise in ensemble classification with real-valued base functions" (Ben-Hur, Goren,
Klang, Kim, Cassuto). Numbers in brackets are their equations.

| Argument | Symbol | Shape | Meaning |
|---|---|---|---|
| `outputs` | Fᵀ, or h for one row | (nodes, rows) | Each node's noiseless output on each of N rows |
| `targets` | y | (rows,) | What a regressor should predict |
| `margins` | m | (nodes, rows) | A classifier's outputs times the exact ensemble's decision, ±1 |
| `weights` | α | (nodes,) | The weights of a linear combiner |
| `gains` | g | (nodes,) | The factor by which each node amplifies its word before its link |
| `noise` | Σ | (nodes, nodes) | The covariance of the noise at the combiner |
| `floor` | | (nodes, nodes) | The part of that covariance which no gain can lower |

The *mismatch* is the probability that noise changes the exact ensemble's decision. A *deviation* is a standard
deviation. A name such as `by_weights` is a partial derivative, here with respect to the weights.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Progress = Callable[[float], None]  # a callback, which is given the approximate fraction of a fit that is done


def unreported(share: float) -> None:
    """The default `Progress` callback, which does nothing."""
