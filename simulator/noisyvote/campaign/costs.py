"""Rough costs on one core, in seconds.

They are a first guess at whether workers are worth starting, and they weigh units of work against each other. A run
corrects their scale by the clock.
"""

from noisyvote.reliability.plan import Plan
from noisyvote.scenario.model import Scenario
from noisyvote_hw.faults.crash import Crash
from noisyvote_hw.faults.upset import Upset

_UNIT_S, _FITTED_NODE_S = 2e-3, 1e-4
_WORD_S, _STAGE_WORD_S, _PLUG_IN_WORD_S, _QUEUED_WORD_S = 4e-10, 3e-10, 1e-8, 2e-8
_SLOW_WORD_S = {"erasure": 1e-9, "burst": 2e-9, "fading": 2e-9, "median": 4e-9, "trimmed_mean": 4e-9, "guarded": 7e-9}
_CRASH_S, _SCRUB_S = 2e-5, 5e-5
_DEVICE_START_S, _DEVICE_WORD_S, _VERILATOR_WORD_S = 0.1, 1.5e-4, 2e-6
_INJECTED_NODE_S = 0.1
_STUMP_S, _STUMP_CELL_S = 5e-5, 6e-9
_TREE_S, _TREE_CELL_S = 1e-3, 1e-7


def unit_cost_s(scenario: Scenario, plan: Plan) -> float:
    """Of one part of one trial, without training."""
    fitting_s = _UNIT_S + _FITTED_NODE_S * plan.nodes * len(plan.combiners)
    runs = 1 + len(scenario.faults) * plan.paired_inferences / plan.inferences
    run_s = plan.inferences * plan.nodes * _word_s(scenario) + _events_s(scenario)
    paced_s = plan.inferences / scenario.timing.rate_hz if plan.is_paced else 0
    return fitting_s + max(runs * run_s / plan.parts + _devices_s(plan), paced_s)


def injection_cost_s(plan: Plan) -> float:
    return _INJECTED_NODE_S * plan.nodes


def training_cost_s(scenario: Scenario) -> float:
    rows, features, _ = scenario.data.facts
    is_stump = scenario.ensemble.kind == "real_adaboost"
    member_s, cell_s = (_STUMP_S, _STUMP_CELL_S) if is_stump else (_TREE_S, _TREE_CELL_S)
    return getattr(scenario.ensemble, "size", 0) * (member_s + cell_s * rows * features)


def _word_s(scenario: Scenario) -> float:
    stages = (*scenario.effects, *scenario.combiners)
    staged_s = sum(_PLUG_IN_WORD_S if one.is_plug_in else _SLOW_WORD_S.get(one.kind, _STAGE_WORD_S) for one in stages)
    return _WORD_S + staged_s + _QUEUED_WORD_S * scenario.has_delays


def _events_s(scenario: Scenario) -> float:
    """Of the changes of state in one run of a trial."""
    setting, cost_s = scenario.setting, 0.0
    for fault in scenario.effects:
        node_time_s = len(fault.placed(setting.size)) * setting.duration_s
        if isinstance(fault, Crash) and fault.mean_up_s and fault.mean_down_s:
            cost_s += _CRASH_S * node_time_s / (fault.mean_up_s + fault.mean_down_s)
        elif isinstance(fault, Upset) and setting.scrub_every_s:  # only a scrub that follows an upset costs anything
            cost_s += _SCRUB_S * node_time_s / max(setting.scrub_every_s, _upset_every_s(fault))
    return cost_s


def _upset_every_s(upset: Upset) -> float:
    """In a node of a thousand bits, as the images are not made yet."""
    return 1 / (1000 * upset.field_rate_per_bit_s * upset.acceleration)


def _devices_s(plan: Plan) -> float:
    word_s = sum(
        len(device.nodes) * (_VERILATOR_WORD_S if device.kind == "verilator" else _DEVICE_WORD_S)
        for device in plan.devices
    )
    return len(plan.devices) * _DEVICE_START_S + plan.inferences * word_s
