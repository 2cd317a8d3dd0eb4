"""Single-event upsets in node memory."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import simpy
from pydantic import Field, model_validator
from simpy.events import ProcessGenerator

from noisyvote_hw.base import Floats, Ints, NonNegative, PerNode, Positive, Probability
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.base import StateFault
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.importance.mixture import Draw
from noisyvote_hw.importance.sampler import STATE_INFERENCES, Sampler
from noisyvote_hw.importance.strikes import SAMPLE_ROWS, Strike, StrikeProposal
from noisyvote_hw.memory import Image
from noisyvote_hw.memory.image import Bank
from noisyvote_hw.memory.strike import LONGEST_SIDE, StrikeShapes
from noisyvote_hw.signal import (
    TICKS_PER_S,
    EffectSite,
    Exposure,
    HardwareSummary,
    Node,
    Reach,
    Stage,
    Tile,
    Window,
    ticks,
)

FIT_S = 3600e9  # a FIT is one failure in this many seconds
MBIT = 1e6
_SATURATED = 20  # strikes per bit, past which more leave memory no more random


class _Damage(NamedTuple):
    """What one image with upsets computes over some columns of a tile."""

    node: int
    columns: slice
    outputs: Floats  # (its words, columns)


class Upset(StateFault):
    """Strikes arrive as a Poisson process on every stored bit, code bits included, and stay until a scrub.

    A trial starts with the upsets that have piled up since the last scrub, or since the start of the mission.
    """

    injects = "upsets"
    rank = 1  # after crashes, as a node that is down flags nothing
    other_lists = "nodes", "adjacent", "across_words"
    kind: str = "upset"
    rate_per_bit_s: PerNode[NonNegative] | None = Field(
        None, description="Strikes per stored bit and second: one number, or one per node."
    )
    fit_per_mbit: PerNode[NonNegative] | None = Field(
        None, description="The same as strikes per 10^6 bits and 10^9 hours."
    )
    acceleration: Positive = Field(
        1,
        description="Multiplies the rate in `run`, as a beam does, so that a short trial sees upsets. FIT ignores it.",
    )
    adjacent: tuple[Probability, ...] = Field(
        (1,),
        min_length=1,
        max_length=LONGEST_SIDE,
        description="The shares of strikes that flip 1, 2, 3... neighbouring bits of one word. Default: always one.",
    )
    across_words: tuple[Probability, ...] = Field(
        (1,),
        min_length=1,
        max_length=LONGEST_SIDE,
        description="The shares of strikes that flip the same bits at 1, 2, 3... consecutive addresses of one image, "
        "whatever their width. Default: always one.",
    )

    @model_validator(mode="after")
    def _one_rate(self) -> "Upset":
        if (self.rate_per_bit_s is None) == (self.fit_per_mbit is None):
            raise InputError("needs exactly one of rate_per_bit_s and fit_per_mbit")
        self.shapes.check()
        return self

    @property
    def shapes(self) -> StrikeShapes:
        return StrikeShapes(self.adjacent, self.across_words)

    @property
    def _field_rates(self) -> Floats:
        """The strikes per stored bit and second without acceleration: one number, or one for each listed node."""
        return np.asarray(self.rate_per_bit_s or np.divide(self.fit_per_mbit or 0, MBIT) / FIT_S, float)

    @property
    def field_rate_per_bit_s(self) -> float:
        """The strikes per stored bit and second in the field (without acceleration), averaged over the nodes."""
        return float(self._field_rates.mean())

    def by_rate(self, size: int) -> list["Upset"]:
        """Split this fault into several, each on the nodes that share one rate."""
        if not self._field_rates.ndim:
            return [self]
        nodes = np.array(self.placed(size))
        rates = self._field_rates
        groups = [np.flatnonzero(rates == rate) for rate in dict.fromkeys(rates.tolist())]
        return [self.at_places(own[0]).model_copy(update={"nodes": tuple(nodes[own].tolist())}) for own in groups]

    @property
    def rate_in_trials(self) -> float:
        """The strikes per stored bit and second that trials simulate."""
        return self.field_rate_per_bit_s * self.acceleration

    @property
    def has_rate(self) -> bool:
        return True

    @property
    def is_inert(self) -> bool:
        return self.field_rate_per_bit_s == 0

    def check(self, setting: HardwareSummary) -> None:
        super().check(setting)
        if setting.program_type is None:
            remedy = "use bit_flip on the sent words, or an ensemble of trees or networks"
            raise InputError(f"these nodes hold no trees or other program, so there is no memory to upset; {remedy}")
        if not setting.has_memory:
            raise InputError("upsets hit a node's memory image; add a memory section, such as memory: {bits: 16}")

    def persistence(self, setting: HardwareSummary) -> float:
        return (setting.scrub_every_s or math.inf) * setting.rate_hz

    def check_event_count(self, images: Sequence[Image], setting: HardwareSummary) -> None:
        """Refuse a rate that would keep SimPy busy for hours, once the images' sizes are known."""
        bits = [sum(image.size_bits for image in images[node :: setting.size]) for node in self.placed(setting.size)]
        self._limit_events(self.acceleration * float(np.sum(self._field_rates * bits)) * self._active_s(setting))

    def mean_exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        """Bound the probability of any upset in memory by their mean number. Upsets stay in memory after `end_s`."""
        images = [site.images[node] for node in site.nodes]
        lifetime_s = (setting.scrub_every_s or math.inf) / 2
        if not self._starts_settled(site):
            lifetime_s = min(lifetime_s, setting.span_s)
        strikes_per_s = self.acceleration * float(site.each(self._field_rates) @ [image.size_bits for image in images])
        chance = min(strikes_per_s * self.active_share(setting.span_s) * lifetime_s, 1)
        if site.class_index % images[0].program.sum_count:  # the image's first word has counted its strikes
            chance = 0
        widest_sums = max(2 * image.program.sum_limit * image.program.step for image in images)
        move = site.codec.span if site.codec else widest_sums
        return Exposure(chance, chance, Reach(move, loses=True, flags=True))

    def exposed_s(self, site: EffectSite, age_s: Floats | float, since_scrub_s: Floats | float) -> Floats:
        """The seconds for which strikes have accumulated at this age, if the last scrub was `since_scrub_s` ago."""
        if self._starts_settled(site):
            return np.asarray(since_scrub_s)
        first_s = np.maximum(self.onset_s, age_s - since_scrub_s)
        return np.maximum(np.minimum(self.end_s or math.inf, age_s) - first_s, 0)

    def _starts_settled(self, site: EffectSite) -> bool:
        """Whether a trial stands for any moment of endless service, and so starts in the steady state."""
        return site.scrubs is not None and not (site.in_mission or self.is_timed)

    def weighted_stage(self, site: EffectSite, sampler: Sampler) -> Stage:
        """Draw a state of memory for each few inferences: the time since the last scrub, and the strikes in it."""
        assert site.inputs is not None
        inputs = site.inputs
        image_index, word = divmod(site.class_index, site.images[0].program.sum_count)
        firsts = range(0, len(sampler.images), len(site.images))  # the index of each class's first image
        images = [sampler.images[first + node] for first in firsts for node in site.nodes]
        shares = np.tile(site.each(self._field_rates / self._field_rates.mean()), len(firsts))
        if not shares.any():
            return lambda *_: 0
        proposal = sampler.proposal(
            self.path, lambda: StrikeProposal(images, inputs[sampler.rows(0, SAMPLE_ROWS)], shares, self.shapes)
        )
        most = _SATURATED / shares[shares > 0].min()
        sampler.unit = STATE_INFERENCES

        def strike(tile: Tile, window: Window) -> int:
            def draw(rng: np.random.Generator) -> tuple[tuple[list[list[Strike]], Ints, Floats], Draw]:
                """The states, the inferences at which they change, and each inference's weight."""
                first_edge = tile.start - tile.start % STATE_INFERENCES + STATE_INFERENCES
                edges = np.array([tile.start, *np.arange(first_edge, tile.stop, STATE_INFERENCES), tile.stop])
                # Each state takes its age from one of its inferences, chosen at random.
                columns = rng.integers(edges[:-1], edges[1:]) - tile.start
                ages_s = site.age_s + window.arrivals(tile.start, tile.stop)[columns] / TICKS_PER_S
                since_scrub_s = site.scrubs.period_s * rng.random(len(ages_s)) if site.scrubs else math.inf
                per_bit = np.minimum(self.rate_in_trials * self.exposed_s(site, ages_s, since_scrub_s), most)
                states, found = proposal.draw(rng, per_bit, np.diff(edges), sampler.is_pilot)
                return (states, edges, found.weights * sampler.row_weights(tile.start, tile.stop)), found

            states, edges, weights = sampler.drawn(self.path, tile, draw)

            def damages_of_image(rng: np.random.Generator) -> tuple[list[_Damage], int]:
                """What the struck nodes' images for this class compute, and the number of strikes on them."""
                damages = []
                strikes = 0
                first = image_index * len(site.nodes)
                for struck, start, stop in zip(states, edges[:-1], edges[1:], strict=True):
                    own = defaultdict(list)
                    for each in struck:
                        if 0 <= each.image - first < len(site.nodes):
                            own[each.image - first].append(each)
                    strikes += sum(map(len, own.values()))
                    for damage in self._damages(site, rng, own, tile, start, stop):
                        sampler.flagged[damage.node] += (np.isnan(damage.outputs) @ weights[damage.columns]).sum()
                        damages.append(damage)
                return damages, strikes

            damages, strikes = sampler.derived(
                f"{self.path} in class {site.class_index - word}", tile, damages_of_image
            )
            if tile.flagged is None:
                tile.flagged = np.zeros(tile.width, bool)
            for node, columns, outputs in damages:
                flagged = np.isnan(outputs[word])
                words, _ = quantise(site.codec, outputs[word], node)
                deviation = np.where(flagged, np.nan, words - tile.nominal.words[node, columns])
                is_up = True if tile.down is None else ~tile.down[node, columns]
                tile.deviation[node, columns] = np.where(is_up, deviation, np.nan)
                tile.flagged[columns] |= flagged & is_up
                tile.lossy |= bool(np.isnan(deviation).any())
            return 0 if word else strikes

        return strike

    def _damages(
        self,
        site: EffectSite,
        rng: np.random.Generator,
        struck: dict[int, list[Strike]],
        tile: Tile,
        start: int,
        stop: int,
    ) -> Iterator[_Damage]:
        """Yield what each struck node computes for the inferences `start` to `stop`.

        `struck` maps an index into `site.nodes` to the strikes there. The bit of each is drawn here.
        """
        assert site.inputs is not None
        assert tile.rows is not None
        columns = slice(start - tile.start, stop - tile.start)
        rows = tile.rows[columns]
        for place, strikes in struck.items():
            node = int(site.nodes[place])
            image = site.images[node]
            stored = image.words.copy()
            for strike, where in zip(strikes, rng.random(len(strikes)).tolist(), strict=True):
                bank = image.banks[strike.bank]
                mask = np.uint64(bank.layout.mask(int(where * len(bank.stored_bits)), strike.width))
                for address in strike.addresses:
                    stored[bank.by_address[address]] ^= mask
            yield _Damage(node, columns, image.outputs(site.inputs[rows], stored).reshape(-1, len(rows)))

    def processes(
        self, env: simpy.Environment, site: EffectSite, nodes: Sequence[Node], images: Sequence[Image]
    ) -> Iterable[ProcessGenerator]:
        since_scrub_s = site.scrubs.ticks_since_last(0) / TICKS_PER_S if site.scrubs else math.inf
        exposed_s = float(self.exposed_s(site, site.age_s, since_scrub_s))
        for node, rate in zip(site.nodes, self.acceleration * site.each(self._field_rates), strict=True):
            if rate == 0:
                continue
            earlier = min(rate * exposed_s, _SATURATED)
            for at, bank in enumerate(images[node].banks):
                stream = site.stream.child(int(node), "bank", at) if at else site.stream.child(int(node))
                self._pile_up(nodes[node], bank, earlier, stream.child("earlier").generator(), site)
                yield self._strikes(env, nodes[node], bank, rate, stream.generator(), site)

    def _pile_up(self, node: Node, bank: Bank, per_bit: float, rng: np.random.Generator, site: EffectSite) -> None:
        """Give one bank the upsets from before the trial, `per_bit` of them on average for each stored bit."""
        if count := rng.poisson(per_bit * bank.size_bits):
            words, bits = np.divmod(rng.integers(bank.size_bits, size=count), len(bank.stored_bits))
            damage = self.shapes.draw_many(rng, bank.layout, bank.size, bank.addresses[words], bits)[bank.addresses]
            for word in np.flatnonzero(damage):
                node.upset(bank.first + int(word), int(damage[word]))
            site.counts["injected"] += int(count)

    def _strikes(
        self, env: simpy.Environment, node: Node, bank: Bank, rate: float, rng: np.random.Generator, site: EffectSite
    ) -> ProcessGenerator:
        """The Poisson process of strikes on one bank of a node's memory."""
        mean_gap_s = 1 / (float(rate) * bank.size_bits)
        onset, end = self.active_ticks(site.age_s)
        yield env.timeout(onset)
        while env.now + (gap := ticks(mean_gap_s * rng.standard_exponential())) < end:
            yield env.timeout(gap)
            word, bit = divmod(int(rng.random() * bank.size_bits), len(bank.stored_bits))
            addresses, mask = self.shapes.draw(rng, bank.layout, bank.size, bank.addresses.item(word), bit)
            for address in addresses:
                node.upset(bank.by_address.item(address), mask)
            site.counts["injected"] += 1
