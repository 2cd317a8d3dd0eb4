"""Running a study into a results folder. Only work that the store lacks is done, and each result is stored at once."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from numbers import Integral

from noisyvote.campaign import precision
from noisyvote.campaign.admission import obstacles_by_point, refuse_what_does_not_fit
from noisyvote.campaign.backlog import Backlog, WorkUnit
from noisyvote.campaign.executors.cluster import DaskExecutor
from noisyvote.campaign.executors.local import LocalExecutor
from noisyvote.campaign.executors.worker import Worker
from noisyvote.campaign.exposures import Logbooks, carry_over
from noisyvote.campaign.footprint import processes_that_fit
from noisyvote.campaign.injections import store_mixes
from noisyvote.scenario.loading.study import Study
from noisyvote.scenario.schema.injected import is_node_fault
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.database import INJECTION, Store
from noisyvote.store.folder import ResultsFolder
from noisyvote.store.keys import CacheKeys
from noisyvote.store.manifest import Manifest
from noisyvote.store.origins import Origin
from noisyvote.store.provenance import InputFiles
from noisyvote.store.records.plan import PointPlan
from noisyvote_hw.errors import DeviceError, InputError, under

Executor = LocalExecutor | DaskExecutor


@dataclass(frozen=True)
class ExecutionOptions:
    """The number of workers or the Dask address, and callbacks for progress and notices."""

    workers: int | None = None  # None uses all cores once that saves time
    dask: str | None = None
    progress: Callable[[float], None] = lambda share: None  # is given the fraction of the work that is done
    say: Callable[[str], None] = lambda text: None  # is given notices for the user

    def __post_init__(self) -> None:
        if (workers := self.workers) is not None and not (isinstance(workers, Integral) and workers >= 1):
            raise InputError(f"workers must be a whole number from 1 up, or None for all cores; it is {workers!r}")


def run_study(study: Study, folder: ResultsFolder, options: ExecutionOptions, injecting: bool = False) -> Manifest:
    """Run the study's trials, or its bit injection if `injecting`. The caller must hold the folder's lock."""
    _prepare(study, options, injecting)
    obstacles = obstacles_by_point(study)
    folder.claim(study, injecting)
    keys = CacheKeys()
    manifest = Manifest.of(study, keys)
    for plan, found in zip(manifest.points, obstacles, strict=True):
        plan.obstacles = tuple(found)
    scenarios = [point.scenario for point in study.points]
    models = [keys.of_model(scenario) for scenario in scenarios]
    scanned = {at for at, point in enumerate(study.points) if point.scans_power}
    worker = Worker(scenarios, [plan.parts for plan in manifest.points], scanned)
    with closing(_executor(study, worker, options, injecting)) as executor, folder.store() as store:
        _adopt_folder(folder, store, manifest, options, injecting)
        worker.logbooks = Logbooks(manifest.points, store).of_trial
        if InputFiles(study).depend_on_the_folder:
            Origin.of(study).keep(manifest.origin_file)
        while True:
            folder.write_manifest(manifest)
            wanted = [_without_trials(plan) if injecting or plan.is_closed else plan for plan in manifest.points]
            _execute(Backlog(scenarios, wanted, models, store), executor, study, wanted, store, options)
            store_mixes(scenarios, wanted, store)
            if injecting:
                return manifest
            pairs = zip(manifest.points, scenarios, strict=True)
            revised = [precision.revised(plan, scenario.run, store) for plan, scenario in pairs]
            if revised == manifest.points:
                return manifest
            manifest.points = revised


def _without_trials(plan: PointPlan) -> PointPlan:
    return plan.model_copy(update={"trials": 0})


def _prepare(study: Study, options: ExecutionOptions, injecting: bool) -> None:
    """Refuse a study that cannot run with these options, and build the devices once, before any worker needs them."""
    if options.dask is not None and options.workers is not None:
        raise InputError("--workers counts processes on this machine, and --dask uses a cluster's; give one of them")
    if not options.dask:
        processes_that_fit(study, injecting)  # refuses a study of which not even one process fits
    refuse_what_does_not_fit(study, on_devices=not injecting)
    prepared = set()
    for point in study.points:
        with point.source.locating():
            if injecting and not any(map(is_node_fault, point.scenario.faults)):
                _require_memory(point.scenario)
            for device in () if injecting else point.scenario.devices:
                with under("devices", device.name):
                    if options.dask and device.exclusive:
                        raise InputError("is on this machine's port, which Dask workers cannot reach; leave out --dask")
                    if device.kind not in prepared and not options.dask:
                        prepared.add(device.kind)
                        device.prepare()


def _require_memory(scenario: Scenario) -> None:
    if scenario.ensemble.program_type is None:
        raise InputError("these nodes hold no trees or other program, so there is no memory to inject into", "ensemble")
    if scenario.memory is None:
        raise InputError("inject flips the bits of node memory; add a section such as memory: {bits: 16}", "memory")


def _executor(study: Study, worker: Worker, options: ExecutionOptions, injecting: bool) -> Executor:
    """Choose where the work runs. A device that only one process can open limits the run to one worker."""
    scenarios = [point.scenario for point in study.points]
    if options.dask:
        return DaskExecutor(worker, options.dask)
    takes_turns = not injecting and any(device.exclusive for scenario in scenarios for device in scenario.devices)
    room = processes_that_fit(study, injecting)
    if options.workers and room < options.workers:
        options.say(f"This machine's memory holds only {room} of the {options.workers} workers.")
    return LocalExecutor(worker, options.workers, options.progress, 1 if takes_turns else room)


def _adopt_folder(
    folder: ResultsFolder, store: Store, manifest: Manifest, options: ExecutionOptions, injecting: bool
) -> None:
    """Update the manifest with what the folder holds, and move the files of a different run to earlier/.

    `run` and `inject` of the same scenario count as one run, so each keeps the other's results.
    """
    earlier = folder.earlier()
    if earlier:
        carry_over(earlier, manifest, store, folder)
    before = {(plan.trials_key, str(plan.values)): plan for plan in earlier.points} if earlier else {}
    for plan in manifest.points:
        plan.injects |= (injecting and plan.has_memory) or (0, INJECTION) in store.finished(plan.key)
        is_stored = (0, INJECTION) in store.finished(plan.nodes_key)
        plan.injects_nodes |= bool(plan.node_faults) and (injecting or is_stored)
        if injecting:
            earlier_plan = before.get((plan.trials_key, str(plan.values)))
            plan.trials = earlier_plan.trials if earlier_plan else 0
            plan.stopped = earlier_plan.stopped if earlier_plan else None
    if earlier and manifest.continues(earlier):
        return
    never_began = (
        earlier
        and not folder.has_results
        and not any(store.finished(plan.key) or store.has_exposure(plan) for plan in earlier.points)
    )
    if not never_began and (aside := folder.set_aside()):
        options.say(f"The folder held a different run, whose files are now in {aside}.")


def _execute(
    backlog: Backlog, executor: Executor, study: Study, plans: list[PointPlan], store: Store, options: ExecutionOptions
) -> None:
    """Work through the backlog, store each batch as it finishes, and raise the first failure."""

    def key_of(unit: WorkUnit) -> str:
        if unit.job:
            return backlog.injections.keys[unit.job]
        return plans[unit.point].trials_key

    try:
        backlog.injections.conclude()
        for done in executor.execute(backlog):
            store.put((key_of(unit), unit.trial, unit.part, body) for unit, body in done.results)
            backlog.injections.conclude({unit.job for unit, _ in done.results if unit.job})
            backlog.finish(len(done.results), done.took_s)
            backlog.put_back(done.unfinished)
            options.progress(backlog.share_done())
            if done.failure:
                unit, error = done.failure
                with study.points[unit.point].source.locating():
                    raise error
    except DeviceError as error:
        advice = "The finished trials are kept; run again to resume."
        if any(map(store.has_exposure, plans)):
            advice = "All that the board met is kept. Run again to resume, or add its fluence to end the exposure."
        raise DeviceError(f"{error}\n{advice}") from error
