"""What is valid in a scenario, but probably not what its author means. `check` and `run` both warn of it."""

from collections.abc import Iterator

from noisyvote.models.base import ASSUMED_OPERATIONS
from noisyvote.scenario.schema import links
from noisyvote.scenario.schema.scenario import Scenario


def cautions(scenario: Scenario) -> Iterator[str]:
    """Each caution as a sentence."""
    yield from (*scenario.data.cautions, *scenario.ensemble.notes, *scenario.ensemble.cautions(scenario.data))
    setting, mission_s = scenario.setting, scenario.run.mission_s
    for effect in scenario.effects:
        if effect.onset_s >= setting.span_s:
            over, remedy = ("the mission", "") if mission_s else ("each trial", "; give `run.mission_s` to cover it")
            yield f"{effect.name} begins after {over} has ended, so it will never fire{remedy}."
        if mission_s and effect.is_plug_in and effect.__private_attributes__:
            yield f"{effect.name} keeps a state that starts afresh in each trial; only `words.times_s` gives the age."
    if mission_s and scenario.recorded_devices:
        yield "A recorded device does not age: the mission acts on the scenario's faults, and not on this test's."
    if scenario.counts_cycles and setting.program_type is None:
        depth = ASSUMED_OPERATIONS.comparisons
        yield (
            f"The nodes hold no trees, so each is timed as one tree of depth {depth}; give your own "
            "`timing.compute.mean_s` and `energy.compute_j`."
        )
    if getattr(scenario.gains, "survive", None) and scenario.gains.deaths is None:
        yield f"{scenario.gains.kind} gains do not plan for deaths; `survive` acts only under `kind: joint`."
    if scenario.gains.deaths is not None and not any(combiner.uses_fades for combiner in scenario.combiners):
        yield "The gains of `survive` are planned for lmmse, which is not among the combiners; others may not survive."
    if scenario.gains.deaths is not None and scenario.allocation.links == "best":
        yield "With `survive`, links are chosen for equal gains and with all nodes alive; the gains then follow."
    yield from links.cautions(scenario)
    if scenario.timing.is_overloaded:
        yield "Inferences arrive faster than a node computes, so its queue grows without end."
    if (
        mission_s
        and (covered_s := setting.duration_s * scenario.mission_slots(scenario.data.evaluation_rows)) > 1.02 * mission_s
    ):
        yield (
            f"Trials are whole passes over the evaluation rows, and so cover {covered_s:.3g} s of a mission of "
            f"{mission_s:g} s; evaluate on fewer rows."
        )
