"""Reading from a trial what the oracle does not work out for networks: their training and their quantisation."""

import numpy as np

from audit.design import Networks
from audit.oracle.words import OutOfReach
from support.trials import prepare_trial


def networks_of(design, scenario, trial):
    prepared = prepare_trial(scenario, trial)
    features = design.source.features
    is_of_type = (prepared.model.split.evaluation.features == features[:, None]).all(axis=2)
    if not is_of_type.any(axis=1).all():
        raise OutOfReach("a type of row is not evaluated")
    exact = prepared.model.ensemble.outputs(features).reshape(-1, design.words, len(features))
    return Networks(
        programs=[image.program for image in prepared.hardware.images],
        codes=prepared.hardware.inputs[is_of_type.argmax(axis=1)],
        exact=np.moveaxis(exact, 2, 0),
    )
