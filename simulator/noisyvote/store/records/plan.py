"""The stored description of one point of a sweep, which lets a report be made without the scenario or its data."""

import math
from typing import Literal, Self

from pydantic import Field

from noisyvote.combiners import Combiner, FittedCombiner
from noisyvote.scenario.loading.study import Point, SweptValue
from noisyvote.scenario.schema import dependence, weighting
from noisyvote.scenario.schema.assumptions import assumptions_of_use
from noisyvote.scenario.schema.cautions import cautions
from noisyvote.scenario.schema.injected import is_condition, is_node_fault, requirements_on_fit
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.names import described
from noisyvote.scenario.schema.outline import Outline, outline
from noisyvote.scenario.schema.prices import Prices
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.records.cases import FitCases
from noisyvote.store.records.rows import RowsRecord
from noisyvote.store.records.sites import SiteRecord
from noisyvote.store.records.trial import Record
from noisyvote.wording import Message
from noisyvote_hw.devices.base import Device
from noisyvote_hw.faults.drift import Drift
from noisyvote_hw.faults.upset import Upset
from noisyvote_hw.signal import Effect, HardwareSummary

PART = 2**23  # inferences in a unit of work, where a trial can be split
_MOSTLY = 0.5


class CombinerRecord(Record):
    """What the analysis needs to know of a combiner. Its persistence is how many inferences it remembers."""

    label: str
    kind: str
    twin: str | None = None  # the label of its non-robust twin, if the scenario has that
    persistence: float = 0
    is_linear: bool = False
    is_fixed_by_default: bool = False  # whether it runs in fixed point although the scenario does not ask for that
    may_decline: bool  # whether it may give no answer although some word arrives
    is_fitted: bool  # whether the training rows shape its weights, or the gains, links or bits under it


class EffectRecord(Record):
    """What the analysis needs to know of a fault, a channel or the deadline."""

    counts: str  # what its count is a count of, such as "crashes"
    persistence: float | None = 0  # inferences for which a random choice holds; None if for the whole trial
    strikes_per_bit: float | None = None  # for an upset: expected in one trial
    onset_s: float = 0
    end_s: float | None = None
    drifts: bool = False  # whether it moves the words with age, so that harm can set in at any age without warning
    nodes: list[int] | None = None  # on which it acts, if not on all
    # Unless it is an upset: whether it has a row of its own in the FMEDA, or is a steady condition of the injections
    in_fit: Literal["row", "condition"] | None = None

    @property
    def is_upset(self) -> bool:
        """Whether it strikes bits of the model's memory."""
        return self.strikes_per_bit is not None


class RecordingRecord(Record):
    """How a device was recorded, and the beam that it stood in."""

    read_back_every_s: float
    is_emulated: bool  # whether the beam was
    is_measured: bool = False  # whether the device is a board, whose trials cannot be repeated
    fluence_per_cm2: float | None
    flux_per_cm2_s: float | None
    field_flux_per_cm2_h: float | None


class DeviceRecord(Record):
    """An emulated or physical device, and the nodes that ran on it."""

    label: str
    kind: str
    provenance: str
    address: str | None  # its port or URL, without the folders of any path
    nodes: list[int]
    recording: RecordingRecord | None = None


class BoardExposure(Record):
    """The state of a point's trials on recorded boards, which every later run into the folder takes over."""

    key: str  # under which the trials and the logs are stored, whatever the port and the installation
    most_trials: int  # that any run has asked for
    is_closed: bool = False  # whether the fluence or flux was given afterwards, so that nothing more is measured
    lacks_a_log: bool = False  # whether a trial broke off under a release that stored only finished trials


