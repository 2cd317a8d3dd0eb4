"""An imported model's predictions on a table, in software and from memory images."""

import numpy as np
import pandas as pd

from noisyvote.planning.preparation import train
from noisyvote.scenario.loading.study import load
from noisyvote_hw.memory import Memory


def imported(source, rows, targets, task, **data):
    """A scenario that runs a fitted model, or a file, on all these rows."""
    table = pd.DataFrame(rows).rename(columns=lambda name: name if isinstance(name, str) else f"x{name}")
    data = {"table": table.assign(y=np.ravel(targets)), "target": "y", "task": task, **data}
    ensemble = {"kind": "imported", "file" if hasattr(source, "suffix") else "model": source}
    document = {"data": data | {"train_fraction": 1, "evaluate_on": "train"}, "ensemble": ensemble}
    return load(document | {"combiners": ["native"]}).points[0].scenario


def answers(scenario, in_memory=False):
    """The prediction for each row. A class is given by its label."""
    model = train(scenario, 0)
    results = model.ensemble.results(model.loaded(Memory(bits=28) if in_memory else None).evaluation.outputs)
    if (labels := scenario.data.labels) is None:
        return results
    return np.array(labels)[(results > 0).astype(int) if len(labels) == 2 else results.astype(int)]


def near(cuts, rng, rows, gaps=0.1, kind=np.float64):
    """Rows whose numbers lie on each column's cuts, or one step of float32 or of their own type beside them."""
    columns = []
    for own in cuts:
        own = np.array([cut for cut in own if 1e-30 < abs(cut) < 1e30] + [0.5])
        steps = [np.nextafter(own.astype(each), each(way)) for each in (np.float32, kind) for way in (-1e9, 1e9)]
        halves = [(own + step) / 2 for step in steps[:2]]
        columns.append(rng.choice(np.concatenate([own, *steps, *halves]).astype(kind), rows))
    return np.where(rng.random((rows, len(cuts))) < gaps, np.nan, np.column_stack(columns)).astype(kind)
