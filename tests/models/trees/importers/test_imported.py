"""Imported models predict as their libraries do."""

import json
import pickle
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble as sk
from sklearn.base import clone, is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from noisyvote.models.trees.importers.imported import ImportedTrees
from noisyvote_hw.errors import InputError

xgb, lgb, skops = map(pytest.importorskip, ("xgboost", "lightgbm", "skops.io"))
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.integers(-2, 4, (300, 2)), RNG.normal(size=(300, 2))])
SIGNAL = X @ [1, -2, 3, 0.5] + 2 * RNG.normal(size=300)
Y, CLASSES = 1000 + SIGNAL, (SIGNAL > 2).astype(int)
FRAME = pd.DataFrame(X, columns=["supply V", "b", "Temp", "d"])
FEW = {"n_estimators": 6, "random_state": 0}
XGB = FEW | {"max_depth": 3, "n_jobs": 1}
LGB = FEW | {"verbose": -1, "n_jobs": 1, "learning_rate": 0.4}
LGB_FOREST = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}

MODELS = [
    DecisionTreeRegressor(max_depth=4),
    DecisionTreeClassifier(max_depth=4),
    sk.RandomForestRegressor(**FEW, max_depth=5),
    sk.RandomForestClassifier(**FEW),
    sk.RandomForestClassifier(**FEW, max_depth=3, class_weight="balanced"),
    sk.ExtraTreesRegressor(**FEW, max_depth=5),
    sk.ExtraTreesClassifier(**FEW),
    sk.BaggingRegressor(DecisionTreeRegressor(max_depth=5), **FEW, max_features=0.5),
    sk.BaggingClassifier(**FEW, max_features=3, bootstrap_features=True),
    sk.BaggingClassifier(**FEW, max_samples=3),
    sk.GradientBoostingRegressor(**FEW),
    sk.GradientBoostingRegressor(**FEW, loss="quantile", alpha=0.8),
    sk.GradientBoostingRegressor(**FEW, init="zero"),
    sk.GradientBoostingRegressor(n_iter_no_change=1, learning_rate=0.9, random_state=0),
    sk.GradientBoostingClassifier(**FEW),
    sk.GradientBoostingClassifier(**FEW, loss="exponential"),
    sk.HistGradientBoostingRegressor(max_iter=6),
    sk.HistGradientBoostingClassifier(max_iter=6),
    xgb.XGBRegressor(**XGB),
    xgb.XGBRegressor(**XGB, tree_method="exact", gamma=60),
    xgb.XGBRegressor(**XGB, booster="dart", rate_drop=0.5),
    xgb.XGBRegressor(**XGB, objective="reg:absoluteerror"),
    xgb.XGBRegressor(**XGB, objective="reg:quantileerror", quantile_alpha=0.8),
    xgb.XGBRegressor(**XGB, objective="reg:pseudohubererror", base_score=1000),
    xgb.XGBRegressor(**XGB, objective="reg:squaredlogerror", base_score=990, min_child_weight=0, reg_lambda=0),
    xgb.XGBRFRegressor(**XGB),
    xgb.XGBClassifier(**XGB),
    xgb.XGBClassifier(**XGB, objective="binary:hinge"),
    xgb.XGBRFClassifier(**XGB),
    lgb.LGBMRegressor(**LGB),
    *(lgb.LGBMRegressor(**LGB, objective=name) for name in ("regression_l1", "huber", "fair", "quantile", "mape")),
    lgb.LGBMRegressor(**LGB, **LGB_FOREST),
    lgb.LGBMRegressor(**LGB, boosting_type="dart", skip_drop=0, drop_rate=0.5),
    lgb.LGBMRegressor(**LGB, min_child_samples=200),
    lgb.LGBMClassifier(**LGB),
    lgb.LGBMClassifier(**LGB, sigmoid=0.3),
    lgb.LGBMClassifier(**LGB, objective="cross_entropy"),
    lgb.LGBMClassifier(**LGB, **LGB_FOREST),
]


