"""The data words that a strike on consecutive addresses leaves wrong together, which are its *span*.

A strike is a rectangle, whose width `adjacent` gives and whose height `across_words` gives, independently. The rate
counts strikes, however many bits they flip. A strike that would pass the end of an image is shifted down to fit. The
addresses are the export's, where TMR's copy c of word i lies at c × n + i in an image of n words.

| Protection | One strike on h words |
|---|---|
| none, parity | It is one failure, and is injected into all its words at once |
| SECDED | It is corrected in each word, if it is one bit wide |
| TMR | It is corrected while h ≤ n. A taller one reaches two copies of h - n words |

Under parity the value errs high where many strikes are tall, as it ignores the flags in a strike's other words. The
loadable devices keep TMR's copies at consecutive addresses, where one strike on two words can defeat it, and these
rates do not hold for that layout.
"""

from typing import NamedTuple, Self

import numpy as np

from noisyvote_hw.base import Ints
from noisyvote_hw.memory.protection import copies


class Spans(NamedTuple):
    """Some spans of one length in one image."""

    words: Ints  # (spans, length)
    origins: Ints  # for each, at how many addresses a strike gives it. Those near the image's end are shifted down

    @classmethod
    def of(cls, data_words: int, height: int, across_copies: bool, firsts: slice) -> Self:
        """The spans that begin at these words, for strikes of this height on an image of so many data words.

        With `across_copies` they are the words of which TMR loses two copies to one strike. The copies lie
        `data_words` apart, so that takes a strike which is taller still, and its span may wrap round.

        >>> [array.tolist() for array in Spans.of(3, 2, False, slice(3))]
        [[[0, 1], [1, 2]], [1, 2]]
        >>> [array.tolist() for array in Spans.of(3, 5, True, slice(3))]
        [[[0, 1], [1, 2], [2, 0]], [2, 6, 1]]
        """
        size = data_words * copies("tmr" if across_copies else "none")
        height = min(height, size)
        length = min(height - data_words, data_words) if across_copies else height
        origins = np.bincount(np.minimum(np.arange(size), size - height) % data_words, minlength=data_words)
        starts = np.arange(data_words)[firsts]
        starts = starts[origins[starts] > 0]
        return cls((starts[:, None] + np.arange(length)) % data_words, origins[starts])

    def weighted(self, weights: Ints) -> Self:
        """The spans whose first word has a weight, each for that many times its origins."""
        origins = self.origins * weights[self.words[:, 0]]
        return self._replace(words=self.words[origins > 0], origins=origins[origins > 0])

    def most_read(self, most_reads: int) -> int:
        """A bound on the origins whose span one input reads, if it reads so many words.

        It holds for the sum over all of an image's spans, as a span may reach past the words that were counted.
        """
        return most_reads * self.words.shape[1] + int((self.origins - 1).sum())
