"""Drawing ensembles of tiny perceptrons, and fitting a design's memory and upsets to them."""

from warnings import catch_warnings

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from audit.design import FIT_S, Source
from audit.generator.draft import require

_FEATURES = np.array([[0, 0], [1, 1], [2, 2], [3, 3], [1, 2]], float)
_PROTECTIONS = "none", "parity", "secded", "tmr"


def _set_source(draft):
    design, rng = draft.design, draft.rng
    targets = {0: np.sort(rng.integers(-6, 7, 5)) / 4, 2: [0, 0, 1, 1, 1], 3: [0, 1, 2, 2, 1]}[design.classes]
    require(np.ptp(targets[:4]) > 0)
    shares = np.append(rng.uniform(1, 2, 4), draft.between(0.05, 0.3))
    design.source = Source(_FEATURES, np.array(targets), shares / shares.sum())
    design.has_networks = design.is_learned = True


def network(draft):
    """Trained once for all trials, as a few trainings could not stand for the others."""
    require(draft.design.over == "rows")
    _set_source(draft)
    draft.scenario["run"]["freeze"] = 0
    return {"size": draft.nodes, "hidden": [draft.pick(2, 3)], "epochs": 40}


def imported(draft):
    """Copies of one perceptron from scikit-learn."""
    _set_source(draft)
    library = MLPClassifier if draft.design.classes else MLPRegressor
    seed = int(draft.rng.integers(1000))
    model = library(hidden_layer_sizes=(3,), solver="lbfgs", alpha=0.05, max_iter=40, random_state=seed)
    with catch_warnings(action="ignore"):  # that it has not converged
        model.fit(_FEATURES, draft.design.source.targets)
    return {"model": model, "copies": draft.nodes}


def fit_memory(draft):
    """Give the design a network's memory, and upsets that seldom spoil two of its words at once."""
    memory = draft.scenario.setdefault("memory", {"protection": "none"})
    memory["bits"] = draft.pick(4, 6, 8, 8)
    if draft.sometimes(0.3):
        memory["bias_bits"] = 32
    if draft.sometimes(0.4):
        memory["protection"] = {field: draft.pick(*_PROTECTIONS) for field in ("weight", "bias", "scale")}
    codes = memory["protection"].values() if isinstance(memory["protection"], dict) else [memory["protection"]]
    for keys in draft.scenario["faults"]:
        if keys["kind"] != "upset":
            continue
        keys.pop("across_words", None)
        if not draft.is_fit:
            exposed_s = memory.get("scrub_every_s") or draft.mission_s()
            rate = draft.between(0.05, 1) * (4e-5 if "none" in codes else 2e-4) / exposed_s
            keys |= {"fit_per_mbit": rate * 1e6 * FIT_S / 1000} if "acceleration" in keys else {"rate_per_bit_s": rate}


NETWORKS = {"network": network, "imported": imported}
