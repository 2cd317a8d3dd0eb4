"""CatBoost's models predict as CatBoost does: as objects, as JSON and as ONNX."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from noisyvote.models.trees.importers.readers import from_estimator, read_model
from noisyvote_hw.errors import InputError
from support.imports import answers, imported, near

cb = pytest.importorskip("catboost")
pytest.importorskip("onnx")

RNG = np.random.default_rng(0)
WHOLE = RNG.normal(size=(300, 3))
X = np.where(RNG.random(WHOLE.shape) < [0.15, 0.15, 0], np.nan, WHOLE)
SIGNAL = WHOLE @ [1, -2, 1] + np.isnan(X) @ [5, -4, 0]
COUNTS, TWO, THREE = np.exp(SIGNAL / 5), (SIGNAL > 0).astype(int), np.digitize(SIGNAL, [-1, 1])
FEW = {"iterations": 5, "depth": 3, "learning_rate": 0.5, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
FRAME = pd.DataFrame({"load": X[:, 0], "mode": np.array(["cut", "wash", "NA"])[THREE], "bay": 10 * TWO, "z": X[:, 2]})
CATEGORICAL = {"cat_features": ["mode", "bay"]}

CASES = [
    ({"loss_function": "RMSE"}, SIGNAL + 100),
    ({"loss_function": "RMSE", "nan_mode": "Max"}, SIGNAL),
    ({"loss_function": "RMSE", "nan_mode": "Forbidden"}, SIGNAL),
    ({"loss_function": "RMSE", "grow_policy": "Depthwise", "nan_mode": "Max"}, SIGNAL),
    ({"loss_function": "RMSE", "depth": 0}, SIGNAL),
    *(({"loss_function": loss}, SIGNAL) for loss in ("MAE", "MAPE", "Quantile:alpha=0.8", "Huber:delta=1", "LogCosh")),
    *(({"loss_function": loss}, SIGNAL) for loss in ("Lq:q=3", "Expectile:alpha=0.3")),
    ({"loss_function": "Poisson"}, COUNTS),
    ({"loss_function": "Tweedie:variance_power=1.5"}, COUNTS),
    ({"loss_function": "Logloss", "boost_from_average": True}, (SIGNAL > 1).astype(int)),
    ({"loss_function": "Logloss", "class_names": ["worn", "ok"], "nan_mode": "Max"}, np.array(["ok", "worn"])[TWO]),
    ({"loss_function": "Logloss", "grow_policy": "Lossguide"}, TWO > 0),
    ({"loss_function": "CrossEntropy"}, 0.1 + 0.8 * TWO),
    ({"loss_function": "Focal:focal_alpha=0.5;focal_gamma=2"}, TWO),
    ({"loss_function": "MultiClass"}, 3 * TWO),
    ({"loss_function": "MultiClass", "nan_mode": "Max"}, np.array(["b", "c", "a"])[THREE]),
    ({"loss_function": "MultiClass", "grow_policy": "Lossguide"}, THREE / 2),
    ({"loss_function": "MultiClass", "classes_count": 5}, 2 * THREE),
    ({"loss_function": "MultiClassOneVsAll", "class_names": [9, 2, 0, 1]}, THREE),
]


def saved(model, folder, form="json", **keys):
    model.save_model(str(path := folder / f"model.{form}"), format=form, **keys)
    return path


def assert_alike(model, sources, predict):
    """Compare on rows at the borders. Memory holds float32s, so it gets those."""
    borders = list(model.get_borders().values())
    for kind in np.float64, np.float32:
        rows = near(borders, np.random.default_rng(1), 300, kind=kind)
        expected = np.ravel(predict(rows))
        has_classes = from_estimator(model).forest.task.has_classes
        for source in sources:
            scenario = imported(source, rows, expected, "classification" if has_classes else "regression")
            found = answers(scenario, in_memory=kind is np.float32)
            if has_classes:
                assert found.tolist() == [str(label).removesuffix(".0") for label in expected]
            else:
                assert found == pytest.approx(expected, rel=1e-6, abs=1e-5)


@pytest.mark.parametrize(("keys", "targets"), CASES, ids=[str(keys) for keys, _ in CASES])
def test_objects_and_files_predict_as_catboost(keys, targets, tmp_path):
    is_classifier = keys["loss_function"].startswith(("Logloss", "Cross", "Focal", "Multi"))
    model = (cb.CatBoostClassifier if is_classifier else cb.CatBoostRegressor)(**FEW | keys)
    model.fit(WHOLE if keys.get("nan_mode") == "Forbidden" else X, targets)
    assert read_model(saved(model, tmp_path)).digest() == from_estimator(model).digest()
    assert_alike(model, [model] if "grow_policy" in keys else [model, saved(model, tmp_path, "onnx")], model.predict)


def test_a_probability_threshold_is_kept_though_the_onnx_graph_lacks_it(tmp_path):
    model = cb.CatBoostClassifier(**FEW).fit(X, TWO)
    plain = model.predict(X)
    model.set_probability_threshold(0.8)
    assert (model.predict(X) != plain).any()
    assert_alike(model, [model, saved(model, tmp_path), path := saved(model, tmp_path, "onnx")], model.predict)
    assert "leaves out its probability threshold of 0.8" in str(read_model(path).notes[0])


@pytest.mark.parametrize(("loss", "targets", "bias"), [("RMSE", SIGNAL, [3]), ("MultiClass", THREE, [0.5, 0, -0.5])])
def test_scale_and_bias_of_the_best_rounds_of_a_plain_catboost(loss, targets, bias, tmp_path):
    model = cb.CatBoost(FEW | {"loss_function": loss, "iterations": 40, "learning_rate": 1, "use_best_model": True})
    model.fit(X[:60], targets[:60], eval_set=(X[60:], targets[60:]))
    model.set_scale_and_bias(-0.7, bias)
    assert model.tree_count_ < 40
    kind = "RawFormulaVal" if loss == "RMSE" else "Class"
    assert_alike(model, [model, saved(model, tmp_path)], lambda rows: model.predict(rows, kind))


def test_catboost_at_the_end_of_a_pipeline():
    model = make_pipeline(StandardScaler(), cb.CatBoostClassifier(**FEW)).fit(X, THREE)
    assert (answers(imported(model, X, THREE, "classification")).astype(int) == model.predict(X).ravel()).all()


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_one_hot_splits_with_the_names_that_a_pool_gives(policy, tmp_path):
    model = cb.CatBoostRegressor(**FEW, **CATEGORICAL, one_hot_max_size=255, grow_policy=policy).fit(FRAME, SIGNAL)
    path = saved(model, tmp_path, pool=cb.Pool(FRAME, **CATEGORICAL))
    assert any(tree.sets for tree in read_model(path).forest.trees)
    rows = FRAME.assign(mode=RNG.choice(["cut", "wash", "NA", "new"], 300), bay=RNG.choice([0, 10, 20], 300))
    scenario = imported(path, rows[rows.columns[::-1]], SIGNAL, "regression")
    for in_memory in False, True:
        assert answers(scenario, in_memory) == pytest.approx(model.predict(rows), abs=1e-5)
    with pytest.raises(InputError, match=r"only by their hashes; save it with .*pool="):
        read_model(saved(model, tmp_path))


def test_a_fitted_objects_categories_are_found_in_the_table_by_their_hashes():
    frame = FRAME.assign(mode=FRAME["mode"].replace({"cut": " cut", "wash": ""}), worn=X[:, 1] > 0)
    model = cb.CatBoostRegressor(**FEW, cat_features=["mode", "bay", "worn"], one_hot_max_size=255)
    model.fit(frame, SIGNAL + 3 * frame.worn)
    rows = frame.assign(mode=RNG.choice([" cut", "", "NA", "new"], 300), bay=RNG.choice([0, 10, 20], 300))
    scenario = imported(model, rows[rows.columns[::-1]], SIGNAL, "regression")
    for in_memory in False, True:
        assert answers(scenario, in_memory) == pytest.approx(model.predict(rows), abs=1e-5)
    with pytest.raises(InputError, match="'mode' holds none of the categories"):
        imported(model, frame.assign(mode="CUT"), SIGNAL, "regression")


def test_features_that_were_dropped_need_not_be_in_the_table(tmp_path):
    frame = pd.DataFrame({"idle": np.zeros(300), "a": X[:, 0], "b": X[:, 1]})
    model = cb.CatBoostRegressor(**FEW).fit(frame, SIGNAL)
    expected = model.predict(frame)
    model.drop_unused_features()
    assert answers(imported(saved(model, tmp_path), frame[["b", "a"]], SIGNAL, "regression")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("keys", "rows", "targets", "said"),
    [
        ({**CATEGORICAL, "one_hot_max_size": 0}, FRAME, SIGNAL, r"\(CTRs\).*one_hot_max_size=255"),
        ({"embedding_features": ["e"]}, pd.DataFrame({"e": list(WHOLE), "a": SIGNAL}), SIGNAL, "text or embedding"),
        ({"loss_function": "MultiRMSE"}, X, WHOLE, "several targets"),
        ({"loss_function": "RMSEWithUncertainty"}, X, SIGNAL, "'RMSEWithUncertainty'"),
        ({"loss_function": "LogLinQuantile"}, X, COUNTS, "'LogLinQuantile'"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(keys, rows, targets, said):
    with pytest.raises(InputError, match=said):
        from_estimator(cb.CatBoost(FEW | keys).fit(rows, targets))


def test_the_binary_format_is_refused_with_a_remedy_that_works(tmp_path):
    model = cb.CatBoostRegressor(**FEW, loss_function="Poisson").fit(X, COUNTS)
    with pytest.raises(InputError, match=r"binary format; load it with `model = catboost.CatBoost\(\).load_model"):
        read_model(path := saved(model, tmp_path, "cbm"))
    again = saved(cb.CatBoost().load_model(str(path)), tmp_path)
    assert read_model(again).digest() == from_estimator(model).digest()
    with pytest.raises(InputError, match="not fitted"):
        from_estimator(cb.CatBoostRegressor())


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_classes_that_are_fractions_which_catboost_rounds(kind):
    sizes = np.array([0.007, 0.014, 0.021], kind)[THREE]
    model = cb.CatBoostClassifier(**FEW).fit(X, sizes)
    found = answers(imported(model, X, sizes, "classification"))
    assert found.astype(float) == pytest.approx(model.predict(X).ravel())
