"""A pipeline of scalers, imputers and encoders predicts from the raw columns exactly as scikit-learn does."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as sk
from sklearn import preprocessing as pre
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.tree import DecisionTreeRegressor

import noisyvote
from noisyvote.models.trees.importers.readers import from_estimator, read_model
from noisyvote.planning.preparation import train
from noisyvote.scenario.loading.study import load
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Memory
from support.exports import Built

xgb, lgb, skops = map(pytest.importorskip, ("xgboost", "lightgbm", "skops.io"))
pytestmark = [pytest.mark.filterwarnings("error::RuntimeWarning"), pytest.mark.filterwarnings("ignore::UserWarning")]

NUMBERS, NAMES = ["load", "heat", "wear"], ["mode", "bay"]


def plant(rng, rows=300, is_new=False, gaps=0.12):
    """Training rows have even loads and heats, so the odd ones of new rows lie on the thresholds."""
    step = 1 if is_new else 2
    table = pd.DataFrame(
        {
            "load": step * rng.integers(-20 // step, 20 // step, rows).astype(float),
            "heat": (3000 + step * rng.integers(0, 16 // step, rows)) / 10,
            "wear": rng.normal(size=rows).round(3),
            "mode": rng.choice(["wash", "cut", "dry", "idle", "spin"], rows, p=[0.3, 0.3, 0.3, 0.05, 0.05]),
            "bay": rng.choice([30.0, 10.0, 70.0, 20.0], rows),
        }
    )
    if is_new:
        table.loc[:20, "mode"] = "rinse"
        table.loc[15:30, "bay"] = 5.0
    signal = table.load / 9 + np.sin(9 * table.heat) + table.wear + 3 * table["mode"].isin(["cut", "spin"])
    table = table.mask(rng.random(table.shape) < gaps)
    return table, (signal + 2 * table.bay.isin([10, 70]) + table.isna() @ np.array([3, -3, 1, -4, 2])).to_numpy()


def random_pipeline(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def scaler():
        clipped = pre.MinMaxScaler((-1, 3), clip=True)
        return pick(pre.StandardScaler(), pre.MinMaxScaler(), clipped, pre.MaxAbsScaler(), pre.RobustScaler())

    strategy, indicates = pick("mean", "median", "constant", "most_frequent"), pick(True, False)
    imputer = SimpleImputer(strategy=strategy, add_indicator=indicates)
    numbers = make_pipeline(*pick([imputer, scaler()], [scaler(), imputer], [scaler(), scaler()], [imputer]))
    encoder = pick(
        pre.OneHotEncoder(handle_unknown="ignore"),
        pre.OneHotEncoder(handle_unknown="ignore", drop="first", sparse_output=False),
        pre.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=25),
        pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan, encoded_missing_value=9),
        pre.TargetEncoder(target_type="continuous"),
    )
    names = make_pipeline(*pick([], [SimpleImputer(strategy="most_frequent", add_indicator=indicates)]), encoder)
    columns = make_column_transformer((names, NAMES), (numbers, NUMBERS), sparse_threshold=pick(0, 1))
    boosted = xgb.XGBRegressor(n_estimators=5, max_depth=4, n_jobs=1)
    trees = pick(
        boosted,
        xgb.XGBClassifier(n_estimators=4, max_depth=4, n_jobs=1),
        lgb.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1, zero_as_missing=pick(True, False)),
        sk.RandomForestRegressor(3, random_state=0),
        sk.RandomForestClassifier(3, random_state=0),
        sk.HistGradientBoostingRegressor(max_iter=4),
    )
    if type(trees).__module__.startswith("sklearn"):
        columns.sparse_threshold = 0  # its trees take gaps only in dense arrays
    return make_pipeline(columns, *pick([], [], [pre.MaxAbsScaler()]), trees)


def document(model, table, **data):
    targets = np.arange(len(table)) % (len(model.classes_) if is_classifier(model) else 7)
    task = "classification" if is_classifier(model) else "regression"
    data = {"table": table.assign(y=targets), "target": "y", "task": task, **data}
    data |= {"train_fraction": 1, "evaluate_on": "train"}
    return {"data": data, "ensemble": {"kind": "imported", "model": model}, "combiners": ["native"]}


def predictions(document, memory=None):
    model = train(load(document).points[0].scenario, 0)
    return model.ensemble.results(model.loaded(memory).evaluation.outputs)


@pytest.mark.parametrize("seed", range(16))
def test_random_pipelines_on_thresholds_gaps_and_unseen_categories(seed):
    rng = np.random.default_rng(seed)
    model, types = random_pipeline(rng), dict.fromkeys(NUMBERS, np.float32 if seed % 2 else np.float64)
    table, signal = plant(rng)
    model.fit(table.astype(types), np.digitize(signal, [0, 3]) if is_classifier(model) else signal)
    rows = plant(rng, is_new=True)[0].astype(types)
    given = document(model, rows[rows.columns[::-1]])
    for memory in None, Memory(bits=30):
        assert predictions(given, memory) == pytest.approx(model.predict(rows), abs=1e-5)


def test_a_float32_table_is_scaled_in_float32():
    rng = np.random.default_rng(0)
    table, signal = plant(rng, gaps=0)
    model = make_pipeline(pre.StandardScaler(), sk.RandomForestRegressor(5, random_state=0))
    model.fit(table[NUMBERS], signal)
    single = plant(rng, is_new=True, gaps=0)[0][NUMBERS].astype(np.float32)
    double = single.astype(np.float64)
    assert np.any(model.predict(single) != model.predict(double))
    for rows in single, double:
        assert predictions(document(model, rows)) == pytest.approx(model.predict(rows))


TABLE, SIGNAL = plant(np.random.default_rng(1))
NEW = plant(np.random.default_rng(2), is_new=True)[0]
ORDINAL = pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
ONE_HOT = pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
FOREST = sk.RandomForestRegressor(3, random_state=0)
HISTOGRAMS = sk.HistGradientBoostingRegressor(max_iter=4, categorical_features=[0, 1])
SHAPES = {
    "codes that the trees take for categories": (
        make_column_transformer((ORDINAL, NAMES), remainder="passthrough"),
        HISTOGRAMS,
    ),
    "codes that are encoded again": (make_column_transformer((make_pipeline(ORDINAL, ONE_HOT), NAMES)), FOREST),
    "categories that are passed on": (
        make_column_transformer(("passthrough", NAMES), (pre.StandardScaler(), NUMBERS)).set_output(transform="pandas"),
        HISTOGRAMS,
    ),
    "a column used twice, and a choice of features": (
        make_column_transformer((make_union(pre.RobustScaler(), SimpleImputer(strategy="constant")), NUMBERS)),
        SimpleImputer(),
        SelectKBest(f_regression, k=5),
        "passthrough",
        FOREST,
    ),
    "a sparse matrix, in which a forest takes no gaps": (
        make_column_transformer(
            (pre.OneHotEncoder(handle_unknown="ignore"), NAMES), (SimpleImputer(), NUMBERS), sparse_threshold=1
        ),
        FOREST,
    ),
    "a search for the best trees": (
        make_column_transformer((SimpleImputer(), NUMBERS)),
        GridSearchCV(FOREST, {"max_depth": [1, 4]}, cv=2),
    ),
    "a name for gaps": (
        make_column_transformer((make_pipeline(SimpleImputer(strategy="constant"), ONE_HOT), ["mode"])),
        FOREST,
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_from_a_skops_file_and_a_csv_file(shape, tmp_path):
    model = make_pipeline(*SHAPES[shape]).fit(TABLE, SIGNAL)
    given = document(model, NEW, file=tmp_path / "rows.csv")
    rows = given["data"].pop("table")
    read = from_estimator(model).names
    rows[[*read, "y"]].to_csv(tmp_path / "rows.csv", index=False)
    skops.dump(model, tmp_path / "model.skops")
    given["ensemble"] = {"kind": "imported", "file": tmp_path / "model.skops"}
    assert predictions(given) == pytest.approx(model.predict(NEW))


WHOLE, WHOLE_SIGNAL = plant(np.random.default_rng(3), gaps=0)
STUMP = sk.GradientBoostingRegressor(n_estimators=1, max_depth=1)
# Each fails on a gap or an unseen category in some column, which its trees may not even read.
STRICT = {
    "sparse": (
        make_column_transformer((pre.OneHotEncoder(), NAMES), remainder="passthrough", sparse_threshold=1),
        FOREST,
    ),
    "unread columns": (make_column_transformer((pre.OneHotEncoder(), NAMES), remainder=pre.StandardScaler()), STUMP),
    "a selector": (
        make_column_transformer((pre.OrdinalEncoder(), NAMES), remainder="passthrough"),
        SelectKBest(f_regression, k=2),
        FOREST,
    ),
    "an indicator": (
        make_column_transformer((MissingIndicator(), NUMBERS), ("passthrough", NUMBERS), (pre.OrdinalEncoder(), NAMES)),
        FOREST,
    ),
}


@pytest.mark.parametrize("shape", STRICT)
def test_a_pipeline_that_takes_no_gaps_runs_on_whole_rows_and_refuses_others(shape):
    model = make_pipeline(*STRICT[shape]).fit(WHOLE, WHOLE_SIGNAL)
    assert predictions(document(model, WHOLE)) == pytest.approx(model.predict(WHOLE))
    gappy = WHOLE.assign(heat=TABLE.heat)
    with pytest.raises(ValueError, match=r"NaN|missing"):
        model.predict(gappy)
    with pytest.raises(InputError, match="takes no missing values in 'heat'"):
        load(document(model, gappy, gaps="keep"))


@pytest.mark.parametrize(("gap", "imputed"), [(None, np.nan), (None, None), ("?", "?")])
def test_gaps_that_are_not_nan(gap, imputed):
    """An imputer of NaN lets None through, and the encoder then takes it for a category."""
    table = TABLE[["mode"]].astype(object).where(TABLE["mode"].notna(), gap)
    model = make_pipeline(SimpleImputer(missing_values=imputed, strategy="most_frequent"), ONE_HOT, FOREST)
    model.fit(table, SIGNAL)
    assert predictions(document(model, table)) == pytest.approx(model.predict(table))


@pytest.mark.parametrize(
    "trees",
    [
        xgb.XGBRegressor(n_estimators=1, max_depth=1, enable_categorical=True, n_jobs=1),
        lgb.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1, min_data_per_group=5),
    ],
)
def test_pandas_categories_that_are_passed_on_to_a_booster(trees, tmp_path):
    """By its range, `shift` could be the column of either of LightGBM's lists. The table shows that it is not."""
    table = TABLE.assign(bay=pd.Categorical(TABLE.bay, [10, 20, 30, 70]), shift=np.arange(len(TABLE)) % 3)
    table = table.astype({"mode": "category"})
    columns = make_column_transformer((pre.StandardScaler(), NUMBERS), ("passthrough", ["shift", "bay", "mode"]))
    model = make_pipeline(columns.set_output(transform="pandas"), trees).fit(table, SIGNAL + table["shift"])
    given = document(model, table)
    assert predictions(given) == pytest.approx(model.predict(table), abs=1e-5)
    given["data"].pop("table").to_csv(tmp_path / "rows.csv", index=False)
    given["data"]["file"] = tmp_path / "rows.csv"
    assert predictions(given) == pytest.approx(model.predict(table), abs=1e-5)


