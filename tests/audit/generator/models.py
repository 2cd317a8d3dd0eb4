"""Drawing ensembles, each with the source of its rows, and the formats of their words."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from audit.design import Source, Stump
from audit.generator.draft import require

_LEVELS = np.arange(-6, 7) / 4  # numbers that four bits hold exactly


def _set_source(draft, features, targets, common):
    """The types of row after the first few `common` ones are rare."""
    shares = draft.rng.uniform(1, 2, len(targets))
    shares[:common] /= shares[:common].sum()
    shares[common:] = [draft.between(min(max(draft.aim / 3, 5e-4), 0.02), 0.06) for _ in targets[common:]]
    draft.design.source = Source(np.array(features, float), np.array(targets), shares / shares.sum())


def _recorded_words(draft, target, is_hard):
    """One row's words, (nodes, words). On a hard row they are weak, and some may be wrong."""
    rng = draft.rng
    classes = draft.design.classes
    if not classes:
        return target + (rng.integers(-8, 9, (draft.nodes, 1)) / 16 if is_hard else np.zeros((draft.nodes, 1)))
    sizes = (rng.integers(-5, 14, (draft.nodes, 1)) if is_hard else rng.integers(12, 26, (draft.nodes, 1))) / 16
    if classes == 2:
        return sizes * (2 * target - 1)
    return np.where(np.arange(classes) == target, sizes, rng.integers(-3, 1, (draft.nodes, classes)) / 4)


def recorded(draft):
    design = draft.design
    require(design.metric != "detected")
    common = draft.pick(3, 4)
    count = common + draft.pick(0, 1, 1, 2)
    if design.classes:
        targets = [*np.arange(common) % design.classes, *draft.rng.integers(design.classes, size=count - common)]
    else:
        targets = draft.rng.choice(_LEVELS, count, replace=False).tolist()
    first_hard = common if design.classes or draft.sometimes(0.6) else 0
    words = [_recorded_words(draft, target, at >= first_hard).ravel() for at, target in enumerate(targets)]
    if design.classes and count > common and draft.aim > 1e-3 and draft.sometimes(0.4):
        targets[-1] = (targets[-1] + 1) % design.classes  # a row that the model itself gets wrong
    _set_source(draft, words, targets, common)
    return {}


def _on_a_line(draft):
    """Rows with one feature. A rare type may repeat a common one's feature with another target."""
    if draft.design.classes:
        targets = draft.pick([0, 0, 1, 1], [0, 1, 1, 1], [1, 1, 0, 0])
        other = 1 - targets[1]
    else:
        *targets, other = draft.rng.choice(_LEVELS, 5, replace=False).tolist()
    count = draft.pick(4, 5)
    _set_source(draft, [[0], [1], [2], [3], [1]][:count], [*targets, other][:count], 4)
    draft.design.is_learned = True


def bagging(draft):
    """Two common types of row. Over these rows there may be a rare one too, which some bootstrap samples lack."""
    require(draft.design.words == 1)
    # A trained leaf is exact only to the last digit, so it must not lie where a format's rounding turns.
    low, high = (0, 1) if draft.design.classes else (draft.rng.choice(_LEVELS, 2, replace=False) + 2**-12).tolist()
    draft.training_varies = draft.design.over == "rows" and draft.nodes <= 3 and draft.sometimes(0.5)
    count = 3 if draft.training_varies else 2
    _set_source(draft, [[0], [3], [1]][:count], [low, high, high][:count], 2)
    if draft.training_varies:
        draft.design.source.shares[2] = 1e-4  # the table will hold one such row
    return {"size": draft.nodes, "max_depth": 1}


def real_adaboost(draft):
    require(draft.design.classes == 2)
    _on_a_line(draft)
    return {"size": draft.nodes}


def gradient_boosting(draft):
    require(draft.design.words == 1)
    _on_a_line(draft)
    return {"size": draft.nodes, "max_depth": 1, "learning_rate": draft.pick(0.4, 0.7)}


def imported(draft):
    """A forest of stumps on two features, which was trained elsewhere on noisy targets."""
    design = draft.design
    rng = draft.rng
    features = np.array([[0, 0], [1, 1], [2, 2], [3, 3], [1, 2]])
    targets = {0: np.sort(rng.choice(_LEVELS, 5)), 2: [0, 0, 1, 1, 1], 3: [0, 1, 2, 2, 1]}[design.classes]
    types = rng.choice(5, 60, p=[0.24, 0.24, 0.24, 0.24, 0.04])
    taught = np.array(targets)[np.where(rng.random(60) < 0.1, rng.permutation(types), types)]
    require(len(set(taught)) >= max(design.classes, 2))
    library = RandomForestClassifier if design.classes else RandomForestRegressor
    forest = library(draft.nodes, max_depth=1, max_features=1, random_state=int(rng.integers(1000)))
    trees = [member.tree_ for member in forest.fit(features[types], taught).estimators_]
    require(all(tree.node_count == 3 for tree in trees))
    for tree in trees:
        leaves = tree.value[1:, 0]
        if design.classes == 2:
            leaves = leaves[:, 1:] - leaves[:, :1]
        design.stumps.append(Stump(int(tree.feature[0]), float(tree.threshold[0]), leaves))
    _set_source(draft, features, targets, 4)
    return {"model": forest}


def fixed(draft):
    bits = 3 if draft.design.words > 1 else draft.pick(3, 4, 4, 4, 6)
    keys = {"bits": bits, "overflow": draft.pick("saturate", "saturate", "wrap")}
    if draft.sometimes(0.3):
        keys["rounding"] = draft.pick("nearest_away", "nearest_up", "floor", "ceiling", "toward_zero")
    if draft.scenario["ensemble"]["kind"] != "real_adaboost" and draft.sometimes(0.7):
        return keys | {"fraction_bits": bits - 2}
    draft.design.is_learned = True
    return keys | {"range": draft.pick("shared", "per_node")}


def floating(draft):
    exponent_bits = 3 if draft.scenario["ensemble"]["kind"] == "real_adaboost" else draft.pick(2, 3)
    mantissa_bits = 1 if draft.design.words > 1 else draft.pick(1, 2)
    return {"exponent_bits": exponent_bits, "mantissa_bits": mantissa_bits, "overflow": "saturate"}


def sign(draft):
    require(draft.design.classes or draft.sometimes(0.2))
    draft.design.is_learned = True
    return {"range": draft.pick("per_node", "shared")}


def word_bits(section):
    if section["kind"] == "float":
        return 1 + section["exponent_bits"] + section["mantissa_bits"]
    return section.get("bits", 1)


ENSEMBLES = {kind.__name__: kind for kind in (recorded, bagging, real_adaboost, gradient_boosting, imported)}
FORMATS = {"fixed": fixed, "float": floating, "sign": sign}
