"""A design takes the gaps that its imported model expects, even if the table has none."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as sk
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import noisyvote
from support.exports import Built
from support.imports import imported
from support.onnx_trees import converted, saved

xgb, lgb, catboost = map(pytest.importorskip, ("xgboost", "lightgbm", "catboost"))

RNG = np.random.default_rng(0)
WHOLE = pd.DataFrame(RNG.normal(size=(400, 3)).astype(np.float32), dtype=float).add_prefix("f")
TARGETS = WHOLE @ [1, -2, 1]
GAPPY = WHOLE.mask(RNG.random(WHOLE.shape) < [0, 0.2, 0])
FEW = {"n_estimators": 8, "max_depth": 4, "random_state": 0}
IMPUTER = make_column_transformer((SimpleImputer(), ["f1"]), remainder=StandardScaler())
MODELS = {
    "xgboost": xgb.XGBRegressor(**FEW, n_jobs=1),
    "xgboost, exact": xgb.XGBRegressor(**FEW, n_jobs=1, tree_method="exact"),
    "lightgbm": lgb.LGBMRegressor(**FEW, n_jobs=1, verbose=-1),
    "catboost": catboost.CatBoostRegressor(**FEW, thread_count=1, verbose=False, allow_writing_files=False),
    "forest": sk.RandomForestRegressor(**FEW),
    "bagging": sk.BaggingRegressor(n_estimators=4, max_features=2, random_state=0),
    "histograms": sk.HistGradientBoostingRegressor(max_iter=8),
    "scaler": make_pipeline(StandardScaler(), sk.RandomForestRegressor(**FEW)),
    "imputer": make_pipeline(IMPUTER, sk.GradientBoostingRegressor(**FEW)),
}


def columns_with_gaps(source, table=WHOLE, **data):
    features = imported(source, table, TARGETS, "regression", **data).data.features
    return [feature.name for feature in features if feature.has_gaps]


@pytest.mark.parametrize("name", MODELS)
def test_only_the_column_that_had_gaps_in_training_takes_them(name):
    model = MODELS[name].fit(GAPPY, TARGETS)
    assert columns_with_gaps(model, WHOLE[["f1", "f2", "f0"]]) == ["f1"]
    assert columns_with_gaps(model, gaps="drop") == []


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "imputer"])
def test_an_onnx_file_shows_it_too(name, tmp_path):
    assert columns_with_gaps(
        saved(converted(MODELS[name].fit(GAPPY, TARGETS), WHOLE.astype(np.float32)), tmp_path)
    ) == ["f1"]


@pytest.mark.parametrize("name", ["xgboost", "imputer"])
def test_the_export_answers_as_the_library_does_and_refuses_other_gaps(name, tmp_path):
    model = MODELS[name].fit(GAPPY, TARGETS)
    scenario = {
        "data": {"table": WHOLE.assign(y=TARGETS), "target": "y", "task": "regression"},
        "ensemble": {"kind": "imported", "model": model, "nodes": 2},
        "memory": {"bits": 24},
        "combiners": ["native"],
        "run": {"trials": 1, "inferences": 100},
    }
    built = Built(noisyvote.export(scenario, tmp_path).folder)
    assert built.passes_its_vectors
    statuses, results = built.predict(GAPPY)
    assert not statuses.any()
    assert results == pytest.approx(model.predict(GAPPY), abs=1e-3)
    assert (built.predict(WHOLE.assign(f0=np.nan))[0] == 2).all()