def saved(model, folder, suffix=".json"):
    if isinstance(model, xgb.XGBModel | xgb.Booster):
        model.save_model(path := folder / f"model{suffix}")
    elif isinstance(model, lgb.LGBMModel):
        model.booster_.save_model(path := folder / "model.txt")
    else:
        skops.dump(model, path := folder / "model.skops")
    return path


def probes(section):
    """The training rows, and rows on, just under and just over the thresholds, in float32's steps and float64's."""
    rng, rows = np.random.default_rng(1), np.tile(X, (6, 1))
    for column in range(X.shape[1]):
        cuts = np.concatenate(
            [tree.threshold[(tree.left >= 0) & (tree.feature == column)] for tree in section.model.forest.trees]
        )
        cuts = np.append(cuts[np.abs(cuts) > 1e-30], 0.5)
        near = [np.nextafter(cuts.astype(kind), kind(way)) for kind in (np.float32, np.float64) for way in (-99, 99)]
        rows[len(X) :, column] = rng.choice(np.concatenate([cuts, cuts.astype(np.float32), *near]), 5 * len(X))
    return rows


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_objects_and_files_predict_as_their_library(model, as_data, own_rule, tmp_path):
    targets, task = (CLASSES, "classification") if is_classifier(model) else (Y, "regression")
    model, data = clone(model).fit(X, targets), as_data(X, targets, task)
    direct = ImportedTrees(model=model)
    rows = probes(direct)
    expected = 2 * model.predict(rows) - 1 if is_classifier(model) else model.predict(rows)
    rounding = 5e-4 if isinstance(model, xgb.XGBModel) else 1e-9  # XGBoost sums near 1000 in float32
    for section in direct, ImportedTrees(file=saved(model, tmp_path), nodes=min(4, direct.tree_count)):
        assert own_rule(section, data, rows) == pytest.approx(expected, abs=rounding)


@pytest.mark.parametrize(
    ("model", "x", "side"),
    [
        (DecisionTreeRegressor(), 0.5, 0),
        (DecisionTreeRegressor(), 0.5 + 1e-9, 0),
        (DecisionTreeRegressor(), 0.5 + 1e-7, 1),
        (xgb.XGBRegressor(n_estimators=1, tree_method="exact"), 0.5, 1),
        (xgb.XGBRegressor(n_estimators=1, tree_method="exact"), 0.5 - 1e-9, 1),
        (xgb.XGBRegressor(n_estimators=1, tree_method="exact"), 0.5 - 1e-7, 0),
        (lgb.LGBMRegressor(n_estimators=1, verbose=-1), 0.5, 0),
        (lgb.LGBMRegressor(n_estimators=1, verbose=-1), 0.5 + 1e-9, 1),
    ],
)
def test_a_row_on_or_near_a_stump_at_one_half(model, x, side, as_data, own_rule):
    features, targets = np.repeat([[0.25], [0.75]], 30, axis=0), np.repeat([0.0, 1.0], 30)
    model.fit(features, targets)
    assert (model.predict([[x]]) > 0.5) == side
    assert (own_rule(ImportedTrees(model=model), as_data(features, targets, "regression"), [[x]]) > 0.5) == side


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        sk.GradientBoostingClassifier(n_estimators=1),
        sk.HistGradientBoostingClassifier(max_iter=1),
        xgb.XGBClassifier(n_estimators=1),
        lgb.LGBMClassifier(**LGB),
    ],
)
@pytest.mark.parametrize("positive", [0, 1])
def test_a_score_of_zero_goes_to_the_librarys_class(model, positive, as_data, own_rule):
    features, targets = np.tile([[0.5], [0.5], [1.5], [1.5]], (2, 1)), np.array([0, 1] * 4)
    data = as_data(features, targets, "classification", positive=positive)
    expected = np.where(model.fit(features, targets).predict(features) == positive, 1, -1)
    assert (own_rule(ImportedTrees(model=model), data) == expected).all()


