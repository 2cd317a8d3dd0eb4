"""What the links of a scenario ask of its planners: the pilots that they need, and what they cannot allow for."""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np

from noisyvote.combiners import FittedCombiner
from noisyvote.scenario.schema.allocating import allocates
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.wording import Message
from noisyvote_hw.channels.awgn import Awgn
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.channels.digital.channel import Digital
from noisyvote_hw.channels.fading import Fading
from noisyvote_hw.channels.impulsive import Impulsive
from noisyvote_hw.channels.path_loss import PathLoss
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.formats.floating import Floating
from noisyvote_hw.signal import WordDistribution


def has_planner(scenario: Scenario) -> bool:
    """Whether gains, links or bits are chosen to suit the links."""
    return scenario.gains.reads_links or scenario.allocation.is_fitted


def plans_from_pilot(scenario: Scenario) -> bool:
    """Whether the planners are given the words and losses of a pilot run with the faults on."""
    return has_planner(scenario) and scenario.gains.needs_pilot


def channels_to_measure(scenario: Scenario) -> list[Channel]:
    """The plug-in channels, if a planner or a combiner will read what they do."""
    fitted = [combiner for combiner in scenario.combiners if isinstance(combiner, FittedCombiner)]
    is_read = has_planner(scenario) or not all(combiner.needs_pilot and combiner.is_linear for combiner in fitted)
    is_read |= any(combiner.uses_fades for combiner in scenario.combiners)
    return [channel for channel in scenario.channels if is_read and channel.needs_measuring]


def needs_whole_curves(scenario: Scenario) -> bool:
    """Whether a plug-in channel must be measured at other levels than the usual gain."""
    return allocates(scenario) or any(isinstance(channel, Fading) for channel in scenario.channels)


def has_slow_plans(scenario: Scenario) -> bool:
    """Whether fitting the gains once takes a search: over digital or plug-in links, or where words are lost."""
    is_gaussian = all(
        channel.is_inert or isinstance(channel, Awgn | Impulsive | PathLoss) for channel in scenario.channels
    )
    return scenario.gains.is_fitted and scenario.gains.deaths is None and not is_gaussian


def _beside_digital(scenario: Scenario) -> Iterator[tuple[Digital, Channel]]:
    """Each digital channel, with each channel that shares a link with it."""
    active = [channel for channel in scenario.channels if not channel.is_inert]
    for digital, other in product(active, repeat=2):
        if isinstance(digital, Digital) and set(digital.placed(scenario.size)) & set(other.placed(scenario.size)):
            yield digital, other


def _check_estimates(scenario: Scenario) -> None:
    for fading, other in permutations(scenario.channels, 2):
        is_shared = set(fading.placed(scenario.size)) & set(other.placed(scenario.size))
        if isinstance(fading, Fading) and np.any(fading.estimation_error) and is_shared:
            place = "channels", fading.name, "estimation_error"
            if isinstance(other, Fading):
                raise InputError(
                    f"is for a link with one fade, and {other.name} adds another; part their nodes", *place
                )
            if isinstance(other, Digital) and other.modulation == "qam16":
                raise InputError("is modelled for symbols of equal energy, which 16-QAM has not; use qpsk", *place)


def shared_estimate(scenario: Scenario) -> Fading | None:
    """A fade whose error of estimation is shared by several bits or words of one inference, if there is one."""
    if scenario.data.task_type.words > 1:
        sharing = list(scenario.channels)
    else:
        is_one_bit = scenario.format is not None and scenario.format.kind == "sign"
        sharing = [other for digital, other in _beside_digital(scenario) if not is_one_bit or digital.code != "none"]
    return next((own for own in sharing if isinstance(own, Fading) and np.any(own.estimation_error)), None)


def check(scenario: Scenario) -> None:
    _check_estimates(scenario)
    if getattr(scenario.gains, "max_power", None) and any(isinstance(own, Digital) for own in scenario.channels):
        raise InputError(
            "limits analog links; a digital link's power is its squared gain, so use max_gain", "gains", "max_power"
        )
    for digital, other in _beside_digital(scenario):
        if isinstance(other, Fading) and not other.equalise:
            cause = f"{digital.name} detects coherently, and so always divides out the fade"
            raise InputError(
                f"{cause}; remove this key, or give the two their own nodes", "channels", other.name, "equalise"
            )


def cautions(scenario: Scenario) -> Iterator[Message]:
    """Warnings about the links, and about what the planners cannot allow for."""
    for digital, other in _beside_digital(scenario):
        if other.adds_noise:
            yield Message.of("scenario.noise_after_decoding", channel=other.name, digital=digital.name)
    is_digital = any(isinstance(channel, Digital) for channel in scenario.channels)
    if is_digital and getattr(scenario.gains, "constraint", None) == "power":
        yield Message.of("scenario.power_constraint_on_digital_link")
    energy = scenario.energy
    prices_bits = energy is not None and energy.link_j_per_bit > 0 and energy.symbol_s is None
    if prices_bits and allocates(scenario) and not is_digital and any(own.adds_noise for own in scenario.channels):
        yield Message.of("scenario.analog_link_priced_by_bit")
    if has_planner(scenario) and is_digital and (fading := shared_estimate(scenario)):
        yield Message.of("allocation.shared_estimate", channel=fading.name)
    if has_planner(scenario):
        yield from _planning_limits(scenario)


def _planning_limits(scenario: Scenario) -> Iterator[Message]:
    setting = scenario.setting
    deaths = sum(map(_worst_deaths, scenario.faults))
    if deaths > (scenario.gains.deaths or 0):
        yield Message.of("allocation.ignores_deaths", deaths=deaths)
    if not scenario.gains.needs_pilot:
        faults = [fault.name for fault in scenario.faults if not (fault.is_inert or _worst_deaths(fault))]
        if faults:
            yield Message.of("allocation.ignores_faults", faults=faults)
    for channel in (channel for channel in scenario.channels if not channel.is_inert):
        if channel.needs_measuring:
            yield Message.of("allocation.measured_channel", channel=channel.name)
        if 0 < channel.active_share(setting.span_s) < 1:
            yield Message.of("allocation.timed_channel", channel=channel.name)
        if isinstance(channel, Digital) and isinstance(scenario.format, Floating):
            yield Message.of("allocation.bit_errors_in_floats", channel=channel.name)
    late = WordDistribution.certain(np.zeros((setting.size, 1)))
    scenario.timing.describe(late, np.arange(setting.size))
    if late.erasures_intractable or (scenario.is_clocked and scenario.timing.deadline_s is not None):
        yield Message.of("allocation.ignores_late_words")


def _worst_deaths(fault: Fault) -> int:
    """How many nodes the fault takes as the worst to lose. No pilot run meets those deaths."""
    return getattr(fault, "worst", None) or 0
