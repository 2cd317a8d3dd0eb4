"""The statistical dependence between a trial's inferences, which decides intervals, paired runs and work splitting."""

import math

import numpy as np

from noisyvote.scenario.schema.links import plans_from_pilot
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.channels.digital.channel import Digital
from noisyvote_hw.faults.base import Fault, StateFault
from noisyvote_hw.faults.upset import Upset
from noisyvote_hw.signal import Effect, HardwareSummary

_DEFAULT_PAIRED_INFERENCES = 250_000


def queue_persistence(scenario: Scenario) -> float:
    """The correlation time of the nodes' queues, in inferences; 0 if no inference ever waits."""
    if scenario.is_clocked and scenario.timing.arrivals == "poisson":
        return math.inf  # there is a queue, whose load only the device knows
    return scenario.slowest_timing.persistence()


def effect_persistence(effect: Effect, setting: HardwareSummary) -> float:
    """An effect's correlation time in inferences.

    It is infinite for an effect that changes over a mission, because all of a trial's inferences share one starting
    age.
    """
    return math.inf if setting.mission_s and not effect.is_stationary(setting) else effect.persistence(setting)


def persistence(scenario: Scenario) -> float:
    """The longest correlation time of any part of the hardware, in inferences; 0 if all draws are independent."""
    setting = scenario.setting
    return max([queue_persistence(scenario), *(effect_persistence(effect, setting) for effect in scenario.effects)])


def settles(scenario: Scenario) -> bool:
    """Whether the faults and channels are in a steady state, so that their figures hold for any length of service."""
    setting = scenario.setting
    return all(effect.is_stationary(setting) for effect in scenario.effects)


def losses_depend_on_rows(scenario: Scenario) -> bool:
    """Whether the input row can decide if a word is lost.

    It can through a range, an error flag, a float that overflows, a compute time that misses the deadline, or a
    plug-in.
    """
    kinds = (*scenario.effects, *scenario.combiners)
    has_floats = scenario.format is not None and not scenario.format.codec(np.zeros((1, 1))).weighs_bits
    is_timed_by_row = scenario.is_clocked or scenario.walks_can_be_late
    can_flag = bool(scenario.recorded_devices) or any(isinstance(kind, Upset) for kind in kinds)
    has_plug_in = any(kind.is_plug_in for kind in kinds)
    return bool(scenario.data.ranges) or has_floats or is_timed_by_row or can_flag or has_plug_in


def is_stationary(scenario: Scenario) -> bool:
    """Return whether the hardware's statistics are the same at the start of a trial as later in it."""
    return scenario.slowest_timing.persistence() < math.inf and not scenario.is_clocked and settles(scenario)


def has_pilot(scenario: Scenario) -> bool:
    """Return whether the allocation or a combiner is fitted to a pilot run, which lasts as long as a trial."""
    return plans_from_pilot(scenario) or any(combiner.needs_pilot for combiner in scenario.combiners)


def model_varies(scenario: Scenario) -> bool:
    """Return whether trials differ in their rows or their model."""
    return scenario.run.freeze is None and (scenario.data.varies or scenario.ensemble.is_random)


def design_varies(scenario: Scenario) -> bool:
    """Return whether trials differ in their rows, their model or their fitted weights."""
    return model_varies(scenario) or (scenario.run.freeze is None and has_pilot(scenario))


def bracketed_fault(scenario: Scenario) -> Fault | None:
    """The fault at whose two extremes each trial is run again, so that a verdict can bound the ages between them.

    That needs it to be the only such fault, and the links to keep a straight line straight.
    """
    setting = scenario.setting
    found = [fault for fault in scenario.faults if not fault.is_inert and fault.at_its_extremes(setting)]
    bends_words = any(isinstance(effect, Digital) or effect.is_plug_in for effect in scenario.effects)
    if len(found) != 1 or bends_words or scenario.recorded_devices or not scenario.requirements:
        return None
    return found[0]


def can_be_split(scenario: Scenario) -> bool:
    """Return whether a segment of a trial can be simulated without the inferences before it."""
    remembers = any(combiner.persistence for combiner in scenario.combiners)
    has_state = any(isinstance(effect, StateFault) or effect.is_plug_in for effect in scenario.effects)
    is_live = bool(scenario.devices) or scenario.timing.is_paced
    return persistence(scenario) == 0 and is_stationary(scenario) and not (remembers or has_state or is_live)


def keeps_curve(scenario: Scenario) -> bool:
    """Return whether to store the predictions and rows of a regression on one feature, for a plot.

    Rows of the user's own table are stored only if `run.show_rows` asks for it.
    """
    data = scenario.data
    may_show = data.name is not None or scenario.run.show_rows
    return may_show and data.problem == "regression" and data.has_one_number


def requires_outcomes(scenario: Scenario) -> bool:
    """Return whether fault outcomes are wanted, which only paired runs can measure.

    A recorded device always has them, so that a requirement that is added later does not repeat its exposure.
    """
    is_required = any(METRICS[requirement.metric].needs == "faults" for requirement in scenario.requirements)
    return is_required or bool(scenario.recorded_devices)


def paired_inferences(scenario: Scenario, rows: int | None = None) -> int:
    """Return how many inferences of each trial are rerun with effects left out, in whole passes over the rows."""
    rows = rows or scenario.data.evaluation_rows
    wanted = scenario.run.paired_inferences
    if wanted is None:
        needs_all = scenario.run.is_weighted or not is_stationary(scenario) or requires_outcomes(scenario)
        scrub_period = math.ceil((scenario.setting.scrub_every_s or 0) * scenario.timing.rate_hz)
        wanted = scenario.run.inferences if needs_all else max(_DEFAULT_PAIRED_INFERENCES, scrub_period)
    return min(-(-wanted // rows) * rows, scenario.inferences(rows))
