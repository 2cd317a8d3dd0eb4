"""The estimate of memory against what is allocated, and the limits that rest on it."""

import gc
import tracemalloc

import numpy as np
import pytest
import yaml

from noisyvote.campaign import footprint
from noisyvote.campaign.runner import ExecutionOptions, run_study
from noisyvote.planning import preparation
from noisyvote.planning.preparation import prepare
from noisyvote.scenario.loading.study import load
from noisyvote.simulation.trial import run_trial
from noisyvote.store.folder import ResultsFolder
from noisyvote_hw.base import arrays
from support.campaigns import noisy
from support.commands import command

WORDS = {"format": {"kind": "fixed", "bits": 8}}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    features, file = np.random.default_rng(1).normal(size=(130_000, 2)), tmp_path_factory.mktemp("rows") / "rows.csv"
    np.savetxt(file, np.column_stack([features, features.sum(axis=1) > 0]), "%.3g", ",", header="a,b,y", comments="")
    return {"file": str(file), "target": "y", "task": "classification"}


def stumps(data, size, **keys):
    ensemble, channels = {"kind": "real_adaboost", "size": size}, [{"kind": "awgn", "snr_db": 0}]
    run = {"trials": 1, "inferences": 1000}
    return {"data": data, "ensemble": ensemble, "channels": channels, "combiners": ["unweighted"], "run": run} | keys


def allocated(scenario):
    gc.collect()
    tracemalloc.start()
    try:
        run_trial(prepare(scenario, preparation.train(scenario, 0), 0), is_first=True)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("keys", "most_per_output"),
    [({}, 20), (WORDS | {"memory": {}}, 40), ({"combiners": ["guarded"]}, 32)],
    ids=["plain", "memory and words", "fitted"],
)
def test_a_trial_on_many_rows_holds_little_and_about_what_is_estimated(table, keys, most_per_output):
    allocated(load(stumps({"name": "breast_cancer"}, 3, **keys)).points[0].scenario)  # compiles
    scenario = load(stumps(table, 40, **keys)).points[0].scenario
    peak = allocated(scenario)
    assert peak < most_per_output * 130_000 * 40
    assert 1 / 1.5 < (footprint.peak_bytes(scenario) - footprint._LIBRARIES) / peak < 1.5


def test_working_in_slabs_changes_no_result(monkeypatch):
    keys = WORDS | {"combiners": ["guarded"], "faults": [{"kind": "bit_flip", "rate": 0.01}]}
    scenario = load(stumps({"name": "breast_cancer"}, 7, **keys)).points[0].scenario
    model = preparation.train(scenario, 0)
    whole = run_trial(prepare(scenario, model, 0), is_first=True)
    monkeypatch.setattr(arrays, "_SLAB", 400)
    assert run_trial(prepare(scenario, model, 0), is_first=True) == whole


@pytest.mark.parametrize("subcommand", ["check", "run"])
@pytest.mark.parametrize(
    ("size", "said"),
    [
        (4096, "130,000 rows × 4,096 nodes are past the limit of 500,000,000"),
        (3000, "GB of memory, and there are 2 GB"),
    ],
)
def test_too_much_is_refused_before_any_training(tmp_path, monkeypatch, table, subcommand, size, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(footprint, "machine_bytes", lambda: 2 * 10**9)
    monkeypatch.setattr(preparation, "stream_of", lambda *_: pytest.fail("it trains"))
    (tmp_path / "big.yaml").write_text(yaml.safe_dump(stumps(table, size)))
    ran = command(subcommand, "big.yaml")
    assert (ran.status, said in ran.err, "big.yaml" in ran.err) == (2, True, True)
    assert [file.name for file in tmp_path.iterdir()] == ["big.yaml"]


def test_no_more_workers_start_than_fit(tmp_path, monkeypatch, performed):
    monkeypatch.setattr(footprint, "machine_bytes", lambda: 4 * 10**8)
    said = []
    run_study(load(noisy(2)), ResultsFolder(tmp_path), ExecutionOptions(workers=8, say=said.append))
    assert (len(performed), said) == (4, ["This machine's memory holds only 1 of the 8 workers."])


def test_the_memory_of_a_container_counts(tmp_path, monkeypatch):
    (tmp_path / "none").write_text("max\n")
    (tmp_path / "small").write_text("123456\n")
    monkeypatch.setattr(footprint, "_GROUP_LIMITS", [tmp_path / name for name in ("none", "absent", "small")])
    assert footprint.machine_bytes() == 123456
