import numpy as np
import pytest

from noisyvote_hw.channels.base import Channel
from noisyvote_hw.devices import samples
from noisyvote_hw.devices.protocol.messages import PROTECTIONS
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.formats.base import Format
from noisyvote_hw.memory.section import Memory
from noisyvote_hw.presets.preset import presets
from noisyvote_hw.programs.base import Operations
from noisyvote_hw.system.energy import Energy
from noisyvote_hw.timing.processor import Processor
from noisyvote_hw.timing.section import Timing
from support.devices import emulated

SECTIONS = {"memory": Memory, "timing": Timing, "energy": Energy, "processor": Processor}
FAMILIES = {"format": Format, "faults": Fault, "channels": Channel}

each_preset = pytest.mark.parametrize("preset", presets().values(), ids=list(presets()))


def leaves(value, path=()):
    """Each value by its path, in which a list's item goes by its kind."""
    if isinstance(value, list):
        value = {item["kind"]: item for item in value}
    if not isinstance(value, dict):
        return {".".join(path): value}
    return {where: leaf for key, item in value.items() for where, leaf in leaves(item, (*path, key)).items()}


def test_the_presets():
    assert [preset.name for preset in presets().values()] == ["cortex_m_sensor", "edge_processor", "ice40_hx8k"]


@each_preset
def test_every_number_has_a_source_and_every_source_a_number(preset):
    """Whatever starts with a digit counts, as YAML 1.1 reads 1e-6 as text."""
    numbers = {path: leaf for path, leaf in leaves(preset.values).items() if str(leaf)[0].isdigit()}
    assert set(numbers) == set(preset.sources)
    assert all(isinstance(number, int | float) for number in numbers.values())
    assert all(source.endswith(".") and "\n" not in source for source in preset.sources.values())


@each_preset
def test_the_sections_validate(preset):
    for key, given in preset.values.items():
        for item in given if isinstance(given, list) else [given]:
            (SECTIONS.get(key) or FAMILIES[key].kinds()[item["kind"]]).model_validate(item)


@each_preset
def test_a_node_keeps_up_with_the_default_rate(preset):
    cycles = Processor.model_validate(preset.values["processor"]).cycles(Operations(comparisons=6, additions=1), "none")
    assert 0 < Timing.model_validate(preset.values["timing"]).with_walks(np.array([cycles])).utilisation() < 0.1


def test_merging_into_a_preset_leaves_the_next_one_whole():
    presets()["ice40_hx8k"].values["memory"].clear()
    assert presets()["ice40_hx8k"].values["memory"]["bits"] == 16


def test_the_fpgas_cycles_and_capacity_are_the_rtls():
    processor, rng = Processor.model_validate(presets()["ice40_hx8k"].values["processor"]), np.random.default_rng(0)
    images = {node: samples.random_image(rng, code, 16, 5, 61) for node, code in enumerate(PROTECTIONS)}
    inputs, device = samples.random_inputs(rng, images[0], 50), emulated("verilator", clock_hz=1e9)
    with device.hosting(images, inputs) as host:
        for node, ticks in host.compute_ticks().items():
            image = images[node]
            assert np.ptp(ticks) > 0
            np.testing.assert_array_equal(ticks, processor.cycles(image.program.operations(inputs), image.protection))
    assert processor.capacity[:3] == device.capacity[:3]


@pytest.mark.parametrize("kind", ["qemu", "verilator"])
def test_an_emulator_holds_what_check_takes_it_to(kind):
    with (device := emulated(kind)).connected() as client:
        limits = client.limits
        assert device.capacity == (
            limits.words,
            client.most_features(limits.value_bits),
            limits.value_bits,
            limits.nodes,
        )
