"""Gaps and categories take the library's own branches, in software and from memory images."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn import ensemble as sk
from sklearn.base import clone, is_classifier

from noisyvote.models.trees.importers.readers import read_model
from noisyvote.planning.preparation import train
from noisyvote.scenario.loading.study import load
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Memory

xgb, lgb, skops = map(pytest.importorskip, ("xgboost", "lightgbm", "skops.io"))
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RNG, ROWS = np.random.default_rng(0), 600
WHOLE = pd.DataFrame(
    {
        "load": RNG.integers(-20, 20, ROWS).astype(float),
        "mode": pd.Categorical(
            RNG.choice(["wash", "?", "Cut", "cut", " NA"], ROWS), ["wash", "?", "Cut", "cut", " NA"]
        ),
        "heat": RNG.integers(0, 4, ROWS).astype(float),
        "bay": pd.Categorical(RNG.choice([30, 10, 70, 20], ROWS)),
    }
)
PLANT = WHOLE.mask(RNG.random(WHOLE.shape) < 0.15)
SIGNAL = WHOLE["load"] / 9 + WHOLE["heat"] + 3 * WHOLE["mode"].isin(["?", "cut"]) + 2 * WHOLE["bay"].isin([10, 70])
SIGNAL += PLANT.isna() @ np.array([6, -3, -4, 2])
NUMBERS = PLANT[["load", "heat"]]
XGB = {"n_estimators": 8, "max_depth": 4, "n_jobs": 1}
LGB = {"n_estimators": 8, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5, "learning_rate": 0.5}
ORDERED = PLANT.assign(bay=PLANT["bay"].cat.as_ordered())[["load", "mode", "bay"]]
CODES = PLANT.assign(mode=PLANT["mode"].cat.codes.replace(-1, np.nan), bay=PLANT["bay"].astype(float))

CASES = [
    (xgb.XGBRegressor(**XGB, enable_categorical=True, max_cat_to_onehot=1), PLANT),
    (xgb.XGBClassifier(**XGB, enable_categorical=True, max_cat_to_onehot=9), PLANT),
    (lgb.LGBMRegressor(**LGB, max_cat_to_onehot=1), PLANT),
    (lgb.LGBMClassifier(**LGB), PLANT),
    (lgb.LGBMRegressor(**LGB), ORDERED),
    (lgb.LGBMRegressor(**LGB, use_missing=False), NUMBERS),
    (lgb.LGBMRegressor(**LGB, zero_as_missing=True), PLANT),
    (sk.HistGradientBoostingRegressor(max_iter=8), PLANT),
    (sk.HistGradientBoostingClassifier(max_iter=8, categorical_features=["bay"]), CODES),
    (sk.RandomForestRegressor(4, max_depth=6, random_state=0), NUMBERS),
    (sk.BaggingRegressor(n_estimators=3, max_features=3, random_state=0), CODES),
]
if "categorical_features" in sk.RandomForestRegressor().get_params():
    CASES.append((sk.RandomForestRegressor(4, max_depth=6, categorical_features=["mode", "bay"]), PLANT))


def scenario(model, frame, folder, targets=SIGNAL, **data):
    """The model and the table as saved files."""
    if hasattr(model, "booster_"):
        model.booster_.save_model(path := folder / "model.txt")
    elif hasattr(model, "save_model"):
        model.save_model(path := folder / "model.json")
    else:
        skops.dump(model, path := folder / "model.skops")
    frame.assign(y=targets).to_csv(table := folder / "table.csv", index=False)
    task = "classification" if is_classifier(model) else "regression"
    data = {"file": table, "target": "y", "task": task, "train_fraction": 1, "evaluate_on": "train", **data}
    document = {"data": data, "ensemble": {"kind": "imported", "file": path}, "combiners": ["native"]}
    return load(document).points[0].scenario


def predictions(scenario, memory=None):
    model = train(scenario, 0)
    return model.ensemble.results(model.loaded(memory).evaluation.outputs)


@pytest.mark.parametrize(("model", "frame"), CASES, ids=lambda each: type(each).__name__)
def test_every_row_is_predicted_as_the_library_does(model, frame, tmp_path):
    targets = (SIGNAL > 4).astype(int) if is_classifier(model) else SIGNAL
    expected = (model := clone(model).fit(frame, targets)).predict(frame)
    given = scenario(model, frame[frame.columns[::-1]], tmp_path, targets)
    for memory in None, Memory(bits=28), Memory(bits=28, inputs="fixed"):
        assert predictions(given, memory) == pytest.approx(
            2 * expected - 1 if is_classifier(model) else expected, abs=1e-5
        )


@pytest.mark.parametrize("model", [CASES[0][0], CASES[2][0], CASES[7][0]], ids=lambda each: type(each).__name__)
def test_gaps_that_training_never_saw_and_a_table_that_lacks_a_category(model, tmp_path):
    rows = PLANT[PLANT["mode"] != "wash"]
    model = clone(model).fit(WHOLE, SIGNAL)
    assert predictions(scenario(model, rows, tmp_path)) == pytest.approx(model.predict(rows), abs=1e-5)


def test_categories_given_as_codes(tmp_path):
    model = lgb.LGBMRegressor(**LGB).fit(CODES, SIGNAL, categorical_feature=["mode", "bay"])
    rows = CODES.replace({"bay": {20: 25, 30: -1}})
    assert predictions(scenario(model, rows, tmp_path)) == pytest.approx(model.predict(rows))
    with pytest.raises(InputError, match="does not record what number stands for"):
        scenario(model, PLANT, tmp_path)


def test_a_new_category_is_missing_with_a_warning_or_refused_as_in_the_library(tmp_path):
    rows = PLANT.assign(mode=PLANT["mode"].cat.rename_categories({"wash": "rinse"}))
    given = scenario(model := clone(CASES[2][0]).fit(PLANT, SIGNAL), rows, tmp_path)
    assert predictions(given) == pytest.approx(model.predict(rows))
    assert "1 categories that the model was not trained on. They" in str(given.ensemble.cautions(given.data)[0])
    with pytest.raises(InputError, match="not trained on, such as 'rinse'"):
        scenario(clone(CASES[0][0]).fit(PLANT, SIGNAL), rows, tmp_path)


@pytest.mark.parametrize(("trained_with", "said"), [(-999, [-999]), (np.nan, [])])
def test_a_marker_that_the_file_does_not_record_must_be_stated(trained_with, said, tmp_path):
    frame = PLANT[["load", "heat"]].fillna(-999)
    model = xgb.XGBRegressor(**XGB, missing=trained_with).fit(frame, SIGNAL)
    with pytest.raises(InputError, match=r"'load' holds -999; say `data.missing: \[-999\]`.*`data.missing: \[\]`"):
        scenario(model, frame, tmp_path)
    assert predictions(scenario(model, frame, tmp_path, missing=said)) == pytest.approx(model.predict(frame), abs=1e-5)


def test_classes_and_categories_that_are_equal_as_numbers_keep_their_sides(tmp_path):
    frame = pd.DataFrame({"release": pd.Categorical(["3.1", "3.10"] * 100)})
    model = lgb.LGBMClassifier(**LGB).fit(frame, labels := ["2.1", "2.10"] * 100)
    assert predictions(scenario(model, frame, tmp_path, labels)).tolist() == [-1, 1] * 100
    frame = pd.DataFrame({"x": [0.0, 1.0] * 100})
    model = sk.RandomForestClassifier(3, random_state=0).fit(frame, labels)
    assert predictions(scenario(model, frame, tmp_path, labels)).tolist() == [-1, 1] * 100
    assert predictions(scenario(model, frame, tmp_path, labels, positive="2.1")).tolist() == [1, -1] * 100


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("model", [xgb.XGBRegressor(**XGB), lgb.LGBMRegressor(**LGB)])
def test_a_model_file_that_an_editor_saved_again(model, encoding, tmp_path):
    frame = WHOLE[["load", "heat"]].rename(columns={"heat": "Wärme"})
    plain = scenario(clone(model).fit(frame, SIGNAL), frame, tmp_path)
    (path := tmp_path / "again").write_text(plain.ensemble.file.read_text("utf-8"), encoding, newline="\r\n")
    assert read_model(path).digest() == read_model(plain.ensemble.file).digest()


def test_zeros_of_a_sparse_matrix_are_gaps_and_class_zero_stays(tmp_path):
    frame = pd.DataFrame(RNG.random((ROWS, 3)) * (RNG.random((ROWS, 3)) < 0.5)).add_prefix("x")
    labels = ((frame["x0"] == 0) | (frame["x0"] > 0.9)).astype(int)
    model = xgb.XGBClassifier(**XGB).fit(sparse := csr_matrix(frame), labels)
    assert (predictions(scenario(model, frame, tmp_path, labels, missing=[0])) == 2 * model.predict(sparse) - 1).all()
    with pytest.raises(InputError, match=r"if zeros are missing.*`data.missing: \[0\]`"):
        scenario(model, frame, tmp_path, labels)
    dense = scenario(xgb.XGBClassifier(**XGB).fit(frame, labels), frame, tmp_path, labels, positive=0)
    assert dense.ensemble.cautions(dense.data) == []


def test_rows_are_dropped_if_asked_or_if_the_library_takes_no_gaps(tmp_path):
    whole = NUMBERS.notna().all(axis=1).sum()
    assert (
        scenario(xgb.XGBRegressor(**XGB).fit(NUMBERS, SIGNAL), NUMBERS, tmp_path, gaps="drop").data.facts.rows == whole
    )
    model = sk.GradientBoostingRegressor(n_estimators=2).fit(NUMBERS.fillna(0), SIGNAL)
    assert scenario(model, NUMBERS, tmp_path).data.facts.rows == whole
    with pytest.raises(InputError, match="takes no missing values"):
        scenario(model, NUMBERS, tmp_path, gaps="keep")


def test_each_ensemble_of_a_sweep_reads_the_table_its_own_way():
    ensembles = {"own": {"kind": "imported", "model": xgb.XGBRegressor(**XGB).fit(NUMBERS, SIGNAL)}, "new": "bagging"}
    data = {"table": NUMBERS.assign(y=SIGNAL), "target": "y", "task": "regression"}
    study = load({"data": data, "ensemble": "bagging", "combiners": ["native"], "sweep": {"ensemble": ensembles}})
    assert [point.scenario.data.facts.rows for point in study.points] == [ROWS, len(NUMBERS.dropna())]
