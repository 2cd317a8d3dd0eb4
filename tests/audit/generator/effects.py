"""Drawing faults, channels, delays and sites, at strengths that suit the truth that is aimed at."""

import numpy as np
from scipy.special import ndtri

from audit.design import FIT_METRICS, FIT_S, RATE_HZ, Capture
from audit.generator.draft import LOSS_METRICS, require
from audit.generator.models import word_bits

_FLAG_METRICS = "silent", "detected", "masked", *FIT_METRICS
_STORED_BITS = {"none": 7, "parity": 8, "secded": 14, "tmr": 21}  # about, for one vertex


def _placed(draft):
    """Most effects act on all nodes."""
    if draft.design.metric not in LOSS_METRICS and draft.sometimes(0.3):
        return {"nodes": draft.some_nodes(draft.nodes)}
    return {}


def _minority(draft):
    require(draft.nodes > 1)
    return {"nodes": draft.some_nodes((draft.nodes - 1) // 2)}


def _timed(draft, chance=0.15):
    """Now and then an onset, an end or both, which leave an effect 2% to 60% of a mission."""
    if draft.is_fit or not draft.sometimes(chance):
        return {}
    mission_s = draft.mission_s()
    length_s = round(mission_s * draft.between(0.02, 0.6))
    onset_s = round((mission_s - length_s) * draft.rng.uniform(0.1, 0.9))
    late = {"onset_s": mission_s - length_s}
    return draft.pick(late, late, {"end_s": length_s}, {"onset_s": onset_s, "end_s": onset_s + length_s})


def _for_each(draft, placed, draw):
    """One value, or now and then one for each node."""
    if draft.sometimes(0.3):
        return [draw() for _ in placed.get("nodes", range(draft.nodes))]
    return draw()


def _deviations(chance):
    """How many standard deviations Gaussian noise exceeds with this chance."""
    return float(-ndtri(min(chance, 0.2)))


# Faults


def bit_flip(draft):
    require("format" in draft.scenario)
    placed = _placed(draft)
    if draft.is_fit:
        require(not (draft.has("stuck_at") or draft.has("stuck_bit")))  # the oracle's FIT has the flips act first
        return placed | {"rate": draft.between(1e-18, 1e-8)}
    return placed | {"rate": _for_each(draft, placed, lambda: draft.chance() / 2)} | _timed(draft)


def crash(draft):
    manner = draft.pick("dead", "worst", "worst", "repaired", "repaired", "repaired", "worn", "worn")
    if manner == "dead":
        return _minority(draft) | _timed(draft, 0.5)
    if manner == "worst":
        require(not draft.has("over_the_air"))
        require(draft.nodes > 1 and not draft.design.is_from_below and not draft.training_varies)
        return {"worst": 2 if draft.nodes > 4 and draft.sometimes(0.5) else 1}
    keys = _placed(draft)
    chance = draft.between(1e-6, 1e-3) if draft.is_fit else draft.chance()
    if draft.sometimes(0.25):
        keys["together"] = True
        chance = chance if draft.is_fit else min(draft.aim, 0.2) * draft.between(0.3, 1)
    if draft.design.metric in _FLAG_METRICS and draft.sometimes(0.4):
        keys["diagnostic_coverage"] = 1 if "together" in keys else draft.pick(0.6, 0.9, 1)
    if manner == "worn":
        return keys | {"mean_up_s": draft.mission_s() / (2 * chance)} | _timed(draft)
    down_s = draft.pick(100, 1e4) if draft.is_fit else draft.pick(0.005, 0.05, 100, 1e4)
    draft.design.changes_slowly |= down_s > 1
    return keys | {"mean_up_s": down_s * (1 - chance) / chance, "mean_down_s": down_s} | _timed(draft)


def drift(draft):
    """One that grows as large as the words, or one that is too small to matter."""
    require(not draft.is_fit)
    design = draft.design
    keys = _placed(draft) | _timed(draft, 0.5)
    length_s = keys.get("end_s", draft.mission_s()) - keys.get("onset_s", 0)
    reach = draft.between(1e-4, 1e-3)
    if draft.aim > 1e-3 and draft.sometimes(0.8):
        reach = draft.between(0.7, 4) if design.classes else draft.between(0.1, 4)
        design.rarest = max(design.rarest, 5e-3)
    # The oracle adds a walk as noise, which it can neither take through bits nor leave out of a paired run.
    can_walk = "format" not in draft.scenario and design.words == 1 and design.metric not in ("silent", "masked")
    if can_walk and draft.sometimes(0.4):
        draft.can_be_weighted = False
        return keys | {"walk_per_root_s": reach / 2 / length_s**0.5}
    if draft.sometimes(0.3):
        return keys | {"gain_per_s": -reach / length_s}
    return keys | {"offset_per_s": draft.pick(-1, 1) * reach / length_s}


def lying(draft):
    """Each by itself, as the oracle takes the nodes to be independent, and on words that have not drifted."""
    require(not (draft.is_fit or draft.has("drift")))
    require(draft.scenario.get("format", {"kind": "fixed"})["kind"] == "fixed")
    keys = _minority(draft) | _timed(draft, 0.4)
    draft.design.is_learned = True
    return keys | draft.pick({}, {}, {"mode": "push", "towards": draft.pick(0, 1)})


def stuck_at(draft):
    keys = _minority(draft)
    if draft.combiner == "guarded":
        return {"nodes": keys["nodes"][:1], "value": 1000}
    return keys | {"value": draft.pick(-1.5, -0.5, 0, 0.75, 1.25)} | _timed(draft, 0.4)


def stuck_bit(draft):
    require("format" in draft.scenario)
    bit = int(draft.rng.integers(word_bits(draft.scenario["format"])))
    return _minority(draft) | {"bit": bit, "level": draft.pick(0, 1)} | _timed(draft, 0.4)


def upset(draft):
    require("memory" in draft.scenario)
    memory = draft.scenario["memory"]
    keys = _placed(draft)
    if draft.sometimes(0.25):
        keys["adjacent"] = [0.9, 0.1]
    if draft.is_fit:
        memory["scrub_every_s"] = draft.pick(0.01, 0.01, 0.1, 60)
        if draft.design.over == "field":  # rows can clear a bit only if they outnumber the inferences that it meets
            memory["scrub_every_s"] = draft.pick(0.01, 0.01, 0.01, 60)
            if memory["scrub_every_s"] * RATE_HZ > 100:
                draft.design.observations = 0
        if draft.sometimes(0.3):  # a stump has three words, so a strike on four gets past TMR
            keys["across_words"] = draft.pick([0.9, 0.1], [0.5, 0.5], [0.7, 0.2, 0, 0.1])
        return keys | {"fit_per_mbit": draft.between(100, 1e7)}
    if draft.sometimes(0.8):
        memory["scrub_every_s"] = exposed_s = draft.pick(0.01, 0.05, 60)
        draft.design.changes_slowly |= exposed_s > 1
    else:
        exposed_s = draft.mission_s()
    strikes = 2 if memory["protection"] in ("secded", "tmr") else 1  # that it takes to get past the code
    per_word = min(draft.chance() ** (1 / strikes), 0.3)
    rate = per_word / _STORED_BITS[memory["protection"]] / exposed_s
    if draft.sometimes(0.3):
        return keys | {"fit_per_mbit": rate * 1e6 * FIT_S / 1000, "acceleration": 1000} | _timed(draft)
    return keys | {"rate_per_bit_s": rate} | _timed(draft)


# Channels


def awgn(draft):
    require(not draft.is_fit)
    if draft.design.classes:
        variance = draft.nodes / draft.at_once * (0.8 / _deviations(draft.aim)) ** 2
    else:
        variance = max(draft.aim, 1e-7)
    if draft.combiner == "guarded":
        variance = max(variance, 0.05)
    keys = {} if draft.needs_noise else _placed(draft) | _timed(draft)
    return keys | {"variance": _for_each(draft, keys, lambda: variance * draft.between(0.5, 1.3))}


def burst(draft):
    require(not draft.is_fit)
    leave = draft.pick(0.5, 0.05, 1e-4)
    draft.design.changes_slowly |= leave < 0.01
    keys = {"enter": leave * draft.chance(), "leave": leave, "bad_loss": draft.pick(1, 1, 0.5)}
    return _placed(draft) | keys | _timed(draft)


def digital(draft):
    require("format" in draft.scenario and not draft.is_fit)
    require(all(keys.get("equalise", True) for keys in draft.scenario["channels"]))
    keys = {"modulation": draft.pick("bpsk", "qpsk", "qam16"), "code": draft.pick("none", "parity", "hamming")}
    if draft.design.metric in LOSS_METRICS:
        keys["code"] = "parity"
    wrong = draft.chance() ** (0.5 if keys["code"] == "hamming" else 1) / 4
    snr = 1 / (4 * wrong) if draft.has("fading") else _deviations(wrong) ** 2 / 2
    ebn0_db = 10 * np.log10(snr) + (4 if keys["modulation"] == "qam16" else 0) + (0 if keys["code"] == "none" else 2)
    placed = _placed(draft)
    keys["ebn0_db"] = _for_each(draft, placed, lambda: round(float(ebn0_db + draft.rng.uniform(-0.5, 1)), 2))
    return placed | keys | _timed(draft)


def erasure(draft):
    placed = _placed(draft)
    draw = (lambda: draft.between(0.03, 0.3)) if draft.is_fit else draft.chance
    return placed | {"rate": _for_each(draft, placed, draw)} | _timed(draft)


def fading(draft):
    require(not draft.is_fit)
    keys = _placed(draft) | {"k_factor": draft.pick(0, 0, 3), "block": draft.pick(1, 1, 20, 100_000)}
    draft.design.changes_slowly |= keys["block"] > 100
    if draft.combiner != "lmmse" and not draft.has("digital") and draft.sometimes(0.2):
        keys["equalise"] = False
    # Without an outage an equalised fade gives an infinite MSE, or does nothing on a link without noise.
    is_felt = draft.has("awgn") or draft.has("digital") or draft.needs_noise
    if not (draft.design.classes and is_felt) or draft.design.metric in LOSS_METRICS or draft.sometimes(0.3):
        keys["outage_db"] = round(10 * float(np.log10(draft.chance())), 1)
    return keys | _timed(draft)


def impulsive(draft):
    require(not draft.is_fit)
    placed = _placed(draft)
    return placed | {"rate": _for_each(draft, placed, draft.chance), "variance": draft.between(1, 50)} | _timed(draft)


def over_the_air(draft):
    """Without fades, which would make the nodes' words depend on each other."""
    scenario = draft.scenario
    require(draft.design.metric in ("mse", "mae", "nmse", "error", "mismatch", "silent", "masked") and draft.aim > 1e-4)
    require(not (scenario["channels"] or "gains" in scenario or "memory" in scenario or draft.training_varies))
    require(all(keys["kind"] == "native" for keys in scenario["combiners"]))
    require(not any("worst" in keys for keys in scenario["faults"]))
    draft.allowed = {*FAULTS, "path_loss"}
    draft.can_be_weighted = False
    draft.design.is_learned = True
    snr = _deviations(draft.aim) ** 2 / draft.nodes**2 if draft.design.classes else 1 / draft.aim / draft.nodes**2
    keys = {"power": 2, "variance": 2 / snr * draft.between(0.5, 1.3)}
    return keys | draft.pick({}, {}, {"policy": "inversion", "threshold": draft.between(0.5, 1.5)})


def path_loss(draft):
    require(draft.has("awgn") or draft.has("digital") or draft.has("impulsive") or draft.has("over_the_air"))
    placed = _placed(draft)
    if draft.sometimes(0.5):
        return placed | {"loss_db": _for_each(draft, placed, lambda: draft.between(0.3, 3))}
    distances = _for_each(draft, placed, lambda: draft.between(8, 13))
    return placed | {"distance_m": distances, "exponent": 3, "loss_at_1m_db": -30}


def measured(draft):
    """A link with small errors, rare large ones and losses. For the field, its recording is a sample of it."""
    design = draft.design
    require(not draft.is_fit and draft.aim > 3e-4)
    length = draft.pick(200, 2000, 5000)
    errors = np.array([-1 / 32, 1 / 64, draft.pick(-4, -2, 3), np.nan])
    rare = [max(round(draft.chance() * length), 1) for _ in range(2)]
    counts = np.array([length // 4, length - length // 4 - sum(rare), *rare])
    recording = draft.rng.permutation(np.repeat(errors, counts))
    if design.over == "field":
        recording = draft.rng.choice(recording, length)
    design.capture = Capture(errors, counts / length, recording)
    design.observations = min(design.observations, length / draft.nodes / design.words)
    draft.can_be_weighted = False
    order = "resample" if design.words > 1 else draft.pick("replay", "resample")
    draft.design.changes_slowly |= order == "replay"
    return _placed(draft) | {"order": order, "scale": draft.pick(1, 1, 0.5)} | _timed(draft)


# Delays, each for a deadline of 1 ms

DEADLINE_S = 1e-3


def constant(draft):
    require(draft.nodes > 2)
    return {"mean_s": draft.rng.permutation([2 * DEADLINE_S] + [DEADLINE_S / 2] * (draft.nodes - 1)).tolist()}


def _late_chance(draft):
    require(draft.aim > 3e-4)
    draft.can_be_weighted = False
    return draft.chance()


def exponential(draft):
    return {"mean_s": DEADLINE_S / -float(np.log(_late_chance(draft)))}


def lognormal(draft):
    sigma = draft.pick(0.5, 1)
    return {
        "mean_s": DEADLINE_S * float(np.exp(sigma**2 / 2 - sigma * _deviations(_late_chance(draft)))),
        "sigma": sigma,
    }


def uniform(draft):
    return {"mean_s": DEADLINE_S / (1.5 - _late_chance(draft)), "jitter": 0.5}


# Sites


def declared(draft):
    keys = {"fit": draft.between(1e-3, 100), "dangerous": draft.pick(1, 0.3)}
    return {"label": draft.pick("clock", "routing"), **keys, "diagnostic_coverage": draft.pick(0, 0.6, 0.99)}


FAULTS = {kind.__name__: kind for kind in (bit_flip, crash, drift, lying, stuck_at, stuck_bit, upset)}
CHANNELS = {
    kind.__name__: kind
    for kind in (awgn, burst, digital, erasure, fading, impulsive, measured, over_the_air, path_loss)
}
DELAYS = {kind.__name__: kind for kind in (constant, exponential, lognormal, uniform)}
SITES = {"declared": declared}
