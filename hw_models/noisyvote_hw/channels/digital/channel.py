"""A link that sends each word's bits by BPSK, QPSK or 16-QAM, with or without a code."""

from collections.abc import Iterator
from functools import cache
from typing import Literal

import numpy as np
from pydantic import Field

from noisyvote_hw.base import Decibels, Floats, Ints, PerNode, Scratch, Singles
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.channels.digital import errors, misestimated
from noisyvote_hw.channels.digital.candidates import Candidates
from noisyvote_hw.channels.digital.codes import CodeName, code_for
from noisyvote_hw.channels.digital.rates import LOWEST_DB, ErrorRates, error_rates, highest_db
from noisyvote_hw.channels.fading import fade_states, fades_before, missed_powers
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.channels.response import LinkResponse, ResponseCurve
from noisyvote_hw.errors import InputError
from noisyvote_hw.importance.aimed_fades import DECISIONS, LinkErrors
from noisyvote_hw.importance.bit_errors import BitErrorProposal
from noisyvote_hw.importance.mixture import Draw
from noisyvote_hw.importance.sampler import Sampler
from noisyvote_hw.random import draws
from noisyvote_hw.signal import (
    EffectSite,
    Exposure,
    HardwareSummary,
    Reach,
    Stage,
    Tile,
    Window,
    WordDistribution,
    chance_of_any,
)
from noisyvote_hw.signal.fades import stacked_states
from noisyvote_hw.signal.flips import bit_moves, describe_flips, flip_bits

_CURVE_STEP_DB = 0.25
_CURVE_ROWS = 4096  # at most so many training words, evenly spaced, shape a link's curve
_SURE_LOSSES = 50  # a trial that expects this many lost words is taken to be sure to show their harm
_NO_FADES = np.empty((1, 0), np.float32)


