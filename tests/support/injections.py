"""Bit injections in this process, without a store or a report."""

import pandas as pd

from noisyvote.injection.memory.injector import BitFlipInjector
from noisyvote.injection.rates.protections import injection_result
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from noisyvote.store.records.plan import PointPlan

FIT_S = 3.6e12


def on_rows(features, targets, task, **keys):
    """A scenario that is evaluated on all these rows."""
    table = pd.DataFrame(features).add_prefix("x").assign(y=targets)
    return {"data": {"table": table, "target": "y", "task": task, "train_fraction": 1, "evaluate_on": "train"}, **keys}


def injected(*given):
    """The plan and the injection's result for each of some scenarios, all from the flips of the first."""
    points = [load(scenario).points[0] for scenario in given]
    flips = BitFlipInjector(prepare(points[0].scenario, train(points[0].scenario, 0), 0)).part(0, 1)
    return [(PointPlan.of(point, ""), injection_result(point.scenario, flips)) for point in points]
