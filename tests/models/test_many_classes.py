"""More than two classes: the table, the built-in ensembles and imported models, against the libraries' own answers."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble as sk
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier

from noisyvote.datasets.section import Data
from noisyvote.models.recorded.kind import Recorded
from noisyvote.models.trees.bagging import Bagging
from noisyvote.models.trees.gradient_boosting import GradientBoosting
from noisyvote.models.trees.importers.imported import ImportedTrees
from noisyvote.models.trees.real_adaboost import RealAdaBoost
from noisyvote.tasks import BINARY, Multiclass
from noisyvote_hw.errors import InputError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4)).round(3)
Y = (X + RNG.normal(size=X.shape) * 0.5 + [0.8, 0, 0, -0.5]).argmax(axis=1)  # classes of unequal size
GAPS = np.where(RNG.random(X.shape) < 0.1, np.nan, X)
NAMES = np.array(["Worn", "bent", "ok", "Loose"])  # sorted otherwise with and without regard to case
XGB = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
LGB = {"n_estimators": 4, "num_leaves": 6, "n_jobs": 1, "verbose": -1}
SK = {"n_estimators": 4, "random_state": 0}


def trained(section, data):
    """The ensemble, and its words on all rows as (nodes, classes, rows)."""
    section.load()
    section.check(data := data.read_for(section.needs))
    rows = data.split(rng := np.random.default_rng(0)).training
    ensemble = section.train(data, rows, rng)
    outputs = ensemble.outputs(rows.features)
    assert outputs.shape == (section.node_count(data), data.task_type.words * len(rows.targets))
    return ensemble, outputs.reshape(len(outputs), data.task_type.words, -1)


def decided_labels(section, data, own_rule):
    return np.array(data.read_for(section.needs).labels)[own_rule(section, data).astype(int)]


def test_digits_has_ten_classes():
    data = Data(name="digits", train_fraction=1, evaluate_on="train")
    assert data.task_type == Multiclass(10)
    assert data.labels == tuple("0123456789")
    assert (data.split(RNG).training.targets == load_digits().target).all()
    assert not data.cautions
    assert Data(name="digits", positive=3).task_type == BINARY


def test_rare_and_dropped_classes_keep_their_numbers(as_data):
    labels = ["10"] * 5 + ["2"] * 5 + ["3", "-999"]
    data = as_data([[0.5, 1]] * 10 + [[np.nan, 1], [0.5, 1]], labels, "classification")
    assert data.labels == ("-999", "2", "3", "10")
    assert data.split(RNG).training.targets.tolist() == [3] * 5 + [1] * 5 + [0]
    assert "No usable row is of class '3'" in data.notes[-2]
    assert "very few rows: see line 13." in data.notes[-1]


def test_too_many_classes_hint_at_regression(as_data):
    with pytest.raises(InputError, match=r"400 classes, past the limit of 256.*task: regression"):
        as_data(X, np.arange(400) / 7, "classification").load()


@pytest.mark.parametrize(
    ("model", "features"),
    [
        (xgb.XGBClassifier(**XGB), GAPS),
        (xgb.XGBClassifier(**XGB, objective="multi:softmax"), X),
        (xgb.XGBClassifier(**XGB, num_parallel_tree=3, subsample=0.5), X),
        (xgb.XGBClassifier(**XGB, booster="dart", rate_drop=0.5), X),
        (xgb.XGBClassifier(**XGB, base_score=0.5), X),
        (lgb.LGBMClassifier(**LGB), GAPS),
        (lgb.LGBMClassifier(**LGB, objective="multiclassova"), X),
        (lgb.LGBMClassifier(**LGB, boosting_type="rf", subsample=0.5, subsample_freq=1), X),
        (DecisionTreeClassifier(max_depth=4), GAPS),
        (sk.RandomForestClassifier(**SK), GAPS),
        (sk.ExtraTreesClassifier(**SK, max_depth=4), X),
        (sk.BaggingClassifier(**SK, max_features=2, max_samples=6), X),
        (sk.GradientBoostingClassifier(**SK), X),
        (sk.GradientBoostingClassifier(**SK, init="zero"), X),
        (sk.HistGradientBoostingClassifier(max_iter=4), GAPS),
    ],
    ids=lambda given: type(given).__name__,
)
def test_an_imported_model_decides_as_its_library_does(model, features, as_data, own_rule):
    model.fit(features, Y)
    section = ImportedTrees(model=model, nodes=1 if isinstance(model, DecisionTreeClassifier) else 3)
    assert (own_rule(section, as_data(features, Y, "classification")) == model.predict(features)).all()


@pytest.mark.parametrize("name", ["model.json", "model.ubj", "model.txt"])
def test_a_saved_model_gives_the_library_s_scores(name, as_data, tmp_path):
    if name.endswith("txt"):
        model = lgb.LGBMClassifier(**LGB).fit(X, Y).booster_
        scores = model.predict(X, raw_score=True)
    else:
        model = xgb.XGBClassifier(**XGB).fit(X, Y)
        scores = model.predict(X, output_margin=True)
    model.save_model(tmp_path / name)
    ensemble, words = trained(ImportedTrees(file=tmp_path / name, nodes=3), as_data(X, Y, "classification"))
    assert pytest.approx(scores, abs=1e-5) == words.sum(axis=0).T
    assert [len(member) for member in ensemble.members] == [2, 1, 1] * 4
    assert words[1, 2] == pytest.approx(ensemble.members[2 * 3 + 1][0].predict(X))


def test_early_stopping_keeps_whole_rounds(as_data, own_rule):
    model = xgb.XGBClassifier(n_estimators=50, learning_rate=1, early_stopping_rounds=3, num_parallel_tree=2, n_jobs=1)
    model.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])], verbose=False)
    assert (section := ImportedTrees(model=model)).tree_count == 2 * (model.best_iteration + 1)
    assert (own_rule(section, as_data(X, Y, "classification")) == model.predict(X)).all()


@pytest.mark.parametrize("classes", [2, 4])
def test_boosters(classes, as_data, own_rule):
    targets, keys = Y % classes, {"num_class": classes, "nthread": 1}
    data = as_data(X, targets, "classification")
    for model, predict in [
        (first := xgb.train(keys | {"objective": "multi:softprob"}, xgb.DMatrix(X, targets), 3), first.inplace_predict),
        (other := lgb.train(keys | {"objective": "softmax", "verbose": -1}, lgb.Dataset(X, targets), 3), other.predict),
    ]:
        assert (np.maximum(own_rule(ImportedTrees(model=model), data), 0) == predict(X).argmax(axis=1)).all()


def test_categories(as_data, own_rule):
    frame = pd.DataFrame({"a": X[:, 0], "mode": pd.Categorical(NAMES[X[:, 1:].argmax(axis=1)])})
    for model in xgb.XGBClassifier(**XGB, enable_categorical=True), lgb.LGBMClassifier(**LGB):
        section = ImportedTrees(model=model.fit(frame, Y))
        assert (own_rule(section, as_data(frame, Y, "classification")) == model.predict(frame)).all()


@pytest.mark.parametrize("present", [(0, 1, 2, 3), (0, 2, 3), (1, 3), (2,)])
def test_labels_and_tied_votes_follow_the_model_whichever_classes_the_table_has(present, as_data, own_rule):
    model, rows = sk.RandomForestClassifier(2, random_state=0).fit(X, NAMES[Y]), np.isin(Y, present)
    assert (model.predict_proba(X[rows]).max(axis=1) == 0.5).any()
    data = as_data(X[rows], NAMES[Y[rows]], "classification")
    assert (decided_labels(ImportedTrees(model=model), data, own_rule) == model.predict(X[rows])).all()


def test_codes_stand_for_the_sorted_labels_if_the_rows_agree(as_data, own_rule):
    labels, codes = np.unique(NAMES[Y], return_inverse=True)
    model, data = xgb.XGBClassifier(**XGB).fit(X, codes), as_data(X, NAMES[Y], "classification")
    assert (decided_labels(ImportedTrees(model=model), data, own_rule) == labels[model.predict(X)]).all()
    with pytest.raises(InputError, match="not the sorted labels"):
        own_rule(ImportedTrees(model=model.fit(X, np.array([0, 1, 3, 2])[codes])), data)


@pytest.mark.parametrize(
    ("trained_on", "labels", "keys", "said"),
    [
        (Y, Y, {"positive": "1"}, "`data.positive` makes two"),
        (Y % 2, Y, {}, "has two classes, and the data have 4"),
        (Y % 3, Y, {}, "the data's 4 include '3'"),
        (Y, NAMES[Y % 3], {}, "label the data as"),
        (NAMES[Y], Y, {}, "label the data as"),
    ],
)
def test_classes_that_do_not_match_are_refused(trained_on, labels, keys, said, as_data, own_rule):
    with pytest.raises(InputError, match=said):
        own_rule(
            ImportedTrees(model=lgb.LGBMClassifier(**LGB).fit(X, trained_on)),
            as_data(X, labels, "classification", **keys),
        )


def test_boosting_is_scikit_learn_s(as_data):
    _, words = trained(GradientBoosting(size=6, max_depth=2, nodes=4), as_data(X, Y, "classification"))
    model = sk.GradientBoostingClassifier(n_estimators=6, max_depth=2).fit(X, Y)
    assert pytest.approx(model.decision_function(X), abs=1e-6) == words.sum(axis=0).T


def test_a_bagged_tree_is_scikit_learn_s_on_the_same_sample(as_data):
    _, words = trained(Bagging(size=1, max_depth=2), as_data(X, Y, "classification"))
    drawn = np.random.default_rng(0).integers(len(Y), size=len(Y))
    assert pytest.approx(DecisionTreeClassifier(max_depth=2).fit(X[drawn], Y[drawn]).predict_proba(X)) == words[0].T


@pytest.mark.parametrize(
    "section",
    [
        Bagging(size=4, nodes=2),
        Bagging(size=3, estimator="LogisticRegression"),
        Bagging(size=3, estimator="RidgeClassifier"),
        GradientBoosting(size=8, nodes=2, learning_rate=0.5, features=[[0, 1], [2, 3]]),
    ],
)
def test_a_class_without_training_rows_is_never_decided(section, as_data, own_rule):
    data = as_data(np.vstack([X, [np.nan] * 4]), [*(2 * Y), 3], "classification")
    labels = decided_labels(section, data, own_rule).astype(int)
    assert 3 not in labels
    assert np.mean(labels == 2 * Y) > 0.65


def test_each_node_reads_its_own_features(as_data):
    ensemble, _ = trained(GradientBoosting(size=4, nodes=2, features=[[0], [3]]), as_data(X, Y, "classification"))
    read = [{at for tree in member for at in tree.feature[tree.left >= 0]} for member in ensemble.members]
    assert read == [{0}, {3}] * 4


def test_real_adaboost_takes_two_classes(as_data):
    with pytest.raises(InputError, match=r"the data have 4.*data\.positive"):
        RealAdaBoost().check(as_data(X, Y, "classification"))


def test_recorded_columns_go_node_by_node(as_data, own_rule):
    data = as_data(np.hstack([X, other := X[::-1] / 4]), Y, "classification")
    assert (trained(Recorded(), data)[1] == [X.T, other.T]).all()
    assert (own_rule(Recorded(), data) == (X + other).argmax(axis=1)).all()
    assert not Recorded().cautions(data)
    assert "node by node" in str(Recorded().cautions(as_data(X[:, ::-1], Y, "classification"))[0])
    with pytest.raises(InputError, match="each of 4 classes, and the data have 3"):
        Recorded().check(as_data(X[:, :3], Y, "classification"))
