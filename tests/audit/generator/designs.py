"""The generator: small scenarios, drawn at random over every kind and in combination.

To add a kind, give it a function in the table of its family here in `generator/`, and one in `oracle/`.
"""

from contextlib import suppress

import numpy as np

from audit.design import FIT_METRICS, Design, has_rate
from audit.generator.draft import LOSS_METRICS, Draft, Unsuited, require
from audit.generator.effects import CHANNELS, DEADLINE_S, DELAYS, FAULTS, SITES
from audit.generator.models import ENSEMBLES, FORMATS
from audit.generator.networks import NETWORKS, fit_memory
from audit.generator.receivers import COMBINERS, GAINS

# How often each metric is drawn, relative to the others.
_OF_ANY_TASK = {"unanswered": 1, "availability": 2, "silent": 3, "masked": 1, "detected": 1}
_OF_ONE_WORD = {"fit_silent": 3, "fit_detected": 1}
_OF_CLASSES = {"mismatch": 7, "error": 3, "balanced_error": 1}
_METRICS = {
    0: _OF_ANY_TASK | _OF_ONE_WORD | {"mse": 7, "mae": 3, "nmse": 1, "mse_noise": 1.5, "mse_generalisation": 0.5},
    2: _OF_ANY_TASK | _OF_ONE_WORD | _OF_CLASSES | {"false_negative_rate": 2, "false_positive_rate": 1},
    3: _OF_ANY_TASK | _OF_CLASSES,
}
_LOSING = "crash", "burst", "erasure", "fading", "digital", "measured"
_NOT_IN_FIT = "lying", "over_the_air", "path_loss"
_NEEDING_PAIRED_RUNS = "silent", "masked", "detected"
_ONE_NETWORK_IN = 8  # designs
_EFFECTS = FAULTS | CHANNELS


def draw(seed, attempt=0):
    """A seed's design. The runner asks for another attempt where the truth does not suit an audit."""
    rng = np.random.default_rng([seed, attempt])
    while True:
        with suppress(Unsuited):
            return _design(rng)


def _design(rng):
    classes = int(rng.choice([0, 2, 3], p=[0.33, 0.55, 0.12]))
    weights = np.array(list(_METRICS[classes].values()))
    metric = str(rng.choice(list(_METRICS[classes]), p=weights / weights.sum()))
    scenario = {"seed": int(rng.integers(10**6)), "faults": [], "channels": [], "run": {}}
    draft = Draft(rng, Design(scenario, metric, classes, over=str(rng.choice(["rows", "field"], p=[0.6, 0.4]))))
    _set_aim(draft)
    _add_nodes(draft)
    _add_receiver(draft)
    _add_effects(draft)
    if draft.design.has_networks:
        fit_memory(draft)
    _add_table(draft)
    _add_run(draft)
    return draft.design


def _set_aim(draft):
    design = draft.design
    draft.nodes = draft.pick(2, 3, 3) if design.words > 1 else draft.pick(1, 2, 3, 3, 3, 4, 4, 5)
    design.is_from_below = design.metric in ("error", "mse", "detected", "fit_detected") and draft.sometimes(0.1)
    if design.is_from_below:
        draft.aim = draft.between(0.03, 0.2)
    elif (design.over == "field" and design.metric not in LOSS_METRICS) or draft.sometimes(0.35):
        draft.aim = draft.between(1e-3, 0.1)
    else:
        draft.aim = draft.between(1e-10, 1e-3)
    if design.metric in LOSS_METRICS:
        draft.at_once = draft.nodes
    elif design.classes and draft.nodes > 2 and design.metric not in ("detected", "masked"):
        draft.at_once = draft.pick(1, 2, 2)


def _add_nodes(draft):
    scenario = draft.scenario
    is_recorded = draft.sometimes(0.35) and draft.design.metric not in ("detected", *FIT_METRICS)
    if scenario["seed"] % _ONE_NETWORK_IN == 0:
        scenario["ensemble"] = draft.one_of(NETWORKS)
    else:
        scenario["ensemble"] = draft.one_of(ENSEMBLES, ["recorded"] if is_recorded else None)
    needs_memory = draft.is_fit or draft.design.metric == "detected"
    if scenario["ensemble"]["kind"] != "recorded" and (needs_memory or draft.sometimes(0.5)):
        scenario["memory"] = {"bits": draft.pick(3, 4), "protection": draft.pick("none", "parity", "secded", "tmr")}
    if draft.sometimes(0.7):
        scenario["format"] = draft.one_of(FORMATS, ["fixed"] if draft.sometimes(0.3) else None)


def _add_receiver(draft):
    scenario = draft.scenario
    plain = ["native", "majority", "median"] if draft.sometimes(0.2) else None
    scenario["combiners"] = [draft.one_of(COMBINERS, plain)]
    if draft.sometimes(0.2):  # a first combiner that is not the one judged
        scenario["combiners"].insert(0, {"kind": "native", "label": "first"})
    if draft.sometimes(0.2):
        with suppress(Unsuited):
            scenario["gains"] = draft.one_of(GAINS)


