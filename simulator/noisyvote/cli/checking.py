"""The `check` command, which says in plain words what a scenario would simulate."""

from collections.abc import Iterator

from noisyvote.campaign.admission import obstacles_by_point, refuse_what_does_not_fit
from noisyvote.campaign.footprint import in_bytes, peak_bytes, processes_that_fit
from noisyvote.cli.progress_bar import showing_progress
from noisyvote.cli.terminal import say, table
from noisyvote.datasets import Data
from noisyvote.scenario.loading.study import Study, load, parse_overrides
from noisyvote.scenario.schema.cautions import cautions
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording.formats import counted, duration, listed, number
from noisyvote_hw import progress
from noisyvote_hw.base import Labelled, Section

_MOST_ENTRIES = 6


def describe(given: str, overrides: list[str], timed: bool = False) -> None:
    """Validate a scenario, and print its sections, its sweep, the amount of work and any warnings."""
    study = load(given, parse_overrides(overrides))
    processes_that_fit(study)  # called only to refuse a study that does not fit in memory
    refuse_what_does_not_fit(study)
    first, scenarios = study.points[0], [point.scenario for point in study.points]
    say(f"{given} is valid.{' At the first point of its sweep:' if first.values else ''}\n")
    table([], _parts(first.scenario))
    say()
    for path in first.values:
        distinct_values = dict.fromkeys(point.values[path] for point in study.points)
        say(f"It sweeps {path} over {listed(distinct_values, 12)}.")
    plans = [PointPlan.of(point, "") for point in study.points]
    say(_work(study, plans))
    say(_time(study, plans) if timed else "To estimate how long it takes here, add --time.")
    # The first point at which each caution holds. In reverse order, an earlier point overwrites a later one.
    first_points = {str(caution): point for point in reversed(study.points) for caution in cautions(point.scenario)}
    for point, obstacles in zip(study.points, obstacles_by_point(study), strict=True):
        for obstacle in obstacles:
            first_points.setdefault(str(obstacle), point)
    distinct_notes = dict.fromkeys(str(note) for scenario in scenarios for note in scenario.data_notes)
    for note in distinct_notes:
        if note not in first_points:
            say(note)
    for caution, point in first_points.items():
        where = f" This holds first at {point.source.point}." if point.values else ""
        say(f"Warning: {caution}{where}")


