import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from noisyvote.scenario.loading.bundled import bundled
from noisyvote.scenario.schema.json_schema import FAMILIES, json_schema
from support.commands import command
from support.scenarios import stumps, trees


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(scenario):
    Path("s.yaml").write_text(json.dumps(scenario))
    return "s.yaml"


def test_list_names_every_scenario_and_kind():
    firsts = {line.split()[0] for line in command("list").out.splitlines() if line}
    assert firsts >= {*bundled(), *(name for family in FAMILIES.values() for name in family.kinds())}
    assert json.loads(command("list", "--schema").out) == json_schema()


def test_new_copies_a_scenario_and_overwrites_nothing():
    assert command("new", "quickstart").status == 0
    assert Path("quickstart.yaml").read_bytes() == bundled()["quickstart"].read_bytes()
    Path("quickstart.yaml").write_text("mine")
    assert command("new", "quickstart").status == 2
    assert Path("quickstart.yaml").read_text() == "mine"


def test_new_with_a_name_of_ones_own():
    assert "as no bundled scenario is called my study" in command("new", "my study.yaml").out
    assert command("check", "my study.yaml").status == 0


def test_check_says_what_would_run_and_writes_nothing():
    faults = [{"kind": "crash", "label": "late", "nodes": [1]}]
    sweep = {"faults.late.onset_s": [0, 5]}
    ran = command("check", saved(trees(4, 1000, 3, faults=faults, preset="cortex_m_sensor", sweep=sweep)))
    assert ran.status == 0
    assert "442 rows of 10 features, evaluated on 88 held-out rows" in ran.out
    assert "erasure (rate 0.01)" in ran.out
    assert "2 points × 3 trials × 1,056 inferences" in ran.out
    assert "25,300 node-samples" in ran.out
    assert "late begins after each trial has ended, so it will never fire" in ran.out
    assert "This holds first at faults.late.onset_s = 5" in ran.out
    assert [path.name for path in Path().iterdir()] == ["s.yaml"]


def test_a_failed_requirement_exits_1_and_report_rebuilds_the_same_files():
    file = saved(stumps(3, 500, 2, requirements=[{"metric": "error", "at_most": 1e-6}]))
    assert command("run", file).status == 1
    table = Path("results/s/results.csv").read_bytes()
    for name in ("results.csv", "report.html"):
        Path("results/s", name).unlink()
    assert command("report", "results/s").status == 0
    assert Path("results/s/results.csv").read_bytes() == table
    assert Path("results/s/report.html").is_file()
    assert command("report", "results/s", "--point", 1).status == 2


def test_labels_stay_text_on_the_terminal():
    label = "[bold]off[/] {x} $y$"
    combiners, sweep = [{"kind": "unweighted", "label": label}], {"seed": {"\x1b[31mred": 1}}
    requirements = [{"combiner": label, "metric": "error", "at_most": 0.9, "over": "rows"}]
    file = saved(stumps(3, 500, 2, combiners=combiners, sweep=sweep, requirements=requirements))
    for arguments in (["check", file], ["run", file, "--out", "out"], ["trace", "out"]):
        ran = command(*arguments)
        assert ran.status == 0
        assert label in ran.out
        assert "\\x1b[31mred" in ran.out
        assert "\x1b" not in ran.out


def test_a_device_that_cannot_be_reached_exits_3(tmp_path):
    devices = [{"kind": "serial", "label": "board7", "url": str(tmp_path / "no-port")}]
    ran = command("run", saved(trees(2, 100, memory={}, devices=devices)))
    assert ran.status == 3
    assert "board7" in ran.err


def test_inject_prints_the_fit_and_lists_the_bits():
    faults = [{"kind": "upset", "fit_per_mbit": 100}]
    ran = command("inject", saved(stumps(2, memory={"bits": 4}, faults=faults)), "--out", "out")
    assert ran.status == 0
    assert "FIT (95% interval)" in ran.out
    with Path("out/bits.csv").open(encoding="utf-8-sig") as file:
        assert {row["node"] for row in csv.DictReader(file)} == {"0", "1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inject", "quickstart"], "add a section such as memory"),
        (["report", "nowhere"], "name the folder that a run wrote"),
        (["run", "."], "is a folder"),
        (["check", "x" * 300], "cannot read"),
        (["new", "quickstart", "no/such/folder.yaml"], "cannot write"),
        (["run", "quickstart", "--workers", "0"], "--workers"),
    ],
)
def test_a_refused_command_exits_2_and_makes_no_folder(arguments, message):
    ran = command(*arguments)
    assert ran.status == 2
    assert message in ran.err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("arguments", [["list"], ["--help"]])
def test_a_closed_pipe_does_not_change_the_exit_status(arguments):
    """Status 1 would say that a requirement is not met."""
    reader, writer = os.pipe()
    os.close(reader)
    program = "from noisyvote.cli.main import main; main()"
    ended = subprocess.run([sys.executable, "-c", program, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (0, b"")
