"""Closed forms, in NumPy and SciPy alone, so that they are an independent check on the simulator.

R is "Regression with an ensemble of noisy base functions" (Ben-Hur, Cassuto, Cohen).
C is "Mitigating noise in ensemble classification with real-valued base functions" (Ben-Hur, Goren, Klang, Kim,
Cassuto).
Outputs are (nodes, rows) throughout, and `noise` is the covariance Σ at the combiner.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
