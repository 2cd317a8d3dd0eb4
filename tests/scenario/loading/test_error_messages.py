"""What a user is told of a bad scenario."""

from pathlib import Path

import pytest

from support.commands import command

BASE = "data: {name: diabetes}\nensemble: {kind: bagging, size: 4}\ncombiners: [bem]\n"
REQUIRE = "requirements: [{metric: %s, at_most: 10}]"
NO_METRIC = "is not a metric that can be required; did you mean"
AWGN = "channels: [{kind: awgn, snr_db: 0}]\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(text, *overrides):
    Path("s.yaml").write_text(text, encoding="utf-8")
    ran = command("run", "s.yaml", *(f"--set={override}" for override in overrides))
    assert (ran.status, ran.out) == (2, "")
    assert [path.name for path in Path().iterdir()] == ["s.yaml"]
    return ran.err.removeprefix("error: ").rstrip()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chanels: []", "4: chanels: unknown key; did you mean 'channels'?"),
        (REQUIRE % "silent_fit", f"4: requirements.0.metric: 'silent_fit' {NO_METRIC} 'fit_silent'?"),
        (REQUIRE % "FIT", f"4: requirements.0.metric: 'FIT' {NO_METRIC} 'fit_silent' or 'fit_detected'?"),
        (
            REQUIRE % "silent",
            "4: requirements.0.at_most: silent is a share from 0 to 1; write 5% as 0.05, or require fit_silent",
        ),
        ("trials: 3", "4: trials: unknown key; indent it under `run`"),
        ("faults: []\nfaults: []", "5: faults: is given twice, first on line 4; keep one, or merge them"),
        ("faults: [bitflip]", "4: faults.bitflip.kind: unknown kind 'bitflip'; did you mean 'bit_flip'?"),
        ("faults: [erasure]", "4: faults.erasure.kind: unknown kind 'erasure'; it belongs under channels"),
        ("faults: [bit_flip]", "4: faults.bit_flip.rate: is required; add it"),
        ("faults:\n- kind: bit_flip\n  rate: 2", "6: faults.bit_flip.rate: must be at most 1, but is 2"),
        ("faults: [{kind: bit_flip, rate: 5%}]", "4: faults.bit_flip.rate: must be a number, but is '5%'; write it"),
        ("faults: {kind: crash}", "4: faults: must be a list; put the item in [square brackets]"),
        ("faults:\n- crash\n- crash", "6: faults.1: two items go by 'crash'; give one a `label`"),
        ("faults:\n- kind: crash\n  nodes: [4]", "6: faults.crash.nodes: there is no node 4; the 4 nodes are 0 to 3"),
        ("faults: [{kind: crash, nodes: [true]}]", "4: faults.crash.nodes: cannot be true or false"),
        ("memory: {protection: sekded}", "4: memory.protection: must be 'none', 'parity', 'secded' or 'tmr', but is"),
        ("gains: {kind: joint, min_gain: 1e-200}", "4: gains.min_gain: 1e-200 is too near 0"),
        ("memory: {bits: 8.5}", "4: memory.bits: must be a whole number, but is 8.5"),
        ("memory: {bits: [4, 8]}", "4: memory.bits: must be a whole number, but is [4, 8]; to try several values"),
        ("channels: [{kind: awgn, snr_db: 1e999}]", "4: channels.awgn.snr_db: must be a finite number"),
        ("channels:\n- kind: awgn\n  variance:\n  - 1\n  - -1", "8: channels.awgn.variance.1: must be at least 0"),
        ("channels: [{kind: measured, file: no.csv}]", "4: channels.measured.file: there is no file"),
        (f"channels: [{{kind: measured, file: {'x' * 300}}}]", "4: channels.measured.file: cannot be opened"),
        ("requirements:\n- {metric: error, at_most: 0.1}", "5: requirements.0.metric: error needs a classification"),
        ("requirements: [{metric: unanswered, at_most: 5}]", "4: requirements.0.at_most: unanswered is a share"),
        ("preset: ice40", "4: preset: there is no preset 'ice40'; did you mean 'ice40_hx8k'?"),
        ("preset: ice40_hx8k\nmemory: null", "4: faults.upset, from the preset ice40_hx8k: upsets hit"),
        ("preset: ice40_hx8k\nmemory:\n  bits: 1", "6: memory.bits: must be at least 2, but is 1"),
        ("sweep: {preset: [null, edge]}", "4: sweep.preset: there is no preset 'edge'; did you mean 'edge_processor'?"),
        (AWGN + "sweep:\n  channels.awgn.snr_db:\n  - 1\n  - x", "8: sweep.channels.awgn.snr_db: must be a number"),
        (AWGN + "sweep: {channels.awgn.snr: [1]}", "5: sweep.channels.awgn.snr: unknown key; did you mean 'snr_db'?"),
        (AWGN + "sweep: {channels.awg.snr_db: [1]}", "5: sweep.channels.awg.snr_db: channels has no item 'awg'; did"),
        (AWGN + "sweep: {channels.awgn.snr_db: [1], channels.0.snr_db: [2]}", "5: sweep.channels.0.snr_db: would undo"),
        ("sweep: {seed: [1, 1.0]}", "4: sweep.seed: lists the value 1.0 twice"),
        ("sweep: {seed: [1, true]}", "4: sweep.seed: lists the value true twice"),
        ("sweep: {seed: {a: 1, b: true}}", "4: sweep.seed: cannot be true or false"),
        ("sweep: {seed: {start: 1, stop: 9, step: 2}}", "4: sweep.seed: ranges are not expanded"),
        ("sweep: {ensemble: {size: [1, 2]}}", "4: sweep.ensemble: a path is written on one line, with dots"),
        (
            "sweep:\n  faults:\n    b:\n    - kind: crash\n      mean_up: 3",
            "8: sweep.faults.crash.mean_up: unknown key",
        ),
        (
            "channels: [{kind: awgn, label: v1.2}]\nsweep: {channels.v1.2.snr_db: [1, 900]}",
            "5: sweep.channels.v1.2.snr_db: must be at most 200, but is 900",
        ),
        (
            "faults: [{kind: crash, nodes: [3]}]\nsweep: {ensemble.size: [4, 2]}",
            "4: faults.crash.nodes: there is no node 3; the 2 nodes are 0 to 1 (at ensemble.size = 2)",
        ),
        ("sweep: {ensemble.size: [4097]}", "2: ensemble: 4,097 nodes are past the limit of 4,096"),
        pytest.param(
            f"sweep: {{seed: {[*range(101)]}, run.trials: {[*range(100)]}}}",
            "4: sweep: has 10,100 points, past the limit of 10,000",
            id="points",
        ),
    ],
)
def test_a_bad_file_gets_its_line_key_and_mend(text, message):
    expected = f"s.yaml, line {message}"
    assert refusal(BASE + text)[: len(expected)] == expected


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("run.trials=0", "--set run.trials: must be at least 1, but is 0"),
        ("run.trails=3", "--set run.trails: unknown key; did you mean 'trials'?"),
        ("runn.trials=3", "--set runn.trials: runn: unknown key; did you mean 'run'?"),
        ("timing.deadline_s=", "--set timing.deadline_s=: needs the form PATH=VALUE"),
        ("run..trials=3", "--set run..trials: is not a path"),
        ("seed=[1", "--set seed=[1: not valid YAML"),
        ("channels.awgn.snr_db=3", "--set channels.awgn.snr_db: the scenario has no channels to address"),
        ("faults.upset.nodes=[9]", "--set faults.upset.nodes: there is no node 9"),
        ("faults.upset.label=mine", "--set faults.upset.label: the preset's 'upset' would come back"),
        ("sweep.seed=[1, -1]", "--set sweep.seed: must be at least 0, but is -1"),
    ],
)
def test_a_bad_override_is_named(override, message):
    assert refusal(BASE + "preset: ice40_hx8k", override)[: len(message)] == message


