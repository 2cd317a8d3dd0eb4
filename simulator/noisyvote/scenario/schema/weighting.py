"""The parts of a scenario that importance sampling does not support."""

from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.upset import Upset

_PLAIN = "remove it, or say `run.sampling: plain`"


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
    for combiner in scenario.combiners:
        if combiner.persistence:
            cause = f"importance sampling weights each inference by itself, and {combiner.kind} remembers earlier ones"
            return InputError(f"{cause}; {_PLAIN}", "combiners", combiner.name)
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
