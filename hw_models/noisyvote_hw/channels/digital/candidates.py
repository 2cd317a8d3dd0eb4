"""The candidate errors of a digital link's words, among which importance sampling chooses."""

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, Singles, kernel
from noisyvote_hw.channels.digital import errors
from noisyvote_hw.channels.digital.codes import CodeName
from noisyvote_hw.channels.digital.patterns import MOST_BITS, draw_tabulated, pattern_table
from noisyvote_hw.formats.base import Codec
from noisyvote_hw.importance.bit_errors import HARM_EDGES, KINDS, Harm

_TRIES = 300  # error patterns for each inference, shared among its words, where there is no table of them all
_THOROUGH_TRIES = 24  # for each word
_FAVOUR = 0.3  # a word's share of the tries falls as exp(-this × its SNR), far more slowly than its chance of an error
_STRONG_SNR = 15  # a word whose SNR is this much above an inference's lowest hardly ever errs in its failures
_QAM_DISTANCE = 0.4  # 16-QAM's least squared distance, relative to that of BPSK


class Candidates:
    """Draws errors for the words of the nodes `owners`, which are sent over `links`.

    Words are (inferences, links), and the results have a further axis for the kinds of `Harm`.
    """

    def __init__(self, links: errors.Transmission, code: CodeName, codec: Codec, owners: Ints) -> None:
        self.owners = owners
        self._links = links
        self._codec = codec

        # A code corrects or detects a single error. `errors.draw_candidates` says what the numbers mean.
        self._groups = np.where(errors.SIGN_IS_WRONG, 1, 2) * (errors.LEAST_ERRORS > 0)
        if code != "none":
            self._groups[errors.LEAST_ERRORS == 1] = 3 if code == "parity" else 0

        bits = codec.bits[owners]
        likeliest = links.lengths * (links.lengths - 1) // 2 if code != "none" else links.lengths
        self._most_tries = np.where(bits > 1, likeliest, 1)
        places = np.arange(bits.max())
        is_sign = places == bits[:, None] - 1
        self._bit_values = -1.0 * is_sign  # in a float only the sign bit is told apart
        if codec.weighs_bits:
            codes = np.where(places < bits[:, None], 1 << places, 0)
            values = self._decoded(codes.T).T - self._decoded(np.zeros_like(codes).T).T
            self._bit_values = np.ascontiguousarray(values / np.maximum(np.abs(values[is_sign]), 1e-300)[:, None])

        self._table = None
        if codec.weighs_bits and bits.min() == bits.max() <= MOST_BITS:
            self._table = pattern_table(code, links.is_qam, tuple(self._bit_values[0].round(12).tolist()))

    def _encoded(self, words: Floats) -> Ints:
        codes, _ = self._codec.encode(np.nan_to_num(words).ravel(), np.tile(self.owners, len(words)))
        return np.asarray(codes.reshape(words.shape), np.int64)

    def _decoded(self, codes: Ints) -> Floats:
        return self._codec.decode(codes.ravel(), np.tile(self.owners, len(codes))).reshape(codes.shape)

    def draw(
        self,
        rng: np.random.Generator,
        inverse_fades: Singles,
        words: Floats,
        dissents: Flags,
        is_thorough: bool = False,
    ) -> tuple[Floats, Ints]:
        """The probability of each kind of harm to each word, and an error mask of that kind.

        Most care goes to the weakest links, unless the draw `is_thorough`.
        """
        snrs = np.broadcast_to(self._links.snrs, words.shape)
        if inverse_fades.shape[1]:
            snrs = snrs / np.square(inverse_fades.T, dtype=float)
        above_least = (snrs - snrs.min(axis=1, keepdims=True)) * (_QAM_DISTANCE if self._links.is_qam else 1)
        codes = self._encoded(words)
        rises = (words < 0) != dissents  # whether it is a rise of the word that does harm

        if self._table is not None:
            pairs = errors.pair_chances(snrs.flatten(), self._links.is_qam)
            is_strong = (above_least > _STRONG_SNR) & (not is_thorough)
            cases = 2 * codes + rises
            chances, masks = draw_tabulated(
                self._table, pairs, cases.ravel(), is_strong.ravel(), rng.random(cases.size)
            )
            return chances.reshape(*words.shape, KINDS), masks.reshape(*words.shape, KINDS)

        shares = np.exp(-np.minimum(_FAVOUR * above_least, 30))
        tries = np.full(words.shape, _THOROUGH_TRIES) if is_thorough else _TRIES * shares / shares.sum(axis=1)[:, None]
        tries = np.minimum(tries, self._most_tries).astype(np.int64, order="C")
        sent = errors.SentWords(codes, np.ascontiguousarray(np.where(rises, -1.0, 1.0)), self._bit_values)
        return errors.draw_candidates(self._links, inverse_fades, sent, self._groups, tries, HARM_EDGES, rng)

    def moves(self, words: Floats, masks: Ints) -> Floats:
        """By how much these masks would move the words. A word that is lost moves to 0, and cannot move again."""
        if self._table is not None:
            every_code = np.tile(np.arange(len(self._table.masks) // 2)[:, None], len(self.owners))
            return _moves(self._decoded(every_code), np.ascontiguousarray(words), self._encoded(words), masks)
        moves = np.zeros(masks.shape)
        moves[..., Harm.DETECTED] = -np.nan_to_num(words)
        wrong = np.flatnonzero(masks > 0)
        of_words = wrong // KINDS
        codes = self._encoded(words).ravel()[of_words] ^ masks.ravel()[wrong]
        after = np.nan_to_num(self._codec.decode(codes, self.owners[of_words % len(self.owners)]))
        moves.ravel()[wrong] = np.nan_to_num(after - words.ravel()[of_words])
        return moves


@kernel
def _moves(values: Floats, words: Floats, codes: Ints, masks: Ints) -> Floats:
    """`Candidates.moves` for short words, from the value of each code on each link, (codes, links)."""
    moves = np.zeros(masks.shape)
    for i in range(len(words)):
        for link in range(words.shape[1]):
            for kind in range(0 if np.isnan(words[i, link]) else masks.shape[2]):
                mask = masks[i, link, kind]
                if mask:
                    moves[i, link, kind] = (values[codes[i, link] ^ mask, link] if mask > 0 else 0.0) - words[i, link]
    return moves
