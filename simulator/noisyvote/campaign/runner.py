"""Running a study into a folder: only what the store lacks, with each result kept as it comes."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass

from joblib import cpu_count

from noisyvote.campaign import executors, precision
from noisyvote.campaign.folder import Folder
from noisyvote.campaign.keys import Keys
from noisyvote.campaign.manifest import Manifest
from noisyvote.campaign.store import INJECTION, Store
from noisyvote.campaign.work import Backlog, Unit
from noisyvote.campaign.worker import Done, Worker
from noisyvote.reliability.trials import Trials
from noisyvote.scenario.study import Study
from noisyvote_hw.errors import DeviceError, InputError, under

_WORTH_A_POOL_S = 5  # starting one takes about half of this


@dataclass(frozen=True)
class Means:
    """With what to run, and whom to tell."""

    workers: int | None = None
    dask: str | None = None
    progress: Callable[[float], None] = lambda share: None
    say: Callable[[str], None] = lambda text: None


def run_study(study: Study, folder: Folder, means: Means, injecting: bool = False) -> Manifest:
    """Run the trials, or else the bit injection. The caller holds the folder's lock."""
    _ready(study, means, injecting)
    with folder.store() as store:
        manifest, earlier = Manifest.of(study), folder.earlier()
        before = {plan.key: plan for plan in earlier.points} if earlier else {}
        for plan in manifest.points:  # each command keeps what the other has put into the folder
            plan.injects |= injecting or (0, INJECTION) in store.finished(plan.key)
            if injecting:
                plan.trials, plan.stopped = (was.trials, was.stopped) if (was := before.get(plan.key)) else (0, "")
        grows = any(point.scenario.run.precision for point in study.points)
        is_resumed = earlier is not None and (
            manifest.covers(earlier) or (grows and earlier.scenario == manifest.scenario)
        )
        if not is_resumed and (aside := folder.set_aside()):
            means.say(f"The folder held another run's files; they are now in {aside}.")
        keys, scenarios = Keys(), [point.scenario for point in study.points]
        models = [keys.of_model(scenario) for scenario in scenarios]
        while True:
            folder.write_manifest(manifest)
            wanted = [plan.model_copy(update={"trials": 0}) if injecting else plan for plan in manifest.points]
            _work_off(study, manifest, Backlog(scenarios, wanted, models, store), store, means)
            if injecting or not grows:
                return manifest
            pairs = zip(manifest.points, scenarios, strict=True)
            revised = [
                plan if plan.stopped else precision.revised(Trials(plan, store.tallies(plan)), one.run)
                for plan, one in pairs
            ]
            if revised == manifest.points:
                return manifest
            manifest.points = revised


def _ready(study: Study, means: Means, injecting: bool) -> None:
    """Refuse what cannot be done, and build the devices once, before any worker needs them."""
    prepared = set()
    for point in study.points:
        with point.source.locating():
            if injecting and not point.scenario.ensemble.has_trees:
                raise InputError("recorded outputs have no model, so there is no memory to inject into", "ensemble")
            if injecting and point.scenario.memory is None:
                raise InputError(
                    "inject flips the bits of node memory; add a section such as memory: {bits: 16}", "memory"
                )
            for device in () if injecting else point.scenario.devices:
                with under("devices", device.name):
                    if means.dask and device.exclusive:
                        raise InputError("is on this machine's port, which Dask workers cannot reach; leave out --dask")
                    if device.kind not in prepared and not means.dask:
                        prepared.add(device.kind)
                        device.prepare()


def _work_off(study: Study, manifest: Manifest, backlog: Backlog, store: Store, means: Means) -> None:
    if not backlog.units:
        return
    stored_s = under_way_s = 0.0

    def within(unit: Unit, share: float) -> None:
        nonlocal under_way_s
        means.progress((stored_s + under_way_s + share * unit.cost_s) / backlog.cost_s)
        under_way_s += unit.cost_s * (share == 1)

    with closing(_started(study, manifest, backlog, means, within)) as finishing:
        for done in finishing:
            store.put((manifest.points[unit.point].key, unit.trial, unit.part, body) for unit, body in done.results)
            stored_s, under_way_s = stored_s + sum(unit.cost_s for unit, _ in done.results), 0
            means.progress(stored_s / backlog.cost_s)
            if done.failure:
                unit, error = done.failure
                if isinstance(error, DeviceError):
                    raise DeviceError(f"{error}. The finished trials are kept; run again to resume") from error
                with study.points[unit.point].source.locating():
                    raise error


def _started(
    study: Study, manifest: Manifest, backlog: Backlog, means: Means, within: Callable[[Unit, float], None]
) -> Generator[Done, None, None]:
    scenarios = [point.scenario for point in study.points]
    worker = Worker(scenarios, [plan.parts for plan in manifest.points])
    if means.dask:
        return executors.on_dask(worker, backlog, means.dask)
    takes_turns = any(device.exclusive for one in scenarios for device in one.devices)
    wanted = means.workers or (cpu_count() if backlog.cost_s > _WORTH_A_POOL_S else 1)
    workers = 1 if takes_turns else min(wanted, backlog.units)
    return executors.in_pool(worker, backlog, workers) if workers > 1 else executors.here(worker, backlog, within)
