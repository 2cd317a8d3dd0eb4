"""The combiners as scikit-learn estimators."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from noisyvote.api.estimators import RobustEnsembleClassifier as Classifier
from noisyvote.api.estimators import RobustEnsembleRegressor as Regressor
from noisyvote.combiners.base import Combiner
from noisyvote_hw.errors import InputError

OUTPUTS, TARGETS = np.array([(1, 2), (2, 1), (3, 4), (4, 2)]), np.array([1, 2, 4, 3])


@parametrize_with_checks(
    [
        Regressor(),
        Classifier(),
        Regressor(GradientBoostingRegressor(n_estimators=5, learning_rate=0.5), combiner="guarded", snr_db=20),
        Classifier(GradientBoostingClassifier(n_estimators=5), snr_db=20),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_robust_lr_under_equal_noise_is_ridge_regression():
    fitted = Regressor("recorded", combiner={"kind": "robust_lr", "intercept": True}, noise=0.7).fit(OUTPUTS, TARGETS)
    ridge = Ridge(alpha=0.7 * len(TARGETS)).fit(OUTPUTS, TARGETS)
    assert fitted.weights_ == pytest.approx(ridge.coef_)
    assert fitted.intercept_ == pytest.approx(ridge.intercept_)
    assert fitted.predict(OUTPUTS) == pytest.approx(ridge.predict(OUTPUTS))


@pytest.mark.parametrize("noise", [[1, 4], [[1, -1.5], [-1.5, 4]], [[1, 2], [2, 4]]])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_score_is_r2_under_the_noise(noise, offset):
    outputs, targets = OUTPUTS + offset, TARGETS + offset
    fitted = Regressor("recorded", combiner="bem", noise=noise, random_state=0).fit(outputs, targets)
    bias, variance = np.mean((OUTPUTS.mean(axis=1) - TARGETS) ** 2), np.sum(noise) / 4
    standard_error = np.sqrt((2 * variance**2 + 4 * variance * bias) / 20_000)
    mse = (1 - fitted.score(outputs, targets)) * TARGETS.var()
    assert mse == pytest.approx(bias + variance, abs=4 * standard_error)


def test_the_snr_conventions():
    assert np.trace(Regressor("recorded", snr_db=10).fit(OUTPUTS, TARGETS).noise_) == pytest.approx(TARGETS.var() / 10)
    outputs, labels = np.tile([[1.0], [-1.0]], (10_000, 1)), np.tile(["on", "off"], 10_000)
    fitted = Classifier("recorded", snr_db=0, random_state=0).fit(outputs, labels)
    expected = pytest.approx(norm.cdf(1), abs=4 * np.sqrt(norm.cdf(1) * norm.sf(1) / 20_000))
    assert fitted.score(outputs[:2], labels[:2]) == expected
    assert np.mean(fitted.predict_noisy(outputs, random_state=1) == labels) == expected
    assert (fitted.predict(outputs) == labels).all()


@pytest.mark.parametrize(
    ("estimator", "load", "plain", "robust"),
    [(Regressor, load_diabetes, "lr", "robust_lr"), (Classifier, load_breast_cancer, "unweighted", "reweighted")],
)
def test_a_search_in_a_pipeline_finds_the_robust_combiner(estimator, load, plain, robust):
    pipeline = make_pipeline(StandardScaler(), estimator(snr_db=-15, random_state=0))
    key = f"{pipeline.steps[-1][0]}__combiner"
    search = GridSearchCV(pipeline, {key: [plain, robust]}, cv=3, error_score="raise").fit(*load(return_X_y=True))
    assert search.best_params_ == {key: robust}


@pytest.mark.parametrize("estimator", [Regressor, Classifier])
def test_every_combiner_of_the_task_predicts_a_plain_signal(estimator):
    task, rng = "regression" if estimator is Regressor else "classification", np.random.default_rng(0)
    targets = rng.choice([-1, 1], 200)
    outputs = targets[:, None] + 0.1 * rng.normal(size=(200, 5))
    for name, kind in Combiner.kinds().items():
        if kind.task in (None, task) and name not in ("given", "oracle"):
            assert (
                estimator("recorded", combiner=name, noise=0.01, random_state=0)
                .fit(outputs, targets)
                .score(outputs, targets)
                > 0.97
            )


def test_a_frozen_model_is_kept_and_its_features_are_found_by_name():
    features, targets = load_diabetes(return_X_y=True, as_frame=True)
    model = GradientBoostingRegressor(n_estimators=8).fit(features[:200], targets[:200] + 1000)
    turned = features.iloc[:, ::-1]
    fitted = Regressor(FrozenEstimator(model), combiner="native").fit(turned[200:], targets[200:] + 1000)
    assert fitted.predict(turned) == pytest.approx(model.predict(features), abs=1e-4)


def test_xgboost_takes_text_labels():
    xgboost = pytest.importorskip("xgboost")
    features, codes = load_breast_cancer(return_X_y=True)
    names, model = np.array(["a", "b"]), xgboost.XGBClassifier(n_estimators=3, n_jobs=1)
    fitted = Classifier(model, combiner="native").fit(features, names[codes])
    assert (fitted.predict(features) == names[model.fit(features, codes).predict(features)]).all()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"combiner": "robust_rl"}, "did you mean 'robust_lr'"),
        ({"combiner": {"kind": "trimmed_mean", "trim": 2}}, "combiner.trim"),
        ({"combiner": "majority"}, "is for classification"),
        ({"combiner": "oracle"}, "simulated faults"),
        ({"snr_db": 0, "noise": 1}, "give one of them"),
        ({"snr_db": np.nan}, "snr_db cannot be"),
        ({"noise": [1, 2, 3]}, "for 2 nodes"),
        ({"noise": -1}, "no covariance"),
        ({"noise": [[1, 2], [2, 1]]}, "no covariance"),
        ({"estimator": "bagging"}, "'recorded' or None"),
        ({"estimator": Ridge()}, "Ridge cannot be imported"),
        ({"estimator": GradientBoostingClassifier(n_estimators=1)}, "4 classes"),
    ],
)
def test_bad_parameters(keys, said):
    with pytest.raises(InputError, match=said):
        Regressor(**{"estimator": "recorded"} | keys).fit(OUTPUTS, TARGETS)


def test_an_estimator_of_the_other_task():
    with pytest.raises(InputError, match="is for regression"):
        Classifier(RandomForestRegressor(2)).fit(OUTPUTS, TARGETS > 2)
