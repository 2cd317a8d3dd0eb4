"""What importance sampling asks of a scenario: the parts that it does not support, and the length of its run."""

from noisyvote.scenario.schema.dependence import design_varies, has_pilot, is_stationary
from noisyvote.scenario.schema.links import shared_estimate
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.channels.digital.channel import Digital
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.upset import Upset

_PLAIN = "remove it, or say `run.sampling: plain`"
_DIGITAL_WORDS = 3_600_000  # in a lone trial, as far as its inferences stay within these limits
_FEWEST, _MOST = 100_000, 500_000
_PER_DESIGN = 8000  # inferences in each of many trials


def with_default_length(scenario: Scenario) -> Scenario:
    """The scenario with a shorter run, if it weights digital links and leaves the run's length open.

    Such words are the slowest to draw, and each trial has a pilot of its own. So trials that could only repeat one
    another become one. Where the hardware changes with time, the length is part of the question, and stays.
    """
    run = scenario.run
    is_open = not run.model_fields_set & {"trials", "inferences"} and run.precision is None
    is_digital = any(isinstance(channel, Digital) for channel in scenario.channels)
    if not (run.is_weighted and is_open and is_digital and is_stationary(scenario)):
        return scenario
    if design_varies(scenario) or has_pilot(scenario):  # a frozen design keeps the length of its pilot
        length = {"inferences": _PER_DESIGN}
    else:
        words = scenario.size * scenario.data.task_type.words
        length = {"trials": 1, "inferences": min(max(_DIGITAL_WORDS // words, _FEWEST), _MOST)}
    return scenario.model_copy(update={"run": run.model_copy(update=length)})


def obstacle(scenario: Scenario) -> InputError | None:
    """The error to raise for the first part of the scenario that importance sampling cannot handle, or None."""
    struck: set[int] = set()
    for effect in scenario.effects:
        place = effect.family(), effect.name
        if not effect.can_be_weighted:
            return InputError(f"importance sampling cannot weight the random draws of {effect.kind}; {_PLAIN}", *place)
        if isinstance(effect, Upset):
            if struck & set(effect.placed(scenario.size)):
                return InputError("importance sampling takes one upset fault on a node; merge the two", *place)
            struck |= set(effect.placed(scenario.size))
    if fading := shared_estimate(scenario):
        cause = "importance sampling cannot weight an estimation_error that several bits or words share"
        return InputError(f"{cause}; {_PLAIN}", "channels", fading.name, "estimation_error")
    for combiner in scenario.combiners:
        if combiner.persistence:
            cause = f"importance sampling weights each inference by itself, and {combiner.kind} remembers earlier ones"
            return InputError(f"{cause}; {_PLAIN}", "combiners", combiner.name)
        classes = scenario.data.task_type.words
        is_noisy = any(channel.adds_noise for channel in scenario.channels)
        if classes > 1 and is_noisy and not (combiner.is_linear or combiner.uses_fades):
            cause = f"importance sampling of link noise under {combiner.kind} takes two classes"
            remedy = "do without it, or name one class as `data.positive` against the rest"
            return InputError(f"{cause}, and the data have {classes}; {remedy}", "combiners", combiner.name)
    if scenario.devices:
        return InputError(f"importance sampling runs no device; {_PLAIN}", "devices", scenario.devices[0].name)
    if scenario.timing.deadline_s is not None and scenario.slowest_timing.is_random:
        cause = "importance sampling cannot weight a deadline on random delays or on a queue"
        return InputError(f"{cause}; {_PLAIN}", "timing", "deadline_s")
    if scenario.timing.is_paced:
        return InputError(f"importance sampling does not run in real time; {_PLAIN}", "timing", "pacing")
    for at, requirement in enumerate(scenario.requirements):
        if METRICS[requirement.metric].percentile:
            cause = f"importance sampling gives rates and means, and {requirement.metric} is a percentile"
            return InputError(f"{cause}; {_PLAIN}", "requirements", at, "metric")
    return None
