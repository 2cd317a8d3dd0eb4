"""What a trial's hardware could have done, whether or not it did. Verdicts allow for that."""

from functools import reduce
from operator import sub

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.store.records.trial import ExposureRecord


def exposures(prepared: PreparedTrial) -> dict[str, ExposureRecord]:
    """The exposure of each effect that acts on a live node, and of the deadline."""
    hardware, setting = prepared.hardware, prepared.scenario.setting
    found: dict[str, ExposureRecord] = {}
    for effect, site in (pair for system in hardware.by_class for pair in system.effects()):
        own = ExposureRecord(**effect.mean_exposure(site, setting)._asdict())
        is_another_draw = effect.path in found and not effect.takes_all_words
        found[effect.path] = _either(found[effect.path], own) if is_another_draw else own
    if hardware.has_delays and hardware.timing.deadline_s is not None:
        found["deadline"] = ExposureRecord(state=hardware.slowest_timing.is_random or hardware.clocked, reach=0)
    return found | {f"devices.{name}": ExposureRecord() for name in prepared.scenario.recorded_devices}


def _either(first: ExposureRecord, second: ExposureRecord) -> ExposureRecord:
    """The exposure to an effect that acts on two of a node's words independently."""
    state, strike = (a + b - a * b for a, b in ((first.state, second.state), (first.strike, second.strike)))
    reach = None if first.reach is None or second.reach is None else max(first.reach, second.reach)
    return ExposureRecord(state=state, strike=strike, reach=reach, counter=first.counter)


def word_spread(prepared: PreparedTrial) -> float:
    """The RMS over the rows of the farthest that a live node's word lies from what can replace it when it is lost."""
    hardware = prepared.hardware
    words = hardware.of_live_observations(hardware.nominal_observations.words)
    stand_ins = prepared.task.stand_ins(prepared.evidence.words, prepared.evidence.averaged)
    farthest = np.ptp(words, axis=0) if stand_ins is None else reduce(np.maximum, map(abs, map(sub, words, stand_ins)))
    farthest = np.maximum(farthest, hardware.medium.harm_of_loss(hardware.nominal.words))
    return float(np.sqrt(np.square(farthest).mean()))
