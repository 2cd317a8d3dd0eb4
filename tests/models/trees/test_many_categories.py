"""LightGBM models with more sets of categories, or more columns, than an image has inputs."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import noisyvote
from noisyvote_hw.devices.protocol.messages import Command
from noisyvote_hw.errors import InputError
from support.devices import Board, plugged
from support.exports import Built, many_categories
from support.scenarios import figure
from support.tools import PROGRAMS, require
from support.trials import prepare_trial

lgb = pytest.importorskip("lightgbm")

DATA = many_categories(rows=3000)
TABLE = DATA["table"].drop(columns="y")
ROWS = DATA | {"table": DATA["table"][:300], "train_fraction": 1, "evaluate_on": "train"}


@cache
def model(trees, leaves=31):
    keys = {"verbose": -1, "n_jobs": 1, "min_data_per_group": 5, "min_child_samples": 5, "cat_smooth": 1}
    return lgb.LGBMRegressor(n_estimators=trees, num_leaves=leaves, **keys).fit(TABLE, DATA["table"].y)


def scenario(fitted, nodes=2, data=ROWS, **keys):
    ensemble = {"kind": "imported", "model": fitted, "nodes": nodes}
    return {"data": data, "ensemble": ensemble, "combiners": ["native"], "run": {"trials": 1, "inferences": 300}} | keys


def test_thousands_of_sets_predict_as_the_library_does_exactly_from_memory_and_in_c(tmp_path):
    given, expected = scenario(model(100), memory={"bits": 24, "protection": "secded"}), model(100).predict(TABLE[:300])
    prepared = prepare_trial(given)
    trained = prepared.model
    assert trained.input_count(None) > 1024
    assert trained.input_count(prepared.scenario.memory) == 3
    assert trained.ensemble.results(trained.exact.evaluation.outputs) == pytest.approx(expected, abs=1e-12)
    assert trained.ensemble.results(prepared.hardware.outputs) == pytest.approx(expected, abs=1e-5)

    built = Built(noisyvote.export(given, tmp_path).folder)
    assert built.passes_its_vectors
    statuses, results = built.predict(TABLE[:300].astype(float))
    assert not statuses.any()
    assert results == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("as_codes", [False, True])
def test_the_export_takes_categories_that_the_model_knows_and_the_table_lacks(as_codes, tmp_path):
    table = TABLE.astype(float) if as_codes else TABLE
    fitted = lgb.LGBMRegressor(n_estimators=30, verbose=-1, min_data_per_group=5)
    fitted.fit(table, DATA["table"].y, categorical_feature=["line", "tool"] if as_codes else "auto")
    few = table[table.line.astype(float).fillna(0) < 30][:200]
    given = scenario(fitted, data=ROWS | {"table": few.assign(y=fitted.predict(few))}, memory={"bits": 24})
    statuses, results = Built(noisyvote.export(given, tmp_path).folder).predict(table.astype(float))
    is_taken = statuses == 0
    assert is_taken.mean() > 0.9 if as_codes else is_taken.all()  # a model of codes records only those in its sets
    assert results[is_taken] == pytest.approx(fitted.predict(table)[is_taken], abs=1e-3)


def test_a_column_of_categories_in_place_of_their_codes_is_refused():
    codes = TABLE.astype(float)
    fitted = lgb.LGBMRegressor(n_estimators=3, verbose=-1).fit(codes, DATA["table"].y, categorical_feature=["tool"])
    with pytest.raises(InputError, match="know 'tool' only by the codes"):
        prepare_trial(scenario(fitted, data=ROWS | {"table": codes.assign(tool=codes.tool + 100, y=DATA["table"].y)}))


def test_columns_that_no_tree_reads_take_no_input_and_are_still_checked(tmp_path):
    wide = pd.concat([TABLE[:300], pd.DataFrame(np.ones((300, 1100))).add_prefix("spare")], axis=1)
    fitted = lgb.LGBMRegressor(n_estimators=5, verbose=-1, min_data_per_group=5).fit(wide, ROWS["table"].y)
    data = ROWS | {"table": wide.assign(y=0.0), "ranges": {"spare7": [0, 2]}}
    built = Built(noisyvote.export(scenario(fitted, data=data, memory={"inputs": "fixed"}), tmp_path).folder)
    assert built.predict(wide.astype(float))[1] == pytest.approx(fitted.predict(wide), abs=1e-3)
    assert built.predict(wide.assign(spare7=3).astype(float))[0].all()


def test_upsets_in_the_sets_are_injected():
    bits = noisyvote.inject(scenario(model(4, leaves=6), memory={"bits": 8, "categories": "bitmaps"})).bits
    silent = bits.groupby("field").silent.sum()
    assert silent["category_set"] > 0
    assert silent["padding"] == 0


def test_no_row_reads_more_words_than_the_deadline_allows_for():
    prepared = prepare_trial(scenario(model(10, leaves=2), memory={"bits": 2, "categories": "bitmaps"}))
    given = prepared.scenario
    counted = max(
        image.program.operations(prepared.hardware.inputs).comparisons.max() for image in prepared.hardware.images
    )
    assert given.ensemble.most_operations(given.data, None).comparisons < counted
    assert counted <= given.ensemble.most_operations(given.data, given.memory).comparisons


@pytest.mark.parametrize("kind", ["qemu", "verilator"])
def test_devices_give_the_softwares_results_under_upsets(kind):
    require(*PROGRAMS[kind])
    memory = {"bits": 6, "categories": "bitmaps", "protection": ["none", "parity"], "scrub_every_s": 0.05}
    faults = [{"kind": "upset", "rate_per_bit_s": 0.02}]
    given = scenario(model(6, leaves=8), memory=memory, faults=faults, timing={"rate_hz": 1000})
    in_software = figure(given, "mse").value
    assert figure(given | {"devices": [kind]}, "mse").value == in_software
    assert figure(given | {"faults": []}, "mse").value != in_software


def test_a_board_of_version_1_runs_sets_as_inputs_and_is_refused_bitmaps():
    with plugged(board := Board()) as device:
        given = scenario(model(2, leaves=4), devices=[{"kind": "serial", "url": device.url}])
        noisyvote.run(given | {"memory": {}})
        assert Command.INFER in board.commands
        assert max(board.commands) <= Command.SCRUB
        with pytest.raises(InputError, match="speaks version 1 of the protocol, and sets of categories in memory need"):
            noisyvote.run(given | {"memory": {"categories": "bitmaps"}})


@pytest.mark.parametrize("library", ["lightgbm", "catboost"])
def test_the_export_numbers_categories_by_the_manual_if_the_table_lacks_the_first(library, tmp_path):
    """CatBoost keeps one list of names for all columns, of which each must get only its own."""
    rng = np.random.default_rng(0)
    site, gear = rng.integers(3, size=(2, 300))
    frame = pd.DataFrame({"site": np.array(["East", "bay", "lab"])[site], "gear": np.array([2, 10, 30])[gear]})
    frame, targets = frame.astype("category"), site**2 + 5.0 * gear
    if library == "lightgbm":
        fitted = lgb.LGBMRegressor(n_estimators=5, verbose=-1).fit(frame, targets)
        fitted.booster_.save_model(path := tmp_path / "model.txt")
    else:
        catboost, keys = pytest.importorskip("catboost"), {"verbose": 0, "allow_writing_files": False}
        pool = catboost.Pool(frame, targets, cat_features=[0, 1])
        fitted = catboost.CatBoostRegressor(iterations=8, one_hot_max_size=255, thread_count=1, **keys).fit(pool)
        fitted.save_model(str(path := tmp_path / "model.json"), format="json", pool=pool)
    given = scenario(None, data=ROWS | {"table": frame.assign(y=targets)[site > 0]}, memory={"bits": 24})
    folder = noisyvote.export(given | {"ensemble": {"kind": "imported", "file": path}}, tmp_path / "out").folder
    statuses, results = Built(folder).predict(np.column_stack([site, frame.gear.astype(float)]))
    assert not statuses.any()
    assert results == pytest.approx(fitted.predict(frame), abs=1e-3)
    assert "0 for East; 1 for bay; 2 for lab" in (folder / "README.md").read_text()
