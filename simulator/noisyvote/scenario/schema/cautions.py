"""What is valid in a scenario, but probably not what its author means. `check` and `run` both warn of it."""

from collections.abc import Iterator

from noisyvote.scenario.schema import links
from noisyvote.scenario.schema.assumptions import assumed_of_the_model
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.wording import Message


def cautions(scenario: Scenario) -> Iterator[Message]:
    """Every warning about a scenario."""
    yield from scenario.data.cautions
    # What a verdict rests on is listed among its assumptions of use, and is no warning.
    assumed = assumed_of_the_model(scenario) if scenario.requirements else []
    yield from (note for note in scenario.ensemble.notes if note not in assumed)
    yield from scenario.ensemble.cautions(scenario.data)
    yield from _on_ages(scenario)
    yield from _on_surviving(scenario)
    yield from links.cautions(scenario)
    if scenario.timing.is_overloaded:
        yield Message.of("scenario.overloaded")
    if mission_s := scenario.run.mission_s:
        covered_s = scenario.setting.duration_s * scenario.mission_slots(scenario.data.evaluation_rows)
        if covered_s > 1.02 * mission_s:
            yield Message.of("scenario.trials_outlast_mission", covered_s=covered_s, mission_s=mission_s)


def _on_ages(scenario: Scenario) -> Iterator[Message]:
    """Warn of effects that begin too late to act, and of what does not age with a mission."""
    has_mission = bool(scenario.run.mission_s)
    for effect in scenario.effects:
        begins_too_late = effect.onset_s >= scenario.setting.span_s
        if begins_too_late and has_mission:
            yield Message.of("scenario.onset_after_mission", effect=effect.name)
        elif begins_too_late:
            yield Message.of("scenario.onset_after_trial", effect=effect.name)
        if has_mission and effect.is_plug_in and effect.__private_attributes__:
            yield Message.of("scenario.plug_in_state_restarts", effect=effect.name)
    if has_mission and scenario.recorded_devices:
        yield Message.of("scenario.recorded_device_does_not_age")


def _on_surviving(scenario: Scenario) -> Iterator[Message]:
    """Warn where `gains.survive` does less than it seems to."""
    gains = scenario.gains
    if gains.deaths is None:
        if getattr(gains, "survive", None):
            yield Message.of("scenario.survive_ignored", policy=gains.kind)
        return
    if not any(combiner.uses_fades for combiner in scenario.combiners):
        yield Message.of("scenario.survive_without_lmmse")
    if scenario.allocation.links == "best":
        yield Message.of("scenario.survive_with_best_links")
