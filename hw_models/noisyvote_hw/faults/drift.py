"""Slow drift of a node's output."""

import math
from typing import Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from noisyvote_hw.base import Floats, NonNegative, Number, PerNode, Singles, kernel
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.random import draws
from noisyvote_hw.signal import (
    TICKS_PER_S,
    EffectSite,
    Exposure,
    HardwareSummary,
    Reach,
    Stage,
    Tile,
    Window,
    WordDistribution,
)

# The standard deviations at which a random walk, and the time that Poisson arrivals take, count as bounded.
# A Gaussian goes further with a probability of 1e-23.
_DEVIATIONS = 10


class Drift(Fault):
    """At t seconds after the onset a word x becomes (1 + gain_per_s t) x + offset_per_s t + a random walk.

    Each rate is one number, or one per node.
    """

    takes_all_words = True
    kind: str = "drift"
    offset_per_s: PerNode[Number] = Field(0, description="Growth of the offset, in output units a second.")
    gain_per_s: PerNode[Number] = Field(0, description="Growth of the gain error a second; 0.01 is 1%.")
    walk_per_root_s: PerNode[NonNegative] = Field(
        0, description="Standard deviation of each node's own random walk after one second, in output units."
    )

    _held_s: float | None = PrivateAttr(None)  # if set, the drift stays as it is so long after its onset

    @model_validator(mode="after")
    def _has_a_rate(self) -> "Drift":
        if not self.model_fields_set & {"offset_per_s", "gain_per_s", "walk_per_root_s"}:
            raise InputError("needs offset_per_s, gain_per_s or walk_per_root_s")
        return self

    @property
    def _walks(self) -> bool:
        return bool(np.any(self.walk_per_root_s))

    @property
    def is_inert(self) -> bool:
        return not (np.any(self.offset_per_s) or np.any(self.gain_per_s) or self._walks)

    def persistence(self, setting: HardwareSummary) -> float:
        return math.inf if self._walks else 0

    def is_stationary(self, setting: HardwareSummary) -> bool:
        return False

    @property
    def can_be_weighted(self) -> bool:
        return super().can_be_weighted and not self._walks

    def _longest_s(self, setting: HardwareSummary) -> float:
        """The longest time since the onset. It allows for one more trial, and for its Poisson arrivals to run late.

        Without a mission, service goes on after the trials. The drift then runs to its end, and one that has no end is
        taken over the length of a trial, however late it begins.
        """
        overrun_s = setting.duration_s + _DEVIATIONS * math.sqrt(setting.duration_s / setting.rate_hz)
        if not setting.mission_s:
            return self.end_s - self.onset_s if self.end_s else setting.span_s + overrun_s
        return max(min(self.end_s or math.inf, setting.span_s + overrun_s) - self.onset_s, 0)

    def at_its_extremes(self, setting: HardwareSummary) -> tuple[Self, ...]:
        if self._walks or not setting.mission_s:
            return ()
        return self._held_at(0), self._held_at(self._longest_s(setting))

    def _held_at(self, elapsed_s: float) -> Self:
        held = self.model_copy(update={"onset_s": 0, "end_s": None})
        held._held_s = elapsed_s
        return held

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        """The reach is that at the end of the mission. Without a mission or an end, the drift has no limit."""
        elapsed_s = self._longest_s(setting)
        largest_word = max(map(abs, site.word_range))
        per_s = np.abs(site.each(self.offset_per_s)) + np.abs(site.each(self.gain_per_s)) * largest_word
        moves = per_s * elapsed_s + _DEVIATIONS * site.each(self.walk_per_root_s) * math.sqrt(elapsed_s)
        ends = bool(setting.mission_s or self.end_s)
        return Exposure(state=float(self._walks), strike=1, reach=Reach(float(moves.max()), is_limit=ends))

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        distribution.mark_values_intractable(f"{self.name} changes with time")

    def stage(self, site: EffectSite) -> Stage:
        keys = site.stream.keys(site.nodes)
        walk = np.zeros(len(site.nodes))  # where each node's random walk has got to
        last_s = np.zeros(1)  # the elapsed time of the last inference so far
        rates = self.offset_per_s, self.gain_per_s, self.walk_per_root_s
        offsets, gains, walks = (site.each(rate)[:, None] for rate in rates)

        def drift(tile: Tile, window: Window) -> int:
            elapsed_s = window.arrivals(tile.start, tile.stop) / TICKS_PER_S + (site.age_s - self.onset_s)
            if self._held_s is not None:
                elapsed_s = np.full_like(elapsed_s, self._held_s)
            words = tile.words(site.nodes) * (1 + gains * elapsed_s) + offsets * elapsed_s
            if self._walks:
                steps = walks * np.sqrt(np.abs(np.diff(elapsed_s, prepend=last_s)))
                _add_walk(words, draws.normals(keys, tile.start, tile.stop), steps, walk)
                last_s[0] = elapsed_s[-1]
            return tile.set_words(site.nodes, words)

        return drift


@kernel
def _add_walk(words: Floats, normals: Singles, steps: Floats, walk: Floats) -> None:
    """Add a Gaussian random walk to each node's words. `walk` holds the positions, and is updated for the next call."""
    for k in range(len(walk)):
        for i in range(steps.shape[1]):
            walk[k] += steps[k, i] * normals[k, i]
            words[k, i] += walk[k]
