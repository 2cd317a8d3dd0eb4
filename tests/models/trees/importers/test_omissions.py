"""What a converter loses of a model is refused, each remedy gives the library's predictions, and sound files run."""

import numpy as np
import pandas as pd
import pytest
import scipy
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from noisyvote_hw.errors import InputError
from support.imports import answers, imported
from support.onnx_trees import converted, run, saved, skl2onnx

xgb, lgb, skops = map(pytest.importorskip, ("xgboost", "lightgbm", "skops.io"))
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 2)).astype(np.float32)
SIGNAL = X @ [1, -1] + RNG.normal(size=900) / 2
TRAIN, TEST = slice(600), slice(600, None)
XGB = {"n_estimators": 10, "max_depth": 3, "n_jobs": 1}
LGB = XGB | {"verbose": -1, "learning_rate": 0.5, "min_data_per_group": 5}


def on_test_rows(source, rows, targets, task="regression", **data):
    return answers(imported(source, rows[TEST], targets[TEST], task, **data))


def in_own_format(model, folder):
    if isinstance(model, xgb.XGBModel):
        model.save_model(path := folder / "model.json")
    elif isinstance(model, lgb.LGBMModel):
        model.booster_.save_model(path := folder / "model.txt")
    else:
        skops.dump(model, path := folder / "model.skops")
    return path


def with_category(values, ordered=False):
    """A frame whose second column has these categories, the same with their codes, and a target that needs both."""
    rng = np.random.default_rng(1)
    codes = rng.integers(len(values), size=len(X))
    frame = pd.DataFrame({"f0": X[:, 0], "f1": pd.Categorical.from_codes(codes, values, ordered)})
    return frame, frame.assign(f1=codes), X[:, 0] + 3 * np.cos(2 * codes) + rng.normal(size=len(X)) / 2


@pytest.mark.parametrize("values", [range(1, 13), [10, 20, 30], [0, 2, 3, 5, 8]], ids=str)
@pytest.mark.parametrize("kind", ["lightgbm", "ordered", "xgboost", "classes"])
def test_categories_in_place_of_their_codes(kind, values, tmp_path):
    frame, coded, targets = with_category(values, ordered=kind == "ordered")
    model, task = lgb.LGBMRegressor(**LGB), "regression"
    if kind == "xgboost":
        model = xgb.XGBRegressor(**XGB, enable_categorical=True)
    elif kind == "classes":
        model, task, targets = lgb.LGBMClassifier(**LGB), "classification", (targets > 0).astype(int)
    path = saved(converted(model.fit(frame[TRAIN], targets[TRAIN]), frame), tmp_path)
    for table, listed in (frame.astype(float), []), (frame, ["f1"]):
        with pytest.raises(InputError, match=r"know 'f1' only by the codes.*`cat\.codes`$"):
            on_test_rows(path, table, targets, task, categorical=listed)
    assert on_test_rows(path, coded, targets, task).astype(float) == pytest.approx(model.predict(frame[TEST]), abs=1e-5)


def test_months_are_told_from_codes_in_a_table_of_one_season(tmp_path):
    frame, coded, targets = with_category(range(1, 13))
    model = lgb.LGBMRegressor(**LGB).fit(frame[TRAIN], targets[TRAIN])
    path, in_autumn = saved(converted(model, frame), tmp_path), coded.f1.between(8, 10)
    with pytest.raises(InputError, match="only by the codes"):
        imported(path, frame[in_autumn].astype(float), targets[in_autumn], "regression")
    found = answers(imported(path, coded[in_autumn], targets[in_autumn], "regression"))
    assert found == pytest.approx(model.predict(frame[in_autumn]), abs=1e-5)


def test_a_close_call_is_refused_until_the_column_is_listed(tmp_path):
    """The category has no effect, so the targets cannot tell a table without the code 0 from one that counts from 1."""
    frame, coded, _ = with_category(range(1, 13))
    graph = converted(lgb.LGBMRegressor(**LGB).fit(frame[TRAIN], SIGNAL[TRAIN]), frame)
    path, rows = saved(graph, tmp_path), coded.assign(f1=coded.f1 + 1)
    with pytest.raises(InputError, match=r"only by the codes.*list it under `data\.categorical`"):
        on_test_rows(path, rows, SIGNAL)
    expected = run(graph, rows[TEST].to_numpy(np.float32))
    assert on_test_rows(path, rows, SIGNAL, categorical=["f1"]) == pytest.approx(expected, abs=1e-5)


def test_a_few_rows_that_lack_the_code_0_are_refused_by_the_splits_alone(tmp_path):
    frame, _, targets = with_category([1, 2, 3])
    path = saved(converted(lgb.LGBMRegressor(**LGB).fit(frame[TRAIN], targets[TRAIN]), frame), tmp_path)
    few = frame[TEST].drop_duplicates("f1")  # three rows cannot give a lead of two standard errors
    with pytest.raises(InputError, match="splits on the code 0, which the table lacks"):
        imported(path, few.astype(float), targets[few.index], "regression")


def test_a_model_that_was_trained_on_the_values_themselves_runs_on_them(tmp_path):
    frame, _, targets = with_category(range(1, 13))
    rows = frame.to_numpy(np.float32)
    model = lgb.LGBMRegressor(**LGB).fit(rows[TRAIN], targets[TRAIN], categorical_feature=[1])
    found = on_test_rows(saved(converted(model, rows), tmp_path), rows, targets)
    assert found == pytest.approx(model.predict(rows[TEST]), abs=1e-5)


def boosted(**keys):
    return HistGradientBoostingRegressor(max_iter=20, max_leaf_nodes=6, **keys)


