"""The base classes of the scenario's `ensemble` section, which say what is known of a model before it is trained."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from noisyvote.datasets import Data, Rows
from noisyvote.datasets.features import ModelNeeds
from noisyvote.models.ensemble import Ensemble
from noisyvote.wording import Message
from noisyvote_hw.base import MAX_NODES, Kind
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Memory
from noisyvote_hw.programs.base import Operations, Program


class UsualSize(NamedTuple):
    """About how large all the nodes' programs are together, for estimates of memory and for dividing up work."""

    blocks: int  # as `Program.block_count` counts them, over all nodes and classes
    words_per_block: float
    reads_per_block: float  # in one inference
    word_bits: float | None = None  # default: a value, and the indices of a feature and of a word
    flip_work: float = 0  # the sum of `Program.flip_work`

    @property
    def words(self) -> float:
        return self.blocks * self.words_per_block


class SizeLimit(NamedTuple):
    """A size that no single program passes, however it is trained."""

    words: int
    inputs: int


class EnsembleKind(Kind):
    """A way to obtain an ensemble: training one, importing one, or reading its recorded outputs."""

    package: ClassVar[str] = "noisyvote.models"
    is_trained: ClassVar[bool] = True  # whether each trial trains it on the training rows
    way_to_fewer_nodes: ClassVar[str] = "ask for fewer"  # the advice when there are too many

    @abstractmethod
    def node_count(self, data: Data) -> int: ...

    @abstractmethod
    def train(self, data: Data, rows: Rows, rng: np.random.Generator) -> Ensemble:
        """An ensemble of exactly `node_count` nodes."""

    @property
    def is_random(self) -> bool:
        """Whether two trainings on the same rows can differ."""
        return True

    @property
    def needs(self) -> ModelNeeds:
        """How the table must be read for this ensemble."""
        return ModelNeeds()

    def check(self, data: Data) -> None:
        """Refuse data that this ensemble cannot take."""
        count = self.node_count(data)
        if count > MAX_NODES:
            raise InputError(f"{count:,} nodes are past the limit of {MAX_NODES:,}; {self.way_to_fewer_nodes}")

    def cautions(self, data: Data) -> list[Message]:
        """Warnings on what is doubtful about this ensemble on these data."""
        return []

    def has_learnt_from(self, data: Data) -> bool:
        """Whether it shows signs of having been trained elsewhere on rows that may be evaluated."""
        return False

    @property
    def assumptions(self) -> list[Message]:
        """What a verdict on new rows takes on trust of this ensemble."""
        return []

    @property
    def notes(self) -> list[Message]:
        """Notes for the report on what the user should know of this ensemble."""
        return []

    @property
    def program_type(self) -> type[Program] | None:
        """The family of programs that the nodes run. With None they have no memory image."""
        return None

    def programs_per_node(self, data: Data) -> int:
        """By default a program gives one word."""
        return data.task_type.words

    def completed(self, memory: Memory) -> Memory:
        """The `memory` section with this family's defaults. Raises InputError for a key that does not suit it."""
        return memory

    def most_operations(self, data: Data, memory: Memory | None) -> Operations:
        """The most work that one of a node's programs does on any row, which decides if it can miss a deadline."""
        cause = "these nodes run no stored program whose cycles could be counted"
        remedy = "give your own `timing.compute.mean_s` and `energy.compute_j`, with no `clock_hz` or `cycle_j`"
        raise InputError(f"{cause}; {remedy}", "ensemble")

    def usual_size(self, data: Data) -> UsualSize:
        return UsualSize(blocks=0, words_per_block=0, reads_per_block=0)

    def size_limit(self, data: Data) -> SizeLimit | None:
        """None if no limit is known, so that a model must be trained to see whether it fits the hardware."""
        return None


class ProgramKind(EnsembleKind):
    """A kind whose `train` gives a `ProgramEnsemble`. Its nodes can have memory, and be injected and exported."""

    @property
    @abstractmethod
    def program_type(self) -> type[Program] | None: ...

    @abstractmethod
    def most_operations(self, data: Data, memory: Memory | None) -> Operations: ...

    @abstractmethod
    def usual_size(self, data: Data) -> UsualSize: ...
