"""Drawing combiners and gain policies."""

from audit.generator.draft import LOSS_METRICS, require

_LOSSES = {"crash", "burst", "erasure"}
_OUTCOMES = "silent", "masked", "detected"


def _fit_to_training_rows(draft):
    require(not draft.training_varies)  # the weights of one trial could not stand for those of the others
    draft.design.is_fitted = draft.design.is_learned = True


def _add_noise(draft):
    require(not draft.is_fit)  # the oracle's FIT is for links without noise
    draft.needs_noise = True


def native(draft):
    return {}


def bem(draft):
    require(not draft.design.classes)
    return {}


def unweighted(draft):
    require(draft.design.classes)
    return {}


def given(draft):
    weights = draft.rng.integers(2, 9, draft.nodes) / 4
    if not draft.design.classes and draft.scenario["ensemble"]["kind"] != "gradient_boosting":
        weights /= weights.sum()
    return {"weights": weights.tolist()}


def gem(draft):
    require(not draft.design.classes)
    _fit_to_training_rows(draft)
    return {}


def lr(draft):
    return gem(draft) | {"intercept": draft.sometimes(0.5)}


def robust_gem(draft):
    require(not (draft.design.classes or draft.training_varies))
    _add_noise(draft)
    return gem(draft)


def robust_lr(draft):
    return robust_gem(draft) | {"intercept": draft.sometimes(0.5)}


def reweighted(draft):
    require(draft.design.classes and not draft.training_varies)
    _add_noise(draft)
    _fit_to_training_rows(draft)
    return {}


def lmmse(draft):
    """On analog links. What it assumes of a digital link or a recording is more than the manual defines."""
    _add_noise(draft)
    draft.design.is_learned = True
    draft.allowed = _LOSSES | {"bit_flip", "drift", "stuck_at", "stuck_bit", "upset", "awgn", "fading", "impulsive"}
    return {}


def oracle(draft):
    require(draft.design.words == 1 and not draft.training_varies)
    _add_noise(draft)
    _fit_to_training_rows(draft)
    draft.allowed = _LOSSES | {"bit_flip", "stuck_at", "stuck_bit", "upset", "awgn"}
    return {}


def guarded(draft):
    """With a threshold that noise does not reach, and words that are sound, lost or wild, its truth is known."""
    require(draft.nodes >= 3 and draft.design.metric not in _OUTCOMES)
    oracle(draft)
    draft.allowed = _LOSSES | {"stuck_at", "awgn"}
    draft.can_be_weighted = False
    return {"threshold": 8}


def majority(draft):
    require(draft.design.classes)
    return {}


def trimmed_mean(draft):
    return {"trim": draft.pick(0.2, 0.25, 0.34)}


def given_gains(draft):
    _add_noise(draft)
    values = [draft.between(0.6, 1.6) for _ in range(draft.nodes)]
    if draft.nodes > 3 and draft.design.metric not in LOSS_METRICS and draft.sometimes(0.3):
        values[draft.rng.integers(draft.nodes)] = 0
    draft.design.is_fitted = True
    return {"values": values}


def uniform(draft):
    require(not draft.training_varies)
    _add_noise(draft)
    _fit_to_training_rows(draft)
    return draft.pick({"constraint": "power"}, {"budget": draft.nodes * draft.between(0.6, 2)})


def joint(draft):
    require(draft.combiner in ("reweighted", "robust_lr", "lmmse", "majority", "median", "trimmed_mean"))
    keys = uniform(draft)
    if draft.combiner == "lmmse" and draft.nodes > 1:
        keys["survive"] = draft.pick(0, 1)
    return keys


COMBINERS = {
    **{kind.__name__: kind for kind in (native, bem, unweighted, given, gem, lr, robust_gem, robust_lr, reweighted)},
    **{kind.__name__: kind for kind in (lmmse, oracle, guarded, majority, trimmed_mean)},
    "robust_bem": robust_gem,
    "robust_mae": robust_lr,
    "median": native,
}
GAINS = {"given": given_gains, "uniform": uniform, "optimal": uniform, "joint": joint}
