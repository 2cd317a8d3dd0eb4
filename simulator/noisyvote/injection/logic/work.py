"""What is known of an injection into the logic before anything is built: its parts, and what they cost."""

from itertools import chain

from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.devices.toolchain.hardening import COPIES
from noisyvote_hw.netlist.simulator import FAULTS_AT_ONCE, Target
from noisyvote_hw.sites.rtl import Rtl

_LUT_PERCENT = 70  # of the injections. Registers and RAM share the rest: they have few bits, but many that matter
_CLOCK_S = 9e-6
_SLOWEST_LANE = 1.3  # of a batch, in the time of the one without a fault
_FRAME_CLOCKS, _IMAGE_CLOCKS, _READ_CLOCKS, _LOADING_CLOCKS = 25, 13, 4, 16


def sample_sizes(site: Rtl) -> dict[Target, int]:
    """How many of the injections go to each kind of bit."""
    luts = site.injections * _LUT_PERCENT // 100
    rest = site.injections - luts
    return {Target.LUT: luts, Target.REGISTER: rest - rest // 2, Target.RAM: rest // 2}


def parts_of(site: Rtl) -> list[int]:
    """The numbers of the parts. Each is one batch of one kind, and more injections only add parts."""
    batches = {target: -(-size // FAULTS_AT_ONCE) for target, size in sample_sizes(site).items()}
    return sorted(chain(*(range(target, count * len(Target), len(Target)) for target, count in batches.items())))


def batch_of(part: int) -> tuple[Target, int]:
    """The kind of bit that a part injects into, and which batch of that kind it is."""
    index, target = divmod(part, len(Target))
    return Target(target), index


def part_cost_s(scenario: Scenario, site: Rtl) -> float:
    """Estimate the CPU time of one part."""
    blocks, words, path = scenario.ensemble.usual_size(scenario.data)
    images, rows = scenario.size * scenario.data.task_type.words, min(site.rows, scenario.data.evaluation_rows)
    row = _FRAME_CLOCKS + 2 * scenario.data.facts.features + images * _IMAGE_CLOCKS + blocks * path * _READ_CLOCKS
    passes = 2 if scenario.setting.scrub_every_s else 2 - _LUT_PERCENT / 100
    clocks = passes * (rows * row + blocks * words * _LOADING_CLOCKS)
    return clocks * _SLOWEST_LANE * _CLOCK_S * COPIES[site.hardening]
