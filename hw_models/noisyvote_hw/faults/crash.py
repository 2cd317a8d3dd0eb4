"""Node crashes and repairs."""

import math
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import simpy
from pydantic import Field, model_validator
from simpy.events import ProcessGenerator

from noisyvote_hw.base import Floats, Ints, PerNode, Positive, Probability
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.base import StateFault
from noisyvote_hw.importance.sampler import Sampler
from noisyvote_hw.memory import Image
from noisyvote_hw.signal import (
    NEVER,
    ONLY_LOSES,
    TICKS_PER_S,
    EffectSite,
    Exposure,
    HardwareSummary,
    Node,
    Stage,
    Tile,
    Window,
    WordDistribution,
    chance_of_any,
    ticks,
)


class Crash(StateFault):
    """A node that is down when an inference arrives sends nothing for it. Its memory stays as it was.

    Up and down times are exponential, starting in the steady state. With neither mean, the nodes are simply down
    from `onset_s` to `end_s`.
    """

    injects = "crashes"
    takes_all_words = True
    overrides_word = True
    stops_node = True
    kind: str = "crash"
    mean_up_s: PerNode[Positive] | None = Field(
        None, description="Mean seconds to a crash: one number, or one per node. Default: down at the onset."
    )
    mean_down_s: PerNode[Positive] | None = Field(
        None, description="Mean seconds to repair: one number, or one per node. Default: never repaired."
    )
    together: bool = Field(False, description="Whether the nodes go down as one, as on a shared supply.")
    diagnostic_coverage: Probability = Field(
        0,
        description="The share of crashes that the system notices. Every result is flagged while such a crash lasts, "
        "so it is detected and never silent.",
    )
    worst: int | None = Field(
        None,
        ge=0,
        description="Take just this many of its nodes: for a requirement, those whose loss is worst for it, and else "
        "those that harm the first combiner most. No gain or weight is fitted to them. Default: all of its nodes.",
    )

    @model_validator(mode="after")
    def _repair_needs_failures(self) -> "Crash":
        if self.mean_down_s is not None and self.mean_up_s is None:
            raise InputError("needs mean_up_s too; for one planned outage give only onset_s and end_s", "mean_down_s")
        if self.together and (lists := self._per_node_lists()):
            key, _ = lists[0]
            raise InputError("takes one number when the nodes go down together", key)
        return self

    @property
    def is_inert(self) -> bool:
        return self.worst == 0

    @property
    def has_rate(self) -> bool:
        return self.mean_up_s is not None

    @property
    def is_simply_present(self) -> bool:
        return self.mean_up_s is None

    def held(self, words: Floats, site: EffectSite) -> Floats:
        return np.full(words.shape, np.nan)

    @property
    def _is_noticed_by_chance(self) -> bool:
        return 0 < self.diagnostic_coverage < 1

    @property
    def unavailability(self) -> Floats:
        """The long-run share of time that a node is down, for all listed nodes or for each."""
        return np.asarray(np.divide(self.mean_down_s, self._cycle_s) if self.mean_down_s else 1.0)

    @property
    def _cycle_s(self) -> Floats:
        """The mean seconds from one crash to the next."""
        return np.asarray(np.add(self.mean_up_s or math.inf, self.mean_down_s or math.inf))

    def _of_groups(self, site: EffectSite, values: Floats | float | tuple[float, ...]) -> Floats:
        """A value for each group of nodes that fail as one."""
        each = site.each(values)
        return each[:1] if self.together else each

    def check(self, setting: HardwareSummary) -> None:
        super().check(setting)
        listed = len(self.placed(setting.size))
        if (self.worst or 0) > listed:
            raise InputError(f"is more than the {listed} nodes to choose from; give at most that", "worst")
        if self.mean_up_s and self.mean_down_s:
            groups = 1 if self.together else self.worst or listed
            self._limit_events(2 * groups * self._active_s(setting) * float(np.mean(1 / self._cycle_s)))

    def persistence(self, setting: HardwareSummary) -> float:
        if self.mean_up_s is None and not self._is_noticed_by_chance:
            return 0
        return float(np.max(self.mean_down_s or math.inf)) * setting.rate_hz

    def is_stationary(self, setting: HardwareSummary) -> bool:
        return not self.is_timed and (self.mean_up_s is None or self.mean_down_s is not None)

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        reach = ONLY_LOSES._replace(flags=self.diagnostic_coverage > 0)
        if self.mean_up_s is None:
            return Exposure(float(self._is_noticed_by_chance), 1, reach)
        if self.mean_down_s:
            chance = chance_of_any(self._of_groups(site, self.unavailability))
        else:  # never repaired: bound it by the expected number of crashes, averaged over the time
            active_s = self.active_share(setting.span_s) * setting.span_s
            crashes = active_s / (2 * self._of_groups(site, self.mean_up_s))
            chance = min(float(crashes.sum()), 1)
        return Exposure(chance, chance, reach)

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        if self.mean_up_s and not self.mean_down_s:
            distribution.mark_erasures_intractable(f"{self.name} is never repaired, so its losses grow with time")
        elif self.together:
            distribution.erasures.append((site.nodes, float(self.unavailability)))
        else:
            distribution.lose_each(site.nodes, site.each(self.unavailability))

    def weighted_stage(self, site: EffectSite, sampler: Sampler) -> Stage:
        """Draw anew for each inference which nodes are down. That is exact for a combiner without memory."""
        groups = 1 if self.together else len(site.nodes)
        onset, end = self.active_ticks(site.age_s)

        def chances_at(arrivals: Ints) -> Floats:
            """The probability that each group is down at these ticks, (groups, inferences)."""
            chances = self._of_groups(site, self.unavailability)[:, None]
            if self.mean_up_s and not self.mean_down_s:
                elapsed_s = np.maximum(site.age_s - self.onset_s + arrivals / TICKS_PER_S, 0)
                chances = -np.expm1(-elapsed_s / self._of_groups(site, self.mean_up_s)[:, None])
            return chances * ((onset <= arrivals) & (arrivals < end))

        def crash(tile: Tile, window: Window) -> int:
            chances = chances_at(window.arrivals(tile.start, tile.stop))
            sampler.declare_down(self.path, tile, site.nodes, chances)
            is_certain = self.mean_up_s is None or not chances.any()
            marks = chances > 0 if is_certain else sampler.events(self.path, tile, groups, chances)
            if tile.down is None:
                tile.down = np.zeros(tile.deviation.shape, bool)
            tile.down[site.nodes] |= marks
            if self.diagnostic_coverage and tile.class_index == 0:  # one flag stands for all of a node's words
                key = f"{self.path} noticed in class {tile.class_index}"
                draws = sampler.derived(key, tile, lambda rng: rng.random((groups, tile.width)))
                is_noticed = np.asarray((marks & (draws < self.diagnostic_coverage)).any(axis=0))
                tile.flagged = is_noticed if tile.flagged is None else tile.flagged | is_noticed
            return tile.lose(site.nodes, tile.down[site.nodes])

        return crash

    def processes(
        self, env: simpy.Environment, site: EffectSite, nodes: Sequence[Node], images: Sequence[Image]
    ) -> Iterable[ProcessGenerator]:
        groups = {"together": list(site.nodes)} if self.together else {str(node): [node] for node in site.nodes}
        for (name, group), place in zip(groups.items(), site.places, strict=False):
            rng = site.stream.child(name).generator()
            noticing = site.stream.child(name, "noticed").generator()  # so that the coverage moves no crash
            own = self.at_places(place)
            yield own._fail_and_repair(env, [nodes[node] for node in group], rng, noticing, site)

    def _fail_and_repair(
        self,
        env: simpy.Environment,
        group: list[Node],
        rng: np.random.Generator,
        noticing: np.random.Generator,
        site: EffectSite,
    ) -> ProcessGenerator:
        """The alternating renewal process of up and down times for one group of nodes that fail together."""
        onset, end = self.active_ticks(site.age_s)
        up_s, down_s = cast(tuple[float | None, float | None], (self.mean_up_s, self.mean_down_s))

        def wait(mean_s: float | None, elapsed_s: float = 0) -> simpy.Timeout:
            span = NEVER if mean_s is None else ticks(max(mean_s * rng.standard_exponential() - elapsed_s, 0))
            return env.timeout(min(span, end - env.now))

        yield env.timeout(onset)
        if up_s and not down_s:  # never repaired, so it may have crashed before the trial began
            yield wait(up_s, max(site.age_s - self.onset_s, 0))
        elif up_s and rng.random() >= self.unavailability:  # it starts up, with its steady-state probability
            yield wait(up_s)
        while env.now < end:
            site.counts["injected"] += 1
            is_noticed = noticing.random() < self.diagnostic_coverage
            for node in group:
                node.crash(is_noticed)
            yield wait(down_s)
            for node in group:
                node.repair(is_noticed)
            yield wait(up_s)
