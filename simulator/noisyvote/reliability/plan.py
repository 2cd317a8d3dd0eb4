"""What the analysis needs to know of one point. It is stored, so that a report needs neither scenario nor data."""

import math
from typing import Self

from noisyvote.combiners.base import Combiner
from noisyvote.engine.tally import Record
from noisyvote.scenario import dependence
from noisyvote.scenario.metrics import METRICS
from noisyvote.scenario.model import Scenario
from noisyvote.scenario.requirement import Requirement
from noisyvote.scenario.study import Point, Shown

PART = 2**23  # inferences in a unit of work, where a trial can be split


class Entry(Record):
    """A combiner."""

    label: str
    kind: str
    twin: str | None = None  # the label of its non-robust twin, if the scenario has that
    persistence: float = 0


class Placement(Record):
    """A device."""

    label: str
    kind: str
    provenance: str
    address: str | None
    nodes: list[int]


class Plan(Record):
    key: str  # under which its results are stored
    values: dict[str, Shown]
    trials: int
    parts: int
    injects: bool = False  # whether its memory's bits are flipped in turn
    stopped: str = ""  # why a run to a stated precision ended
    inferences: int
    paired_inferences: int
    nodes: int
    persistence: float | None  # None if a random choice can last the whole trial
    design_varies: bool
    on_training_rows: bool
    tolerance: float
    scrub_every_s: float | None
    is_paced: bool
    combiners: list[Entry]
    effects: dict[str, str]  # what each one's count counts
    devices: list[Placement]
    requirements: list[Requirement]

    @classmethod
    def of(cls, point: Point, key: str) -> Self:
        scenario, persistence = point.scenario, dependence.persistence(point.scenario)
        effects = {f"{effect.family()}.{effect.name}": effect.injects for effect in scenario.effects}
        has_deadline = scenario.has_delays and scenario.timing.deadline_s is not None
        return cls(
            key=key,
            values=point.values,
            trials=scenario.run.trials,
            parts=-(-scenario.run.inferences // PART) if dependence.can_be_split(scenario) else 1,
            injects=any(METRICS[requirement.metric].needs == "upsets" for requirement in scenario.requirements),
            inferences=scenario.inferences(),
            paired_inferences=dependence.paired_inferences(scenario),
            nodes=scenario.size,
            persistence=persistence if persistence < math.inf else None,
            design_varies=dependence.design_varies(scenario),
            on_training_rows=scenario.data.evaluate_on == "train",
            tolerance=scenario.run.tolerance,
            scrub_every_s=scenario.setting.scrub_every_s,
            is_paced=scenario.timing.pacing == "wall_clock",
            combiners=[
                Entry(label=one.name, kind=one.kind, twin=_twin(one, scenario), persistence=one.persistence)
                for one in scenario.combiners
            ],
            effects=effects | ({"deadline": "late words"} if has_deadline else {}),
            devices=[
                Placement(label=one.name, kind=one.kind, provenance=one.provenance, address=one.address, nodes=nodes)
                for one, nodes in ((device, device.placed(scenario.size)) for device in scenario.devices)
            ],
            requirements=list(scenario.requirements),
        )

    @property
    def labels(self) -> list[str]:
        return [combiner.label for combiner in self.combiners]

    @property
    def title(self) -> str:
        """Such as `channels.awgn.snr_db = -10`; empty without a sweep."""
        return ", ".join(f"{path} = {value}" for path, value in self.values.items())


def _twin(combiner: Combiner, scenario: Scenario) -> str | None:
    """Of several, the one that has most of its keys in common."""
    twins = [other for other in scenario.combiners if other.kind == combiner.improves_on]
    own = dict(combiner)
    return max(twins, key=lambda twin: sum(own.get(key) == value for key, value in twin)).name if twins else None