def _parts(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Yield a (heading, description) for each section of the scenario, in the order of the signal path."""
    if scenario.preset:
        yield "preset", scenario.preset
    yield "data", _rows(scenario.data)
    yield "nodes", f"{scenario.size}, from {_described(scenario.ensemble)}"
    if scenario.devices:
        yield "devices", "; ".join(map(_described, scenario.devices))
    yield "memory", _described(scenario.memory) if scenario.memory else "not modelled"
    yield "words", _described(scenario.format) if scenario.format else "exact"
    yield "faults", "; ".join(map(_described, scenario.faults)) or "none"
    yield "gains", _described(scenario.gains)
    yield "links", "; ".join(map(_described, scenario.channels)) or "perfect"
    for name in ("allocation", "processor", "timing", "energy", "prices"):
        if (section := getattr(scenario, name)) and section.model_fields_set:
            yield name, _described(section)
    if scenario.sites:
        yield "sites", "; ".join(map(_described, scenario.sites))
    yield "combiners", "; ".join(map(_described, scenario.combiners))
    for requirement in scenario.requirements:
        yield "requires", f"{requirement}" + (f" for {requirement.combiner}" if requirement.combiner else "")


def _rows(data: Data) -> str:
    rows, features, _ = data.facts
    shape = f"{counted(rows, 'row')} of {counted(features, 'feature')}"
    evaluated = counted(data.evaluation_rows, "training row" if data.evaluate_on == "train" else "held-out row")
    return f"{data.name or data.file}: {data.problem}, {shape}, evaluated on {evaluated}"


def _described(section: Section) -> str:
    """Describe a section by its name and the keys that the user gave, as in `awgn (snr_db 0)`."""
    given = section.model_fields_set - {"kind", "label"}
    shown = ", ".join(f"{key} {_value(value)}" for key, value in section if key in given)
    name = getattr(section, "kind", "")
    if isinstance(section, Labelled) and section.name != name:
        name = f"{section.name}: {name}"
    return f"{name} ({shown})" if name and shown else name or shown or "with its defaults"


def _value(value: object) -> str:
    if isinstance(value, Section):
        return _described(value)
    if isinstance(value, tuple) and value and isinstance(value[0], tuple):
        return f"{len(value)} × {len(value[0])}"
    if isinstance(value, tuple):
        entries = [_value(entry) for entry in value[:_MOST_ENTRIES]]
        if len(value) > _MOST_ENTRIES:
            entries.append("...")
        return f"[{', '.join(entries)}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _work(study: Study, plans: list[PointPlan]) -> str:
    """Describe how many inferences the study simulates, and roughly what memory that takes."""
    scenarios = [point.scenario for point in study.points]
    words = sum(plan.trials * plan.inferences * plan.nodes for plan in plans)
    first = scenarios[0]
    factors = counted(len(plans), "point"), counted(first.run.trials, "trial"), counted(first.inferences(), "inference")
    varies = len({(plan.trials, plan.inferences) for plan in plans}) > 1
    where = " at the first point" if varies else ""
    memory = _memory(scenarios, plans, injecting=False)
    said = [
        f"The work is {' × '.join(factors)}{where}, and a trial simulates {number(first.setting.duration_s)} s.",
        f"That is {number(words)} node-samples in all, in about {memory} of memory.",
    ]
    if first.run.mission_s:
        said.append(f"Each starts at an age drawn over a mission of {duration(first.run.mission_s)}.")
    if first.run.precision:
        said.append(f"Trials then double until the precision is reached, up to {first.run.max_trials:,}.")
    if plans[0].injects:
        said.append("Every bit of node memory is flipped as well, for its FIT.")
    if plans[0].injects_nodes:
        said.append("Its crashes and flips of sent words are injected, for their FIT.")
    if (plans[0].injects or plans[0].injects_nodes) and (cases := len(plans[0].fit_cases.listed())) > 1:
        said.append(f"FIT is measured {cases:,} times: for each training, set of dead nodes and stretch of time.")
    if first.logic:
        said.append(f"{first.logic.injections:,} upsets go into the exported circuit, once it is synthesised.")
    if all(scenario.memory for scenario in scenarios):
        said.append(f"`inject` alone needs about {_memory(scenarios, plans, injecting=True)} of memory.")
    return "\n".join(said)


def _memory(scenarios: list[Scenario], plans: list[PointPlan], injecting: bool) -> str:
    each = zip(scenarios, plans, strict=True)
    peak = max(peak_bytes(scenario, injecting or plan.injects) for scenario, plan in each)
    return in_bytes(peak)


def _time(study: Study, plans: list[PointPlan]) -> str:
    """Time a small piece of the work, and say how long the whole would take."""
    from noisyvote.campaign.timing import timed_durations

    with showing_progress(), progress.phase("Timing"):
        durations = timed_durations(study, plans)
    said = f"On one core here it takes {_roughly(durations.run_s)}"
    if all(point.scenario.memory for point in study.points):
        said += f", and `inject` alone {_roughly(durations.inject_s)}"
    left_out = ["starting up", "the report"]
    if any(plan.devices for plan in plans):
        left_out.append("the devices")
    if any(point.scenario.logic for point in study.points):
        left_out.append("the upsets of the logic")
    return f"{said}. That leaves out {listed(left_out)}."


def _roughly(seconds: float) -> str:
    for name, size in (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1)):
        if seconds >= 2 * size:
            return f"roughly {number(seconds / size, 1)} {name}"
    return "under 2 seconds"
