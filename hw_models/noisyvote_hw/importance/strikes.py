"""The proposal for memory upsets: the particle strikes of the true Poisson process, plus a few extra ones."""

import math
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.importance.mixture import Draw, Mixture
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.base import Inputs

_SCATTERED = (1, 2, 3, 5, 8)  # the numbers of extra strikes in the components that place each independently
_CLUSTERED = (2, 3)  # the same for those that put them all in one data word or its copies, to defeat a code
SAMPLE_ROWS = 256  # how many drawn rows show which words are read
_UNREAD = 0.02  # the emphasis on a word that no row reads, as a share of that on one that every row reads


class StrikeProposal(Mixture):
    """Extra strikes favour the words that many rows read. Data words are numbered through all the images in turn."""

    def __init__(self, images: Sequence[Image], inputs: Inputs, shares: Floats) -> None:
        """`inputs` are a sample of the rows. `shares` holds each image's upset rate, relative to `draw`'s."""
        super().__init__(1 + len(_SCATTERED) + len(_CLUSTERED))
        sizes = [len(image.program.words) for image in images]
        self._bits = np.repeat(shares * [image.layout.bits_per_data_word for image in images], sizes)
        self._firsts = np.cumsum([0, *sizes]).tolist()
        read = np.concatenate([image.reads(inputs).mean(axis=1) for image in images])
        emphasis = (read + _UNREAD) * (self._bits > 0)
        self._emphasis = emphasis / emphasis.sum()
        self._by_emphasis = np.cumsum(self._emphasis)[:-1]
        self._by_bits = np.cumsum(self._bits)

    def draw(self, rng: np.random.Generator, per_bit: Floats, lengths: Ints, is_pilot: bool) -> tuple[list[Ints], Draw]:
        """Draw several states of memory, each as an array of struck words, and the weight of each inference.

        State i lasts for `lengths[i]` inferences, and its true mean number of strikes on one bit is `per_bit[i]`.
        """
        states = []
        ratios = np.ones((len(per_bit), len(self.shares)))
        for at, component in enumerate(self.choose(rng, len(per_bit))):
            bits = self._by_bits[-1] * rng.random(rng.poisson(per_bit[at] * self._by_bits[-1]))
            struck = np.searchsorted(self._by_bits, bits, "right")
            if per_bit[at] > 0:
                struck = np.append(struck, self._extra(rng, component))
                ratios[at, 1:] = self._ratios(struck, per_bit[at])
            states.append(struck)
        return states, self.weigh(np.repeat(np.log(np.maximum(ratios.T, 1e-300)), lengths, axis=1), is_pilot)

    def locate(self, struck: Ints) -> dict[int, list[int]]:
        """Group struck words by the index of their image, and renumber them within it."""
        found: dict[int, list[int]] = {}
        for word in struck.tolist():
            image = bisect_right(self._firsts, word) - 1
            found.setdefault(image, []).append(word - self._firsts[image])
        return found

    def _extra(self, rng: np.random.Generator, component: int) -> Ints:
        """Draw the words of one component's extra strikes."""
        count = (0, *_SCATTERED, *_CLUSTERED)[component]
        is_cluster = component > len(_SCATTERED)
        chosen = np.searchsorted(self._by_emphasis, rng.random(1 if is_cluster else count), "right")
        return np.repeat(chosen, count) if is_cluster else chosen

    def _ratios(self, struck: Ints, per_bit: float) -> list[float]:
        """Each biased component's density over the true one, for a state with these strikes.

        Adding j points to a Poisson process multiplies its density by a sum over the ordered sets of j points. For
        scattered points that is j! times the j-th elementary symmetric polynomial of the points' own density ratios.
        """
        symmetric = [1.0] + [0.0] * max(_SCATTERED)
        counts = dict.fromkeys(struck.tolist(), 0)
        point_ratios = self._emphasis[struck] / (per_bit * self._bits[struck])
        for word, ratio in zip(struck.tolist(), point_ratios.tolist(), strict=True):
            counts[word] += 1
            for j in range(len(symmetric) - 1, 0, -1):
                symmetric[j] += symmetric[j - 1] * ratio
        scattered = [math.factorial(j) * symmetric[j] for j in _SCATTERED]
        clustered = [
            sum(
                self._emphasis[v] * math.perm(k, j) / (per_bit * self._bits[v]) ** j
                for v, k in counts.items()
                if k >= j
            )
            for j in _CLUSTERED
        ]
        return [min(ratio, 1e260) for ratio in (*scattered, *clustered)]
