"""The generator draws every kind that the product has."""

from typing import get_args

import pytest

from audit.generator.designs import draw
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.scenario.schema.run import RunSettings
from noisyvote.tasks import TASKS
from noisyvote_hw.base.kinds import Kind
from noisyvote_hw.memory.protection import Protection

# All that the audit leaves out, and why.
EXEMPT = {
    "A device needs an emulator or a board, and is held to the software node bit for bit": [
        "devices:qemu",
        "devices:serial",
        "devices:verilator",
    ],
    "Its truth needs a second simulator of the netlist, and one design takes minutes": ["sites:rtl"],
    "A percentile of a few types of row jumps, so no limit is 5% below it": [
        "metric:abs_error_p99",
        "metric:abs_error_p999",
    ],
    "The oracle has no queue, and counts neither time nor energy": [
        "metric:latency_p50_s",
        "metric:latency_p99_s",
        "metric:latency_p999_s",
        "metric:energy_j",
    ],
    "The guard's own figures follow from its memory, which the manual does not define exactly": [
        "metric:caught",
        "metric:false_alarms",
        "metric:detection_delay",
        "metric:faults_missed",
    ],
}


def _families(base):
    """Every subclass that heads a family of kinds."""
    for subclass in base.__subclasses__():
        yield from [subclass] if "package" in vars(subclass) else _families(subclass)


def _traits_of_the_product():
    choices = {
        family.family(): family.kinds() for family in _families(Kind) if family.__module__.startswith("noisyvote")
    }
    choices |= {
        "metric": [name for name, metric in METRICS.items() if metric.can_be_required],
        "task": [*TASKS, "many_classes"],
        "protection": get_args(Protection),
        "sampler": get_args(RunSettings.model_fields["sampling"].annotation),
        "over": get_args(Requirement.model_fields["over"].annotation),
    }
    return {f"{family}:{name}" for family, names in choices.items() for name in names}


@pytest.fixture(scope="module")
def designs():
    return [draw(seed) for seed in range(600)]


def test_every_kind_is_drawn_or_exempt(designs):
    drawn = {trait for design in designs for trait in design.traits}
    assert _traits_of_the_product() - drawn == {trait for traits in EXEMPT.values() for trait in traits}


def test_faults_rows_and_limits_come_in_every_manner(designs):
    crashes = [keys for design in designs for keys in design.scenario["faults"] if keys["kind"] == "crash"]
    manners = {tuple(key for key in ("worst", "mean_up_s", "mean_down_s") if key in keys) for keys in crashes}
    assert manners == {(), ("worst",), ("mean_up_s",), ("mean_up_s", "mean_down_s")}
    drawn = {trait for design in designs for trait in design.traits}
    keys = "together", "diagnostic_coverage", "onset_s", "end_s", "group", "test_file"
    assert drawn >= {"limit:at_least", "limit:at_most", *(f"key:{key}" for key in keys)}


def test_networks_come_in_every_manner(designs):
    drawn = {trait for design in designs if design.has_networks for trait in design.traits}
    tasks = "task:regression", "task:classification", "task:many_classes"
    assert drawn >= {"models:network", "models:imported", "protection:by_field", "metric:fit_silent", *tasks}


def test_a_seed_always_gives_the_same_design(designs):
    for seed in range(20):
        again = draw(seed)
        assert str(again.scenario) == str(designs[seed].scenario)
        assert again.types.tolist() == designs[seed].types.tolist()
