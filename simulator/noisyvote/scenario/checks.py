"""Refusing sections that are each valid, but do not fit together."""

from noisyvote.combiners.guarded import Guarded
from noisyvote.scenario.metrics import METRICS, Needs
from noisyvote.scenario.model import Scenario
from noisyvote.scenario.requirement import Requirement
from noisyvote_hw.errors import InputError, suggest, under
from noisyvote_hw.faults.upset import Upset


def check(scenario: Scenario) -> None:
    with under("ensemble"):
        scenario.ensemble.check(scenario.data)
    size, setting = scenario.size, scenario.setting
    with under("allocation"):
        scenario.allocation.check(size, scenario.format)
    for effect in (*scenario.faults, *scenario.channels):
        with under(effect.family(), effect.name):
            effect.check(setting)
    if scenario.memory and not setting.has_trees:
        raise InputError("recorded outputs have no model to hold in memory; remove this section", "memory")
    with under("gains"):
        scenario.gains.check(size)
    with under("timing"):
        scenario.timing.check(size, scenario.inferences())
    _check_devices(scenario)
    if not scenario.combiners:
        raise InputError("needs at least one combiner, such as native", "combiners")
    for combiner in scenario.combiners:
        with under("combiners", combiner.name):
            combiner.check(scenario.data.problem, size)
    for at, requirement in enumerate(scenario.requirements):
        with under("requirements", at):
            _check_requirement(requirement, scenario)


def _check_devices(scenario: Scenario) -> None:
    hosts: dict[int, str] = {}
    for device in scenario.devices:
        with under("devices", device.name):
            if not scenario.ensemble.has_trees:
                raise InputError("recorded outputs have no model for a device to run; use an ensemble of trees")
            if scenario.memory is None:
                raise InputError("a device runs a memory image; add a memory section, such as memory: {bits: 16}")
            for node in device.placed(scenario.size):
                if hosts.setdefault(node, device.name) != device.name:
                    raise InputError(f"node {node} is on '{hosts[node]}' already; give each device its own", "nodes")


def _check_requirement(requirement: Requirement, scenario: Scenario) -> None:
    labels = [combiner.name for combiner in scenario.combiners]
    if requirement.combiner not in (None, *labels):
        raise InputError(
            f"there is no combiner '{requirement.combiner}'; {suggest(requirement.combiner, labels)}", "combiner"
        )
    judged = [combiner for combiner in scenario.combiners if requirement.combiner in (None, combiner.name)]
    met: dict[Needs, tuple[bool, str]] = {
        "classification": (scenario.data.problem == "classification", "a classification task; use mse or mae"),
        "regression": (scenario.data.problem == "regression", "a regression task; use error or mismatch"),
        "faults": (scenario.run.paired_inferences != 0, "paired runs; remove run.paired_inferences"),
        "guard": (any(isinstance(combiner, Guarded) for combiner in judged), "a guarded combiner; name one"),
        "delays": (scenario.has_delays, "delays; give timing.compute or timing.link"),
        "energy": (scenario.energy is not None, "costs; add an energy section"),
        "upsets": (
            any(isinstance(one, Upset) for one in scenario.effects),
            "an upset rate above 0; add an upset fault",
        ),
    }
    has_it, what = met.get(METRICS[requirement.metric].needs, (True, ""))
    if not has_it:
        raise InputError(f"{requirement.metric} needs {what}", "metric")
