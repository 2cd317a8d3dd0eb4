"""A run records the SHA-256 of its inputs, and keeps the user's paths out of what is handed on."""

import hashlib
import json
import shutil

import pytest
import yaml
from sklearn.datasets import load_diabetes
from xgboost import XGBRegressor

from support.commands import command


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The table lies beside the scenario; the model lies elsewhere, and is named by its absolute path."""
    root = tmp_path_factory.mktemp("secret-user")
    (root / "study").mkdir()
    frame = load_diabetes(as_frame=True).frame
    frame.to_csv(root / "study/rows.csv", index=False)
    XGBRegressor(n_estimators=3).fit(frame.drop(columns="target"), frame.target).save_model(root / "model.json")
    scenario = {
        "data": {"file": "rows.csv", "target": "target", "task": "regression"},
        "ensemble": {"kind": "imported", "file": str(root / "model.json")},
        "channels": [{"kind": "awgn", "snr_db": 0}],
        "combiners": ["native"],
        "run": {"trials": 2, "inferences": 200},
    }
    (root / "study/s.yaml").write_text(yaml.safe_dump(scenario))
    assert command("run", root / "study/s.yaml", "--out", root / "out").status == 0
    return root


def test_the_digests_are_those_of_the_files(home):
    files = {"scenario": "study/s.yaml", "data": "study/rows.csv", "model": "model.json"}
    expected = {subject: hashlib.sha256((home / name).read_bytes()).hexdigest() for subject, name in files.items()}
    found = json.loads((home / "out/run.json").read_text())["digests"]
    assert {digest["subject"]: digest["sha256"] for digest in found} == expected


def test_no_file_of_the_folder_names_the_users_folders(home):
    files = [file for file in (home / "out").rglob("*") if file.is_file()]
    assert [file.name for file in files if b"secret-user" in file.read_bytes()] == []
    assert json.loads((home / "out/run.json").read_text())["scenario"]["ensemble"]["file"] == "model.json"


def test_swept_paths_are_told_apart_by_their_endings(home, tmp_path):
    models = [home / name / "model.json" for name in ("old", "new")]
    for model in models:
        model.parent.mkdir()
        shutil.copy(home / "model.json", model)
    swept = f"sweep.ensemble.file=[{models[0]}, {models[1]}]"
    assert command("run", home / "study/s.yaml", "--out", tmp_path, "--set", swept).status == 0
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert [file.name for file in files if b"secret-user" in file.read_bytes()] == []
    shown = {line.split(",")[0] for line in (tmp_path / "results.csv").read_text().splitlines()[1:]}
    assert shown == {"old/model.json", "new/model.json"}
    assert command("trace", tmp_path, "--point", 1).status == 0


def test_a_moved_folder_is_still_traced(home, tmp_path):
    traced = command("trace", shutil.copytree(home / "out", tmp_path / "moved"))
    assert (traced.status, "Warning" in traced.out) == (0, False)
