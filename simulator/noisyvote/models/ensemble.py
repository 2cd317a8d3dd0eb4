"""The base classes of trained ensembles, which are all that planning and simulation know of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from noisyvote.tasks import Task
from noisyvote.tasks.link_functions import LinkFunction
from noisyvote_hw.base import Floats
from noisyvote_hw.memory import Memory
from noisyvote_hw.programs.base import Operations, Program
from noisyvote_hw.programs.coder import Coding, InputMap


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble(ABC):
    """What each node computes, and the ensemble's own rule: `base` plus the mean or the sum of the nodes' outputs.

    A classifier decides by the sign of the sum, and its `base` is 0. With K > 2 classes each node sends K words, and
    the largest sum decides.
    """

    task: Task
    averaged: bool  # True where each node estimates the whole target, False where the nodes add up to it
    base: float = 0.0
    tie: Literal[-1, 1] = 1  # the classifier's own decision on a sum of exactly 0
    link: LinkFunction | None = None  # turns a regressor's score into its prediction, after the combiner

    @abstractmethod
    def outputs(self, features: Floats) -> Floats:
        """Every node's exact output, (nodes, words × rows), with all rows of the first word first."""

    def results(self, outputs: Floats) -> Floats:
        """The decisions or predictions of the ensemble's own rule, from what `outputs` gave."""
        return self.link.predictions(self.scores(outputs)) if self.link else self.scores(outputs)

    def scores(self, outputs: Floats) -> Floats:
        """The results before any link function."""
        return self.task.exact_results(outputs, self.averaged, self.base, self.tie)


@dataclass(frozen=True, eq=False, kw_only=True)
class ProgramEnsemble(Ensemble):
    """An ensemble that can be turned into integer programs: one for each node, or one for each of its words.

    With N nodes, entry k × N + t of any list of programs is node t's k-th.
    """

    inputs: InputMap = field(default_factory=InputMap)  # what the programs read

    def as_stored(self, memory: Memory, features: int) -> "ProgramEnsemble":
        """The ensemble whose `inputs` and `programs` are those of this memory, for a table of so many features."""
        return self

    @abstractmethod
    def programs(self, training: Floats, ranges: Floats, memory: Memory) -> tuple[Coding, list[Program]]:
        """One coding of the inputs for all nodes, and the programs at this memory's width.

        `training` holds the inputs on the training rows, and `ranges` the ends that `data.ranges` gives them, as by
        `InputMap.ranges`. Raises InputError if a program cannot hold its model.
        """

    @abstractmethod
    def word_counts(self) -> list[int]:
        """How many words each program takes, which a processor must hold even where memory is not modelled."""

    @abstractmethod
    def operations(self, features: Floats) -> Iterator[Operations]:
        """The work of each program on these rows if it computes exactly, as it does where memory is not modelled."""

    def way_to_spread(self, node: int) -> str:
        """The advice on how to move some of this node's words to other nodes; empty if that cannot be done."""
        return ""
