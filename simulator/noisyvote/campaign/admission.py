"""Refusing, before any work starts, a study whose models do not fit their hardware."""

from collections.abc import Iterable

from noisyvote.design.model import TrainedModel
from noisyvote.planning import capacity
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import Point, Study
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.keys import CacheKeys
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


def _check(scenario: Scenario, model: TrainedModel, live: Iterable[int], on_devices: bool) -> None:
    capacity.check_processor(scenario, model, live)
    capacity.check_logic(scenario, model, live)
    if on_devices:
        capacity.check_devices(scenario, model, live)
