"""The ensembles that are trained here, against the papers' figures and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from noisyvote.datasets.section import Data
from noisyvote.models.base import EnsembleKind
from noisyvote.models.recorded.kind import Recorded
from noisyvote.models.trees.bagging import Bagging
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.gradient_boosting import GradientBoosting
from noisyvote.models.trees.real_adaboost import RealAdaBoost, boost_stumps
from noisyvote.models.trees.thresholds import at_most_in_float32, below_in_float32, plain_tree
from noisyvote.tasks import BINARY, REGRESSION
from noisyvote_hw.errors import InputError
from support.papers import needs_data

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
Y = 1000 + X @ [1, -2, 0.5] + RNG.normal(size=400)
SIGNS = np.where(Y > 1000.7, 1, -1)


@pytest.mark.parametrize(
    ("name", "size", "mismatch"),
    [("parkinsons", 30, 0.308612), ("heart", 45, 0.354778), ("breast_cancer", 60, 0.190579)],
)
def test_real_adaboost_gives_the_reference_mismatch_at_minus_10_db(name, size, mismatch):
    needs_data(name)
    rows = Data(name=name, train_fraction=1, evaluate_on="train").split(RNG).training
    outputs = np.array([stump.predict(rows.features) for stump in boost_stumps(rows.features, rows.targets, size)])
    deviation = np.sqrt(10 * np.square(outputs).sum(axis=0).mean())
    assert norm.sf(np.abs(outputs.sum(axis=0)) / deviation).mean() == pytest.approx(mismatch, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "size", "error", "tolerance"),
    [("parkinsons", 30, 0.100, 0.035), ("heart", 45, 0.192, 0.032), ("breast_cancer", 60, 0.039, 0.012)],
)
def test_real_adaboost_gives_the_reference_test_error(name, size, error, tolerance):
    needs_data(name)
    data, errors = Data(name=name, independent=True), []
    for rng in np.random.default_rng(0).spawn(40):
        split = data.split(rng)
        ensemble = RealAdaBoost(size=size).train(data, split.training, rng)
        errors.append(ensemble.results(ensemble.outputs(split.evaluation.features)) != split.evaluation.targets)
    assert np.mean(errors) == pytest.approx(error, abs=tolerance)


def test_a_stump_worked_by_hand():
    (stump,) = boost_stumps(np.array([[1.0], [2], [3], [4], [5]]), np.array([-1.0, -1, 1, 1, -1]), 1)
    assert stump.threshold[0] == 2.5
    assert stump.value[1:] == pytest.approx(0.5 * np.log([0.1 / 0.5, 0.5 / 0.3]))


def test_stumps_on_constant_or_adjacent_values():
    (stump,) = boost_stumps(np.ones((4, 2)), np.array([1.0, 1, 1, -1]), 1)
    assert stump.predict(np.array([[0.0, 0], [2, 2]])) == pytest.approx(0.5 * np.log(7 / 3))
    adjacent = np.array([[np.nextafter(1, 0)], [1]])
    assert np.sign(boost_stumps(adjacent, np.array([-1.0, 1]), 1)[0].predict(adjacent)).tolist() == [-1, 1]


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_bagging_is_scikit_learns_trees_on_bootstraps(task, as_data):
    features, targets = X[:, :1], Y if task == "regression" else SIGNS  # one feature, so no tie between features
    data = as_data(features, targets, task)
    ensemble = Bagging(size=4, max_depth=3).train(data, data.split(RNG).training, np.random.default_rng(5))
    rng, fresh = np.random.default_rng(5), X[:, 1:2]
    for output in ensemble.outputs(fresh):
        drawn, _seed = rng.integers(len(X), size=len(X)), rng.integers(2**32)
        if task == "regression":
            expected = DecisionTreeRegressor(max_depth=3).fit(features[drawn], targets[drawn]).predict(fresh)
        else:
            tree = DecisionTreeClassifier(max_depth=3).fit(features[drawn], targets[drawn])
            expected = tree.predict_proba(fresh) @ [-1, 1]
        assert output == pytest.approx(expected, abs=1e-9)
    assert ensemble.averaged


def test_gradient_boosting_equals_scikit_learns(as_data, own_rule):
    ours, theirs = GradientBoosting(size=15, max_depth=2), {"n_estimators": 15, "max_depth": 2, "random_state": 0}
    expected = GradientBoostingRegressor(**theirs).fit(X, Y).predict(X)
    assert own_rule(ours, as_data(X, Y, "regression")) == pytest.approx(expected, abs=1e-9)
    data = as_data(X, SIGNS, "classification")
    scores = ours.train(data, data.split(RNG).training, RNG).outputs(X).sum(axis=0)
    assert scores == pytest.approx(GradientBoostingClassifier(**theirs).fit(X, SIGNS).decision_function(X))


@pytest.mark.parametrize("kind", [Bagging, GradientBoosting])
@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1, 1e9)])
def test_units_do_not_change_the_fit(kind, scale, offset, as_data, own_rule):
    section, features = kind(size=5, max_depth=2), X[:, :1]
    plain = own_rule(section, as_data(features, Y, "regression"))
    moved = own_rule(section, as_data(features * scale + offset, Y * scale + offset, "regression"))
    assert (moved - offset) / scale == pytest.approx(plain, abs=1e-5)


def constant(value):
    return plain_tree([0], np.zeros(1), [-1], [-1], [value])


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=12), st.integers(1, 12), st.booleans(), st.integers(-2, 2))
@settings(derandomize=True, deadline=None)
def test_dealing_keeps_the_prediction(values, nodes, averaged, base):
    trees, nodes = tuple(map(constant, values)), min(nodes, len(values))
    score = base + sum(values) / (len(values) if averaged else 1)
    regressor = Forest(trees, REGRESSION, averaged, base).deal(nodes)
    assert [len(member) for member in regressor.members] == [len(values[node::nodes]) for node in range(nodes)]
    assert regressor.results(regressor.outputs(X[:1])) == pytest.approx(score, abs=1e-12)
    forest = Forest(trees, BINARY, averaged, base, tie=-1)
    for classifier, sign in (forest.deal(nodes), 1), (forest.negated().deal(nodes), -1):
        assert classifier.results(classifier.outputs(X[:1])) == sign * (np.sign(score) or -1)


def test_each_node_of_an_unevenly_dealt_mean_stays_near_the_target():
    ensemble = Forest(tuple(map(constant, [999, 1000, 1001])), REGRESSION, averaged=True).deal(2)
    assert ensemble.outputs(X[:1]) == pytest.approx(1000, abs=1)


def test_a_tied_vote_stays_tied_in_float32():
    ensemble = Forest(tuple(map(constant, [1, -1, -1] * 2 + [1, 1])), BINARY, averaged=True).deal(3)
    assert ensemble.outputs(X[:1]).astype(np.float32).ravel().tolist() == [3, -1, -2]


@given(st.floats(-1e30, 1e30))
@settings(derandomize=True, deadline=None, max_examples=300)
def test_moved_thresholds_are_the_last_value_that_goes_left(threshold):
    double, single = np.array([threshold]), np.array([threshold], np.float32)
    last = at_most_in_float32(double)
    assert last.astype(np.float32) <= double < np.nextafter(last, np.inf).astype(np.float32)
    last = below_in_float32(single)
    assert last.astype(np.float32) < single <= np.nextafter(last, np.inf).astype(np.float32)


def test_recorded_columns_are_the_outputs(as_data, own_rule):
    assert own_rule(Recorded(), as_data(X, Y, "regression")) == pytest.approx(X.mean(axis=1))
    assert own_rule(Recorded(), as_data(X, SIGNS, "classification"), [[1, 2, -3], [1, 1, -3]]).tolist() == [1, -1]


def test_the_kinds_and_their_refusals():
    assert list(EnsembleKind.kinds()) == ["bagging", "gradient_boosting", "imported", "network", "real_adaboost", "recorded"]
    refused = {
        "only classifies": RealAdaBoost(),
        "cannot fill": Bagging(nodes=11),
        "past the limit": Bagging(size=5000),
    }
    for said, section in refused.items():
        with pytest.raises(InputError, match=said):
            section.check(Data(name="sine"))
