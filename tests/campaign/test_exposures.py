"""A recorded board's exposure, however it ends. The truth is what the mock board knows to have been read back."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import noisyvote
from noisyvote.store import keys
from noisyvote.store.folder import ResultsFolder
from noisyvote_hw.devices.protocol.messages import Command
from noisyvote_hw.errors import DeviceError, InputError
from support.campaigns import campaign, read
from support.commands import command
from support.devices import Board, plugged

FLUENCE = 1e10
ABSENT = "/dev/no/such/port"


class Exposed(Board):
    """Has its first word struck before each read-back. `end` is called instead of the answer to a chosen READ."""

    def __init__(self, ends_at=None, end=lambda: None):
        super().__init__()
        self.ends_at, self.end = ends_at, end  # (trial, read-back, node)
        self.trial = self.read_back = -1
        self.masks = []  # of the upsets that the host has been sent
        self.is_silent = self.is_struck = False

    def obey(self, command, arguments, repeated):
        if command == Command.RESET:
            self.trial, self.read_back = self.trial + 1, -1
        if command == Command.INFER and not self.is_struck:
            self.memory[0] ^= np.uint64(1 << len(self.masks) % 8)
            self.is_struck = True
        if command == Command.READ and int.from_bytes(arguments[4:], "little") > 1 and not self.is_silent:
            node = 1 if any(arguments[:4]) else 0
            self.read_back += node == 0
            if (self.trial, self.read_back, node) == self.ends_at:
                self.is_silent = True
                self.end()
            elif node == 0 and self.is_struck:
                self.masks.append(1 << len(self.masks) % 8)
                self.is_struck = False
        return super().obey(command, arguments, repeated)

    def transmit(self, command, reply):
        return () if self.is_silent else super().transmit(command, reply)


def scenario(url, trials=4, **board):
    device = {"kind": "serial", "label": "board", "url": url, "on_mismatch": "record", "read_back_every_s": 0.02}
    return {
        "data": {"name": "diabetes"},
        "ensemble": {"kind": "bagging", "size": 2, "max_depth": 1},
        "memory": {"bits": 8},
        "devices": [device | {"timeout_s": 0.1, "recover_within_s": 0} | board],
        "combiners": ["bem"],
        "run": {"trials": trials, "inferences": 80},
    }


def frame(tables, name):
    return pd.DataFrame(tables[name][1:], columns=tables[name][0])


def masks(tables):
    return [int(mask, 16) for mask in frame(tables, "upsets")["mask"]]


def cross_section(tables):
    return frame(tables, "device_rates").set_index("quantity").value.get("cross_section_cm2_per_bit")


def dying(path, ends_at, **keys):
    with plugged(board := Exposed(ends_at)) as device, pytest.raises(DeviceError, match="board met is kept"):
        campaign(scenario(device.url, **keys), path)
    return board


def finishing(path, **keys):
    with plugged(board := Exposed()) as device:
        return board, campaign(scenario(device.url, **keys), path)


@pytest.mark.parametrize("ends_at", [(0, 3, 0), (2, 3, 0), (2, 3, 1), (2, 0, 0)])
def test_a_dead_board_loses_nothing_and_its_fluence_is_added_without_it(tmp_path, ends_at):
    board = dying(tmp_path, ends_at)
    stopped = read(tmp_path)
    assert board.commands.count(Command.HELLO) <= ends_at[0] + 1 + 4  # one try to revive it, not one for each node
    assert masks(stopped) == board.masks != []
    assert frame(stopped, "device_events")[["trial", "event"]].values.tolist() == [[ends_at[0], "hang"]]
    is_half_read = ends_at[2] == 1  # such a read-back's time is not watched, so its upset is no part of the rate
    assert frame(stopped, "upsets").strikes.sum() == len(board.masks) - is_half_read

    ended = campaign(scenario(ABSENT, fluence_per_cm2=FLUENCE), tmp_path)
    assert (ended["upsets"], ended["device_events"]) == (stopped["upsets"], stopped["device_events"])
    assert cross_section(ended) > 0
    assert campaign(scenario(ABSENT, fluence_per_cm2=FLUENCE), tmp_path) == ended
    assert not (tmp_path / "earlier").exists()


def test_the_command_reports_a_board_that_dies_in_its_first_trial_and_names_no_path(tmp_path):
    need = {"requirements": [{"metric": "unanswered", "at_most": 0.99}]}
    with plugged(board := Exposed((0, 3, 0))) as device:
        (file := tmp_path / "beam.yaml").write_text(json.dumps(scenario(device.url) | need))
        ran = command("run", file, "--out", out := tmp_path / "out", "--set", f"sweep.devices.board.url=[{device.url}]")
    assert ran.status == 3
    assert f"met {len(board.masks)} upsets, 1 hang" in ran.out
    assert len(pd.read_csv(out / "upsets.csv")) == len(board.masks)
    assert "What the recorded devices met" in (out / "report.html").read_text()
    with closing(sqlite3.connect(out / "store.sqlite")) as store:
        bodies = [zlib.decompress(body) for (body,) in store.execute("SELECT body FROM units")]
    for content in [*bodies, *(file.read_bytes() for file in out.rglob("*") if file.is_file())]:
        assert device.url.encode() not in content


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_stopped_keeps_every_upset_that_was_read_back(tmp_path, stop):
    board = Exposed((1, 3, 0), lambda: os.kill(process.pid, stop))
    with plugged(board) as device:
        program = (
            "import noisyvote, signal\n"
            "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a job in the background ignores it
            f"noisyvote.run({scenario(device.url, timeout_s=5)}, out={str(tmp_path)!r})"
        )
        with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as process:
            process.wait()
    kept = read(tmp_path)
    assert masks(kept) == board.masks != []
    assert frame(kept, "device_events").empty


def test_an_exposure_goes_on_at_another_port_after_an_upgrade(tmp_path, monkeypatch, performed):
    first = dying(tmp_path, (2, 3, 0))
    monkeypatch.setattr(keys, "installation", lambda: "a later release")
    with plugged(Board()):  # takes the name of the first port
        second, resumed = finishing(tmp_path)
    assert [trial for _, trial, _ in performed] == [0, 1, 2, 3]
    assert masks(resumed) == first.masks + second.masks

    required = scenario(ABSENT, fluence_per_cm2=FLUENCE) | {"requirements": [{"metric": "unanswered", "at_most": 0.99}]}
    ended = campaign(required, tmp_path)
    assert (len(performed), ended["upsets"]) == (4, resumed["upsets"])
    assert frame(ended, "requirements").verdict.tolist() == ["undecided"]  # the trials that it survived prove nothing


def test_the_fluence_is_divided_over_all_that_was_exposed(tmp_path):
    finishing(tmp_path)
    whole = campaign(scenario(ABSENT, fluence_per_cm2=FLUENCE), tmp_path)
    fewer = campaign(scenario(ABSENT, trials=1, fluence_per_cm2=FLUENCE), tmp_path)
    assert cross_section(fewer) == cross_section(whole) > 0
    assert campaign(scenario(ABSENT, fluence_per_cm2=FLUENCE), tmp_path) == whole
    with pytest.raises(InputError, match="was given for 4 trials"):
        campaign(scenario(ABSENT, trials=5, fluence_per_cm2=FLUENCE), tmp_path)


def test_the_time_between_trials_is_part_of_the_exposure(tmp_path):
    finishing(tmp_path)
    folder = ResultsFolder(tmp_path)
    with folder.store() as store:
        logs = [log for _, log in store.board_logs(folder.manifest().points[0])["board"]]
    span_s = logs[-1].began_unix_s + logs[-1].elapsed_s - logs[0].began_unix_s
    assert sum(log.elapsed_s for log in logs) == pytest.approx(span_s, abs=1e-5)


def test_a_fluence_that_was_planned_is_not_given_to_part_of_the_trials(tmp_path):
    dying(tmp_path, (2, 3, 0), fluence_per_cm2=FLUENCE)
    assert cross_section(read(tmp_path)) is None


@pytest.mark.parametrize("change", [{"seed": 7}, {"memory": {"bits": 16}}, {"devices": []}])
def test_another_scenario_is_refused_and_sets_no_exposure_aside(tmp_path, change):
    dying(tmp_path, (0, 3, 0))
    before = read(tmp_path)
    with pytest.raises(InputError, match=f"holds a board's exposure.*`{next(iter(change))}`"):
        campaign(scenario(ABSENT) | change, tmp_path)
    assert read(tmp_path) == before


def test_an_exposure_that_fails_without_a_folder_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with plugged(board := Exposed((0, 3, 0))) as device, pytest.raises(DeviceError, match="exposure is in"):
        noisyvote.run(scenario(device.url))
    (kept,) = tmp_path.iterdir()
    assert masks(read(kept)) == board.masks


@pytest.mark.parametrize("trials_exposed", [2, 3])
def test_an_exposure_of_release_1_1_takes_its_fluence_unless_a_trial_was_lost(tmp_path, trials_exposed):
    """That release stored the folder from two trials of `Exposed`. With three planned, the last broke off unlogged."""
    shutil.copytree(Path(__file__).parents[1] / "store" / "format_1_exposure", tmp_path, dirs_exist_ok=True)
    manifest = json.loads((tmp_path / "run.json").read_text())
    manifest["points"][0]["trials"] = trials_exposed
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    for _ in range(2):
        ended = campaign(scenario(ABSENT, trials=2, fluence_per_cm2=FLUENCE), tmp_path)
        assert masks(ended) == [1, 2, 4, 8, 16, 32, 64, 128, 1, 2]
        assert (cross_section(ended) is None) == (trials_exposed == 3)
    assert "/dev" not in (tmp_path / "run.json").read_text()
