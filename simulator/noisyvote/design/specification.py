"""The part of a design that a scenario states, and that is therefore known before any model is trained."""

from dataclasses import dataclass

from noisyvote.combiners import Combiner
from noisyvote.datasets.features import Feature, outside_ranges
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.base import Flags, Floats, Singles
from noisyvote_hw.devices.toolchain.synthesis import COPIES
from noisyvote_hw.formats.base import Format
from noisyvote_hw.memory import Protection
from noisyvote_hw.system.energy import Energy
from noisyvote_hw.timing.processor import Processor
from noisyvote_hw.timing.section import Timing


@dataclass(frozen=True, eq=False, kw_only=True)
class Specification:
    """What the hardware is to be, apart from its model. Its faults, its channels and its rows are no part of it."""

    # What goes in and comes out
    feature_names: tuple[str, ...]
    features: tuple[Feature, ...]
    gap_markers: Singles  # the numbers that stand for a missing value
    labels: tuple[str, ...]  # of the classes; none for regression

    # The nodes
    size: int  # how many there are, with those that are switched off
    bank_names: tuple[str, ...]  # of each node's banks of memory, if it has several
    protections: tuple[Protection, ...]  # of each node's first bank, then of each one's next; none without memory
    scrub_every_s: float | None
    processor: Processor | None
    logic_copies: int  # 2 for lockstep, and 3 for triplication
    clock_hz: float | None
    is_in_verilog: bool  # whether it is to be built as the exported Verilog

    # From the nodes to the result
    format: Format | None
    timing: Timing
    energy: Energy | None
    combiners: tuple[Combiner, ...]

    @property
    def has_ranges(self) -> bool:
        """Whether some feature has a range, so that a row can be refused."""
        return any(feature.range for feature in self.features)

    def refuses(self, rows: Floats) -> Flags:
        """Which of these rows, (rows, features), get no answer as they lie outside the features' ranges."""
        return outside_ranges(self.features, rows, in_float32=bool(self.protections))


def specification_of(scenario: Scenario) -> Specification:
    data, memory = scenario.data, scenario.memory
    by_bank = zip(*map(scenario.protections_of, range(scenario.size)), strict=True) if memory else ()
    return Specification(
        feature_names=tuple(data.feature_names),
        features=tuple(data.features),
        gap_markers=data.gap_markers,
        labels=tuple(data.labels or ()),
        size=scenario.size,
        bank_names=scenario.bank_names,
        protections=tuple(code for of_nodes in by_bank for code in of_nodes),
        scrub_every_s=memory.scrub_every_s if memory else None,
        processor=scenario.processor,
        logic_copies=max((COPIES[entry.hardening] for entry in scenario.verilog_entries), default=1),
        clock_hz=scenario.clock_hz,
        is_in_verilog=scenario.is_in_verilog,
        format=scenario.format,
        timing=scenario.timing,
        energy=scenario.energy,
        combiners=scenario.combiners,
    )
