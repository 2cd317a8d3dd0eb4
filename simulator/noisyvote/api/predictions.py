"""Each combiner's prediction for each evaluation row, and the nodes' outputs and their moments, as tables."""

import numpy as np
import pandas as pd

from noisyvote.campaign.executors.worker import single_threaded
from noisyvote.combiners.lmmse.prior import Prior
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import Point, Study
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.simulation.replay import first_pass
from noisyvote_hw.channels.base import require_separate_links
from noisyvote_hw.errors import InputError

_COLUMNS = ("row", "combiner", "target", "prediction")


def chosen_point(study: Study, point: int, trial: int) -> Point:
    """One point of the sweep. Raises InputError if there is no such point or trial."""
    if not 0 <= point < len(study.points) or trial < 0:
        raise InputError(f"the points are 0 to {len(study.points) - 1}, and trials count from 0")
    return study.points[point]


def predictions(scenario: Scenario, trial: int) -> pd.DataFrame:
    """Simulate a trial's first pass again. The table ends with the features."""
    with single_threaded():  # as in a run, so that sums come out the same
        prepared = prepare(scenario, train(scenario, trial), trial)
        outputs = first_pass(prepared)
    design, rows, task = prepared.design, prepared.model.split.evaluation, prepared.task
    names = [f"{name}_feature" if name in _COLUMNS else name for name in design.feature_names]
    features = pd.DataFrame(rows.features, columns=names)
    for at, feature in enumerate(design.features):
        if feature.categories is not None:
            codes = np.nan_to_num(rows.features[:, at], nan=-1).astype(int)
            features.isetitem(at, pd.Categorical.from_codes(codes, list(feature.categories)))
    labels = design.labels or None
    targets = task.as_labels(rows.targets, labels)
    tables = []
    for combiner, own in zip(design.combiners, outputs, strict=True):
        columns = (rows.numbers, combiner.name, targets, task.as_labels(own, labels))
        tables.append(pd.concat([pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True))), features], axis=1))
    return pd.concat(tables, ignore_index=True)


def outputs(scenario: Scenario, trial: int) -> pd.DataFrame:
    """What the fault-free nodes compute on a trial's evaluation rows, before any format."""
    with single_threaded():
        model = train(scenario, trial)
        table = model.loaded(scenario.memory).evaluation.outputs
    numbers = model.split.evaluation.numbers
    values = table.reshape(len(table), -1, len(numbers)).transpose(2, 0, 1)
    row, node, word = np.indices(values.shape).reshape(3, -1)
    return pd.DataFrame({"row": numbers[row], "node": node, "word": word, "value": values.ravel()})


def moments(scenario: Scenario, trial: int) -> pd.DataFrame:
    """The moments that `lmmse` uses in a trial, with their ridge."""
    require_separate_links(scenario.channels, "a table of the moments of lmmse")
    with single_threaded():
        prepared = prepare(scenario, train(scenario, trial), trial)
        evidence = prepared.evidence
        assert evidence.links is not None
        prior = Prior.of(evidence, evidence.sent, evidence.links)
    nodes = prepared.design.live
    products = prior.moments.words + np.diag(prior.moments.ridge)
    columns = {"node": nodes, "origin": prior.origins, "level": prior.level, "cross": prior.moments.cross}
    return pd.DataFrame(columns | {f"with_{node}": own for node, own in zip(nodes, products, strict=True)})
