"""Putting a trial's design into the conditions of one case."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from noisyvote.datasets import Rows
from noisyvote.design import PreparedTrial
from noisyvote.design.model import TrainedModel
from noisyvote.scenario.schema.deaths import faults_with
from noisyvote.scenario.schema.injected import is_condition
from noisyvote.store.records.cases import Case
from noisyvote_hw.signal import Effect

AnyEffect = TypeVar("AnyEffect", bound=Effect)


def with_rows_of(case: Case, model: TrainedModel) -> TrainedModel:
    """The model with the rows on which this case is tried as its evaluation rows."""
    if not case.on_all_rows:
        return model
    sides = model.split.evaluation, model.split.training
    rows = Rows(
        np.concatenate([side.features for side in sides]),
        np.concatenate([side.targets for side in sides]),
        np.concatenate([side.numbers for side in sides]),
    )
    return TrainedModel(replace(model.split, evaluation=rows), model.ensemble, model.data)


def in_conditions_of(case: Case, prepared: PreparedTrial) -> PreparedTrial:
    """The trial with the case's dead nodes, and with each timed condition either on or off throughout."""
    hardware = prepared.hardware
    faults = faults_with(prepared.scenario, dict(case.dead)) if case.dead else hardware.faults
    steady = replace(hardware, faults=_steady(faults, case), channels=_steady(hardware.channels, case))
    return replace(prepared, hardware=steady)


def _steady(effects: Iterable[AnyEffect], case: Case) -> list[AnyEffect]:
    acting = (effect for effect in effects if effect.path not in case.off)
    always = {"onset_s": 0, "end_s": None}
    return [effect.model_copy(update=always) if is_condition(effect) else effect for effect in acting]