@pytest.mark.parametrize("suffix", [".json", ".ubj"])
@pytest.mark.parametrize("parallel", [1, 2])
def test_xgboost_stops_early_as_the_object_that_was_saved(suffix, parallel, as_data, own_rule, tmp_path):
    model = xgb.XGBRegressor(learning_rate=0.9, early_stopping_rounds=3, num_parallel_tree=parallel, n_jobs=1)
    model.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])], verbose=False)
    data, booster = as_data(X, Y, "regression"), model.get_booster()
    best, whole = model.predict(X), booster.predict(xgb.DMatrix(X))
    assert np.abs(best - whole).max() > 0.1
    for source, expected, said in (model, best, "only those"), (booster, whole, "All "):
        for section in ImportedTrees(model=source), ImportedTrees(file=saved(source, tmp_path, suffix)):
            assert own_rule(section, data) == pytest.approx(expected, abs=1e-3)
            assert said in str(section.notes[1])
    reloaded = xgb.Booster(model_file=saved(model, tmp_path, suffix))
    assert own_rule(ImportedTrees(model=reloaded), data) == pytest.approx(whole, abs=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        sk.RandomForestRegressor(**FEW),
        sk.HistGradientBoostingRegressor(max_iter=6),
        xgb.XGBRegressor(**XGB),
        lgb.LGBMRegressor(**LGB),
    ],
)
def test_a_model_trained_with_gaps_is_exact_on_whole_rows(model, as_data, own_rule):
    model.fit(np.where((SIGNAL > 3)[:, None] & [True, False, False, True], np.nan, X), Y)
    found = own_rule(ImportedTrees(model=model), as_data(X, Y, "regression"))
    assert found == pytest.approx(model.predict(X), abs=5e-4)


def test_files_of_older_versions(as_data, own_rule, tmp_path):
    """XGBoost 1.5 gives a forest's size only as `best_ntree_limit`, and version 1 keeps `missing` in an attribute."""
    data, model = as_data(X, Y, "regression"), xgb.XGBRFRegressor(**XGB, missing=0).fit(X, Y)
    document = json.loads((path := saved(model, tmp_path)).read_text())
    del document["learner"]["gradient_booster"]["model"]["gbtree_model_param"]["num_parallel_tree"]
    wrapper = json.dumps({"missing": 0.0, "num_parallel_tree": None})
    document["learner"]["attributes"] = {"best_iteration": "0", "best_ntree_limit": "6", "scikit_learn": wrapper}
    path.write_text(json.dumps(document))
    assert own_rule(ImportedTrees(file=path), data) == pytest.approx(model.predict(X), abs=5e-4)

    text = (path := saved(model := lgb.LGBMRegressor(**LGB).fit(X, Y), tmp_path)).read_text()
    path.write_text(text.partition("end of trees")[0].replace("=v4", "=v2") + "feature importances:\nColumn_0=3\n")
    assert own_rule(ImportedTrees(file=path), data) == pytest.approx(model.predict(X))


