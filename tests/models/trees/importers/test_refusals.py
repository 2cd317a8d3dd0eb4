"""What cannot be imported exactly, or safely, is refused by name."""

import json
import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble as sk
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from noisyvote.models.trees.importers import readers
from noisyvote.models.trees.importers.imported import ImportedTrees
from noisyvote_hw.errors import InputError

xgb, lgb, skops = map(pytest.importorskip, ("xgboost", "lightgbm", "skops.io"))

RNG = np.random.default_rng(0)
X = RNG.integers(0, 5, (200, 2)).astype(float)
Y, THREE = 1 + X[:, 0] % 2 + X[:, 1], X[:, 0].astype(int) % 3
CATEGORIES = pd.DataFrame({"a": pd.Categorical(X[:, 0].astype(int)), "b": X[:, 1]})
TWO = {"n_estimators": 2}
XGB, LGB = TWO | {"n_jobs": 1}, TWO | {"n_jobs": 1, "verbose": -1}


class Doubling(DecisionTreeRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("model", "features", "targets", "said"),
    [
        (sk.RandomForestClassifier(**TWO), X, 0 * THREE, "one class"),
        (sk.RandomForestRegressor(**TWO), X, X, "several targets"),
        (sk.BaggingRegressor(**TWO), X, X, "several targets"),
        (sk.BaggingRegressor(LinearRegression(), **TWO), X, Y, "bags LinearRegression"),
        (sk.GradientBoostingRegressor(init=LinearRegression(), **TWO), X, Y, "init=LinearRegression"),
        (sk.AdaBoostRegressor(**TWO), X, Y, "AdaBoostRegressor cannot be imported"),
        (make_pipeline(PCA(), DecisionTreeRegressor()), X, Y, "its step PCA is no StandardScaler"),
        (Doubling(), X, Y, "Doubling cannot be imported"),
        (xgb.XGBClassifier(**XGB, multi_strategy="multi_output_tree"), X, THREE, "vector leaves"),
        (xgb.XGBClassifier(**XGB, objective="binary:logitraw"), X, THREE % 2, "'binary:logitraw'"),
        (xgb.XGBRegressor(**XGB), X, X, "several targets"),
        (xgb.XGBRegressor(**XGB, booster="gblinear"), X, Y, "gblinear"),
        (xgb.XGBRegressor(n_estimators=0), X, Y, "no trees"),
        (lgb.LGBMRegressor(**LGB, objective="cross_entropy_lambda"), X, Y / 10, "'cross_entropy_lambda'"),
        (lgb.LGBMRegressor(**LGB, objective=lambda y, p: (p - y, np.ones(len(y)))), X, Y, "'custom'"),
        (lgb.LGBMRegressor(**LGB, reg_sqrt=True), X, Y, "'regression sqrt'"),
        (lgb.LGBMRegressor(**LGB, linear_tree=True), X, Y, "linear_tree"),
        (lgb.LGBMClassifier(**LGB, pred_early_stop=True), X, THREE % 2, "pred_early_stop"),
        (xgb.XGBRegressor(**XGB, enable_categorical=True, missing=0), CATEGORIES, Y, "both categories and missing"),
    ],
)
def test_inexact_models(model, features, targets, said):
    model.fit(features, targets)
    with pytest.raises(ValueError, match=said):
        ImportedTrees(model=model)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "either `file`"),
        ({"model": "model.json"}, "goes under `file`"),
        ({"model": sk.RandomForestRegressor()}, "not fitted"),
        ({"model": xgb.XGBRegressor()}, "not fitted"),
        ({"model": lgb.LGBMRegressor()}, "not fitted"),
        ({"model": [1, 2]}, "a list cannot be imported"),
    ],
)
def test_what_is_no_fitted_model(keys, said):
    with pytest.raises(ValueError, match=said):
        ImportedTrees(**keys)


def refusal(path):
    with pytest.raises(InputError) as caught:
        ImportedTrees(file=path).load()
    assert caught.value.key == ("file",)
    assert path.name in str(caught.value)
    return str(caught.value)


