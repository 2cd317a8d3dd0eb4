"""Each of LightGBM's lists of categories reaches its own column, or the table is refused."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union

from noisyvote.datasets.section import Data
from noisyvote.models.trees.importers.category_lists import _first_placement, _least_totals
from noisyvote.models.trees.importers.imported import ImportedTrees
from noisyvote_hw.errors import InputError

lgb = pytest.importorskip("lightgbm")

LGB = {"n_estimators": 6, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5, "min_child_samples": 5}
ROWS = 300
ALL_ROWS = {"target": "y", "task": "regression", "train_fraction": 1, "evaluate_on": "train"}


def fitted(frame, rng, **keys):
    effects = (rng.normal(size=ROWS)[pd.factorize(frame[name])[0]] for name in frame)
    return lgb.LGBMRegressor(**LGB).fit(frame, sum(effects), **keys)


def random_column(rng):
    """Small integers, as numbers or as categories: ordered or not, shuffled, with unseen levels, or constant."""
    levels = rng.integers(2) + np.arange(rng.integers(3, 6))
    seen = levels[: len(levels) - rng.integers(2)] if rng.random() < 0.85 else levels[:1]
    values = rng.choice(seen, ROWS)
    if rng.random() < 0.45:
        return values
    order = rng.permutation(levels) if rng.random() < 0.3 else levels
    column = pd.Categorical(values, order, ordered=rng.random() < 0.5)
    return column.rename_categories("v{}".format) if rng.random() < 0.2 else column


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_are_predicted_as_lightgbm_does(seed, as_data, own_rule, tmp_path):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random_column(rng) for name in "abcde"})
    by_name = {"categorical_feature": list(frame.columns[rng.random(5) < 0.4])} if seed % 2 else {}
    model = fitted(frame, rng, **by_name)
    model.booster_.save_model(path := tmp_path / "model.txt")
    expected = pytest.approx(model.predict(frame))
    assert own_rule(ImportedTrees(model=model), Data(table=frame.assign(y=np.arange(ROWS)), **ALL_ROWS)) == expected

    untyped = frame[frame.columns[::-1]], np.arange(ROWS), "regression"
    categories = list(frame.select_dtypes("category"))
    assert own_rule(ImportedTrees(file=path), as_data(*untyped, categorical=categories)) == expected
    try:
        found = own_rule(ImportedTrees(file=path), as_data(*untyped))
    except InputError as error:
        found = str(error)
    assert "leave that open" in found if isinstance(found, str) else found == expected


def test_values_settle_it_with_a_warning(as_data, own_rule):
    rng = np.random.default_rng(0)
    gear = pd.Categorical(rng.integers(1, 6, ROWS), range(1, 7), ordered=True)
    frame = pd.DataFrame({"gear": gear, "stops": rng.integers(0, 6, ROWS)})
    section = ImportedTrees(model=(model := fitted(frame, rng)))
    data = as_data(frame, rng.random(ROWS), "regression")
    assert own_rule(section, data) == pytest.approx(model.predict(frame))
    assert "takes them for those of 'gear'" in " ".join(data.read_for(section.needs).notes)


def test_columns_that_look_alike_are_refused_until_the_categories_are_listed(as_data, own_rule):
    rng = np.random.default_rng(0)
    grade = pd.Categorical(rng.integers(0, 4, ROWS), [3, 2, 1, 0], ordered=True)
    frame = pd.DataFrame({"grade": grade, "line": rng.integers(0, 4, ROWS)})
    model = fitted(frame, rng, categorical_feature=["line"])
    table = frame, rng.random(ROWS), "regression"
    with pytest.raises(InputError, match=r"open for 'grade', 'line'; list under `data.categorical` just the 1"):
        own_rule(ImportedTrees(model=model), as_data(*table))
    found = own_rule(ImportedTrees(model=model), as_data(*table, categorical=["grade"]))
    assert found == pytest.approx(model.predict(frame))


@pytest.mark.parametrize("first", [0, 1])
def test_a_default_model_beside_small_integers_takes_unseen_levels(first, as_data, own_rule):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"stops": rng.integers(0, 3, ROWS), "line": pd.Categorical(first + rng.integers(0, 5, ROWS))})
    section = ImportedTrees(model=(model := fitted(frame, rng)))
    frame["line"] = frame["line"].cat.rename_categories({3: 9})
    data = as_data(frame, rng.random(ROWS), "regression")
    assert own_rule(section, data) == pytest.approx(model.predict(frame))


def test_an_unseen_level_that_favours_the_wrong_column_decides_nothing(as_data, own_rule):
    """Grade 0 is new, and no row has 0 stops or grade 4. So `stops` fits the list [1, 2, 3, 4] better."""
    rng = np.random.default_rng(0)
    grade = pd.Categorical(rng.integers(1, 5, ROWS), ordered=True)
    model = fitted(pd.DataFrame({"grade": grade, "stops": rng.integers(0, 4, ROWS)}), rng)
    rows = pd.DataFrame({"grade": rng.integers(0, 4, ROWS), "stops": rng.integers(1, 4, ROWS)})
    table = rows, rng.random(ROWS), "regression"
    with pytest.raises(InputError, match="leave that open"):
        own_rule(ImportedTrees(model=model), as_data(*table))
    found = own_rule(ImportedTrees(model=model), as_data(*table, categorical=["grade"]))
    assert found == pytest.approx(model.predict(rows.astype({"grade": "category"})))


def test_a_pipeline_has_lists_only_where_its_steps_pass_columns_on(own_rule):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"grade": pd.Categorical(rng.integers(1, 5, ROWS)), "stops": rng.integers(0, 4, ROWS)})
    targets = frame["grade"].astype(int) % 2 + frame["stops"]

    def pipeline(step):
        columns = make_column_transformer((step, ["stops"]), remainder="passthrough").set_output(transform="pandas")
        return make_pipeline(columns, lgb.LGBMRegressor(**LGB)).fit(frame, targets)

    for model in pipeline(SimpleImputer()), pipeline("passthrough"):
        found = own_rule(ImportedTrees(model=model), Data(table=frame.assign(y=targets), **ALL_ROWS))
        assert found == pytest.approx(model.predict(frame))
    with pytest.raises(ValueError, match=r"does not record which categories.*OrdinalEncoder"):
        ImportedTrees(model=pipeline(make_union("passthrough", SimpleImputer())))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 3), st.integers(0, 3), st.integers(0, 1000))
def test_the_search_finds_what_enumeration_does(lists, others, seed):
    misfits = np.random.default_rng(seed).integers(0, 3, (lists + others, lists + 1)).astype(float)
    features = np.arange(len(misfits))
    least, by_owners = np.full(misfits.shape, np.inf), {}
    for owners in combinations(features.tolist(), lists):
        options = [owners.index(at) if at in owners else lists for at in features]
        by_owners[owners] = misfits[features, options].sum()
        least[features, options] = np.minimum(least[features, options], by_owners[owners])
    assert (_least_totals(misfits) == least).all()
    assert by_owners[tuple(_first_placement(least == least.min()))] == least.min()
