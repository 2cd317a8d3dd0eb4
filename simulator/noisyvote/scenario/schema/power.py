"""When the power that is sent can be measured, priced and saved, and what is refused where it cannot.

A node sends its word h as the amplitude gh, and so the power g²h². A node on a digital link counts as g². The metric
`power` is measured on the evaluation rows, where a dead node sends none and a faulty one what it really sends. Budgets
and the ranking of designs use the power on the training rows.

- `power` and `channel_uses` need a channel or `energy.symbol_s`.
- From one trial they are exact for its design and rows, if every fault is always present. Where chance moves them, as
  with crashes that come and go or fades over the air, an interval takes several trials. That of `power` allows for
  faults that the trials met too rarely, and over the air it then has no upper limit if they can change a word.
- `energy_j` cannot be required under `symbol_s`, as a fault or a new row can raise it without limit.
- Importance sampling with faults gives neither metric, and refuses `symbol_s`.
- `gains.centre` is refused with plug-in channels, with fades that are not equalised, and by an export.
"""

from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.channels.digital.channel import Digital
from noisyvote_hw.channels.fading import Fading
from noisyvote_hw.errors import InputError


def _weights_faults(scenario: Scenario) -> bool:
    """Whether importance sampling makes faults more common than they are, and with them the words that they send."""
    return scenario.run.is_weighted and not all(fault.is_inert for fault in scenario.faults)


def measures_power(scenario: Scenario) -> bool:
    """Whether a run has the metrics `power` and `channel_uses`."""
    is_wanted = bool(scenario.channels or (scenario.energy and scenario.energy.symbol_s))
    return is_wanted and not _weights_faults(scenario)


def _needing_whole_words(scenario: Scenario) -> Channel | None:
    """A channel that is modelled only for words which are sent with their means."""
    for channel in scenario.channels:
        if channel.is_plug_in or (isinstance(channel, Fading) and not channel.equalise):
            return channel
    return None


def could_centre(scenario: Scenario) -> bool:
    """Whether the power is limited, and `gains.centre` is allowed but not asked for."""
    gains = scenario.gains
    is_limited = getattr(gains, "constraint", None) == "power" or getattr(gains, "max_power", None) is not None
    return is_limited and not gains.centre and _needing_whole_words(scenario) is None


def check(scenario: Scenario) -> None:
    """Raise InputError where a figure for the power or the energy would be wrong."""
    if scenario.gains.centre and (channel := _needing_whole_words(scenario)):
        cause = f"is not modelled with a plug-in channel or a fade that is not equalised, as {channel.name} is"
        raise InputError(f"{cause}; remove one or the other", "gains", "centre")
    energy = scenario.energy
    if energy is None or energy.symbol_s is None:
        return
    place = "energy", "symbol_s"
    if _weights_faults(scenario):
        cause = "importance sampling does not weight the power that faulty nodes send"
        raise InputError(f"{cause}; remove this key, or say `run.sampling: plain`", *place)
    if not energy.link_j_per_bit and any(isinstance(channel, Digital) for channel in scenario.channels):
        raise InputError("prices analog links, and would leave the digital ones free; give link_j_per_bit", *place)
    for at, requirement in enumerate(scenario.requirements):
        if requirement.metric == "energy_j":
            cause = "with energy.symbol_s a fault or a new row can raise energy_j without limit, so it gets no verdict"
            raise InputError(f"{cause}; remove one or the other", "requirements", at, "metric")
