"""The `trace` command, which finds the inferences that are asked for and replays them."""

from pathlib import Path
from typing import NamedTuple

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.campaign.executors.worker import single_threaded
from noisyvote.cli.progress_bar import showing_progress
from noisyvote.cli.stages import print_stages
from noisyvote.cli.terminal import say
from noisyvote.planning.preparation import prepare, train
from noisyvote.report.focus import detailed_point, featured_combiner
from noisyvote.scenario.loading.document import Mapping
from noisyvote.scenario.loading.source import Source
from noisyvote.scenario.loading.study import Point, Study, load, parse_overrides
from noisyvote.simulation.replay import replay
from noisyvote.store.folder import ResultsFolder
from noisyvote.store.keys import CacheKeys
from noisyvote.store.manifest import results_key
from noisyvote.wording.formats import listed
from noisyvote_hw.errors import InputError, suggest


class TraceOptions(NamedTuple):
    """The point, trial and inferences to replay. A results folder fills in those that are not given."""

    point: int | None
    trial: int | None
    inferences: list[int]
    worst_of: str | None

    @property
    def names_an_inference(self) -> bool:
        return self.trial is not None or bool(self.inferences)


def show(given: str, overrides: list[str], wanted: TraceOptions) -> None:
    """Replay inferences of a scenario or a results folder, and print each node's value at each stage."""
    changes = parse_overrides(overrides)
    is_folder = Path(given, "run.json").is_file()
    if wanted.worst_of is not None and (wanted.names_an_inference or not is_folder):
        raise InputError("--worst-of looks the inference up; give a results folder, and no --trial or --inference")
    if is_folder:
        with showing_progress():
            stored = StoredRun.read(ResultsFolder(Path(given)))
        point, wanted = _from_folder(stored, changes, wanted)
    else:
        point = _point(load(given, changes), wanted.point or 0)
    trial = wanted.trial or 0
    at = f" at {point.source.point}" if point.values else ""
    with single_threaded(), point.source.locating():  # one thread, as in a run, so that sums come out the same
        with showing_progress():
            prepared = prepare(point.scenario, train(point.scenario, trial), trial)
        if (last := max(wanted.inferences, default=0)) >= prepared.inferences:
            raise InputError(f"a trial has inferences 0 to {prepared.inferences - 1}, not {last}", "run", "inferences")
        span = "mission" if point.scenario.run.mission_s else "trial"
        for replayed in replay(prepared, wanted.inferences or [0]):
            say(f"Inference {replayed.inference} of trial {trial}{at}, {replayed.time_s:.9g} s into the {span}")
            print_stages(prepared, replayed)


def _point(study: Study, at: int) -> Point:
    if at >= len(study.points):
        raise InputError(f"--point {at}: the points are 0 to {len(study.points) - 1}; choose one of them")
    return study.points[at]


def _from_folder(stored: StoredRun, changes: dict[str, object], wanted: TraceOptions) -> tuple[Point, TraceOptions]:
    """Rebuild a stored run's point, and choose its worst inference unless one was named.

    `changes` apply to that point alone, so that the same inference can be seen on other hardware.
    """
    origin, finding = stored.folder.origin(), detailed_point(stored, wanted.point)
    if origin.written is None:
        raise InputError("this run was given a model from Python, which its folder does not hold; save it to a `file`")
    source = Source(Mapping(origin.written), stored.folder.path / "run.json", Path(origin.folder))
    point = load(source).points[stored.findings.index(finding)]
    if results_key(point, CacheKeys()) != finding.plan.key:
        say("Warning: the data, a model, a plug-in or noisyvote has changed since the run, so this may differ from it.")
    if not wanted.names_an_inference:
        wanted = _worst(finding, wanted.worst_of or featured_combiner(stored, finding))
    if changes:
        at = f" at {point.source.point}" if point.values else ""
        say(f"Replayed{at}, with {listed(changes)} changed.")
        point = point.changed(changes)
    return point, wanted


def _worst(finding: Finding, label: str) -> TraceOptions:
    """Return the options that select this combiner's worst inference, or the first if it was never wrong."""
    if label not in finding.plan.labels:
        raise InputError(f"--worst-of: there is no combiner '{label}'; {suggest(label, finding.plan.labels)}")
    if (worst := finding.worst.get(label)) is None:
        held = "ranks no results among many classes" if finding.confusion else f"holds no wrong result of {label}"
        say(f"The run {held}, so this is its first inference.")
        return TraceOptions(None, 0, [0], label)
    say(f"The run's worst inference for {label}.")
    return TraceOptions(None, worst.trial, [worst.inference], label)