class Digital(Channel):
    """Each word's bits are coded, modulated with Gray mapping, and received by coherent hard decisions.

    A word's Eb/N₀ grows with the squares of its gain and its fade. A word that fails its check is lost. This channel
    acts after any fading and before the others, wherever it is listed. It needs a `format`.
    """

    injects = "words wrong or lost"
    independent = feels_fades = True
    rank = 1
    kind: str = "digital"
    modulation: Literal["bpsk", "qpsk", "qam16"] = Field(
        "bpsk", description="BPSK and QPSK have the same bit error rate. 16-QAM needs about 4 dB more."
    )
    ebn0_db: PerNode[Decibels] = Field(
        description="The energy per bit of the word over N₀, at a gain of 1 and the mean fade: one number, or one per "
        "node. A code spreads the same energy over more bits."
    )
    code: CodeName = Field(
        "none",
        description="`parity` adds a bit, and drops a word with an odd number of errors. `hamming` is the shortest "
        "Hamming code that holds the word, such as (7, 4) or (12, 8), and corrects one error.",
    )

    @property
    def _is_qam(self) -> bool:
        return self.modulation == "qam16"

    def check(self, setting: HardwareSummary) -> None:
        super().check(setting)
        if setting.word_bits is None:
            raise InputError("digital sends the bits of a word; add a format, such as {kind: fixed, bits: 8} or sign")

    def _bits(self, site: EffectSite) -> list[int]:
        assert site.codec is not None
        return [int(bits) for bits in site.codec.bits[site.nodes]]

    def _unit_snrs_db(self, site: EffectSite) -> Floats:
        """The energy of one sent bit over N₀ on each link, at a gain and a fade of 1."""
        return site.each(self.ebn0_db) + 10 * np.log10([code_for(self.code, bits).rate for bits in self._bits(site)])

    def _saturation(self, site: EffectSite) -> Floats:
        """The interference from an imperfect fade estimate on each link, relative to N₀, at a gain of 1."""
        return missed_powers(site) * (1 if self.modulation == "bpsk" else 2) * 10 ** (self._unit_snrs_db(site) / 10)

    def _gains(self, site: EffectSite) -> Floats:
        """The effective gains: those that would give the same mean bit error rate if the fades were known exactly."""
        return np.asarray(site.gains / np.sqrt(1 + self._saturation(site) * np.square(site.gains)))

    def _transmission(self, site: EffectSite, copies: int = 1) -> errors.Transmission:
        """The links' SNRs and codes for the kernels, repeated `copies` times to cover several classes' words."""
        codes = [code_for(self.code, bits) for bits in self._bits(site)] * copies
        snrs = np.tile(10 ** (self._unit_snrs_db(site) / 10) * np.square(self._gains(site)), copies)
        parts = zip(*((code.length, code.checks, code.syndromes, code.repairs) for code in codes), strict=True)
        return errors.Transmission(self._is_qam, snrs, *map(np.array, parts))

    def symbols(self, site: EffectSite) -> Floats:
        """The symbols that one word takes on each link. Words share the symbols that they do not fill."""
        lengths = np.array([code_for(self.code, bits).length for bits in self._bits(site)], float)
        return lengths / {"bpsk": 1, "qpsk": 2, "qam16": 4}[self.modulation]

    def _errs_together(self, site: EffectSite) -> bool:
        """Whether several bits share the error in a fade's estimate, so that they do not err independently."""
        return bool(missed_powers(site).any()) and (
            max(self._bits(site)) > 1 or self.code != "none" or site.classes > 1
        )

    def _misestimated_stage(self, site: EffectSite) -> Stage:
        """`stage`, for links whose fades the receiver estimates with an error."""
        links = self._transmission(site)._replace(snrs=10 ** (self._unit_snrs_db(site) / 10) * np.square(site.gains))

        def send(tile: Tile, _: Window) -> int:
            assert tile.fade_errors is not None
            missed = tile.fade_errors[site.nodes]
            along = 1 / _inverse_fades(tile, site.nodes) + missed.real
            leak = missed.imag if self.modulation == "qpsk" else None
            patterns = misestimated.error_patterns(links, along, leak, site.stream, site.nodes, tile.start)
            site.counts["bit_errors"] += int(np.bitwise_count(patterns).sum())
            return _deliver(tile, site, misestimated.decoded(links, patterns))

        return send

    def _any_bit_wrong(self, site: EffectSite) -> float:
        """An upper bound on the chance of a wrong bit in an inference, however the bits depend on each other."""
        links, expected = self._transmission(site), 0.0
        for snr, length, fades in zip(links.snrs, links.lengths, fade_states(site), strict=True):
            pairs = errors.pair_chances(snr * np.square(fades.amplitudes), self._is_qam)
            expected += site.classes * length * float(fades.chances @ (pairs[:, 1] + pairs[:, 3]))
        return min(expected, 1.0)

    def stage(self, site: EffectSite) -> Stage:
        if missed_powers(site).any():
            return self._misestimated_stage(site)
        keys = site.stream.keys(site.nodes)
        links = self._transmission(site)
        bounds = errors.error_bounds(self._is_qam)
        scratch = Scratch(np.int64)

        def send(tile: Tile, _: Window) -> int:
            uniforms = draws.uniforms(keys, tile.start, tile.stop)
            found = scratch.array(3, uniforms.size)
            words, bits = errors.draw_errors(links, _inverse_fades(tile, site.nodes), uniforms, bounds, found)
            site.counts["bit_errors"] += bits
            return _deliver(tile, site, found[:, :words])

        return send

    def weighted_stage(self, site: EffectSite, sampler: Sampler) -> Stage:
        """The errors of all classes' words are drawn at once, given the fades that were drawn before them."""
        size = len(site.nodes)
        candidates = self._candidates(site, sampler.classes)

        def make() -> BitErrorProposal:
            amplitudes, chances = stacked_states(fade_states(site) * sampler.classes)
            words = np.zeros(amplitudes.shape).T
            rng = np.random.default_rng(0)  # these chances only set the strengths of some components
            typical, _ = candidates.draw(rng, (1 / amplitudes).astype(np.float32), words, words > 0, is_thorough=True)
            return BitErrorProposal(typical, chances.T, sampler.linear_decisions, self.code == "parity")

        proposal = sampler.proposal(self.path, make)

        def send(tile: Tile, _: Window) -> int:
            def draw(rng: np.random.Generator) -> tuple[Ints, Draw]:
                decisions = sampler.decisions(tile, site.nodes)
                words = np.tile(tile.words(site.nodes).T, sampler.classes)  # the first class's stand in for the others'
                chances, masks = candidates.draw(
                    rng, _inverse_fades(tile, candidates.owners), words, decisions.dissents
                )
                moves = candidates.moves(words, masks) if len(decisions.margins) else np.zeros(masks.shape)
                chosen, drawn = proposal.draw(rng, chances, moves, decisions, sampler.is_pilot)
                masks = np.take_along_axis(masks, chosen[..., None], axis=2)[..., 0].T
                return np.array([*np.nonzero(masks), masks[masks != 0]]), drawn

            found = sampler.drawn(self.path, tile, draw)
            found = found.compress(found[0] // size == tile.class_index, axis=1)
            found[0] %= size
            return _deliver(tile, site, found)

        return send

    def _candidates(self, site: EffectSite, copies: int = 1) -> Candidates:
        assert site.codec is not None
        return Candidates(self._transmission(site, copies), self.code, site.codec, np.tile(site.nodes, copies))

    def mean_snrs(self, site: EffectSite) -> Floats:
        """The energy of one sent bit over N₀ on each link, at its gain and a fade of 1."""
        return self._transmission(site).snrs

    def link_errors(self, site: EffectSite, inverse_fades: Singles, leads: Floats) -> LinkErrors:
        """What each link does to words with these `leads`, (links, levels), at some fades, (links, fades)."""
        shape = len(leads), 2, leads.shape[1], inverse_fades.shape[1]

        def by_column(table: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(np.broadcast_to(table, shape).reshape(len(leads), -1))

        candidates = self._candidates(site)
        sent = by_column(leads[:, None, :, None] * DECISIONS).T
        dissents = by_column(leads[:, None, :, None] < 0).T
        rng = np.random.default_rng(0)  # the sample only shapes a proposal
        chances, masks = candidates.draw(rng, by_column(inverse_fades[:, None, None]), sent, dissents, is_thorough=True)
        tables = chances, candidates.moves(sent, masks)
        return LinkErrors(leads, *(table.swapaxes(0, 1).reshape(*shape, -1) for table in tables))

    def _mean_rates(self, site: EffectSite) -> Iterator[tuple[float, Floats]]:
        """Yield each link's error rates, averaged over its fades.

        They are the probability of a loss, and the matrix `ErrorRates.wrong` given that the word arrives. With many
        classes, a node's words share their fade and are lost together.
        """
        snrs_db = self._unit_snrs_db(site) + 20 * np.log10(self._gains(site))
        for bits, snr_db, fades in zip(self._bits(site), snrs_db, fade_states(site), strict=True):
            rates = error_rates(self.code, bits, self._is_qam, snr_db + 20 * np.log10(fades.amplitudes))
            arriving = fades.chances * (1 - rates.loss) ** (site.classes - 1)
            wrong = np.tensordot(arriving, rates.wrong, 1) / max(float(arriving @ (1 - rates.loss)), 1e-300)
            yield min(float(fades.chances @ _any_of(rates.loss, site.classes)), 1), wrong

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        """The rare state that trials may miss is a wrong word, or also a loss if few losses are expected."""
        assert site.codec is not None
        if self._errs_together(site):
            chance = self._any_bit_wrong(site)
            loses = self.code != "none" or not site.codec.weighs_bits
            return Exposure(chance, chance, Reach(site.codec.span, loses=loses), "wrong_words")
        losses, wrong = np.transpose([(loss, min(np.trace(wrong), 1)) for loss, wrong in self._mean_rates(site)])
        strike = chance_of_any(np.append(losses, wrong))
        shows_losses = chance_of_any(losses) * setting.duration_s * setting.rate_hz >= _SURE_LOSSES
        can_lose = bool(losses.any()) or not site.codec.weighs_bits  # a floating word can become NaN
        reach = Reach(site.codec.span, loses=can_lose)
        return Exposure(chance_of_any(wrong) if shows_losses else strike, strike, reach, "wrong_words")

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        if self._errs_together(site):
            return distribution.mark_intractable("several bits share the error in a fade's estimate")
        fadings = fades_before(site)
        if any(fading.is_timed for fading, _ in fadings):
            return distribution.mark_intractable("the fading acts for only a part of each trial")
        if np.bincount(np.concatenate([site.nodes, *(other.nodes for _, other in fadings)])).max() > 2:
            return distribution.mark_intractable("two fades act on one digital link")
        if fadings and any(isinstance(effect, Digital) and site.meets(other) for effect, other in site.upstream):
            return distribution.mark_intractable("two digital channels share a fade")
        losses, wrong = zip(*self._mean_rates(site), strict=True)
        distribution.lose_each(site.nodes, np.array(losses))
        return describe_flips(distribution, site, wrong)

    def model(self, links: LinkModel, site: EffectSite, words: Floats) -> None:
        """Add each link's response curve, from the mean and the variance of the error that wrong bits cause.

        Bit b moves a word by d_b, so those moments are sums over the bits. In a float the moves do not add up. They are
        treated as if they did, and as pure noise, without the flips that lose the word.
        """
        assert site.codec is not None
        responses = []
        for node, bits in zip(site.nodes, self._bits(site), strict=True):
            stride = -(-words.shape[1] // _CURVE_ROWS)
            sent = words[node, ::stride]
            moves = np.nan_to_num(bit_moves(site.codec, sent, node))
            loss, wrong = _table(self.code, bits, self._is_qam)
            wrong = wrong / (1 - loss)[:, None, None]  # given that the word arrives
            singles = np.einsum("sbb->sb", wrong) * site.codec.weighs_bits

            # Regress the error on the word that was sent. What the regression leaves over is noise.
            offset = singles @ moves.mean(axis=1)
            spread = sent.var() if np.ptp(sent) else 0
            shrinks = singles @ (moves @ (sent - sent.mean())) / (len(sent) * spread) if spread else 0 * offset
            variance = np.tensordot(wrong, moves @ moves.T / len(sent)) - offset**2 - shrinks**2 * spread
            responses.append((1 + shrinks, offset, variance, _any_of(loss, site.classes)))
        found = LinkResponse(*np.swapaxes(responses, 0, 1))
        snrs_db = self._unit_snrs_db(site) + 20 * np.log10(site.paths)
        curve = ResponseCurve.through(LOWEST_DB - snrs_db, _CURVE_STEP_DB, found)
        links.saturation[site.nodes] = self._saturation(site) * np.square(site.paths)
        links.curves.append((site.nodes, curve._replace(garbles=site.codec.weighs_bits)))


@cache
def _table(code: CodeName, bits: int, is_qam: bool) -> ErrorRates:
    """The error rates at each SNR of a response curve."""
    return error_rates(code, bits, is_qam, np.arange(LOWEST_DB, highest_db(is_qam) + 0.1, _CURVE_STEP_DB))


def _any_of(chances: Floats, words: int) -> Floats:
    """The probability that at least one of this many independent words is lost."""
    return np.asarray(-np.expm1(words * np.log1p(-chances)))


def _inverse_fades(tile: Tile, nodes: Ints) -> Singles:
    return _NO_FADES if tile.noise_scale is None else tile.noise_scale[nodes]


def _deliver(tile: Tile, site: EffectSite, found: Ints) -> int:
    """Lose or flip the words in `found`, and return how many, not counting those that were already lost.

    Each column of `found` gives a link, a column of the tile and a bit mask or `LOST`.
    """
    found[0] = site.nodes[found[0]]
    found = found.compress(~np.isnan(tile.deviation[found[0], found[1]]), axis=1)
    lost = found.compress(found[2] == errors.LOST, axis=1)
    wrong = found.compress(found[2] != errors.LOST, axis=1)
    tile.deviation[lost[0], lost[1]] = np.nan
    tile.lossy |= lost.size > 0
    site.counts["wrong_words"] += wrong.shape[1]
    flip_bits(tile, site, wrong, wrong.shape[1])
    return int(found.shape[1])
