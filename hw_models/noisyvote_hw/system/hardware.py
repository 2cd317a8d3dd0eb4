"""The description of one trial's hardware, from which the nodes and the signal path are built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.channels.fade_sample import sample_fades
from noisyvote_hw.channels.fading import Fading, fades_before
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.channels.path_loss import PathLoss
from noisyvote_hw.channels.response import ResponseCurve
from noisyvote_hw.errors import under
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.formats.base import Codec, Format, quantise
from noisyvote_hw.importance.sampler import Sampler
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.random.streams import Stream
from noisyvote_hw.signal import Effect, EffectSite, WordDistribution
from noisyvote_hw.signal.clock import ScrubSchedule
from noisyvote_hw.signal.medium import SEPARATE_LINKS, FadeSample, Medium
from noisyvote_hw.signal.node import Transmitter
from noisyvote_hw.signal.tile import NominalWords
from noisyvote_hw.timing.section import Timing


@dataclass(frozen=True, eq=False)
class _WordTables:
    """The tables that follow from the outputs and the format. They are large, so copies of a system share them."""

    outputs: Floats
    codec: Codec | None
    centre: float
    words: int = 1  # how many a node sends for one inference

    @cached_property
    def by_class(self) -> list["_WordTables"]:
        return [_WordTables(part.copy(), self.codec, self.centre) for part in np.hsplit(self.outputs, self.words)]

    @cached_property
    def quantised(self) -> tuple[Floats, Flags]:
        """The outputs in the number format, and where they overflowed it."""
        return quantise(self.codec, self.outputs)

    @cached_property
    def nominal(self) -> NominalWords:
        """The nominal words. Where an output overflows to infinity its word is lost, and the centre holds its place."""
        words, _ = self.quantised
        if np.isnan(words.min()):
            words = np.where(np.isnan(words), self.centre, words)
        return NominalWords(words, self.centre)

    @cached_property
    def transmitters(self) -> list[Transmitter]:
        words, overflowed = self.quantised
        overflows = np.any(overflowed, axis=1)
        all_finite = np.all(np.isfinite(words), axis=1).tolist()
        return [
            Transmitter(self.codec, exact, nominal, overflowed[node] if overflows[node] else None, all_finite[node])
            for node, (exact, nominal) in enumerate(zip(self.outputs, self.nominal.words, strict=True))
        ]


_NO_TABLES = _WordTables(np.empty((0, 0)), None, 0)


@dataclass(frozen=True, eq=False)
class HardwareSystem:
    """One trial's hardware: the nodes' outputs and memory, the number format, gains, faults, channels and timing.

    With many classes a node sends one word for each class, `words` in all. Then `outputs` holds all rows of class 0
    first. So does `images`, unless one image gives all of a node's words. The engine simulates the systems
    `by_class` side by side.
    """

    outputs: Floats  # fault-free outputs before quantisation, (nodes, rows)
    centre: float  # a typical word, subtracted before words are held in float32
    signal_power: float  # the numerator of the task's SNR
    gains: Floats  # each node's transmit amplitude gain; 0 switches the node off
    links: Ints  # the link that each node sends over; a channel's `nodes` and per-node values describe links
    stream: Stream
    timing: Timing
    codec: Codec | None = None
    faults: Sequence[Fault] = ()
    channels: Sequence[Channel] = ()
    images: Sequence[Image] = ()
    inputs: Inputs | None = None
    scrub_every_s: float | None = None
    cycles: Floats | None = None  # that each node takes on each row, (nodes, rows), if they take time or energy
    other_s: float = 0  # that an inference takes beside the walks which a device times. `cycles` include it
    refused: Flags | None = None  # the rows that are turned away before any node works on them; None if none is
    clocked: bool = False  # whether devices report compute times
    recorded: bool = False  # whether the outputs of some device are taken as they come
    age_s: float | None = None  # how far into the mission the trial starts; None without a mission
    span_s: float | None = None  # the length of the mission, or else of the trial
    measured: Mapping[str, ResponseCurve] = field(default_factory=dict)  # plug-in channels' curves over all nodes
    sampler: Sampler | None = None  # under importance sampling
    words: int = 1  # how many a node sends for one inference
    place: tuple[int, int] | None = None  # for one of the systems `by_class`: its class, and the number of classes
    medium: Medium = SEPARATE_LINKS  # fitted to the training rows; it stays when a paired run leaves the channels out
    origins: Floats | None = None  # what each node subtracts from a word that it sends as an amplitude, if anything
    training_levels: Floats | None = None  # each node's mean, lowest and highest training word, if a fault reads them
    _tables: _WordTables = field(default=_NO_TABLES, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        tables = self._tables
        if not (tables.outputs is self.outputs and tables.codec is self.codec and tables.centre == self.centre):
            object.__setattr__(self, "_tables", _WordTables(self.outputs, self.codec, self.centre, self.words))

    @cached_property
    def by_class(self) -> list["HardwareSystem"]:
        """One system for each class, whose nodes send just that class's word."""
        if self.words == 1:
            return [self]
        firsts = (k // self.words_per_image * self.size for k in range(self.words))
        images = [self.images[first : first + self.size] for first in firsts]
        return [
            replace(self, outputs=tables.outputs, images=images[k], words=1, place=(k, self.words), _tables=tables)
            for k, tables in enumerate(self._tables.by_class)
        ]

    @property
    def words_per_image(self) -> int:
        """How many of a node's words come from one memory image."""
        return self.images[0].program.sum_count if self.images else 1

    @property
    def class_index(self) -> int:
        return self.place[0] if self.place else 0

    @property
    def rows(self) -> int:
        return self.outputs.shape[1] // self.words

    @cached_property
    def accepted(self) -> Ints:
        """The indices of the rows that are not refused."""
        return np.arange(self.rows) if self.refused is None else np.flatnonzero(~self.refused)

    def on_rows(self, rows: Ints) -> "HardwareSystem":
        """The same hardware, with only these of its rows."""
        return replace(
            self,
            outputs=self.outputs.reshape(self.size, self.words, -1).take(rows, axis=2).reshape(self.size, -1),
            inputs=None if self.inputs is None else self.inputs[rows],
            cycles=None if self.cycles is None else self.cycles.take(rows, axis=1),
            refused=self.refused[rows] if self.refused is not None and self.refused[rows].any() else None,
        )

    @property
    def stored_bits(self) -> Ints:
        """The bits of memory in each node, over all classes; 0 without images."""
        sizes = [image.size_bits for image in self.images] or np.zeros(self.size, int)
        return np.reshape(sizes, (-1, self.size)).sum(axis=0)

    @property
    def extreme_outputs(self) -> Floats | None:
        """Each intact node's lowest and highest output on any input, over all classes, (nodes, 2); None if unknown."""
        if not self.images:
            return None
        ends = [np.multiply(image.program.sum_range, image.program.step) for image in self.images]
        by_class = np.reshape(ends, (-1, self.size, 2))
        return np.column_stack([by_class[..., 0].min(axis=0), by_class[..., 1].max(axis=0)])

    def formatted(self, word: Format | None, bits: Ints | None = None) -> "HardwareSystem":
        """A copy whose nodes send words of this format, with its range fitted to them, and any lengths given."""
        return replace(self, codec=word.codec_within(self.extreme_outputs, self.outputs, bits)) if word else self

    @property
    def size(self) -> int:
        return len(self.outputs)

    @cached_property
    def live(self) -> Ints:
        """The indices of the nodes that are switched on."""
        return np.flatnonzero(self.gains > 0)

    @cached_property
    def live_observations(self) -> Ints:
        """The indices of the observations that the receiver reads. On separate links they are the live nodes."""
        return self.medium.live_observations(self.live)

    @cached_property
    def paths(self) -> Floats:
        """The amplitude that is left on each node's link after its path loss."""
        losses = [channel.amplitudes(self.size) for channel in self.channels if isinstance(channel, PathLoss)]
        return np.asarray(np.prod([np.ones(self.size), *losses], axis=0)[self.links])

    def fade_sample(self) -> FadeSample:
        """A fixed sample of the links' fades, for planning."""
        return sample_fades(
            [(effect, site) for effect, site in self.effects() if isinstance(effect, Fading)], self.size
        )

    def of_live(self, table: Floats) -> Floats:
        """The live nodes' rows of a table, which is not copied if all are live."""
        return table if len(self.live) == self.size else table[self.live]

    def of_live_observations(self, table: Floats) -> Floats:
        """The rows that the receiver reads of a table of observations, which is not copied if it reads all."""
        return table if len(self.live_observations) == len(table) else table[self.live_observations]

    @cached_property
    def scrubs(self) -> ScrubSchedule | None:
        if self.scrub_every_s is None:
            return None
        return ScrubSchedule(self.scrub_every_s, self.timing.rate_hz, self.stream.child("scrubs"))

    @property
    def has_delays(self) -> bool:
        return self.clocked or self.timing.has_delays

    @property
    def slowest_timing(self) -> Timing:
        """The timing if every walk took as long as its node's longest."""
        return self.timing if self.cycles is None else self.timing.with_walks(self.cycles.max(axis=1))

    @property
    def unpaced(self) -> "HardwareSystem":
        """A copy that runs in simulated time, without pacing to the wall clock."""
        return replace(self, timing=self.timing.model_copy(update={"pacing": "lockstep"}))

    def relinked(self, links: Ints) -> "HardwareSystem":
        """A copy in which node i sends over link `links[i]`, and so has that link's mean delay."""
        timing = self.timing
        delay = timing.link
        if delay is not None and isinstance(delay.mean_s, tuple):
            moved = delay.model_copy(update={"mean_s": tuple(delay.means_s(self.size)[links].tolist())})
            timing = timing.model_copy(update={"link": moved})
        return replace(self, links=links, timing=timing)

    @property
    def _quantised(self) -> tuple[Floats, Flags]:
        return self._tables.quantised

    @property
    def nominal(self) -> NominalWords:
        """The fault-free quantised words."""
        return self._tables.nominal

    @property
    def non_finite(self) -> Flags | None:
        """Where a fault-free word is lost because it is not a finite number, (nodes, rows); None if it never is."""
        words, _ = self._quantised
        return np.isnan(words) if np.isnan(words.min()) else None

    @cached_property
    def nominal_observations(self) -> NominalWords:
        """What the receiver observes of the nominal words. On separate links it is those words."""
        return self.medium.nominal(self.nominal)

    def transmitters(self) -> list[Transmitter]:
        """Each node's number format, with its fault-free outputs and words."""
        return self._tables.transmitters

    def effects(self) -> list[tuple[Effect, EffectSite]]:
        """The faults and channels of non-zero strength that act on a live node, with their sites, in signal order."""
        channels = sorted(self.channels, key=lambda channel: (channel.supplies_medium, channel.rank))
        listed: list[Effect] = [*self.faults, *channels]
        sites = [(effect, self._site(effect)) for effect in listed if not effect.is_inert]
        active: list[tuple[Effect, EffectSite]] = []
        for at, (effect, site) in enumerate(sites):
            if len(site.nodes):
                active.append((effect, replace(site, upstream=tuple(active), downstream=tuple(sites[at + 1 :]))))
        return active

    def effects_on_words(self) -> list[tuple[Effect, EffectSite]]:
        """The `effects` that act before the medium."""
        return [(effect, site) for effect, site in self.effects() if not _acts_on_observations(effect)]

    def effects_on_observations(self) -> list[tuple[Effect, EffectSite]]:
        """The `effects` that act after the medium: the channel that supplied it, if any."""
        if not any(channel.supplies_medium for channel in self.channels):
            return []
        return [(effect, site) for effect, site in self.effects() if _acts_on_observations(effect)]

    def _site(self, effect: Effect) -> EffectSite:
        """The context in which an effect acts in this trial, without the effects before and after it."""
        listed = effect.placed(self.size)
        place_of = np.full(self.size, -1)
        place_of[listed] = np.arange(len(listed))
        places = place_of[self.links[self.live] if isinstance(effect, Channel) else self.live]
        nodes = self.live[places >= 0]
        stream = self.stream.child(effect.family(), effect.name)
        if self.class_index and not effect.takes_all_words:
            stream = stream.child("class", self.class_index)
        paths = self.paths[nodes] if isinstance(effect, Channel) else 1.0
        site = EffectSite(
            nodes=nodes,
            places=places[places >= 0],
            listed=len(listed),
            gains=self.gains[nodes] * paths,
            paths=paths,
            medium=self.medium,
            training_levels=self.training_levels,
            origins=0.0 if self.origins is None else self.origins[nodes],
            stream=stream,
            codec=self.codec,
            signal_power=self.signal_power,
            age_s=self.age_s or 0,
            in_mission=self.age_s is not None,
            images=self.images,
            scrubs=self.scrubs,
            inputs=self.inputs,
            class_index=self.class_index,
            classes=self.place[1] if self.place else self.words,
        )
        if _acts_on_observations(effect):
            rows = self.live_observations
            site = replace(site, paths=1.0, origins=0.0)
            return replace(site, nodes=rows, places=rows, listed=len(rows), gains=self.observation_gains, codec=None)
        return site

    @property
    def observation_gains(self) -> Floats:
        """The gain of each observation of a shared medium. All nodes that share one send at the same gain."""
        return np.full(len(self.live_observations), self.gains[0])

    def link_model(self) -> LinkModel:
        """What the channels and the deadline do to the words before the medium, at any gain.

        Nodes that are switched off are left out.
        """
        links = self._model_of(self.effects_on_words(), self.nominal)
        late = WordDistribution.certain(self.nominal.words[:, :1])
        self.timing.describe(late, self.live, self.cycles)
        for nodes, chance in late.erasures:
            links.lose(nodes, chance)
        return links

    def observation_model(self) -> LinkModel:
        """What the channel that supplied the medium does to the observations, as if each had a link of its own."""
        return self._model_of(self.effects_on_observations(), self.nominal_observations)

    def _model_of(self, effects: list[tuple[Effect, EffectSite]], nominal: NominalWords) -> LinkModel:
        """The model of the channels among these effects. Losses count for the share of the time that each is active."""
        links = LinkModel.perfect(*nominal.moments)
        for channel, site in effects:
            active_share = channel.active_share(self.span_s) if self.span_s else 1
            if isinstance(channel, Channel) and active_share:
                with under("channels", channel.name):
                    channel.model(links, site, nominal.words)
                links.lose(site.nodes, channel.loss(site) * active_share)
                if curve := self.measured.get(channel.name):
                    curve = curve._replace(firsts_db=curve.firsts_db - 20 * np.log10(self.paths))
                    links.curves.append((site.nodes, curve.of(site.nodes)))
        return links

    def distribution(self) -> WordDistribution:
        """The distribution of the observations that reach the combiner, as far as it has a closed form."""
        observed = self.medium.distribution(self._distribution_of_words())
        _describe(self.effects_on_observations(), observed)
        return observed

    def _distribution_of_words(self) -> WordDistribution:
        """The distribution of the words that enter the medium."""
        distribution = WordDistribution.certain(self.nominal.words)
        if np.isnan(self._quantised[0].min(axis=1)[self.live]).any():
            distribution.mark_intractable("some outputs overflow to infinity")
        _describe(self.effects_on_words(), distribution)
        if self.recorded:
            distribution.mark_intractable("a device's own outputs are scored")
        if self.clocked and self.timing.deadline_s is not None:
            distribution.mark_erasures_intractable("compute times come from a device")
        self.timing.describe(distribution, self.live, self.cycles)

        may_hide_noise = any(channel.is_plug_in and not channel.supplies_medium for channel in self.channels)
        if distribution.infinite_variance.any() and not may_hide_noise:  # a deep fade magnifies only noise that exists
            links = self.link_model()
            distribution.infinite_variance &= np.diag(links.covariance) + links.self_noise > 0
        return distribution


def _acts_on_observations(effect: Effect) -> bool:
    return isinstance(effect, Channel) and effect.supplies_medium


def _describe(effects: list[tuple[Effect, EffectSite]], distribution: WordDistribution) -> None:
    """Update the closed-form distribution with each of these effects in turn."""
    for effect, site in effects:
        earlier_erasures = len(distribution.erasures)
        if isinstance(effect, Channel) and effect.adds_noise and not effect.supplies_medium and fades_before(site):
            distribution.mark_values_intractable("faded noise is not Gaussian")
        effect.describe(distribution, site)
        if effect.is_timed:
            reason = f"{effect.name} acts for only a part of each trial"
            distribution.mark_values_intractable(reason)
            if len(distribution.erasures) > earlier_erasures:
                distribution.mark_erasures_intractable(reason)
