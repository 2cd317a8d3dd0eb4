"""The validated scenario: all sections at one point of a sweep."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo, field_validator

from noisyvote.allocation.base import Gains
from noisyvote.allocation.section import Allocation
from noisyvote.allocation.uniform import Uniform
from noisyvote.combiners import Combiner
from noisyvote.datasets import Data
from noisyvote.models.base import EnsembleKind
from noisyvote.scenario.schema.prices import Prices
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.scenario.schema.run import RunSettings
from noisyvote.wording import Message
from noisyvote_hw.base import Floats, Labelled, Section
from noisyvote_hw.channels.base import Channel, medium_channel
from noisyvote_hw.devices.backends.verilator import Verilator
from noisyvote_hw.devices.base import Device
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.formats.base import Format
from noisyvote_hw.memory import Memory, Protection
from noisyvote_hw.signal import Effect, HardwareSummary
from noisyvote_hw.sites.base import Site
from noisyvote_hw.sites.rtl import Rtl
from noisyvote_hw.system.energy import Energy
from noisyvote_hw.timing.processor import Processor
from noisyvote_hw.timing.section import Timing

AnyEnsemble = Annotated[SerializeAsAny[EnsembleKind], BeforeValidator(EnsembleKind.parse)]
AnyFormat = Annotated[SerializeAsAny[Format], BeforeValidator(Format.parse)]
AnyFault = Annotated[SerializeAsAny[Fault], BeforeValidator(Fault.parse)]
AnyGains = Annotated[SerializeAsAny[Gains], BeforeValidator(Gains.parse)]
AnyChannel = Annotated[SerializeAsAny[Channel], BeforeValidator(Channel.parse)]
AnyDevice = Annotated[SerializeAsAny[Device], BeforeValidator(Device.parse)]
AnySite = Annotated[SerializeAsAny[Site], BeforeValidator(Site.parse)]
AnyCombiner = Annotated[SerializeAsAny[Combiner], BeforeValidator(Combiner.parse)]

MAX_ITEMS = 256
_USUAL_CLOCKS = 20, 40  # that the Verilog takes for each input and for each word

LISTS = ("faults", "channels", "devices", "sites", "combiners")


class Scenario(Section):
    """A scenario names the data, the ensemble, the hardware and the combiners to simulate.

    The signal path is memory, model, format, faults, gain, channels, deadline, combiners. Only `data`, `ensemble` and
    `combiners` are required, and an effect that is not named is off.
    """

    description: str = Field("", max_length=2000, description="What the scenario is for; it heads the report.")
    seed: int = Field(0, ge=0, lt=2**128, description="Every random draw follows from it, so a run repeats exactly.")
    preset: str | None = Field(None, description="A device preset, whose values the scenario's own keys override.")
    data: Data = Field(description="The data set to train and evaluate on.")
    ensemble: AnyEnsemble = Field(description="The model whose members run on the nodes.")
    memory: Memory | None = Field(None, description="Bit-level node memory for the model. Default: not modelled.")
    format: AnyFormat | None = Field(None, description="The word that a node sends. Default: the exact output.")
    faults: tuple[AnyFault, ...] = Field((), max_length=MAX_ITEMS, description="Node faults, applied in order.")
    gains: AnyGains = Field(Uniform(), description="How nodes amplify their words. Default: all by 1.")
    allocation: Allocation = Field(Allocation(), description="Assigns links and bits. Default: as listed.")
    channels: tuple[AnyChannel, ...] = Field((), max_length=MAX_ITEMS, description="Link impairments, in order.")
    processor: Processor | None = Field(None, description="A node's cycles and capacity. Default: not modelled.")
    timing: Timing = Field(Timing(), description="Arrivals, delays and the deadline. Default: no delay.")
    energy: Energy | None = Field(None, description="Costs, for the energy per inference. Default: not counted.")
    devices: tuple[AnyDevice, ...] = Field((), max_length=MAX_ITEMS, description="Hardware that runs the nodes.")
    sites: tuple[AnySite, ...] = Field(
        (), max_length=MAX_ITEMS, description="What can fail beside the memory, for FIT."
    )
    combiners: tuple[AnyCombiner, ...] = Field(max_length=MAX_ITEMS, description="Combining rules, fed the same words.")
    run: RunSettings = Field(RunSettings(), description="How much to simulate.")
    requirements: tuple[Requirement, ...] = Field((), max_length=MAX_ITEMS, description="What the design must meet.")
    prices: Prices | None = Field(None, description="Decide which design is the cheapest. Default: energy, then bits.")

    @field_validator("description", "gains", "allocation", "timing", "run", mode="before")
    @classmethod
    def _null_is_the_default(cls, given: Any, info: ValidationInfo) -> Any:
        return cls.model_fields[str(info.field_name)].default if given is None else given

    @field_validator("memory")
    @classmethod
    def _with_the_models_defaults(cls, memory: Memory | None, info: ValidationInfo) -> Memory | None:
        ensemble = info.data.get("ensemble")
        return ensemble.completed(memory) if memory and ensemble else memory

    @field_validator(*LISTS, "requirements", mode="before")
    @classmethod
    def _a_list(cls, given: Any) -> Any:
        if isinstance(given, dict | str):
            raise InputError("must be a list; put the item in [square brackets], or after a dash")
        return () if given is None else given

    @field_validator(*LISTS)
    @classmethod
    def _distinct_labels(cls, items: tuple[Labelled, ...]) -> tuple[Labelled, ...]:
        firsts: dict[str, int] = {}
        for at, item in enumerate(items):
            if firsts.setdefault(item.name, at) != at:
                raise InputError(f"two items go by '{item.name}'; give one a `label` of its own", at)
        return items

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.ensemble.node_count(self.data)

    @property
    def bank_names(self) -> tuple[str, ...]:
        """Those of each node's banks of memory, if it has several."""
        program_type = self.ensemble.program_type
        return program_type.bank_names if program_type else ()

    def protections_of(self, node: int) -> tuple[Protection, ...]:
        """The code of each of a node's banks. Memory that is not modelled has none."""
        return (self.memory or Memory()).protections_of(node, self.bank_names)

    @property
    def effects(self) -> tuple[Effect, ...]:
        """The faults and channels whose strength is above zero."""
        return tuple(effect for effect in (*self.faults, *self.channels) if not effect.is_inert)

    @property
    def data_notes(self) -> list[Message]:
        """What the user should know of how the data were read, and of the rows that the design refuses."""
        data = self.data
        if not data.ranges or data.is_synthetic:
            return data.messages
        outside = data.rows_outside_ranges(in_float32=self.memory is not None)
        return [*data.messages, Message.of("data.outside_ranges", outside=outside, rows=len(data.judged_features))]

    @property
    def is_buildable(self) -> bool:
        """Whether the nodes and their words can be exported, as far as the combiner allows."""
        program_type = self.ensemble.program_type
        has_c = self.memory is not None and program_type is not None and bool(program_type.c_files)
        return has_c and not (self.format and self.format.is_plug_in) and medium_channel(self.channels) is None

    def in_fixed_point(self, combiner: Combiner) -> bool:
        """Whether this combiner runs in the integer arithmetic of the exported code, as asked or by default."""
        return combiner.widths(self.is_buildable) is not None

    @property
    def logic(self) -> Rtl | None:
        """The site that injects into the node's logic, if there is one."""
        return next((site for site in self.sites if isinstance(site, Rtl)), None)

    @property
    def verilog_entries(self) -> list[Rtl | Verilator]:
        """The sites and devices that are made of the Verilog."""
        return [entry for entry in (*self.sites, *self.devices) if isinstance(entry, Rtl | Verilator)]

    @property
    def is_in_verilog(self) -> bool:
        """Whether the design is to be built as the exported Verilog, whose clocks and capacity then count."""
        program_type = self.ensemble.program_type
        is_named = bool(self.verilog_entries or (self.processor and self.processor.chip))
        return is_named and self.memory is not None and bool(program_type and program_type.verilog_files)

    @property
    def clock_hz(self) -> float | None:
        """The clock of the first device that has one, or else that of `timing`."""
        return next((device.clock_hz for device in self.devices if device.clock_hz), self.timing.clock_hz)

    @property
    def is_clocked(self) -> bool:
        """Whether a device's cycle counts give compute times."""
        return any(device.clock_hz for device in self.devices)

    @property
    def recorded_devices(self) -> dict[str, int]:
        """The inferences between read-backs of each device whose own outputs are scored, by its label."""
        scrub_every_s = self.memory.scrub_every_s if self.memory else None
        recorded = (device for device in self.devices if device.records)
        return {device.name: device.read_back_period(self.timing.rate_hz, scrub_every_s) for device in recorded}

    @property
    def has_delays(self) -> bool:
        """Whether computing or transmitting a word takes any time."""
        return self.is_clocked or self.timing.has_delays

    @property
    def counts_cycles(self) -> bool:
        """Whether the processor's cycles take time or energy."""
        return self.timing.clock_hz is not None or bool(self.energy and self.energy.cycle_j)

    @property
    def walks_can_be_late(self) -> bool:
        """Whether the length of a row's walk may decide if a word meets the deadline."""
        if self.timing.clock_hz is None or self.timing.deadline_s is None:
            return False
        return self._usual_other_cycles > 0 or self.slowest_timing.can_be_late(self.size)

    @property
    def _usual_other_cycles(self) -> float:
        """About the cycles of an inference beside its walks. Only a design knows them exactly."""
        if self.processor is None:
            return 0
        per_input, per_word = _USUAL_CLOCKS if self.is_in_verilog else (0, 0)
        inputs, words = self.data.facts.features, self.size * self.data.task_type.words
        return (per_input + self.processor.input_cycles) * inputs + (per_word + self.processor.word_cycles) * words

    @property
    def slowest_timing(self) -> Timing:
        """About the timing of the slowest rows, as far as it is known before a model is trained."""
        return self.timing_of_longest_walks(self._usual_other_cycles)

    def timing_of_longest_walks(self, other_cycles: float) -> Timing:
        """The timing if every walk were as long as any can be, and each inference took these cycles too."""
        if self.processor is None or self.timing.clock_hz is None:
            return self.timing
        return self.timing.with_walks(self.longest_walks() + other_cycles)

    def longest_walks(self) -> Floats:
        """The most cycles that each node's walks can take on any row. It needs a `processor`."""
        assert self.processor is not None
        operations = self.ensemble.most_operations(self.data, self.memory)
        codes = list(map(self.protections_of, range(self.size)))
        longest = {own: self.processor.cycles(operations, *own) for own in set(codes)}
        return self.ensemble.programs_per_node(self.data) * np.array([longest[own] for own in codes], float)

    def inferences(self, rows: int | None = None) -> int:
        """Return the number of inferences in a trial, rounded up to whole passes over the evaluation rows."""
        rows = rows or self.data.evaluation_rows
        wanted = self.run.inferences
        if self.run.mission_s:  # a trial covers one slot of the mission
            wanted = math.ceil(self.run.mission_s * self.timing.rate_hz / self.mission_slots(rows) - 1e-6) or 1
        return -(-wanted // rows) * rows

    def mission_slots(self, rows: int) -> int:
        """The number of equal slots into which the mission is cut, so that one trial can cover one slot."""
        longest = -(-self.run.inferences // rows) * rows
        return max(math.ceil((self.run.mission_s or 0) * self.timing.rate_hz / longest - 1e-9), 1)

    @property
    def _shortest_word(self) -> int | None:
        """The fewest bits that any node's word can have, or None if outputs are not quantised."""
        if self.format is None:
            return None
        if self.allocation.total_bits is None:
            return int(self.format.codec(np.zeros((1, 1))).bits[0])
        if self.allocation.bits == "equal":
            return self.allocation.total_bits // self.size
        return self.allocation.min_bits

    @property
    def setting(self) -> HardwareSummary:
        """The facts about the hardware that faults and channels need to check their keys and estimate their cost."""
        return HardwareSummary(
            size=self.size,
            word_bits=self._shortest_word,
            has_memory=self.memory is not None,
            program_type=self.ensemble.program_type,
            has_link_noise=any(own.adds_noise or own.feels_fades or own.is_plug_in for own in self.channels),
            rate_hz=self.timing.rate_hz,
            duration_s=self.inferences() / self.timing.rate_hz,
            scrub_every_s=self.memory.scrub_every_s if self.memory else None,
            mission_s=self.run.mission_s,
        )