RATES = np.exp(SIGNAL / 3)
GEARS = np.column_stack([X[:, 0], np.digitize(X[:, 1], [-1, -0.5, 0, 0.5, 1])]).astype(np.float32)


@pytest.mark.parametrize(
    ("model", "rows", "targets", "said"),
    [
        (boosted(loss="poisson"), X, RNG.poisson(RATES / 10), "the exponential"),
        (boosted(loss="poisson"), X, RNG.poisson(3 * RATES), "the exponential"),
        (boosted(loss="gamma"), X, RNG.gamma(2, 500 * RATES), "the exponential"),
        (xgb.XGBRegressor(**XGB, objective="reg:logistic"), X, scipy.special.expit(SIGNAL - 1), "the sigmoid"),
        (boosted(categorical_features=[1]), GEARS, SIGNAL, "each split on a set of categories"),
        (lgb.LGBMRegressor(**LGB, boosting_type="rf", subsample=0.7, subsample_freq=1), X, SIGNAL, "not their mean"),
    ],
)
def test_a_garbled_file_is_refused_and_the_librarys_own_is_right(model, rows, targets, said, tmp_path):
    model.fit(rows[TRAIN], targets[TRAIN])
    graph, expected = converted(model, rows), model.predict(rows[TEST])
    if run(graph, rows[TEST]) == pytest.approx(expected, rel=1e-4, abs=1e-5):
        pytest.skip("this version of the converter keeps the model")
    with pytest.raises(InputError, match=said):
        on_test_rows(saved(graph, tmp_path), rows, targets)
    assert on_test_rows(in_own_format(model, tmp_path), rows, targets) == pytest.approx(expected, rel=1e-5)


def test_targets_below_0_do_not_call_for_an_exponential(tmp_path):
    graph = converted(boosted().fit(X[TRAIN], SIGNAL[TRAIN] - 3), X)
    expected = run(graph, X[TEST])
    assert on_test_rows(saved(graph, tmp_path), X, SIGNAL) == pytest.approx(expected, abs=1e-5)


def test_xgboost_behind_a_sparse_one_hot_encoder(tmp_path):
    from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
    from skl2onnx.common.shape_calculator import calculate_linear_regressor_output_shapes as shapes

    skl2onnx.update_registered_converter(xgb.XGBRegressor, "XGBRegressor", shapes, convert_xgboost)
    frame, _, targets = with_category(list("abcdefgh"))
    frame = frame.astype({"f1": object})

    def fitted(is_sparse):
        encoder = make_column_transformer((OneHotEncoder(sparse_output=is_sparse), ["f1"]), remainder="passthrough")
        model = make_pipeline(encoder, xgb.XGBRegressor(**XGB)).fit(frame[TRAIN], targets[TRAIN])
        return model, saved(skl2onnx.to_onnx(model, frame[:1], target_opset={"": 17, "ai.onnx.ml": 3}), tmp_path)

    model, path = fitted(is_sparse=True)
    with pytest.raises(InputError, match="trained on a sparse matrix"):
        on_test_rows(path, frame, targets)
    assert on_test_rows(model, frame, targets) == pytest.approx(model.predict(frame[TEST]), abs=1e-5)
    model, path = fitted(is_sparse=False)
    assert on_test_rows(path, frame, targets) == pytest.approx(model.predict(frame[TEST]), abs=1e-5)


def test_a_lost_square_is_refused(tmp_path):
    model = lgb.LGBMRegressor(**LGB, reg_sqrt=True).fit(X[TRAIN], 100 * RATES[TRAIN])
    with pytest.raises(InputError, match="the square"):
        on_test_rows(saved(converted(model, X), tmp_path), X, 100 * RATES)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (boosted(), np.log(RNG.gamma(2, 5 * RATES))),
        (boosted(), RNG.poisson(RATES)),
        (boosted(loss="absolute_error"), RNG.poisson(RNG.gamma(0.5, 2 * RATES))),
        (xgb.XGBRegressor(**XGB | {"max_depth": 8}), RNG.random(len(X))),
        (lgb.LGBMRegressor(**LGB | {"learning_rate": 0.02}), RATES),
        (lgb.LGBMRegressor(**LGB | {"n_estimators": 100}, boosting_type="rf", subsample=0.7, subsample_freq=1), SIGNAL),
    ],
    ids=["logarithm", "counts", "median", "overfitted", "underfitted", "forest"],
)
def test_a_model_that_lacks_nothing_runs_however_poor_it_is(model, targets, tmp_path):
    model.fit(X[TRAIN], targets[TRAIN])
    found = on_test_rows(saved(converted(model, X), tmp_path), X, targets)
    assert found == pytest.approx(model.predict(X[TEST]), abs=1e-5)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_zeros_that_were_gaps(library, tmp_path):
    rows = np.where(np.random.default_rng(2).random(X.shape) < 0.3, 0, X)
    targets = SIGNAL + 4 * (rows[:, 0] == 0)
    given = rows if library == "lightgbm" else scipy.sparse.csr_array(rows)
    model = lgb.LGBMRegressor(**LGB, zero_as_missing=True) if library == "lightgbm" else xgb.XGBRegressor(**XGB)
    graph = converted(model.fit(given[TRAIN], targets[TRAIN]), rows)
    path = saved(graph, tmp_path)
    with pytest.raises(InputError, match=r"if zeros are missing.*`data\.missing: \[0\]`"):
        on_test_rows(path, rows, targets)
    assert on_test_rows(path, rows, targets, missing=[0]) == pytest.approx(model.predict(given[TEST]), abs=1e-5)
    assert on_test_rows(path, rows, targets, missing=[]) == pytest.approx(run(graph, rows[TEST]), abs=1e-5)
