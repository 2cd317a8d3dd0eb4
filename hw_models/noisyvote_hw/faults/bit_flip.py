"""Independent flips of the bits of sent words."""

import numpy as np
from pydantic import Field

from noisyvote_hw.base import Ints, PerNode, Probability, Scratch
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.importance.events import EventProposal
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
from noisyvote_hw.signal.flips import describe_flips, flip_bits


class BitFlip(Fault):
    """Each bit of each sent word flips, independently of all others."""

    injects = "bits flipped"
    independent = True
    kind: str = "bit_flip"
    rate: PerNode[Probability] = Field(description="The probability that one bit flips: one number, or one per node.")

    @property
    def has_rate(self) -> bool:
        return True

    @property
    def is_inert(self) -> bool:
        return not np.any(self.rate)

    def check(self, setting: HardwareSummary) -> None:
        super().check(setting)
        self._word_bits(setting)  # raises if the words have no format, and so no bits

    def stage(self, site: EffectSite) -> Stage:
        assert site.codec is not None
        keys = site.stream.keys(site.nodes)
        bits = site.codec.bits[site.nodes]
        rates = site.each(self.rate)
        scratch = Scratch(np.int64)

        def flip(tile: Tile, _: Window) -> int:
            hits = scratch.array(3, len(keys) * tile.width)  # the node, column and bit mask of each word hit
            words_hit, flips = draws.rare_hits(keys, site.nodes, bits, rates, tile.start, tile.stop, hits)
            flips_on_lost_words = flip_bits(tile, site, hits, words_hit)
            return flips - flips_on_lost_words

        return flip

    def weighted_stage(self, site: EffectSite, sampler: Sampler) -> Stage:
        """The stage under importance sampling.

        Flips are drawn from a mixture proposal, whose components favour all bits alike, the top few, or the sign alone.
        """
        assert site.codec is not None
        # An inference has a word for each class and node. Each bit of each word is one of the proposal's places.
        lengths = np.tile(site.codec.bits[site.nodes], sampler.classes)
        owners = np.tile(site.nodes, sampler.classes)
        words = np.repeat(np.arange(len(lengths)), lengths)
        bits = np.concatenate(list(map(np.arange, lengths)))
        from_top = np.repeat(lengths, lengths) - 1 - bits
        shapes = [np.ones(len(bits)), 0.5**from_top, 1.0 * (from_top == 0)]
        rates = np.tile(site.each(self.rate), sampler.classes)[words, None]
        proposal = sampler.proposal(self.path, lambda: EventProposal(rates, shapes))

        def flip(tile: Tile, _: Window) -> int:
            def draw(rng: np.random.Generator) -> tuple[tuple[Ints, Ints], Draw]:
                found = proposal.draw(rng, rates, tile.width, sampler.is_pilot)
                places, columns = found.details
                # The flips come in order, so those of one word are adjacent. Join them into one mask.
                firsts = np.flatnonzero(np.diff(columns * len(owners) + words[places], prepend=-1))
                struck = words[places[firsts]]
                masks = np.bitwise_or.reduceat(1 << bits[places], firsts)
                hits = np.array([owners[struck], columns[firsts], masks])
                classes = struck // len(site.nodes)
                return (hits, classes), found

            hits, classes = sampler.drawn(self.path, tile, draw)
            hits = hits.compress(classes == tile.class_index, axis=1)
            flips = int(np.bitwise_count(hits[2]).sum())
            flips_on_lost_words = flip_bits(tile, site, hits, hits.shape[1])
            return flips - flips_on_lost_words

        return flip

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        assert site.codec is not None
        chance = chance_of_any(site.each(self.rate), site.codec.bits[site.nodes])
        return Exposure(chance, chance, Reach.within(site.codec))

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        assert site.codec is not None
        by_node = zip(site.each(self.rate), site.codec.bits[site.nodes], strict=True)
        # The probability that bits b and c both flip: the rate if they are the same bit, and otherwise its square.
        joint_chances = (np.where(np.eye(bits), rate, rate * rate) for rate, bits in by_node)
        describe_flips(distribution, site, joint_chances)
