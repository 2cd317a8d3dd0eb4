"""What is known of an injection into the logic before anything is built: its parts."""

from itertools import chain

from noisyvote_hw.netlist.simulator import FAULTS_AT_ONCE, Target
from noisyvote_hw.sites.rtl import Rtl

_LUT_PERCENT = 70  # of the injections. Registers and RAM share the rest: they have few bits, but many that matter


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