def test_a_missing_section_is_named():
    assert refusal("data: {name: diabetes}") == "s.yaml, line 1: ensemble: is required; add it"


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", "- data"])
def test_a_file_that_is_no_scenario(text):
    assert refusal(text).startswith("s.yaml, line 1: is not a scenario")


def test_a_file_past_the_size_limit():
    assert "past the limit of 32 MB" in refusal("#" * (32 * 2**20 + 1))


def test_a_missing_file_is_not_replaced_by_the_bundled_one_of_its_name():
    ran = command("check", "quickstart.yaml")
    assert ran.status == 2
    assert "there is no scenario file or bundled scenario 'quickstart.yaml'; did you mean 'quickstart'?" in ran.err


@pytest.mark.parametrize("workers", [1, 2])
def test_an_error_in_a_worker_points_into_the_file(workers):
    Path("flat.csv").write_text("a,y\n" + "".join(f"{row},5\n" for row in range(10)))
    data = "data: {file: flat.csv, target: y, task: regression}\nensemble: recorded\ncombiners: [bem]\n"
    Path("s.yaml").write_text(data + "channels:\n- kind: awgn\n  label: v1.2\n  snr_db: 0\n")
    ran = command("run", "s.yaml", "--workers", workers)
    assert ran.status == 2
    assert ran.err.startswith("error: s.yaml, line 7: channels.v1.2.snr_db: the training rows hold no signal")
