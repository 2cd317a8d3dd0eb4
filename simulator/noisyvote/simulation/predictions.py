"""Each combiner's prediction for each evaluation row, as a table."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from noisyvote.design.preparation import prepare
from noisyvote.design.training import train
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.simulation.replay import first_pass

_COLUMNS = ("row", "combiner", "target", "prediction")


def predictions(scenario: Scenario, trial: int) -> pd.DataFrame:
    """Simulate a trial's first pass again. The table ends with the features."""
    with threadpool_limits(1):  # as in a run, so that sums come out the same
        prepared = prepare(scenario, train(scenario, trial), trial)
        outputs = first_pass(prepared)
    data, rows, task = scenario.data, prepared.model.split.evaluation, prepared.task
    names = [f"{name}_feature" if name in _COLUMNS else name for name in data.feature_names]
    features = pd.DataFrame(rows.features, columns=names)
    for at, feature in enumerate(data.features):
        if feature.categories is not None:
            codes = np.nan_to_num(rows.features[:, at], nan=-1).astype(int)
            features.isetitem(at, pd.Categorical.from_codes(codes, list(feature.categories)))
    targets = task.as_labels(rows.targets, data.labels)
    tables = (
        pd.DataFrame(
            dict(zip(_COLUMNS, (rows.numbers, combiner.name, targets, task.as_labels(own, data.labels)), strict=True))
        )
        for combiner, own in zip(scenario.combiners, outputs, strict=True)
    )
    return pd.concat([pd.concat([table, features], axis=1) for table in tables], ignore_index=True)
