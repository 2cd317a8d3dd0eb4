"""The Gilbert-Elliott channel."""

import math

import numpy as np
from pydantic import Field

from noisyvote_hw.base import Flags, Floats, PerNode, Probability, kernel
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.importance.sampler import Sampler
from noisyvote_hw.random import draws
from noisyvote_hw.signal import (
    ONLY_LOSES,
    EffectSite,
    Exposure,
    HardwareSummary,
    Stage,
    Tile,
    Window,
    WordDistribution,
    chance_of_any,
)


class Burst(Channel):
    """Words are lost in bursts, as in the Gilbert-Elliott channel.

    Each link is a two-state Markov chain that steps once an inference, starting in the steady state. It is bad for a
    share enter / (enter + leave) of the time, in bursts of 1 / leave words on average. Each probability is one number,
    or one per node.
    """

    injects = "words lost"
    takes_all_words = True
    kind: str = "burst"
    enter: PerNode[Probability] = Field(description="The probability per word of going from good to bad.")
    leave: PerNode[Probability] = Field(description="The probability per word of going from bad to good.")
    bad_loss: PerNode[Probability] = Field(
        1, description="The probability of losing a word in the bad state. Default: all."
    )
    good_loss: PerNode[Probability] = Field(
        0, description="The probability of losing a word in the good state. Default: none."
    )

    @property
    def bad_share(self) -> Floats:
        """The steady-state probability of the bad state, for all listed links or for each."""
        return np.asarray(np.divide(self.enter, np.maximum(np.add(self.enter, self.leave), np.finfo(float).tiny)))

    @property
    def steady_loss(self) -> Floats:
        """The steady-state probability that a word is lost, for all listed links or for each."""
        return self.bad_share * np.array(self.bad_loss) + (1 - self.bad_share) * np.array(self.good_loss)

    @property
    def is_inert(self) -> bool:
        return not self.steady_loss.any()

    def persistence(self, setting: HardwareSummary) -> float:
        slowest = float(np.where(self.steady_loss > 0, self.leave, 1).min())
        return 1 / slowest if slowest else math.inf

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        return Exposure(
            chance_of_any(site.each(self.bad_share)), chance_of_any(self.loss(site)), ONLY_LOSES, counter="bad_steps"
        )

    def loss(self, site: EffectSite) -> Floats:
        return site.each(self.steady_loss)

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        distribution.lose_each(site.nodes, self.loss(site))

    def weighted_stage(self, site: EffectSite, sampler: Sampler) -> Stage:
        """Draw each loss independently at the steady-state rate, which is exact for a combiner without memory."""
        rates = self.loss(site)[:, None]
        return lambda tile, _: tile.lose(site.nodes, sampler.events(self.path, tile, len(rates), rates))

    def stage(self, site: EffectSite) -> Stage:
        keys = {use: site.stream.child(use).keys(site.nodes) for use in ("first", "enter", "leave", "bad", "good")}
        given = {"enter": self.enter, "leave": self.leave, "bad": self.bad_loss, "good": self.good_loss}
        rates = {use: site.each(values) for use, values in given.items()}
        is_bad = draws.uniforms(keys["first"], 0, 1)[:, 0] < site.each(self.bad_share)

        def lose(tile: Tile, _: Window) -> int:
            def marks(use: str) -> Flags:
                return draws.bernoulli(keys[use], rates[use], tile.start, tile.stop)

            bad = _chain(marks("enter"), marks("leave"), is_bad)
            site.counts["bad_steps"] += int(np.count_nonzero(bad))
            lost = bad if self.bad_loss == 1 else bad & marks("bad")
            if self.good_loss:
                lost = lost | (~bad & marks("good"))
            return tile.lose(site.nodes, lost)

        return lose


@kernel
def _chain(enters: Flags, leaves: Flags, is_bad: Flags) -> Flags:
    """Run each link's Markov chain, and return where it is in the bad state, (links, inferences).

    `enters` and `leaves` mark the steps at which a good link would turn bad and a bad link would recover. `is_bad`
    holds each link's state, and is updated for the next call.
    """
    states = np.empty_like(enters)
    for k in range(len(is_bad)):
        bad, enter, leave, row = is_bad[k], enters[k], leaves[k], states[k]
        for i in range(len(row)):
            bad = enter[i] ^ (bad & (enter[i] == leave[i]))
            row[i] = bad
        is_bad[k] = bad
    return states
