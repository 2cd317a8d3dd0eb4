"""What is known of an injection into the logic before anything is built: its parts."""

from noisyvote_hw.netlist.simulator import FAULTS_AT_ONCE
from noisyvote_hw.sites.rtl import Rtl


def parts_of(site: Rtl) -> list[int]:
    """The numbers of the parts. Each is one batch of the sample, so more injections only add parts."""
    return list(range(-(-site.injections // FAULTS_AT_ONCE)))
