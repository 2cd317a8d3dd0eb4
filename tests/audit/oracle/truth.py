"""The oracle: a design's true figure, from the manual's definitions and none of the product's code."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from audit.design import FIT_METRICS
from audit.oracle.fit import failure_rate
from audit.oracle.hardware import Hardware
from audit.oracle.models import ENSEMBLES, Model
from audit.oracle.rates import rate_or_mean
from audit.oracle.sums import PRECISION
from audit.oracle.words import OutOfReach


class Truth(NamedTuple):
    value: float  # for `availability` and `masked`, the shortfall from 1
    error: float  # its standard error; 0 for an exact sum


def truth_of(design, builds):
    """The mean over trainings, of which `builds` are a sample. Raises OutOfReach if it is not precise enough."""
    values, errors = np.transpose([_of_build(design, build) for build in builds])
    between = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 0
    truth = Truth(float(values.mean()), float(np.hypot(errors.mean(), between)))
    if not truth.error <= PRECISION * abs(truth.value):
        raise OutOfReach("not precise enough")
    return truth


def _of_build(design, build):
    if build.networks:
        tie = -1 if design.scenario["ensemble"]["kind"] == "imported" else 1  # scikit-learn's goes to the first class
        return np.array(_at_worst(Hardware(design, build, Model(build.networks.exact, tie=tie))))
    models = ENSEMBLES[design.scenario["ensemble"]["kind"]](design, build.training)
    return sum(chance * np.array(_at_worst(Hardware(design, build, model))) for chance, model in models)


def _at_worst(hardware):
    """The figure, with the nodes of a crash with `worst` chosen to make it largest."""
    figure = failure_rate if hardware.design.metric in FIT_METRICS else rate_or_mean
    faults = hardware.design.scenario.get("faults", [])
    chosen = next((keys for keys in faults if "worst" in keys), None)
    if chosen is None:
        return figure(hardware, faults)
    candidates = [chosen | {"nodes": list(dead)} for dead in combinations(hardware.placed(chosen), chosen["worst"])]
    return max(figure(hardware, [each if keys is chosen else keys for keys in faults]) for each in candidates)
