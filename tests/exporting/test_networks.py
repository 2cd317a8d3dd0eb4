"""Networks in the exported C."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import noisyvote
from noisyvote.models.networks.importers.readers import read_network
from noisyvote_hw.errors import InputError
from support.exports import Built, plant, raw
from support.injections import on_rows
from support.networks import random_program
from support.tflite_files import micro_outputs
from support.tools import require

FLOWERS, SPECIES = load_iris(return_X_y=True)
CODES = ["none", "parity", "secded", "tmr"]


def flowers(**keys):
    ensemble = {"kind": "network", "size": 2, "hidden": [5], "epochs": 50}
    return on_rows(FLOWERS, SPECIES, "classification", ensemble=ensemble, combiners=["native"], **{"memory": {}, **keys})


@pytest.mark.parametrize("seed", range(8))
def test_a_random_model_passes_its_vectors_and_decides_as_tensorflow_lite_micro_does(seed, tmp_path):
    rng = np.random.default_rng(seed)
    content, program = next(
        found for at in range(100) if 2 <= (found := random_program(100 * seed + at, tmp_path))[1].sum_count <= 20
    )
    (path := tmp_path / "model.tflite").write_bytes(content)
    scale, zero_point = read_network(path).input
    levels = rng.integers(-128, 128, size=(60, program.features))
    rows = np.float32((levels - zero_point) * scale)
    due = micro_outputs(content, levels.astype(np.int8)).reshape(len(rows), -1).argmax(axis=1)

    memory = {"protection": dict(zip(["weight", "bias", "scale"], rng.choice(CODES, 3).tolist(), strict=True))}
    keys = {"ensemble": {"kind": "imported", "file": str(path)}, "memory": memory, "combiners": ["native"]}
    labels = np.resize(np.arange(program.sum_count), len(rows))
    built = Built(noisyvote.export(on_rows(rows, labels, "classification", **keys), tmp_path / "out").folder)
    assert built.passes_its_vectors
    assert built.predict(rows).tolist() == [[0] * len(rows), due.tolist()]


def test_a_regressor_on_gaps_and_categories_predicts_as_the_simulation_does(tmp_path):
    table, score = plant()
    data = {"table": table.assign(y=score + 1000), "target": "y", "task": "regression", "gaps": "keep"}
    ensemble = {"kind": "network", "size": 2, "features": [["flow", "site", "mode"], list(table)]}
    given = {"data": data, "ensemble": ensemble, "memory": {"bits": 6, "protection": "secded"}, "combiners": ["native"]}
    given["run"] = {"trials": 1, "inferences": 100}
    simulated = noisyvote.run(given, workers=1).predictions()
    built = Built(noisyvote.export(given, tmp_path).folder)
    statuses, results = built.predict(raw(table)[simulated.row])
    assert built.passes_its_vectors
    assert not statuses.any()
    assert results == pytest.approx(simulated.prediction.to_numpy(float), abs=1e-3)
    assert np.mean((results - simulated.target) ** 2) < 0.3 * score.var()


def test_two_networks_link_into_one_program_of_c_plus_plus(tmp_path):
    require("g++")
    folders = {name: noisyvote.export(flowers(), tmp_path / name, prefix=name).folder for name in ("left", "right")}
    (main := tmp_path / "main.cpp").write_text(
        '#include "left/c/left.h"\n#include "right/c/right.h"\n'
        "int main() { const float row[] = {6.5f, 3.0f, 5.8f, 2.2f}; float one, other;\n"
        "return left_predict(row, &one) || right_predict(row, &other) || one != 2 || other != 2; }\n"
    )
    sources = [source for folder in folders.values() for source in folder.glob("c/*.c")]
    flags = ["-std=c++17", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["g++", *flags, main, "-x", "c++", *sources, "-o", tmp_path / "both"], check=True)
    assert subprocess.run([tmp_path / "both"]).returncode == 0


def test_the_vectors_pass_on_a_cortex_m3_and_the_page_says_what_is_left_out(tmp_path):
    require("arm-none-eabi-gcc", "qemu-system-arm", "make")
    given = flowers(memory={"protection": "secded"}, faults=[{"kind": "upset", "fit_per_mbit": 1}])
    folder = noisyvote.export(given, tmp_path).folder
    subprocess.run(["make", "-C", folder, "check-qemu"], check=True, capture_output=True)
    page = (folder / "README.md").read_text()
    assert "Upsets of the activations" in page
    assert "networks cannot be written as Verilog" in page
    assert not (folder / "rtl").exists()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"sites": [{"kind": "rtl", "fit_per_mbit": 100}]}, "networks cannot be written as Verilog"),
        ({"preset": "ice40_hx8k", "memory": {"bits": 8}}, "networks cannot be written as Verilog"),
        ({"devices": ["verilator"]}, "'verilator' runs only trees, and cannot run networks"),
        ({"devices": [{"kind": "qemu", "on_mismatch": "record"}]}, "a recorded device runs only trees"),
    ],
)
def test_what_runs_only_trees_refuses_networks_by_name(keys, words):
    with pytest.raises(InputError, match=words):
        noisyvote.run(flowers(**keys), workers=1)