def _add_effect(draft, names):
    names = [name for name in names if not draft.has(name) and name in (draft.allowed or _EFFECTS)]
    names = [name for name in names if not (draft.is_fit and name in _NOT_IN_FIT)]
    effect = draft.one_of(_EFFECTS, names)
    draft.scenario["faults" if effect["kind"] in FAULTS else "channels"].append(effect)


def _add_effects(draft):
    """First what the combiner and the metric call for, and then anything."""
    scenario = draft.scenario
    metric = draft.design.metric
    if draft.needs_noise:
        _add_effect(draft, ["awgn"])
    if draft.combiner == "native" and not draft.is_fit and draft.sometimes(0.4):
        with suppress(Unsuited):
            _add_effect(draft, ["over_the_air"])
    if "memory" in scenario and (draft.is_fit or metric == "detected" or draft.sometimes(0.7)):
        _add_effect(draft, ["upset"])
    if metric in LOSS_METRICS:
        _add_effect(draft, _LOSING)
    if metric in ("silent", "masked") and not scenario["faults"]:
        _add_effect(draft, FAULTS)
    if draft.is_fit and draft.sometimes(0.4 if scenario["faults"] else 0.8):
        _add_effect(draft, ["crash", "bit_flip"] if draft.sometimes(0.5) else ["crash"])
    if draft.is_fit and (not scenario["faults"] or draft.sometimes(0.3)):
        scenario["sites"] = [draft.one_of(SITES)]
    is_bare = not (scenario["faults"] or scenario["channels"])
    for _ in range(draft.pick(1, 1, 2, 2, 3) if is_bare else draft.pick(0, 1, 1, 2)):
        with suppress(Unsuited):
            _add_effect(draft, _EFFECTS)
    if draft.has("digital") and draft.sometimes(0.3):
        with suppress(Unsuited):
            _add_effect(draft, ["fading"])
    require(not draft.is_fit or "sites" in scenario or any(map(has_rate, scenario["faults"])))
    if not draft.is_fit and draft.sometimes(0.15):
        with suppress(Unsuited):
            scenario["timing"] = {"link": draft.one_of(DELAYS), "deadline_s": DEADLINE_S}


def _add_table(draft):
    """Over these rows, the table is the source. For the field it is a sample of it, by rows or by subjects."""
    design = draft.design
    rng = draft.rng
    shares = design.source.shares
    data = {"target": "y", "task": "classification" if design.classes else "regression"}
    draft.scenario["data"] = data
    if design.over == "rows":
        counts = np.maximum(np.rint(shares * draft.pick(100, 100, 400, 2000)), 1).astype(int)
        design.types = rng.permutation(np.repeat(np.arange(len(shares)), counts))
        design.source = design.source._replace(shares=counts / counts.sum())
        data |= {"train_fraction": 1, "evaluate_on": "train"}
        return

    data["train_fraction"] = draft.pick(0.3, 0.5, 0.8)
    units = draft.pick(600, 2000, 5000)
    sizes = np.ones(units, int)
    if draft.sometimes(0.15):
        sizes = rng.geometric(0.25, units // 2)
        design.subjects = np.repeat(np.arange(len(sizes)), sizes)
        data["group"] = "subject"
    elif draft.scenario["ensemble"]["kind"] == "recorded":
        data["independent"] = True  # a few rows of outputs that repeat exactly cannot be told from copies
    design.types = np.repeat(rng.choice(len(shares), len(sizes), p=shares), sizes)
    depends_on_row = draft.has("upset") or draft.scenario.get("format", {}).get("kind") == "float"
    if design.metric not in LOSS_METRICS or depends_on_row:
        rows = (1 - data["train_fraction"]) * sizes.sum() ** 2 / (sizes @ sizes)
        if design.metric in ("false_negative_rate", "false_positive_rate", "balanced_error"):
            rows *= np.bincount(design.source.targets, shares).min()
        design.observations = min(design.observations, float(rows))
    if design.subjects is None and draft.sometimes(0.25):
        design.first_held_out = round(data.pop("train_fraction") * units)


def _add_run(draft):
    """A short run, which often meets none of the harm."""
    design = draft.design
    run = draft.scenario["run"]
    run |= {"trials": draft.pick(1, 2, 3, 5, 5, 8), "inferences": draft.pick(200, 1000, 4000)}
    is_noisy = draft.has("awgn") or draft.has("impulsive")
    if design.words > 1 and is_noisy and draft.combiner in ("majority", "median", "trimmed_mean"):
        draft.can_be_weighted = False
    if not draft.can_be_weighted:
        design.rarest = max(design.rarest, 5e-3 if design.changes_slowly else 3e-4)
        require(draft.aim > design.rarest / 3)
    elif not draft.is_fit and draft.sometimes(0.5):
        run["sampling"] = "importance"
    if not design.classes and design.metric in ("silent", "masked", *FIT_METRICS):
        run["tolerance"] = draft.pick(0.0137, 0.137, 0.437)  # on no sum of the words, where rounding would decide
    if design.metric not in _NEEDING_PAIRED_RUNS and draft.sometimes(0.8):
        run["paired_inferences"] = 0  # the error budget takes most of a short trial's time
