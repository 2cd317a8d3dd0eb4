"""The exported C against the libraries that made the models, against a whole simulated run, and on a Cortex-M3."""

import ctypes
import re
import shutil
import subprocess

import lightgbm
import numpy as np
import pytest
import xgboost

import noisyvote
from noisyvote.exporting.design import ExportedDesign
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from support.exports import Built, plant, raw
from support.tools import PROGRAMS, require
from support.trials import simulated

TABLE, SCORE = plant()
NEW_ROWS, _ = plant(200, seed=1)
CLASSES = ['a "b" */ \\', "c??/ é", "d | <e> $(f)"]
MIXED = {"bits": 16, "protection": ["none", "parity", "secded", "tmr"], "scrub_every_s": 1}


def on_plant(targets, task, ensemble, **keys):
    data = {"table": TABLE.assign(y=targets), "target": "y", "task": task, "gaps": "keep"}
    return {"data": data, "ensemble": ensemble, "memory": MIXED, "combiners": ["native"], **keys}


def imported(model):
    return {"kind": "imported", "model": model, "nodes": 4}


@pytest.fixture(scope="module")
def three_classes(tmp_path_factory):
    """A model with gaps and categories, the folder of its export, and the built code."""
    codes, folder = np.digitize(SCORE, [0, 1.5]), tmp_path_factory.mktemp("three classes")
    model = xgboost.XGBClassifier(n_estimators=8, max_depth=3, enable_categorical=True, n_jobs=1).fit(TABLE, codes)
    noisyvote.export(on_plant(np.array(CLASSES)[codes], "classification", imported(model)), folder)
    return model, folder, Built(folder)


def test_many_classes_with_gaps_and_categories_are_decided_as_the_library_does(three_classes):
    model, _, built = three_classes
    statuses, results = built.predict(raw(NEW_ROWS))
    assert built.passes_its_vectors
    assert not statuses.any()
    assert results.tolist() == model.predict(NEW_ROWS).tolist()


def test_what_a_column_never_had_is_refused(three_classes):
    rows = np.tile(raw(NEW_ROWS)[:1], (5, 1))
    rows[range(5), [1, 2, 3, 4, 4]] = np.nan, np.inf, 4, 1, np.nan  # the modes are 2, 10 and 30, and have no gaps
    assert three_classes[2].predict(rows).tolist() == [[2] * 5, [-1] * 5]


def test_names_stay_text(three_classes):
    _, folder, built = three_classes
    names, number = (ctypes.c_char_p * 3).in_dll(built.library, "noisyvote_class_names"), ctypes.c_float()
    assert [name.decode() for name in names] == CLASSES
    assert "| 2 | d \\| &lt;e&gt; \\$(f) |" in (folder / "README.md").read_text(encoding="utf-8")
    assert (built.library.noisyvote_category(3, b"lab", ctypes.byref(number)), number.value) == (0, 2)
    assert built.library.noisyvote_category(3, b"la", ctypes.byref(number)) == 2


def test_the_vectors_pass_on_a_cortex_m3_and_each_chip_links_by_itself(three_classes):
    require("make", *PROGRAMS["qemu"])
    _, folder, _ = three_classes
    made = subprocess.run(["make", "-sC", folder, "check-qemu", "size"], capture_output=True, text=True, check=True)
    assert re.search(r"All \d+ vectors passed.\nAn inference took \d{5} instructions", made.stdout)
    symbols = subprocess.check_output(["arm-none-eabi-nm", folder / ".noisyvote-work/whole.elf"], text=True)
    assert not re.search(r"__aeabi_([fd]|\w+2[fd])|malloc", symbols)
    image_bytes = int(re.search(r"\| All .* ([\d,]+) \| \|", (folder / "README.md").read_text())[1].replace(",", ""))
    assert re.findall(r"(\d+)\s+\d+\s+\w+\s+\.noisyvote-work/(?:whole|combiner)", made.stdout) == [
        str(image_bytes + 4 * 4),
        "0",
    ]


def test_the_vectors_catch_a_walk_that_corrects_nothing(three_classes, tmp_path):
    require("make")
    shutil.copytree(three_classes[1], tmp_path, dirs_exist_ok=True)
    walk = tmp_path / "c/walk.c"
    walk.write_text(walk.read_text().replace("*word = corrected(layout, *word)", "(void)corrected(layout, *word)"))
    made = subprocess.run(["make", "-sC", tmp_path, "check", "CFLAGS=-O0"], capture_output=True, text=True)
    assert made.returncode != 0
    assert "a word is not the simulator's" in made.stdout


