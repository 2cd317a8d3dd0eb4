"""Finding, before any work starts, whether a study's models fit their hardware, and its circuits can be built."""

from collections.abc import Iterable

from noisyvote.circuit.obstacles import obstacles
from noisyvote.design.model import TrainedModel
from noisyvote.planning import capacity
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import Point, Study
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.keys import CacheKeys
from noisyvote.wording import Message
from noisyvote_hw import progress
from noisyvote_hw.errors import InputError


def refuse_what_does_not_fit(study: Study, on_devices: bool = True) -> None:
    """Raise InputError if a point's first model is too large. It is trained only where it could be."""
    keys = CacheKeys()
    sharing: dict[str, list[Point]] = {}  # by the key of their model
    for point in study.points:
        if not capacity.surely_fits(point.scenario):
            sharing.setdefault(keys.of_model(point.scenario), []).append(point)
    for points in sharing.values():
        with points[0].source.locating():
            model = train(points[0].scenario, 0)
        for point in points:
            with point.source.locating():
                try:
                    _check(point.scenario, model, range(point.scenario.size), on_devices)
                except InputError:
                    if point.scenario.gains.kind == "uniform":
                        raise
                    live = prepare(point.scenario, model, 0).hardware.live  # the gains may switch nodes off
                    _check(point.scenario, model, live.tolist(), on_devices)


def obstacles_by_point(study: Study) -> list[list[Message]]:
    """Why the first design of each point cannot be built in Verilog, if it is to be."""
    keys = CacheKeys()
    found: list[list[Message]] = [[] for _ in study.points]
    sharing: dict[str, list[int]] = {}  # by the key of their model
    for at, point in enumerate(study.points):
        if point.scenario.is_in_verilog:
            sharing.setdefault(keys.of_model(point.scenario), []).append(at)
    for places in sharing.values():
        model = None
        for at in places:
            point = study.points[at]
            with point.source.locating(), progress.phase("Laying out the circuit"):
                model = model or train(point.scenario, 0)
                found[at] = obstacles(prepare(point.scenario, model, 0))
    return found


def _check(scenario: Scenario, model: TrainedModel, live: Iterable[int], on_devices: bool) -> None:
    capacity.check_memory(scenario, model)
    capacity.check_processor(scenario, model, live)
    if on_devices:
        capacity.check_devices(scenario, model, live)
