"""Counting values in bins of equal relative width, for percentiles in constant memory."""

import numpy as np

from noisyvote.store.records.trial import Histogram
from noisyvote_hw.base import Ints, Singles, kernel


class LogHistogram:
    """A histogram with `per_octave` bins between each power of two and the next."""

    def __init__(self, per_octave: int) -> None:
        self._shift = 24 - per_octave.bit_length()
        self._counts = np.zeros(1 << 31 - self._shift, np.int64)
        self._extremes = np.array([2**31, -1])

    def add(self, values: Singles) -> None:
        """Count these values, apart from the negative ones."""
        _count(values.view(np.int32), self._shift, self._counts, self._extremes)

    def histogram(self) -> Histogram | None:
        if not len(used := np.flatnonzero(self._counts)):
            return None
        least, most = self._extremes.astype(np.int32).view(np.float32).tolist()
        counts = dict(zip(used.tolist(), self._counts[used].tolist(), strict=True))
        return Histogram(shift=self._shift, counts=counts, least=least, most=most)


@kernel
def _count(bits: np.ndarray, shift: int, counts: Ints, extremes: Ints) -> None:
    least, most = extremes
    for i in range(len(bits)):
        if bits[i] >= 0:
            counts[np.uint32(bits[i] >> shift)] += 1
            least, most = min(least, bits[i]), max(most, bits[i])
    extremes[0], extremes[1] = least, most
