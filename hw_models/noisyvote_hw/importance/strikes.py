"""The proposal for memory upsets: the particle strikes of the true Poisson process, plus a few extra ones."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.importance.mixture import Draw, Mixture
from noisyvote_hw.memory import Image
from noisyvote_hw.memory.protection import copies
from noisyvote_hw.memory.strike import StrikeShapes, struck_addresses
from noisyvote_hw.programs.base import Inputs

_SCATTERED = (1, 2, 3, 5, 8)  # the numbers of extra strikes in the components that place each independently
_CLUSTERED = (2, 3)  # the same for those that put them all on one data word or its copies, to defeat a code
SAMPLE_ROWS = 256  # how many drawn rows show which words are read
_UNREAD = 0.02  # the emphasis on a word that no row reads, as a share of that on one that every row reads
_EVEN_SHAPES = 0.25  # the share of extra strikes whose shape is drawn evenly, as a rare shape may defeat a code alone


class Strike(NamedTuple):
    """One strike, but for its place within the word, which the proposal does not bias."""

    image: int
    bank: int
    addresses: range  # physical ones
    width: int
    shape_ratio: float  # the chance of its shape among extra strikes, over the true one


class StrikeProposal(Mixture):
    """Extra strikes favour the words that many rows read. Data words are numbered through all the images in turn.

    An extra strike picks a data word, one of its copies, a shape, and one of the places at which that covers the copy.
    """

    def __init__(self, images: Sequence[Image], inputs: Inputs, shares: Floats, shapes: StrikeShapes) -> None:
        """`inputs` are a sample of the rows. `shares` holds each image's upset rate, relative to `draw`'s."""
        super().__init__(1 + len(_SCATTERED) + len(_CLUSTERED))
        self._banks = [bank for image in images for bank in image.banks]
        self._banks_each = len(images[0].banks)
        sizes = [len(bank.data) for bank in self._banks]
        word_bits = [bank.layout.bits_per_data_word for bank in self._banks]
        self._bits = np.repeat(np.repeat(shares, self._banks_each) * word_bits, sizes)
        self._firsts = np.cumsum([0, *sizes]).tolist()
        read = np.concatenate([image.reads(inputs).mean(axis=1) for image in images])
        emphasis = (read + _UNREAD) * (self._bits > 0)
        self._emphasis = emphasis / emphasis.sum()
        self._by_emphasis = np.cumsum(self._emphasis)[:-1]
        self._by_bits = np.cumsum(self._bits)

        chances = np.outer(shapes.adjacent, shapes.across_words)
        true = chances[chances > 0] / chances.sum()
        biased = (1 - _EVEN_SHAPES) * true + _EVEN_SHAPES / len(true)
        self._shapes = (np.argwhere(chances > 0) + 1).tolist()  # the width and the height of each
        self._shape_ratios = (biased / true).tolist()
        self._by_true_shape = np.cumsum(true)[:-1].tolist()
        self._by_biased_shape = np.cumsum(biased)[:-1].tolist()

    def draw(
        self, rng: np.random.Generator, per_bit: Floats, lengths: Ints, is_pilot: bool
    ) -> tuple[list[list[Strike]], Draw]:
        """Draw several states of memory, each as a list of strikes, and the weight of each inference.

        State i lasts for `lengths[i]` inferences, and its true mean number of strikes on one bit is `per_bit[i]`.
        """
        states = []
        ratios = np.ones((len(per_bit), len(self.shares)))
        for at, component in enumerate(self.choose(rng, len(per_bit))):
            bits = self._by_bits[-1] * rng.random(rng.poisson(per_bit[at] * self._by_bits[-1]))
            strikes = self._strikes(rng, np.searchsorted(self._by_bits, bits, "right"), are_extra=False)
            if per_bit[at] > 0:
                strikes += self._strikes(rng, self._extra(rng, component), are_extra=True)
                ratios[at, 1:] = self._ratios(strikes, float(per_bit[at]))
            states.append(strikes)
        return states, self.weigh(np.repeat(np.log(np.maximum(ratios.T, 1e-300)), lengths, axis=1), is_pilot)

    def _extra(self, rng: np.random.Generator, component: int) -> Ints:
        """Draw the data words of one component's extra strikes."""
        count = (0, *_SCATTERED, *_CLUSTERED)[component]
        is_cluster = component > len(_SCATTERED)
        chosen = np.searchsorted(self._by_emphasis, rng.random(1 if is_cluster else count), "right")
        return np.repeat(chosen, count) if is_cluster else chosen

    def _strikes(self, rng: np.random.Generator, words: Ints, are_extra: bool) -> list[Strike]:
        """Draw a strike for each of these data words. A true one starts at the word, and an extra one covers it."""
        strikes = []
        by_shape = self._by_biased_shape if are_extra else self._by_true_shape
        draws = rng.random((len(words), 3)).tolist()
        for word, (for_copy, for_shape, for_place) in zip(words.tolist(), draws, strict=True):
            index = bisect_right(self._firsts, word) - 1
            bank = self._banks[index]
            count = copies(bank.protection)
            address = int(bank.addresses[(word - self._firsts[index]) * count + int(for_copy * count)])
            shape = bisect_right(by_shape, for_shape)
            width, height = self._shapes[shape]
            if are_extra:
                firsts = _covering(address, height, bank.size)
                address = firsts[int(for_place * len(firsts))]
            addresses = struck_addresses(address, height, bank.size)
            strikes.append(Strike(*divmod(index, self._banks_each), addresses, width, self._shape_ratios[shape]))
        return strikes

    def _ratios(self, strikes: list[Strike], per_bit: float) -> list[float]:
        """Each biased component's density over the true one, for a state with these strikes.

        Adding j points to a Poisson process multiplies its density by a sum over the ordered sets of j points, of the
        product of their own density ratios.
        """
        on_any_word = []
        by_word = defaultdict(list)
        for strike in strikes:
            own = self._ratios_by_word(strike, per_bit)
            on_any_word.append(sum(self._emphasis.item(word) * ratio for word, ratio in own.items()))
            for word, ratio in own.items():
                by_word[word].append(ratio)

        scattered = _over_ordered_sets(on_any_word, _SCATTERED)
        clustered = [0.0] * len(_CLUSTERED)
        for word, ratios in by_word.items():
            if len(ratios) >= min(_CLUSTERED):
                for at, total in enumerate(_over_ordered_sets(ratios, _CLUSTERED)):
                    clustered[at] += self._emphasis.item(word) * total
        return [min(ratio, 1e260) for ratio in (*scattered, *clustered)]

    def _ratios_by_word(self, strike: Strike, per_bit: float) -> dict[int, float]:
        """For each data word that it covers, its density as an extra strike on that word, over its true density."""
        index = strike.image * self._banks_each + strike.bank
        bank = self._banks[index]
        size = bank.size
        height = len(strike.addresses)
        origins = height if strike.addresses.stop == size else 1  # true strikes are shifted into the last place
        ratios: dict[int, float] = defaultdict(float)
        for address in strike.addresses:
            word = self._firsts[index] + (bank.by_address.item(address) - bank.first) // copies(bank.protection)
            places = len(_covering(address, height, size))
            ratios[word] += strike.shape_ratio / (places * origins * per_bit * self._bits.item(word))
        return ratios


def _covering(address: int, height: int, size: int) -> range:
    """The first addresses of the strikes of this height that cover this address, in a bank of `size` words."""
    return range(max(address - height + 1, 0), min(address, max(size - height, 0)) + 1)


def _over_ordered_sets(ratios: Iterable[float], sizes: tuple[int, ...]) -> list[float]:
    """For each size j, the sum of the products of all ordered sets of j ratios.

    That is j! times their j-th elementary symmetric polynomial.
    """
    symmetric = [1.0] + [0.0] * max(sizes)
    for ratio in ratios:
        for j in range(max(sizes), 0, -1):
            symmetric[j] += symmetric[j - 1] * ratio
    return [math.factorial(j) * symmetric[j] for j in sizes]