@pytest.mark.parametrize("objective", ["poisson", "cross_entropy"])
def test_predictions_through_a_link_function_are_the_librarys(objective, tmp_path):
    """The zeros that `missing` marks as gaps are given to the code as zeros."""
    targets = np.exp(SCORE / 2) if objective == "poisson" else 1 / (1 + np.exp(-SCORE))
    model = lightgbm.LGBMRegressor(objective=objective, n_estimators=8, num_leaves=6, verbose=-1, n_jobs=1)
    scenario = on_plant(targets, "regression", imported(model.fit(TABLE, targets)), memory=MIXED | {"bits": 28})
    scenario["data"]["missing"] = [0]
    built = Built(noisyvote.export(scenario, tmp_path).folder)
    rows = raw(NEW_ROWS.fillna({"flow": 0}))
    assert built.passes_its_vectors
    assert built.predict(rows)[1] == pytest.approx(model.predict(NEW_ROWS), rel=3e-7)


@pytest.mark.parametrize(
    ("targets", "combiner", "word"),
    [
        (
            SCORE + 101_325,
            {"kind": "robust_gem"},
            {"kind": "fixed", "bits": 12, "rounding": "floor", "overflow": "wrap"},
        ),
        (SCORE, {"kind": "trimmed_mean", "trim": 0.3}, {"kind": "float", "exponent_bits": 2, "mantissa_bits": 3}),
        (np.digitize(SCORE, [0, 1.5]), {"kind": "majority"}, {"kind": "fixed", "bits": 3}),
        (SCORE > 1, {"kind": "reweighted"}, "sign"),
    ],
    ids=["linear", "trimmed_mean", "majority", "sign"],
)
def test_a_run_with_noise_upsets_and_losses_is_repeated_bit_for_bit(targets, combiner, word, tmp_path):
    scenario = on_plant(
        targets,
        "regression" if targets.dtype == float else "classification",
        {"kind": "bagging", "size": 5, "max_depth": 3},
        memory={"bits": 18, "inputs": "fixed", "protection": "parity"},
        format=word,
        combiners=[combiner | {"fixed_point": {"weight_bits": 6}}],
        gains={"kind": "given", "values": [1, 0, 2, 1, 1]},
        faults=[{"kind": "upset", "rate_per_bit_s": 0.002, "adjacent": [0.5, 0.5]}],
        channels=[{"kind": "awgn", "variance": [0.1, 0.1, 0.2, 0.3, 0.05]}, {"kind": "erasure", "rate": 0.3}],
        run={"trials": 2, "inferences": 600},
    )
    built, design = (
        Built(noisyvote.export(scenario, tmp_path, trial=1).folder),
        ExportedDesign.of(load(scenario), trial=1),
    )
    prepared = prepare(design.scenario, train(design.scenario, 1), 1)
    words, (results,) = simulated(prepared)
    words = words[design.live].reshape(len(design.live), design.classes, -1).swapaxes(0, 1)
    found = built.combine(
        np.floor(np.nan_to_num(words) / design.rule.grid.step + 0.5).clip(-(2**31), 2**31 - 1), ~np.isnan(words[0])
    )
    if not design.class_names:
        found = (found - np.resize(prepared.truth.targets, len(found))).astype(np.float32)
    elif design.classes == 1:
        results = np.where(np.isnan(results), np.nan, results >= 0)
    assert built.passes_its_vectors
    assert 0 < np.isnan(results).sum() < 100
    np.testing.assert_array_equal(found, results)


def test_in_a_vote_between_two_classes_a_sample_of_0_abstains(tmp_path):
    ensemble = {"kind": "bagging", "size": 3, "max_depth": 2}
    scenario = on_plant(SCORE > 1, "classification", ensemble, memory={"bits": 8}, combiners=["majority"])
    built = Built(noisyvote.export(scenario, tmp_path).folder)
    samples = np.array([[0, 0, -5], [0, 0, 5], [9, -1, -1], [-9, 1, 1]]).T
    assert built.combine(samples[None], np.ones(samples.shape, bool)).tolist() == [0, 1, 0, 1]