def test_a_forest_that_scikit_learn_saved_with_counts_in_its_leaves(as_data, own_rule, tmp_path):
    model = sk.RandomForestClassifier(**FEW, max_depth=3).fit(X, CLASSES)
    expected = 2 * model.predict(X) - 1
    for fitted in model.estimators_:
        fitted.tree_.value[:] *= fitted.tree_.weighted_n_node_samples[:, None, None]
    with ZipFile(saved(model, tmp_path)) as new, ZipFile(path := tmp_path / "old.skops", "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(f'\\"{sklearn.__version__}\\"'.encode(), b'\\"1.3.2\\"'))
    assert (own_rule(section := ImportedTrees(file=path), as_data(X, CLASSES, "classification")) == expected).all()
    assert "saved by scikit-learn 1.3.2" in str(section.notes[1])


def test_an_offset_in_the_first_tree_goes_to_the_base_score():
    forest = ImportedTrees(model=lgb.LGBMRegressor(**LGB).fit(X, SIGNAL + 101_325)).model.forest
    assert max(np.abs(tree.value[tree.left < 0]).max() for tree in forest.trees) < np.ptp(SIGNAL)


def test_a_model_that_is_no_better_than_a_constant_draws_a_warning(as_data):
    for model, targets, task in (xgb.XGBRegressor, Y, "regression"), (xgb.XGBClassifier, CLASSES, "classification"):
        section = ImportedTrees(model=model(**XGB).fit(X, targets))
        assert section.cautions(as_data(X, targets, task)) == []
        *_, caution = map(str, section.cautions(as_data(X[:, [1, 0, 3, 2]], targets, task)))
        assert "no better than a constant" in caution


def test_a_model_that_is_weighted_for_a_rare_class_draws_none(as_data):
    rng = np.random.default_rng(0)
    labels = (rng.random(2000) < 0.03).astype(int)
    rows = rng.normal(size=(2000, 2)) + np.outer(labels, [2.4, 0])
    model = DecisionTreeClassifier(max_depth=1, class_weight="balanced").fit(rows, labels)
    assert 1 - model.score(rows, labels) > labels.mean()
    assert ImportedTrees(model=model).cautions(as_data(rows, labels, "classification")) == []
    (caution,) = ImportedTrees(model=model).cautions(as_data(rows[:, ::-1], labels, "classification"))
    assert "no better than a constant" in str(caution)


def test_lightgbm_stops_early(as_data, own_rule):
    training, stop = lgb.Dataset(X[:200], Y[:200]), lgb.early_stopping(3, verbose=False)
    settings = {"objective": "regression", "learning_rate": 0.9, "verbose": -1, "num_threads": 1}
    held_out = [lgb.Dataset(X[200:], Y[200:])]
    booster = lgb.train(settings, training, valid_sets=held_out, callbacks=[stop], keep_training_booster=True)
    assert ImportedTrees(model=booster).tree_count < booster.num_trees()
    assert own_rule(ImportedTrees(model=booster), as_data(X, Y, "regression")) == pytest.approx(booster.predict(X))


def test_a_lightgbm_file_with_windows_line_ends(as_data, own_rule, tmp_path):
    path = saved(model := lgb.LGBMRegressor(**LGB).fit(X, Y), tmp_path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert own_rule(ImportedTrees(file=path), as_data(X, Y, "regression")) == pytest.approx(model.predict(X))


@pytest.mark.parametrize("model", [sk.RandomForestRegressor(**FEW), xgb.XGBRegressor(**XGB), lgb.LGBMRegressor(**LGB)])
def test_features_are_matched_by_name(model, as_data, own_rule, tmp_path):
    section = ImportedTrees(file=saved(model.fit(FRAME, Y), tmp_path, ".ubj"))
    shuffled = FRAME.assign(unused=1.5)[["d", "unused", "Temp", "supply V", "b"]]
    for data in as_data(shuffled, Y, "regression"), as_data(FRAME, Y, "regression", header=False):
        assert own_rule(section, data) == pytest.approx(model.predict(FRAME), abs=5e-4)
    with pytest.raises(InputError, match=r"'Temp'.*did you mean 'Temp2'"):
        section.check(as_data(FRAME.rename(columns={"Temp": "Temp2"}), Y, "regression"))
    with pytest.raises(InputError, match="2 features so named"):
        section.check(as_data(pd.concat([FRAME, FRAME["b"]], axis=1), Y, "regression"))


def test_unnamed_features_must_agree_in_number(as_data):
    with pytest.raises(InputError, match=r"takes 4 features.*have 3"):
        ImportedTrees(model=lgb.LGBMRegressor(**LGB).fit(X, Y)).check(as_data(X[:, :3], Y, "regression"))


@pytest.mark.parametrize("model", [sk.GradientBoostingClassifier(**FEW), lgb.LGBMClassifier(**LGB)])
@pytest.mark.parametrize("labels", [("ok", "fault"), ("Z", "a"), (2, 10), ("2", "10"), (False, True)])
def test_classes_are_matched_by_label(model, labels, as_data, own_rule):
    targets = np.array(labels)[CLASSES]
    section = ImportedTrees(model=model.fit(X, targets))
    for positive in labels:
        data = as_data(X, targets, "classification", positive=str(positive))
        assert (own_rule(section, data) == np.where(model.predict(X) == positive, 1, -1)).all()


def test_a_model_of_codes_means_the_positive_class_by_one(as_data, own_rule):
    model, targets = xgb.XGBClassifier(**XGB).fit(X, CLASSES), np.array(["ok", "fault"])[CLASSES]
    data = as_data(X, targets, "classification", positive="fault")
    assert (own_rule(ImportedTrees(model=model), data) == 2 * model.predict(X) - 1).all()
    with pytest.raises(InputError, match=r"set `data\.positive` to 'fault'"):
        ImportedTrees(model=model).check(as_data(X, targets, "classification"))


def test_other_labels_or_another_task_are_refused(as_data):
    section = ImportedTrees(model=DecisionTreeClassifier().fit(X, np.array(["cat", "dog"])[CLASSES]))
    with pytest.raises(InputError, match="'cat', 'dog'"):
        section.check(as_data(X, CLASSES, "classification"))
    with pytest.raises(InputError, match="is for classification"):
        section.check(as_data(X, Y, "regression"))


def test_a_section_with_an_object_can_be_stored_and_compared(tmp_path):
    model = sk.RandomForestRegressor(**FEW).fit(X, Y)
    section = ImportedTrees(model=model)
    assert json.loads(section.model_dump_json())["model"] == "RandomForestRegressor of 6 trees on 4 features"
    assert "model" in ImportedTrees.model_json_schema()["properties"]
    assert "may have been trained on the evaluation rows" in str(section.notes[0])
    same = (
        ImportedTrees(model=clone(model).fit(X, Y)),
        ImportedTrees(file=saved(model, tmp_path)),
        ImportedTrees(**section.model_dump()),
    )
    assert {one.fingerprint() for one in same} == {before := section.fingerprint()}
    assert ImportedTrees(model=model, nodes=2).fingerprint() != before
    assert ImportedTrees(model=model.fit(X, Y + 1)).fingerprint() != before == section.fingerprint()


WORKER = """
import pickle, sys
import numpy as np
sys.modules.update(dict.fromkeys(["xgboost", "lightgbm", "skops", "sklearn"]))
data, sections = pickle.load(sys.stdin.buffer)
rows = data.split(np.random.default_rng(0)).training
trained = [section.train(data, rows, None) for section in sections]
found = [one.results(one.outputs(rows.features)) for one in trained]
pickle.dump((found, [section.fingerprint() for section in sections]), sys.stdout.buffer)
"""


def test_a_worker_needs_neither_the_file_nor_the_library(as_data, tmp_path):
    model, data = xgb.XGBRegressor(**XGB).fit(X, Y), as_data(X, Y, "regression")
    sections = ImportedTrees(model=model), ImportedTrees(file=saved(model, tmp_path))
    for section in (data, *sections):
        section.load()
    for path in tmp_path.iterdir():
        path.unlink()
    done = subprocess.run([sys.executable, "-c", WORKER], input=pickle.dumps((data, sections)), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    found, fingerprints = pickle.loads(done.stdout)
    assert np.array(found) == pytest.approx(np.tile(model.predict(X), (2, 1)), abs=5e-4)
    assert fingerprints == [section.fingerprint() for section in sections]
