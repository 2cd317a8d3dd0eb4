"""What `over_the_air` asks of a scenario, beyond what any shared medium does."""

from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.channels.air.channel import OverTheAir
from noisyvote_hw.channels.fading import Fading
from noisyvote_hw.channels.path_loss import PathLoss
from noisyvote_hw.errors import InputError


def check(scenario: Scenario) -> None:
    """Raise InputError for the first part of the scenario that summation over the air does not model."""
    if not any(isinstance(channel, OverTheAir) for channel in scenario.channels):
        return
    for channel in scenario.channels:
        place = "channels", channel.name
        if isinstance(channel, Fading):
            if not channel.equalise or channel.outage_db is not None or channel.is_timed:
                cause = "under over_the_air the nodes always know their fades, and the policy decides which stay silent"
                raise InputError(f"{cause}; remove equalise, outage_db, onset_s and end_s", *place)
        elif not (channel.is_inert or isinstance(channel, OverTheAir | PathLoss)):
            cause = f"{channel.kind} acts on a link of its own, and over_the_air leaves a node none"
            raise InputError(f"{cause}; only path_loss and fading go with it", *place)
    for combiner in scenario.combiners:
        if combiner.kind != "native":
            cause = f"over_the_air gives one sum, the result itself, and leaves {combiner.kind} nothing to combine"
            raise InputError(f"{cause}; use native", "combiners", combiner.name)
    for at, requirement in enumerate(scenario.requirements):
        if requirement.metric in ("availability", "unanswered"):
            cause = f"over_the_air answers even when every node is dead, so {requirement.metric} says nothing of them"
            raise InputError(f"{cause}; limit the error instead", "requirements", at, "metric")
    if scenario.energy and scenario.energy.link_j_per_bit and scenario.energy.symbol_s is None:
        raise InputError("is needed, as over_the_air sends amplitudes and no bits", "energy", "symbol_s")
