"""Effects: the common base of faults and channels, and the interface that their plug-ins use."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from noisyvote_hw.base import Floats, Ints, Placed, Seconds
from noisyvote_hw.errors import InputError
from noisyvote_hw.formats.base import Codec
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.base import Inputs, Program
from noisyvote_hw.random.streams import Stream
from noisyvote_hw.signal.clock import ScrubSchedule, Window, ticks
from noisyvote_hw.signal.distribution import WordDistribution
from noisyvote_hw.signal.medium import SEPARATE_LINKS, Medium
from noisyvote_hw.signal.tile import Tile
from noisyvote_hw.signal.words import Words

Stage = Callable[[Tile, Window], int]  # alters a tile in place, and returns the number of errors injected


class HardwareSummary(NamedTuple):
    """The facts about a scenario's hardware that are known before training, against which effects are checked."""

    size: int  # the number of nodes
    word_bits: int | None  # the shortest word length; None without a format
    has_memory: bool
    program_type: type[Program] | None  # the class of what the nodes run; None if they run no stored program
    has_link_noise: bool
    rate_hz: float
    duration_s: float
    scrub_every_s: float | None
    mission_s: float | None = None

    @property
    def span_s(self) -> float:
        """The seconds over which results are averaged: the mission, or else one trial."""
        return self.mission_s or self.duration_s


class Reach(NamedTuple):
    """What an effect can do to a word. Verdicts work out from it which metrics the effect can move, and how far."""

    move: float | None  # by how much it can change a word; 0 if it only loses words, and None if that is not known
    is_limit: bool = True  # whether `move` is never passed, or else is only a typical size, as for Gaussian noise
    loses: bool = False  # whether it can lose a word
    flags: bool = False  # whether it can make a node flag an error

    @classmethod
    def within(cls, codec: Codec) -> "Reach":
        """The reach of changing any bits of a word. A floating word is lost if it becomes infinite or NaN."""
        return cls(codec.span, loses=not codec.weighs_bits)


UNKNOWN_REACH = Reach(None, is_limit=False, loses=True)
ONLY_LOSES = Reach(0, loses=True)


class Exposure(NamedTuple):
    """How likely an effect is at a random inference, and how much harm it can do.

    Verdicts use it to allow for an effect that is so rare that the trials may not have met it.
    """

    state: float  # the probability that its random state, such as a burst or an upset, is present on any node
    strike: float  # the probability that it changes or loses any word
    reach: Reach
    counter: str = "injected"  # the key in `EffectSite.counts` that is above 0 if a trial met the state
    observations: float = math.inf  # if its law is a recording: how many independent inferences that amounts to


def chance_of_any(chances: Floats | float, counts: np.ndarray | float = 1) -> float:
    """The probability of at least one of some independent events, accurate however small it is.

    There are `counts` events with each of the probabilities `chances`.
    """
    if np.max(chances) >= 1:
        return 1.0
    log_of_none = np.sum(counts * np.log1p(-np.asarray(chances, float)))
    return 0.0 - math.expm1(log_of_none)  # a plain minus sign would give -0.0


@dataclass(frozen=True, eq=False)
class EffectSite:
    """One effect's context in one trial: its nodes, their gains, its random stream and its event counts."""

    nodes: Ints  # the effect's nodes that are switched on
    places: Ints  # each such node's index into the effect's per-node parameters
    listed: int  # the length of a per-node parameter list
    gains: Floats  # the transmit gains of `nodes`; for a channel, times the amplitudes of their `paths`
    stream: Stream
    codec: Codec | None
    signal_power: float  # the numerator of the task's SNR
    age_s: float = 0  # how far into the mission the trial starts
    in_mission: bool = False
    images: Sequence[Image] = ()  # of all nodes, if they run from memory
    scrubs: ScrubSchedule | None = None
    inputs: Inputs | None = None  # the coded rows that those images run on
    class_index: int = 0  # with many classes, the one whose words it acts on
    classes: int = 1  # the number of words that a node sends for one inference
    word_range: tuple[float, float] = (-math.inf, math.inf)  # of the words that reach it; given to `exposure` alone
    upstream: Sequence[tuple["Effect", "EffectSite"]] = ()  # the effects that act before it
    downstream: Sequence[tuple["Effect", "EffectSite"]] = ()  # the effects that act after it
    paths: Floats | float = 1.0  # for a channel: the amplitude that is left on each link after its path loss
    origins: Floats | float = 0.0  # what each of `nodes` subtracts from a word before it sends it as an amplitude
    training_levels: Floats | None = None  # all nodes' mean, lowest and highest training words, (3, all nodes)
    medium: Medium = SEPARATE_LINKS
    counts: Counter[str] = field(default_factory=Counter)

    def words(self, values: Floats, tile: Tile, window: Window) -> Words:
        """Wrap `values`, (nodes, inferences), as the `Words` that a plug-in's `apply` is given for this tile."""
        return Words(values, self.nodes, self.gains, self.codec, self.stream, self.age_s, tile, window)

    def meets(self, other: "EffectSite") -> bool:
        """Whether the two effects have a node in common."""
        return bool(np.isin(self.nodes, other.nodes).any())

    def each(self, values: Floats | float | tuple[float, ...]) -> Floats:
        """Expand a parameter, given as one number or one per listed node, to one value for each of `nodes`."""
        return np.broadcast_to(np.asarray(values, float), self.listed)[self.places]


