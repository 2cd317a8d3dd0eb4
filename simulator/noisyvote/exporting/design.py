"""A design as it is exported: with one of its combiners, in integers, and the nodes that are switched on."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisyvote.combiners import Combiner
from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.combiners.fixed_point.section import FixedPoint
from noisyvote.datasets.labels import label_order
from noisyvote.design import Design, PreparedTrial
from noisyvote.exporting.raw_features import RawFeatures
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import Study
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.keys import CacheKeys
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError, suggest, under
from noisyvote_hw.formats.fixed import FixedCodec
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.base import Inputs, Program
from noisyvote_hw.programs.coder import InputCoder

FORMATS = ("fixed", "float", "sign")


class WordFormat(NamedTuple):
    """How one image's sum becomes a word, and the word a sample. Without a format, the word is the sum.

    A fixed word is the sum times 2^`to_word`, and its sample is the word times 2^`to_sample`. For a floating word the
    same holds of its value. A sign has neither: its two `levels` are the samples of the words 0 and 1.
    """

    bits: int
    to_word: int = 0
    to_sample: int = 0
    levels: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class ExportedDesign(Design):
    """A design, with the choice of its combiner and a record of where it came from. Its live nodes count from 0."""

    name: str
    trial: int
    combiner: Combiner  # as the scenario gives it, and so perhaps in floating point
    rule: FixedRule  # its integer form, which is one of the `rules`
    scenario: Scenario  # for the hash, and for warnings on how a run of it differs
    prepared: PreparedTrial  # for the evaluation rows, on which those differences are measured

    @classmethod
    def of(cls, study: Study, label: str | None = None, trial: int = 0) -> "ExportedDesign":
        """Train and fit as a run does in this trial. Raises InputError for what cannot be built."""
        if len(study.points) > 1:
            values = [point.values for point in study.points]
            held = " ".join(f"--set {path}=..." for path in values[0] if len({own[path] for own in values}) > 1)
            raise InputError(f"the sweep has {len(study.points):,} designs; hold it at one, with {held}")
        (point,) = study.points
        scenario, labels = point.scenario, [combiner.name for combiner in point.scenario.combiners]
        if label is not None and label not in labels:
            raise InputError(f"there is no combiner '{label}'; {suggest(label, labels)}")
        if not 0 <= trial < (trials := scenario.run.max_trials if scenario.run.precision else scenario.run.trials):
            raise InputError(f"there is no trial {trial}; a run of this scenario has 0 to {trials - 1}")
        combiners, k = list(scenario.combiners), 0 if label is None else labels.index(label)
        with point.source.locating():
            _check(scenario, combiners[k])
            combiners[k] = combiners[k].model_copy(update={"fixed_point": combiners[k].fixed_point or FixedPoint()})
            built = scenario.model_copy(update={"combiners": tuple(combiners)})
            prepared = prepare(built, train(built, trial), trial)
        rule = prepared.design.rules[k]
        assert isinstance(rule, FixedRule)
        return cls(
            **{field.name: getattr(prepared.design, field.name) for field in fields(Design)},
            name=study.name,
            trial=trial,
            combiner=scenario.combiners[k],
            rule=rule,
            scenario=scenario,
            prepared=prepared,
        )

    @cached_property
    def key(self) -> str:
        """The scenario's hash, as its report gives it."""
        return CacheKeys().of_scenario(self.scenario)

    @property
    def classes(self) -> int:
        """The words that a node sends for one inference: 1, or one for each of more than two classes."""
        return self.task.words

    @cached_property
    def node_images(self) -> list[list[Image]]:
        """The images of each live node, one for each of its `classes`."""
        return [list(self.images[node :: self.size]) for node in self.live]

    @property
    def program_type(self) -> type[Program]:
        return type(self.images[0].program)

    @property
    def input_coder(self) -> InputCoder:
        """The `coder`, which a design with memory always has."""
        assert self.coder is not None
        return self.coder

    @cached_property
    def raw(self) -> RawFeatures:
        return RawFeatures.of(self)

    def inputs(self, rows: Floats) -> Inputs:
        """The codes of rows of features as the simulator holds them."""
        return self.input_coder(rows)

    @property
    def positive_index(self) -> int:
        """Of two classes, the place of the positive one among the sorted labels. Against all the rest, it is 1."""
        negative, positive = self.labels or ("0", "1")
        return int(negative == f"not {positive}" or label_order(negative) < label_order(positive))

    @property
    def class_names(self) -> tuple[str, ...]:
        """The classes, by the index that the exported code gives; none for regression."""
        if not self.task.has_classes:
            return ()
        labels = self.labels or ("0", "1")
        return labels if self.classes > 1 or self.positive_index else labels[::-1]

    @property
    def fallback(self) -> float:
        """The result when no word arrives."""
        return -1.0 if self.task.has_classes else self.centres.result

    @property
    def format_kind(self) -> str:
        """One of `FORMATS`. A sum that is sent as it is counts as `fixed`."""
        return self.format.kind if self.format else "fixed"

    @cached_property
    def word_formats(self) -> list[list[WordFormat]]:
        """By live node, and then by class."""
        each = zip(self.live, self.node_images, strict=True)
        return [[self._word_format(node, image) for image in images] for node, images in each]

    def _word_format(self, node: int, image: Image) -> WordFormat:
        codec, grid = self.codec, self.rule.grid
        if codec is None:
            bits, unit = image.program.sum_bits, image.program.step
        elif self.format_kind == "sign":
            levels = grid.samples(codec.decode(np.arange(2), np.full(2, node)))
            return WordFormat(1, levels=tuple(levels.tolist()))
        else:
            bits = int(codec.bits[node])
            unit = codec.steps[node] if isinstance(codec, FixedCodec) else 1
        return WordFormat(bits, exponent(image.program.step) - exponent(unit), exponent(unit) - exponent(grid.step))


def exponent(power_of_two: float) -> int:
    return math.frexp(power_of_two)[1] - 1


def _check(scenario: Scenario, combiner: Combiner) -> None:
    program_type = scenario.ensemble.program_type
    if program_type is None:
        nodes = f"the nodes of this {scenario.ensemble.kind} ensemble"
        raise InputError(f"{nodes} hold no trees or other program to export; use one that has a memory", "ensemble")
    if not program_type.c_files:
        raise InputError(f"{program_type.family} cannot be written as C", "ensemble")
    if scenario.memory is None:
        remedy = "add a memory section, such as memory: {bits: 16}, and run the scenario with it"
        raise InputError(f"there is no memory image to export; {remedy}", "memory")
    if scenario.format and (scenario.format.is_plug_in or scenario.format.kind not in FORMATS):
        raise InputError(f"{scenario.format.kind} cannot be exported; use one of: {', '.join(FORMATS)}", "format")
    with under("combiners", combiner.name):
        combiner.check_fixed_point()