class PointPlan(Record):
    """What is run at one point of a sweep: its swept values, its length, its parts and its requirements."""

    key: str  # under which its results are stored
    values: dict[str, SweptValue]
    trials: int
    parts: int  # into how many units of work each trial is split
    injects: bool = False  # whether its memory's bits are flipped in turn
    has_memory: bool = False  # whether it has a `memory` section, and so bits that could be
    injects_nodes: bool = False  # whether its crashes and flips of sent words are injected
    fit_cases: FitCases = FitCases()
    stopped: Message | None = None  # why a run to a stated precision ended
    inferences: int
    paired_inferences: int  # how many of those are run again with effects left out
    nodes: int
    persistence: float | None  # as in EffectRecord, of the queues
    duration_s: float
    design_varies: bool  # whether each trial has rows, a model or weights of its own
    frozen_trial: int | None = None  # whose design every trial takes, under `run.freeze`
    on_training_rows: bool
    tolerance: float
    scrub_every_s: float | None
    is_paced: bool
    combiners: list[CombinerRecord]
    effects: dict[str, EffectRecord]
    devices: list[DeviceRecord]
    requirements: list[Requirement]
    mission_s: float | None
    settles: bool  # whether the faults and channels are known to be in a steady state
    is_overloaded: bool
    deadline_s: float | None
    training_rows: int | None  # the rows that a trial leaves for others to evaluate; None if each draws new rows
    subjects_per_row: float  # the independent observations for each evaluation row
    rows: RowsRecord = RowsRecord()
    trains_model: bool
    losses_depend_on_rows: bool
    is_weighted: bool  # whether it uses importance sampling
    can_be_weighted: bool
    keeps_curve: bool  # whether its first trial may hold single rows, for a plot of the predictions
    counts_memory_copy: bool  # whether its cost in bits includes the copy from which a scrubber repairs
    cautions: tuple[Message, ...]
    gains_are_fitted: bool  # whether they are made for the robust combiner
    prices: Prices | None
    # The longest that a word can take without its design's `other_s`, where walks are timed and nothing else is random
    longest_s: float | None
    sites: tuple[SiteRecord, ...]
    outline: Outline
    assumptions: tuple[Message, ...] = ()  # of use
    obstacles: tuple[Message, ...] = ()  # to building its first trial's design
    exposure: BoardExposure | None = None  # if a board is recorded
    logic_key: str = ""  # under which the result of the site `rtl` is stored
    number: int = Field(0, exclude=True)  # its place in the sweep, which `--point` takes
    sha256: str = ""  # of the design, as its export gives it

    @classmethod
    def of(cls, point: Point, key: str) -> Self:
        scenario = point.scenario
        data, longest = scenario.data, min(scenario.run.inferences, scenario.inferences())
        is_measured = any(device.is_measured for device in scenario.devices)
        exposure = BoardExposure(key=f"{key} {point.values}", most_trials=scenario.run.trials) if is_measured else None
        combiners = [_combiner_record(combiner, scenario) for combiner in scenario.combiners]
        is_fitted = scenario.ensemble.is_trained or any(combiner.is_fitted for combiner in combiners)
        has_injection = scenario.logic is not None or any(fault.has_rate for fault in scenario.faults)
        is_retrained = has_injection and is_fitted and dependence.design_varies(scenario)
        wants_fit = bool(requirements_on_fit(scenario) or scenario.sites)
        return cls(
            key=key,
            exposure=exposure,
            values=point.values,
            trials=scenario.run.trials,
            parts=-(-longest // PART) if dependence.can_be_split(scenario) else 1,
            injects=wants_fit and any(isinstance(effect, Upset) for effect in scenario.effects),
            has_memory=scenario.memory is not None,
            injects_nodes=wants_fit and any(map(is_node_fault, scenario.effects)),
            fit_cases=FitCases.of(scenario, is_retrained),
            inferences=scenario.inferences(),
            paired_inferences=dependence.paired_inferences(scenario),
            nodes=scenario.size,
            persistence=_finite_or_none(dependence.queue_persistence(scenario)),
            duration_s=scenario.setting.duration_s,
            design_varies=dependence.design_varies(scenario),
            frozen_trial=scenario.run.freeze,
            on_training_rows=scenario.data.evaluate_on == "train",
            tolerance=scenario.run.tolerance,
            scrub_every_s=scenario.setting.scrub_every_s,
            is_paced=scenario.timing.is_paced,
            combiners=combiners,
            effects=_effect_records(scenario),
            devices=[_device_record(device, scenario) for device in scenario.devices],
            requirements=list(scenario.requirements),
            mission_s=scenario.run.mission_s,
            settles=dependence.settles(scenario),
            is_overloaded=scenario.timing.is_overloaded,
            deadline_s=scenario.timing.deadline_s,
            training_rows=_rows_left_out(scenario),
            subjects_per_row=data.hold_out.subjects_per_row,
            rows=RowsRecord.of(scenario),
            trains_model=scenario.ensemble.is_trained,
            losses_depend_on_rows=dependence.losses_depend_on_rows(scenario),
            is_weighted=scenario.run.is_weighted,
            can_be_weighted=weighting.obstacle(scenario.model_copy(update={"requirements": ()})) is None,
            keeps_curve=dependence.keeps_curve(scenario),
            counts_memory_copy=bool(scenario.setting.scrub_every_s),
            outline=outline(scenario),
            cautions=tuple(cautions(scenario)),
            assumptions=tuple(assumptions_of_use(scenario)),
            prices=scenario.prices,
            longest_s=_longest_s(scenario),
            gains_are_fitted=scenario.gains.is_fitted,
            sites=tuple(map(SiteRecord.of, scenario.sites)),
        )

    @property
    def labels(self) -> list[str]:
        return [combiner.label for combiner in self.combiners]

    @property
    def has_shared_medium(self) -> bool:
        """Whether the nodes' words add up in one channel, in place of each having its own link."""
        return bool(self.outline.get("medium"))

    @property
    def requires_fit(self) -> bool:
        return any(METRICS[requirement.metric].needs == "upsets" for requirement in self.requirements)

    @property
    def node_faults(self) -> list[str]:
        """The paths of the crashes and flips of sent words that have a rate."""
        return [path for path, effect in self.effects.items() if effect.in_fit == "row"]

    @property
    def injected_trainings(self) -> int:
        """Into how many trials' designs faults are injected."""
        return self.fit_cases.trainings if self.injects or self.injects_nodes or self.logic_key else 0

    @property
    def nodes_key(self) -> str:
        """Under which their injection is stored."""
        return f"{self.key}+nodes"

    @property
    def evaluates_on_learnt_rows(self) -> bool:
        """Whether the model was trained on the evaluation rows, where its margins are wider than on new ones."""
        return (self.on_training_rows and self.trains_model) or self.rows.learnt_share > _MOSTLY

    @property
    def is_one_of_many_designs(self) -> bool:
        """Whether another trial, or freezing another, would give another design."""
        return self.design_varies or self.frozen_trial is not None

    @property
    def trials_key(self) -> str:
        """The key under which its trials are stored."""
        return self.exposure.key if self.exposure else self.key

    @property
    def is_closed(self) -> bool:
        """Whether it has an exposure to which no trial may be added."""
        return self.exposure is not None and self.exposure.is_closed

    @property
    def boards(self) -> list[DeviceRecord]:
        """The recorded devices that are physical."""
        return [device for device in self.devices if device.recording and device.recording.is_measured]

    @property
    def recorded_nodes(self) -> set[int]:
        """The nodes on devices whose own outputs are scored."""
        return {node for device in self.devices if device.recording for node in device.nodes}

    @property
    def title(self) -> str:
        """The swept values in words, such as `SNR = -10 dB`; empty without a sweep."""
        return described(self.values)


def _rows_left_out(scenario: Scenario) -> int | None:
    data = scenario.data
    if scenario.run.freeze is not None:  # further trials bring no further rows
        return 0
    if data.is_synthetic:
        return None
    return 0 if data.test_file else data.facts.rows - data.evaluation_rows


def _finite_or_none(persistence: float) -> float | None:
    return persistence if persistence < math.inf else None  # JSON has no infinity


def _longest_s(scenario: Scenario) -> float | None:
    is_bounded = scenario.timing.clock_hz is not None and not (scenario.is_clocked or scenario.slowest_timing.is_random)
    return _finite_or_none(scenario.timing_of_longest_walks(0).longest_s(scenario.size)) if is_bounded else None


def _effect_records(scenario: Scenario) -> dict[str, EffectRecord]:
    setting, records = scenario.setting, {}
    for effect in scenario.effects:
        record = EffectRecord(
            counts=effect.injects, persistence=_finite_or_none(dependence.effect_persistence(effect, setting))
        )
        record.onset_s, record.end_s, record.drifts = effect.onset_s, effect.end_s, isinstance(effect, Drift)
        record.nodes = None if effect.nodes is None else effect.placed(scenario.size)
        record.in_fit = _role_in_fit(effect, setting)
        if isinstance(effect, Upset):
            record.strikes_per_bit = effect.rate_in_trials * setting.duration_s
        records[effect.path] = record
    for name, period in scenario.recorded_devices.items():
        records[f"devices.{name}"] = EffectRecord(counts="upsets, hangs and restarts met", persistence=period)
    if scenario.has_delays and scenario.timing.deadline_s is not None:
        records["deadline"] = EffectRecord(counts="late words", in_fit=None if scenario.is_clocked else "condition")
    return records


def _role_in_fit(effect: Effect, setting: HardwareSummary) -> Literal["row", "condition"] | None:
    if is_node_fault(effect):
        return "row"
    while_it_acts = effect.model_copy(update={"onset_s": 0, "end_s": None})
    return "condition" if is_condition(effect) and while_it_acts.is_stationary(setting) else None


def _device_record(device: Device, scenario: Scenario) -> DeviceRecord:
    nodes, address = device.placed(scenario.size), device.address
    record = DeviceRecord(
        label=device.name, kind=device.kind, provenance=device.provenance, address=address, nodes=nodes
    )
    if device.records:
        record.recording = RecordingRecord(
            read_back_every_s=scenario.recorded_devices[device.name] / scenario.timing.rate_hz,
            is_emulated=getattr(device, "emulated_beam", None) is not None,
            is_measured=device.is_measured,
            fluence_per_cm2=device.fluence_per_cm2,
            flux_per_cm2_s=device.flux_per_cm2_s,
            field_flux_per_cm2_h=device.field_flux_per_cm2_h,
        )
    return record


def _combiner_record(combiner: Combiner, scenario: Scenario) -> CombinerRecord:
    """If several combiners could be its non-robust twin, the one with most keys in common is taken."""
    twins, own = [other for other in scenario.combiners if other.kind == combiner.improves_on], dict(combiner)
    twin = max(twins, key=lambda other: sum(own.get(key) == value for key, value in other)).name if twins else None
    is_fitted = (
        isinstance(combiner, FittedCombiner)
        or combiner.uses_fades
        or scenario.gains.is_fitted
        or scenario.allocation.is_fitted
    )
    return CombinerRecord(
        label=combiner.name,
        kind=combiner.kind,
        twin=twin,
        persistence=combiner.persistence,
        is_linear=combiner.is_linear,
        is_fixed_by_default=scenario.in_fixed_point(combiner) and not combiner.fixed_point,
        may_decline=combiner.is_told_faults or combiner.is_plug_in,
        is_fitted=is_fitted,
    )
