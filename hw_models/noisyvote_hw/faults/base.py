"""The base classes of faults, which act in a node before its word is sent."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import simpy
from simpy.events import ProcessGenerator

from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Image
from noisyvote_hw.signal import Effect, EffectSite, HardwareSummary, Node, Stage

MAX_EVENTS = 10**8  # state changes of one fault in one trial; SimPy takes about an hour over so many


class Fault(Effect):
    """The base class of faults, which alter or erase a node's words before the transmit gain and the channels.

    To write a fault, derive from this class, declare its scenario keys as pydantic fields, and define `apply`.
    That is called on runs of inferences in order of time. Keep any state between calls in a pydantic private attribute,
    which starts afresh in each trial. A package can offer its kinds by plain name, as entry points in the groups
    `noisyvote.faults`, `noisyvote.channels` and `noisyvote.combiners`.

    Parameters
    ----------
    kind : str
        The name that selects the class. In a scenario file, a plug-in's is `module:Class` or an entry point's name.
    label : str, optional
        The fault's name in paths and results. Default: its kind.
    nodes : sequence of int, optional
        The nodes that it acts on, counted from 0. Default: all.
    onset_s : float, default=0
        Seconds into the mission, or else each trial, at which it begins.
    end_s : float, optional
        Seconds into the mission, or else each trial, at which it ends. Default: never.

    Attributes
    ----------
    independent : bool
        A class attribute, False by default: the fault may persist, so confidence intervals are taken over trials.
        Set it to True if the fault treats every inference alike and independently of the others.

    See Also
    --------
    Channel : The base class of effects on the links.
    Words : The argument of `apply`.

    Examples
    --------
    An offset of 1000 on one of four averaged nodes shifts the prediction by 250.

    >>> import noisyvote
    >>> class Offset(noisyvote.Fault):
    ...     amount: float = 1
    ...     def apply(self, words):
    ...         return words.values + self.amount
    >>> scenario = {
    ...     "data": {"name": "diabetes"},
    ...     "ensemble": {"kind": "bagging", "size": 4, "max_depth": 3},
    ...     "combiners": ["bem"],
    ...     "run": {"trials": 1, "inferences": 100},
    ... }
    >>> scenario["faults"] = [Offset(kind="offset", nodes=[0], amount=1000)]
    >>> table = noisyvote.run(scenario, workers=1).results.set_index("metric")
    >>> bool(200**2 < table.value["mse"] < 300**2)
    True
    """

    package = "noisyvote_hw.faults"
    overrides_word: ClassVar[bool] = False  # whether, while it is present, what is sent depends on no output
    stops_node: ClassVar[bool] = False  # whether its node then raises no flag either

    @property
    def has_rate(self) -> bool:
        """Whether it strikes at a stated rate, and so counts in FIT."""
        return False

    @property
    def is_simply_present(self) -> bool:
        """Whether it does the same at every inference, as `held` gives it. FIT is measured with it in place.

        A fault that neither is so nor has a rate leaves a verdict on FIT undecided.
        """
        return False

    def held(self, words: Floats, site: EffectSite) -> Floats:
        """What a fault that is simply present makes of its nodes' words, (nodes, inferences). NaN is a lost word."""
        raise NotImplementedError

    def _word_bits(self, setting: HardwareSummary) -> int:
        """The shortest word length. Raises InputError if the scenario has no format."""
        if setting.word_bits is None:
            raise InputError(f"{self.kind} acts on the bits of a word; add a format, such as {{kind: fixed, bits: 8}}")
        return setting.word_bits


class StateFault(Fault):
    """A fault that changes the state of nodes through SimPy processes, instead of altering their words directly."""

    rank: ClassVar[int] = 0  # under importance sampling, state faults become the first stages, in order of rank

    def stage(self, site: EffectSite) -> Stage | None:
        return None

    def processes(
        self, env: simpy.Environment, site: EffectSite, nodes: Sequence[Node], images: Sequence[Image]
    ) -> Iterable[ProcessGenerator]:
        """The fault's SimPy processes for one trial.

        `nodes` and `images` cover the whole ensemble. `images` is empty unless the scenario has `memory`.
        """
        raise NotImplementedError

    def _active_s(self, setting: HardwareSummary) -> float:
        """The most seconds of one trial for which the fault is active."""
        return min(self.active_share(setting.span_s) * setting.span_s, setting.duration_s)

    def _limit_events(self, expected: float) -> None:
        """Raise InputError if the expected number of state changes in a trial is too large to simulate."""
        if expected > MAX_EVENTS:
            remedy = "lower its rate, shorten the trial or raise timing.rate_hz"
            raise InputError(f"would change state {expected:.1g} times a trial, past {MAX_EVENTS:.0g}; {remedy}")
