import json
import re

import pytest

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.campaign.runner import ExecutionOptions, run_study
from noisyvote.scenario.loading.study import load
from noisyvote.store.folder import ResultsFolder
from support.commands import command
from support.scenarios import recorded, stumps, trees

ROUGH = {
    "preset": "ice40_hx8k",
    "memory": {"protection": "parity", "scrub_every_s": 1},
    "faults": [
        {"kind": "crash", "mean_up_s": 2, "mean_down_s": 0.2},
        {"kind": "stuck_at", "nodes": [2], "value": 300, "onset_s": 1},
    ],
    "timing": {"arrivals": "poisson", "link": {"kind": "exponential", "mean_s": 1e-4}, "deadline_s": 3e-4},
}


def run(scenario, path, overrides=None):
    """The report is left out, as it takes most of the time."""
    with (folder := ResultsFolder(path)).locked():
        run_study(load(scenario, overrides), folder, ExecutionOptions(1))
    return StoredRun.read(folder)


def cells(printed, first):
    """Return the cells of the printed table row that starts with this cell."""
    return re.split(r"  +", re.search(rf"^  {first}  +(.*)", printed, re.MULTILINE)[1])


@pytest.mark.parametrize("is_rough", [False, True])
@pytest.mark.parametrize(("build", "plain", "column"), [(trees, "bem", 1), (stumps, "unweighted", 0)])
def test_the_traced_result_is_the_runs_worst(tmp_path, build, plain, column, is_rough):
    keys = {"combiners": [plain, "guarded", "median"], "channels": [{"kind": "awgn"}], **(ROUGH if is_rough else {})}
    scenario = build(5, 3000, 2, sweep={"channels.awgn.snr_db": [0, 5]}, **keys)
    stored = run(scenario, tmp_path, {"faults.upset.rate_per_bit_s": 1e-3} if is_rough else {})
    assert set(stored.findings[1].worst) == set(keys["combiners"])
    for label, worst in stored.findings[1].worst.items():
        printed = command("trace", tmp_path, "--point", 1, "--worst-of", label).out
        assert f"Inference {worst.inference} of trial {worst.trial} at channels.awgn.snr_db = 5," in printed
        assert abs(float(cells(printed, label)[column])) == pytest.approx(worst.size, rel=1e-5)  # six digits are shown


@pytest.fixture
def by_hand(tmp_path):
    """Three nodes that output 1.3, 2 and 3 for a target of 2, in words with one fraction bit."""
    faults = [{"kind": "stuck_at", "nodes": [1], "value": 9, "onset_s": 0.005}, {"kind": "crash", "nodes": [2]}]
    word = {"kind": "fixed", "bits": 8, "fraction_bits": 1}
    return recorded(tmp_path, [[1.3, 2, 3]], [2], "regression", 10, combiners=["bem"], faults=faults, format=word)


def test_each_stage_is_shown(tmp_path, by_hand):
    (file := tmp_path / "s.yaml").write_text(json.dumps(by_hand))
    _, before, after = command("trace", file, "--inference", 5, "--inference", 4).out.split("Inference ")
    assert "Switched on at that time: crash." in before
    assert cells(before, "bem") == ["1.75", "-0.25"]
    assert cells(after, "node") == ["gain", "model", "sent", "stuck_at"]
    assert [cells(after, node) for node in range(3)] == [
        ["1", "1.3", "1.5", "1.5"],
        ["1", "2", "2", "9*"],
        ["1", "3", "no word", "no word", "down"],
    ]
    assert cells(after, "bem") == ["5.25", "3.25"]


def test_an_override_replays_a_folders_worst_inference_on_changed_hardware(tmp_path, by_hand):
    run(by_hand | {"sweep": {"faults.stuck_at.value": [9, 20]}}, tmp_path / "out")
    printed = command("trace", tmp_path / "out", "--point", 1, "--set", "faults.crash.nodes=[0]").out
    assert "Inference 5 of trial 0" in printed
    assert cells(printed, "bem") == ["11.5", "9.5"]


def test_a_changed_data_file_is_warned_of(tmp_path, by_hand):
    run(by_hand, tmp_path / "out")
    assert "Warning" not in command("trace", tmp_path / "out").out
    (tmp_path / "outputs0.csv").write_text("a,b,c,y\n1,2,3,4\n")
    assert "has changed since the run" in command("trace", tmp_path / "out").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--inference", 10], "a trial has inferences 0 to 9, not 10"),
        (["--point", 1], "the points are 0 to 0"),
        (["--worst-of", "bm"], "did you mean 'bem'?"),
        (["--worst-of", "bem", "--trial", 0], "no --trial or --inference"),
    ],
)
def test_what_is_not_there_is_refused(tmp_path, by_hand, options, message):
    run(by_hand, tmp_path / "out")
    ran = command("trace", tmp_path / "out", *options)
    assert ran.status == 2
    assert message in ran.err
