"""From the closed forms on the rows that a design accepts to those on all rows, of which it refuses some.

A design refuses a row that has a number outside `data.ranges`, in the simulation as in the exported code. The ends are
within the range, and with `memory` they are compared as float32. Gaps and categories have no range.

A refused row is `unanswered` under every combiner. It is no fault, so it is neither `silent` nor `detected`, and no
upset harms it. Training still uses it, and latency and energy are counted as if it were taken.
"""

import numpy as np

from noisyvote.store.records.trial import ClosedForm
from noisyvote.tasks import GroundTruth, Task
from noisyvote_hw.base import Flags


def with_refused_rows(accepted: ClosedForm, task: Task, truth: GroundTruth, refused: Flags) -> ClosedForm:
    """The closed forms on all the rows of `truth`. A refused row is unanswered, whatever befalls the hardware."""
    unanswered = task.losses_of(np.full(truth.rows, np.nan, np.float32), truth, np.arange(truth.rows))
    if "mse" in unanswered:
        unanswered |= {"mse_generalisation": unanswered["mse"], "mse_noise": np.zeros(truth.rows)}
    classes = task.class_metrics(truth)
    values = {name: 1.0 for name, rows in classes.items() if rows.any() and "error" in accepted.values}
    for metric, value in accepted.values.items():
        values[metric] = float(np.where(refused, unanswered[metric], value)[classes.get(metric, slice(None))].mean())
    whole = accepted.model_copy(update={"values": values})
    if np.isfinite(values.get("mse", np.inf)):
        kept = 1 - float(refused.mean())
        between_the_kinds = np.where(refused, unanswered["mse"], accepted.values["mse"]).var()
        whole.variance_within = kept * accepted.variance_within
        whole.variance_between = kept * accepted.variance_between + float(between_the_kinds)
    return whole