class Marker:
    """Leaves a file behind if it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("model.json", lambda model, path: path.write_bytes(pickle.dumps(model))),
        ("model.pkl", lambda model, path: path.write_bytes(pickle.dumps(model, protocol=0))),
        ("model.bin", lambda model, path: joblib.dump(model, path, compress=3)),
        ("model.joblib", lambda model, path: joblib.dump(model, path, compress="gzip")),
    ],
)
def test_pickles_are_not_opened(name, write, tmp_path):
    write(Marker(tmp_path / "opened"), tmp_path / name)
    said = refusal(tmp_path / name)
    assert "pickle or joblib" in said
    assert "skops.io.dump" in said
    assert not (tmp_path / "opened").exists()


def test_a_skops_file_with_foreign_types_is_not_loaded(tmp_path):
    skops.dump(Doubling().fit(X, Y), tmp_path / "model.skops")
    assert "Doubling, which would have to be trusted" in refusal(tmp_path / "model.skops")


@pytest.fixture
def files(tmp_path):
    readers._read.cache_clear()
    for name in "model.json", "model.ubj":
        xgb.XGBRegressor(**XGB).fit(X, Y).save_model(tmp_path / name)
    lgb.LGBMRegressor(**LGB).fit(X, Y).booster_.save_model(tmp_path / "model.txt")
    skops.dump(DecisionTreeRegressor().fit(X, Y), tmp_path / "model.skops")
    return {path.suffix: path for path in tmp_path.iterdir()}


def test_files_cut_short(files):
    for path in files.values():
        content = path.read_bytes()
        for kept in 0, 1, 40, len(content) // 8:
            path.write_bytes(content[:kept])
            assert any(mend in refusal(path) for mend in ("save it again", "write it with"))


def test_a_dump_is_not_a_saved_model(tmp_path):
    xgb.XGBRegressor(**XGB).fit(X, Y).get_booster().dump_model(tmp_path / "dump.json", dump_format="json")
    assert "not `dump_model`" in refusal(tmp_path / "dump.json")


def test_a_split_on_a_feature_that_is_not_there(files):
    document = json.loads(files[".json"].read_text())
    document["learner"]["gradient_booster"]["model"]["trees"][0]["split_indices"][0] = 7
    files[".json"].write_text(json.dumps(document))
    assert "damaged" in refusal(files[".json"])


@pytest.mark.parametrize("child", [0, 10_000])
def test_branches_that_form_no_tree(child, tmp_path):
    model = DecisionTreeRegressor().fit(X, Y)
    model.tree_.children_right[0] = child
    skops.dump(model, tmp_path / "model.skops")
    assert "damaged" in refusal(tmp_path / "model.skops")


@pytest.mark.parametrize(("suffix", "module"), [(".skops", "skops.io")])
def test_a_missing_extra_gives_the_install_command(suffix, module, files, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{module.removesuffix(".io")}]"' in refusal(files[suffix])


def test_a_model_whose_predict_does_something_unknown():
    model = sk.GradientBoostingRegressor(**TWO).fit(X, Y)
    model.predict = lambda rows: 1.001 * type(model).predict(model, rows)
    with pytest.raises(ValueError, match="own `predict` differs from its trees on 512 of 512"):
        ImportedTrees(model=model)


def test_an_entry_or_a_split_that_is_not_known(files):
    for key, value in ("leaf_slopes", [1]), ("split_type", [2]):
        document = json.loads(original := files[".json"].read_text())
        document["learner"]["gradient_booster"]["model"]["trees"][0][key] = value
        files[".json"].write_text(json.dumps(document))
        assert "is not known here" in refusal(files[".json"])
        files[".json"].write_text(original)
    files[".txt"].write_text(files[".txt"].read_text().replace("shrinkage=", "leaf_slope=1\nshrinkage="))
    assert "'leaf_slope', which is not known here" in refusal(files[".txt"])


def test_a_lightgbm_dump_is_named(tmp_path):
    (path := tmp_path / "dump.json").write_text(json.dumps(lgb.LGBMRegressor(**LGB).fit(X, Y).booster_.dump_model()))
    assert "LightGBM's `dump_model`" in refusal(path)


def test_a_skops_file_that_another_version_cannot_load(files, monkeypatch):
    def fail(*_, **__):
        raise ValueError("node array from the pickle has an incompatible dtype")

    saved_by = sklearn.__version__
    monkeypatch.setattr(sklearn, "__version__", "1.2.0")
    monkeypatch.setattr(skops, "loads", fail)
    assert f"saved by scikit-learn {saved_by}, and 1.2.0 is installed" in refusal(files[".skops"])