def test_a_column_of_text_that_a_pipeline_drops_by_its_place():
    rows = TABLE.set_axis([f"x{at}" for at in range(5)], axis=1)
    model = make_pipeline(make_column_transformer((SimpleImputer(), [0, 2])), FOREST).fit(rows.to_numpy(), SIGNAL)
    assert predictions(document(model, rows, categorical=["x3"])) == pytest.approx(model.predict(rows.to_numpy()))


def test_a_skops_file_that_cannot_be_trusted_is_refused_with_a_remedy_that_keeps_the_steps(tmp_path):
    model = make_pipeline(SimpleImputer(), xgb.XGBRegressor(n_estimators=1, n_jobs=1)).fit(TABLE[NUMBERS], SIGNAL)
    skops.dump(model, path := tmp_path / "model.skops")
    with pytest.raises(InputError, match="give it from Python"):
        read_model(path)


def test_a_column_that_is_both_a_number_and_a_category():
    columns = make_column_transformer((ONE_HOT, ["bay"]), (SimpleImputer(), ["bay", "load"]))
    model = make_pipeline(columns, FOREST).fit(TABLE, SIGNAL)
    assert predictions(document(model, TABLE[["bay", "load"]])) == pytest.approx(model.predict(TABLE))


def sparse_for_xgboost():
    """The lowest load becomes 0, which is missing in a sparse matrix, while a true gap becomes the median."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), pre.MinMaxScaler())
    columns = make_column_transformer((pre.OneHotEncoder(), ["bay"]), (numbers, NUMBERS), sparse_threshold=1)
    table = TABLE.drop(columns="mode")
    return make_pipeline(columns, xgb.XGBRegressor(n_estimators=8, n_jobs=1)), table, SIGNAL + 9 * (table.heat == 300)


def zeros_for_gaps():
    """A 0 is a gap in one column, and a reading in another."""
    columns = make_column_transformer((SimpleImputer(missing_values=0), ["heat"]), remainder=pre.StandardScaler())
    return make_pipeline(columns, FOREST), TABLE[NUMBERS].fillna(0), SIGNAL


@pytest.mark.parametrize("case", [sparse_for_xgboost, zeros_for_gaps])
@pytest.mark.parametrize("inputs", ["rank", "fixed"])
def test_the_exported_c_takes_the_raw_columns(case, inputs, tmp_path):
    model, table, signal = case()
    model.fit(table, signal)
    given = document(model, table) | {"memory": {"bits": 24, "inputs": inputs}, "run": {"trials": 1, "inferences": 300}}
    noisyvote.export(given, out=tmp_path / "out")
    built = Built(tmp_path / "out")
    statuses, results = built.predict(table.to_numpy())
    assert built.passes_its_vectors
    assert not statuses.any()
    assert results == pytest.approx(model.predict(table), abs=1e-3)


def test_what_the_library_refuses_is_refused():
    whole = TABLE.notna().all(axis=1)
    columns = make_column_transformer((pre.OneHotEncoder(), NAMES), (SimpleImputer(), NUMBERS))
    model = make_pipeline(columns, sk.GradientBoostingRegressor(n_estimators=9)).fit(TABLE[whole], SIGNAL[whole])
    with pytest.raises(InputError, match="not trained on, such as 'rinse'"):
        load(document(model, NEW.dropna().assign(bay=10.0)))
    with pytest.raises(InputError, match="takes no missing values in 'mode'"):
        load(document(model, TABLE))
    assert predictions(document(model, TABLE, gaps="drop")) == pytest.approx(model.predict(TABLE[whole]))


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([KNNImputer()], "its step KNNImputer is no"),
        ([pre.FunctionTransformer(np.abs)], "its step FunctionTransformer is no"),
        ([pre.StandardScaler(), ONE_HOT], "takes a scaled column"),
        ([pre.MinMaxScaler(), SimpleImputer(missing_values=0)], "impute first"),
        ([FeatureUnion([("a", SimpleImputer())], transformer_weights={"a": -1})], "transformer_weights"),
    ],
)
def test_steps_that_cannot_be_folded_are_refused_by_name(steps, said):
    model = make_pipeline(*steps, DecisionTreeRegressor()).fit(TABLE[NUMBERS].fillna(1), SIGNAL)
    with pytest.raises(InputError, match=said):
        from_estimator(model)
