"""The parts of a scenario on which the outcomes of an injection depend."""

from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.scenario.schema.run import RunSettings
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.faults.upset import Upset
from noisyvote_hw.signal import Effect


def requirements_on_fit(scenario: Scenario) -> list[Requirement]:
    return [each for each in scenario.requirements if METRICS[each.metric].needs == "upsets"]


def is_node_fault(effect: Effect) -> bool:
    """Whether it is a crash or a flip of sent words that has a rate, and so a row of its own in the FMEDA."""
    has_rate = isinstance(effect, Fault) and effect.has_rate and not effect.is_inert
    return has_rate and not (effect.is_plug_in or isinstance(effect, Upset))


def is_condition(effect: Effect) -> bool:
    """Whether it acts during an injection: a channel does, and a fault that is simply present."""
    return not isinstance(effect, Fault) or (effect.is_simply_present and not effect.is_plug_in)


def upsets_of(scenario: Scenario) -> list[Upset]:
    """The scenario's upset faults, split so that each has one rate for all its nodes."""
    return [own for fault in scenario.faults if isinstance(fault, Upset) for own in fault.by_rate(scenario.size)]


def widest_strike(scenario: Scenario) -> int:
    """The most neighbouring bits that one strike flips."""
    return max((len(upset.adjacent) for upset in upsets_of(scenario)), default=1)


def strike_heights(scenario: Scenario) -> list[int]:
    """The numbers of consecutive addresses that a strike can flip, in rising order. 1 is always among them."""
    each = (enumerate(upset.across_words, 1) for upset in upsets_of(scenario))
    return sorted({1, *(height for shares in each for height, share in shares if share)})


def injected_design(scenario: Scenario) -> Scenario:
    """The scenario with all that cannot change a bit flip's outcome reset, so that points can share one injection.

    A design that is fitted to a pilot run depends on all the upsets' settings, so it is returned unchanged.
    """
    if scenario.memory is None or scenario.gains.needs_pilot or any(each.needs_pilot for each in scenario.combiners):
        return scenario
    # Of the upsets, only their nodes, the widest strike and the heights matter, and not their rates.
    heights = strike_heights(scenario)
    alike = {
        "fit_per_mbit": 1,
        "adjacent": (0,) * (widest_strike(scenario) - 1) + (1,),
        "across_words": [(height in heights) / len(heights) for height in range(1, heights[-1] + 1)],
    }
    others = [fault for fault in scenario.faults if not isinstance(fault, Upset)]
    faults = *others, *(Upset(nodes=each.nodes, **alike) for each in upsets_of(scenario))

    # Protection matters only through the cycles that it adds, which may make a word late.
    protection = scenario.memory.protection if scenario.walks_can_be_late else "none"
    memory = scenario.memory.model_copy(update={"protection": protection, "scrub_every_s": None})

    kept = {"tolerance", "freeze", "injection_effort"}
    if scenario.channels and scenario.run.mission_s:  # the links may change with the age at which a trial starts
        kept |= {"mission_s", "inferences"}
    run = RunSettings(**scenario.run.model_dump(include=kept))
    return scenario.model_copy(update={"faults": faults, "memory": memory, "run": run, "requirements": ()})
