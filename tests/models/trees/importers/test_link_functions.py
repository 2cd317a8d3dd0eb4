"""Models whose trees add up to a logarithm or to log-odds."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor

import noisyvote
from noisyvote.models.trees.importers.imported import ImportedTrees
from noisyvote.simulation.closed_forms.log_link import lognormal_losses
from noisyvote.tasks.base import Mixture

xgb, lgb = map(pytest.importorskip, ("xgboost", "lightgbm"))

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 2)), columns=["a", "b"])
COUNTS, SHARES = RNG.poisson(np.exp(1 + X["a"] / 2)).astype(float), expit(X["a"] - X["b"] - 1)
XGB, LGB = {"n_estimators": 4, "n_jobs": 1}, {"n_estimators": 4, "n_jobs": 1, "verbose": -1, "learning_rate": 0.5}
POISSON = lgb.LGBMRegressor(**LGB, objective="poisson").fit(X, COUNTS)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        *(
            (xgb.XGBRegressor(**XGB, objective=name), COUNTS + 1)
            for name in ("count:poisson", "reg:gamma", "reg:tweedie")
        ),
        *((lgb.LGBMRegressor(**LGB, objective=name), COUNTS + 1) for name in ("poisson", "gamma", "tweedie")),
        (lgb.LGBMRegressor(**LGB, objective="poisson", boosting_type="rf", subsample=0.6, subsample_freq=1), COUNTS),
        (HistGradientBoostingRegressor(max_iter=4, loss="poisson"), COUNTS),
        (xgb.XGBRegressor(**XGB, objective="reg:logistic"), SHARES),
        (lgb.LGBMRegressor(**LGB, objective="cross_entropy"), SHARES),
        (lgb.LGBMRegressor(**LGB, objective="binary", sigmoid=0.3), SHARES.round()),
    ],
)
def test_predictions_are_the_librarys(model, targets, as_data, own_rule):
    model = clone(model).fit(X, targets)
    found = own_rule(ImportedTrees(model=model, nodes=3), as_data(X, targets, "regression"))
    assert found == pytest.approx(model.predict(X), rel=1e-5)


def run(model=POISSON, targets=COUNTS, **keys):
    data = {"table": X.assign(y=targets), "target": "y", "task": "regression", "train_fraction": 1}
    scenario = {"data": data | {"evaluate_on": "train"}, "ensemble": {"kind": "imported", "model": model}}
    scenario |= {"combiners": ["native"], "run": {"trials": 1, "inferences": 200_000}}
    return noisyvote.run(scenario | keys, workers=1)


def figure(result, metric="mse", combiner="native"):
    return result.results.set_index(["combiner", "metric"]).loc[combiner, metric]


def test_the_link_follows_every_combiner():
    combiners = ["native", "lr", "guarded"]
    result = run(targets=POISSON.predict(X), combiners=combiners)
    assert max(figure(result, "mse", name)["value"] for name in combiners) < 1e-9


def test_gaussian_noise_on_the_score_makes_the_prediction_log_normal():
    """Four links of variance 0.05 multiply the prediction by exp(N(0, 0.2))."""
    exact = POISSON.predict(X)
    expected = np.mean(exact**2 * np.exp(0.4) - 2 * COUNTS * exact * np.exp(0.1) + COUNTS**2)
    result = run(channels=[{"kind": "awgn", "variance": 0.05}])
    assert figure(result)["theory"] == pytest.approx(expected)
    assert figure(result)["value"] == pytest.approx(expected, rel=0.03)
    lossy = run(channels=[{"kind": "awgn", "variance": 0.05}, {"kind": "erasure", "rate": 0.6}])
    for metric in "mse", "mae":
        assert figure(lossy, metric)["value"] == pytest.approx(figure(lossy, metric)["theory"], rel=0.03)


def test_log_normal_moments_against_quadrature():
    z, targets = np.linspace(-14, 14, 400_001)[:, None], np.array([0, 0.5, 9, -1])
    weights, errors = np.exp(-(z[:, 0] ** 2) / 2), np.exp(1 + 0.8 * z) - targets
    weights /= weights.sum()
    found = lognormal_losses(Mixture(np.ones(1), np.ones((1, 4)), 0.64), targets, 0)
    assert found.values == pytest.approx({"mse": (weights @ errors**2).mean(), "mae": (weights @ abs(errors)).mean()})
    assert found.variance_within == pytest.approx((weights @ errors**4 - (weights @ errors**2) ** 2).mean())


def test_an_mse_that_rare_scores_may_carry_is_never_passed():
    requirement = {"metric": "mse", "at_most": 1e9, "over": "rows"}
    impulsive = run(channels=[{"kind": "impulsive", "rate": 1e-4, "variance": 0.5}], requirements=[requirement])
    assert np.isnan(figure(impulsive)["theory"])
    assert not impulsive.passed
    assert run(channels=[{"kind": "awgn", "variance": 0.05}], requirements=[requirement]).passed


def test_a_logistic_link_has_no_closed_form_under_noise():
    model = xgb.XGBRegressor(**XGB, objective="reg:logistic").fit(X, SHARES)
    found = figure(run(model, SHARES, channels=[{"kind": "awgn", "variance": 0.25}]))
    z, weights = np.polynomial.hermite_e.hermegauss(40)
    errors = expit(model.predict(X, output_margin=True)[:, None] + z) - SHARES.to_numpy()[:, None]
    assert np.isnan(found["theory"])
    assert found["value"] == pytest.approx((errors**2 @ weights).mean() / weights.sum(), rel=0.02)