class Effect(Placed):
    """A fault or a channel: something that alters or erases the words on their way to the combiner.

    Built-in kinds override `stage` with a compiled kernel. For a plug-in, `apply` in plain NumPy is enough.
    """

    injects: ClassVar[str] = "words changed"  # the unit of the count that its stage returns
    independent: ClassVar[bool] = False  # whether it is independent and identically distributed over inferences
    # With many classes a node sends several words an inference. Whether one draw acts on them all, or each has its own.
    takes_all_words: ClassVar[bool] = False
    other_lists: ClassVar[tuple[str, ...]] = ("nodes",)  # the keys whose lists are not one value for each node

    onset_s: Seconds = Field(
        0, description="Seconds into the mission, or else each trial, at which it begins. Default: from the start."
    )
    end_s: Seconds | None = Field(
        None, description="Seconds into the mission, or else each trial, at which it ends. Default: never."
    )

    @model_validator(mode="after")
    def _ends_after_onset(self) -> "Effect":
        if self.end_s is not None and self.end_s <= self.onset_s:
            raise InputError(f"must be later than onset_s, which is {self.onset_s:g}", "end_s")
        return self

    @model_validator(mode="after")
    def _lists_agree(self) -> "Effect":
        lengths = {key: len(values) for key, values in self._per_node_lists()}
        for key, length in lengths.items():
            first = next(iter(lengths))
            if length != lengths[first] or not length:
                beside = f", and {first} has {lengths[first]}" if length else ""
                raise InputError(f"has {length} entries{beside}; give one number, or one for each node", key)
        return self

    def _per_node_lists(self) -> list[tuple[str, tuple[Any, ...]]]:
        """The keys of a built-in kind that were given a list with a value for each node, and those lists."""
        if self.is_plug_in:
            return []
        given = {key: getattr(self, key) for key in type(self).model_fields if key not in self.other_lists}
        return [(key, values) for key, values in given.items() if isinstance(values, tuple)]

    def at_places(self, places: int | Sequence[int]) -> Self:
        """A copy whose per-node lists are cut down to these places, or to the one value at a single place."""
        kept = {key: np.array(values)[places].tolist() for key, values in self._per_node_lists()}
        return self.model_copy(update={key: tuple(own) if np.ndim(own) else own for key, own in kept.items()})

    @property
    def path(self) -> str:
        """Its name in the counts and the results, such as "faults.crash"."""
        return f"{self.family()}.{self.name}"

    @property
    def is_timed(self) -> bool:
        """Whether it has an onset or an end, and so may act for only part of a trial."""
        return self.onset_s > 0 or self.end_s is not None

    @property
    def is_inert(self) -> bool:
        """Whether its strength is zero, so that it can be skipped."""
        return False

    def check(self, setting: HardwareSummary) -> None:
        """Raise InputError if this effect cannot act on the given hardware."""
        wanted = len(self.placed(setting.size))
        for key, values in self._per_node_lists():
            if len(values) != wanted:
                raise InputError(f"has {len(values)} entries for {wanted} nodes; give one for each node", key)

    def persistence(self, setting: HardwareSummary) -> float:
        """The effect's approximate correlation time, in inferences; 0 if its draws are independent."""
        return 0 if self.independent else math.inf

    def is_stationary(self, setting: HardwareSummary) -> bool:
        """Whether the effect's statistics are the same throughout a trial."""
        return not self.is_timed and self.persistence(setting) < math.inf

    def active_ticks(self, age_s: float) -> tuple[int, int]:
        """The ticks at which it begins and ends, in a trial that starts at this age."""
        return ticks(max(self.onset_s - age_s, 0)), ticks(max((self.end_s or math.inf) - age_s, 0))

    def active_share(self, span_s: float) -> float:
        """The share of the first `span_s` seconds that lies between its onset and its end."""
        return max(min(self.end_s or span_s, span_s) - self.onset_s, 0) / span_s

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        """The effect's `Exposure` while it is active. By default it can do anything, so trials must show its harm."""
        return Exposure(1, 1, UNKNOWN_REACH)

    def mean_exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        """The effect's `Exposure`, averaged over the mission or else the trial.

        In a mission, a trial may start outside the time in which an effect acts. Verdicts therefore treat that time as
        a random state, which the trials may not have met.
        """
        exposure = self.exposure(site, setting)
        if setting.mission_s and not self.is_stationary(setting):
            exposure = exposure._replace(state=exposure.strike, counter="injected")
        share = self.active_share(setting.span_s)
        return exposure._replace(state=share * exposure.state, strike=share * exposure.strike)

    def at_its_extremes(self, setting: HardwareSummary) -> tuple[Self, ...]:
        """If it moves each word along a straight line with age: steady effects for the two ends of that line.

        A linear combiner's loss at any age is then at most the sum of its losses under these. By default it has none.
        """
        return ()

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        """Update the closed-form distribution of the words with this effect, as it is while active."""
        distribution.mark_intractable(f"{self.name} has no closed form")

    def apply(self, words: Words) -> Floats:
        """Apply the effect to one batch of words. A plug-in fault or channel defines this method.

        Batches come in order of time. To carry state between them, keep it in a pydantic private attribute; each
        trial starts afresh.

        Parameters
        ----------
        words : Words
            The words of the effect's nodes over consecutive inferences, with their times and random draws.

        Returns
        -------
        ndarray of float, shape (nodes, inferences)
            The words after the effect. NaN or infinity loses a word, and a word that was already lost stays lost.

        Examples
        --------
        To try the method by itself, pass any object that has the attributes that it reads.

        >>> from types import SimpleNamespace
        >>> import numpy as np
        >>> from noisyvote import Fault
        >>> class Saturation(Fault):
        ...     limit: float
        ...     def apply(self, words):
        ...         return np.clip(words.values, -self.limit, self.limit)
        >>> words = SimpleNamespace(values=np.array([[0.5, 3.0, np.nan]]))
        >>> Saturation(kind="saturation", limit=1).apply(words).tolist()
        [[0.5, 1.0, nan]]
        """
        raise NotImplementedError

    def stage(self, site: EffectSite) -> Stage | None:
        """Build the function that applies this effect to each tile of one trial. It may keep state between tiles."""
        if type(self).apply is Effect.apply:
            raise InputError(f"the plug-in {self.kind} needs a method apply(self, words)", self.family(), self.name)
        gains = self._scale(site)
        own = self.model_copy(deep=True)  # so that a plug-in's private state starts afresh in each trial

        def act(tile: Tile, window: Window) -> int:
            before = tile.words(site.nodes)
            scale = gains if tile.noise_scale is None else gains / tile.noise_scale[site.nodes]  # and any fade
            after = own._apply_checked(site.words(before * scale, tile, window))
            return tile.set_words(site.nodes, np.where(after == before * scale, before, after / scale))

        return act

    @property
    def can_be_weighted(self) -> bool:
        """Whether importance sampling supports this effect. It supports no plug-in, and most built-in kinds."""
        return not self.is_plug_in

    def weighted_stage(self, site: EffectSite, sampler: Any) -> Stage | None:
        """`stage` under importance sampling, with its random draws taken from the trial's `Sampler`.

        This default suits a deterministic effect. A random one overrides it, or else `can_be_weighted`.
        """
        return self.stage(site)

    def _scale(self, site: EffectSite) -> Floats | float:
        """The factor by which words are scaled where this effect acts: 1 in a node, and the gain on a link."""
        return 1.0

    def _apply_checked(self, words: Words) -> Floats:
        """Call a plug-in's `apply`, and turn an exception or a result of the wrong shape into an InputError."""
        wanted = words.values.shape
        key = self.family(), self.name
        try:
            after = np.asarray(self.apply(words), float)
        except Exception as error:
            cause = f"the plug-in {self.kind} failed ({type(error).__name__}: {error})"
            raise InputError(f"{cause}; mend its apply", *key) from error
        if after.shape != wanted:
            cause = f"the plug-in {self.kind} returned the shape {after.shape}"
            raise InputError(f"{cause}; apply must return an array shaped like words.values, {wanted}", *key)
        return after
