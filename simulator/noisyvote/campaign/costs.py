"""Rough costs on one core, in seconds.

They are a first guess at whether workers are worth starting, and they weigh units of work against each other. A run
corrects their scale by the clock.
"""

from noisyvote.reliability.plan import Plan
from noisyvote.scenario.model import Scenario
from noisyvote_hw.faults.base import StateFault

_UNIT_S, _FITTED_NODE_S = 2e-3, 8e-5
_WORD_S = {"": 3e-10, "fading": 4e-9, "impulsive": 2e-9, "median": 4e-9, "trimmed_mean": 4e-9, "guarded": 8e-9}
_PLUG_IN_WORD_S, _QUEUED_WORD_S = 1e-8, 8e-9
_EVENT_S = 3e-5
_DEVICE_START_S, _DEVICE_INFERENCE_S = 0.2, 2e-4
_INJECTED_NODE_S = 0.1
_TREE_S, _TREE_CELL_S = 3e-4, 3e-8


def unit_cost_s(scenario: Scenario, plan: Plan) -> float:
    """Of one part of one trial, without training."""
    runs = 1 + len(scenario.faults) * plan.paired_inferences / plan.inferences
    simulating_s = runs * (plan.inferences * plan.nodes * _word_s(scenario) + _events(scenario, plan) * _EVENT_S)
    devices_s = len(plan.devices) * (_DEVICE_START_S + _DEVICE_INFERENCE_S * plan.inferences)
    paced_s = plan.inferences / scenario.timing.rate_hz if plan.is_paced else 0
    fitting_s = _FITTED_NODE_S * plan.nodes * len(plan.combiners)
    return _UNIT_S + fitting_s + max(simulating_s / plan.parts + devices_s, paced_s)


def injection_cost_s(plan: Plan) -> float:
    return _INJECTED_NODE_S * plan.nodes


def training_cost_s(scenario: Scenario) -> float:
    rows, features, _ = scenario.data.facts
    return getattr(scenario.ensemble, "size", 0) * (_TREE_S + _TREE_CELL_S * rows * features)


def _word_s(scenario: Scenario) -> float:
    stages = (*scenario.effects, *scenario.combiners)
    staged_s = sum(_PLUG_IN_WORD_S if one.is_plug_in else _WORD_S.get(one.kind, _WORD_S[""]) for one in stages)
    return staged_s + _QUEUED_WORD_S * scenario.has_delays


def _events(scenario: Scenario, plan: Plan) -> float:
    """Changes of state in a trial, taking one for each node each time that a fault's persistence runs out."""
    setting = scenario.setting
    faults = [effect for effect in scenario.effects if isinstance(effect, StateFault)]
    return sum(len(one.placed(plan.nodes)) * plan.inferences / max(one.persistence(setting), 1) for one in faults)
