"""A trained ensemble with its rows, and its outputs: exact, and as the nodes compute them from their memories."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisyvote.datasets import Data, Rows, Split
from noisyvote.models.ensemble import Ensemble, ProgramEnsemble
from noisyvote.tasks import Centres
from noisyvote_hw import progress
from noisyvote_hw.base import Floats, stacked
from noisyvote_hw.errors import InputError, under
from noisyvote_hw.memory import Image, Memory
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.programs.coder import InputCoder, RankCoding

_LARGEST = 1e30  # leaves float32 room to add words up
_MOST_KEPT = 2**21  # outputs; a larger model is kept in one kind of memory at a time, however many a sweep has
_ENTRY_BITS = 32  # of an entry in the input coder's tables
_PER_COLUMN, _PER_RANKED_INPUT, _PER_STEPPED_INPUT, _PER_BLANK = 5, 5, 9, 3  # entries


class NodeOutputs(NamedTuple):
    """What the nodes compute on some rows, and those rows as coded inputs if the nodes run from memory images."""

    outputs: Floats  # (nodes, words × rows)
    inputs: Inputs | None = None


class LoadedEnsemble(NamedTuple):
    """An ensemble as the nodes hold it: exactly, or as memory images."""

    training: NodeOutputs
    evaluation: NodeOutputs
    images: tuple[Image, ...] = ()
    miscoded: int = 0  # outputs on the evaluation rows that coding the inputs moves by more than any rounding
    coder: InputCoder | None = None
    coder_bits: int = 0  # of the input coder's tables


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A trial's rows and ensemble. Only the seed, the data and the ensemble shape it, so a sweep's points share it."""

    split: Split
    ensemble: Ensemble
    data: Data | None = None  # needed only to load it into memory
    _loaded: dict[Memory, LoadedEnsemble] = field(default_factory=dict)

    @cached_property
    def exact(self) -> LoadedEnsemble:
        training, evaluation = self._on_both_sides(lambda rows: NodeOutputs(self.ensemble.outputs(rows.features)))
        values = (training.outputs, evaluation.outputs, self.split.training.targets, self.split.evaluation.targets)
        if max(max(array.max(), -array.min()) for array in values) > _LARGEST:
            raise InputError(f"outputs or targets pass {_LARGEST:g}; give them in a larger unit", "data")
        return LoadedEnsemble(training, evaluation)

    @cached_property
    def signal_power(self) -> float:
        return self.ensemble.task.signal_power(self.exact.training.outputs, self.combiner_targets)

    @cached_property
    def combiner_targets(self) -> Floats:
        """The training targets. Under a link function words are parts of a score, so these are the exact scores."""
        return self.ensemble.scores(self.exact.training.outputs) if self.ensemble.link else self.split.training.targets

    @cached_property
    def centres(self) -> Centres:
        return self.ensemble.task.centres(self.exact.training.outputs, self.split.training.targets)

    @property
    def programmed(self) -> ProgramEnsemble:
        """The ensemble, in a scenario whose checks have shown that its nodes run programs."""
        assert isinstance(self.ensemble, ProgramEnsemble)
        return self.ensemble

    def stored_words(self, memory: Memory | None) -> list[int]:
        """The words that each node holds, for all its classes and with TMR's copies."""
        counts = [len(image.words) for image in self.loaded(memory).images] or self.programmed.word_counts()
        return np.reshape(counts, (-1, len(self.exact.training.outputs))).sum(axis=0).tolist()

    def input_count(self, memory: Memory | None) -> int:
        """How many inputs the programs read."""
        coder = self.loaded(memory).coder
        return len((coder.derived if coder else self.programmed.inputs).listed(self.split.training.features.shape[1]))

    def loaded(self, memory: Memory | None) -> LoadedEnsemble:
        if memory is None:
            return self.exact
        if (memory := memory.model_copy(update={"scrub_every_s": None})) not in self._loaded:
            if self.exact.training.outputs.size > _MOST_KEPT:
                self._loaded.clear()
            with under("memory"), progress.phase("Loading the memories"):
                self._loaded[memory] = self._load(memory)
        return self._loaded[memory]

    def _load(self, memory: Memory) -> LoadedEnsemble:
        assert self.data is not None
        stored = self.programmed.as_stored(memory, len(self.data.features))
        derived = stored.inputs
        ranges = derived.ranges([feature.range for feature in self.data.features])
        coding, programs = stored.programs(derived(self.split.training.features), ranges, memory)
        coder = InputCoder(derived.in_float32(), coding)
        nodes = len(self.exact.training.outputs)
        images = tuple(
            Image.of(program, *memory.protections_of(at % nodes, program.bank_names))
            for at, program in enumerate(programs)
        )
        by_node = [image for node in range(nodes) for image in images[node::nodes]]

        def computed(rows: Rows) -> NodeOutputs:
            inputs = coder(rows.features)
            width = programs[0].sum_count * len(rows.targets)
            outputs = stacked((image.outputs(inputs) for image in by_node), len(images), width)
            return NodeOutputs(outputs.reshape(nodes, -1), inputs)

        training, evaluation = self._on_both_sides(computed)
        tables = (side.outputs.reshape(len(images), -1) for side in (evaluation, self.exact.evaluation))
        miscoded = sum(
            np.count_nonzero(abs(own - exact) > image.program.step * image.program.rounding_limit)
            for image, own, exact in zip(by_node, *tables, strict=True)
        )
        return LoadedEnsemble(training, evaluation, images, int(miscoded), coder, _coder_bits(self.data, coder))

    def _on_both_sides(self, compute: Callable[[Rows], NodeOutputs]) -> tuple[NodeOutputs, NodeOutputs]:
        """The outputs on the training rows and on the evaluation rows, held once if those are the same."""
        training, evaluation = self.split.training, self.split.evaluation
        with progress.phase("Evaluating the nodes"):
            found = compute(training)
            return found, found if np.array_equal(training.features, evaluation.features) else compute(evaluation)


def _coder_bits(data: Data, coder: InputCoder) -> int:
    """The size of the input coder's tables, as the export builds them.

    They have entries for each column, input, gap marker, category and threshold, and bitmaps for sets of categories.
    """
    categories = [len(feature.categories or ()) for feature in data.features]
    inputs = coder.derived.with_unread(len(categories))
    entries = _PER_COLUMN * len(categories) + sum(categories) + len(data.gap_markers)
    entries += sum(categories[own.column] for own in inputs if own.codes is not None)
    if isinstance(coder.coding, RankCoding):
        each = zip(inputs, coder.coding.cuts, strict=False)  # an unread column has no cuts
        entries += _PER_RANKED_INPUT * len(inputs)
        of_numbers = (cuts for own, cuts in each if own.is_of_numbers and not categories[own.column])
        entries += sum({id(cuts): len(cuts) for cuts in of_numbers}.values())  # inputs can share one list
    else:
        entries += _PER_STEPPED_INPUT * len(inputs)
    if coder.derived.has_blanks:
        entries += _PER_BLANK * len(inputs)
    set_bits = sum(categories[own.column] for own in inputs if own.codes is None)
    return _ENTRY_BITS * entries + 8 * -(-set_bits // 8)
