import json
import sqlite3
from contextlib import closing

import pytest

import noisyvote
from noisyvote.store.folder import ResultsFolder
from noisyvote_hw.errors import InputError
from support.campaigns import campaign, noisy, read


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(name)


def held(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("[!.]*") if file.is_file()}


def test_two_runs_cannot_write_one_folder(tmp_path):
    with ResultsFolder(tmp_path).locked(), pytest.raises(InputError, match="another run is writing"):
        campaign(noisy(), tmp_path)
    campaign(noisy(), tmp_path)


def publish(folder, *names):
    ResultsFolder(folder).write_results((name, name.encode()) for name in names)


def test_an_earlier_runs_files_move_and_the_users_stay(tmp_path):
    runs = {"bits.csv", "report.html", "figures/error.svg", "figures/error.pdf"}
    users = {"notes.txt", "figures/mine.svg", "upsets.csv", "figures/age.svg"}
    campaign(noisy(), tmp_path)
    publish(tmp_path, *runs)
    write(tmp_path, *users)
    campaign(noisy(seed=2), tmp_path)
    campaign(noisy(seed=3), tmp_path)
    moved = {f"earlier/1/{name}" for name in (*runs, "run.json")}
    assert held(tmp_path) == {"run.json", "store.sqlite", "earlier/2/run.json", *users, *moved}


@pytest.mark.parametrize("name", ["weights.csv", "run.json", "store.sqlite", "figures"])
def test_somebody_elses_file_is_never_replaced(tmp_path, name):
    write(tmp_path, name)
    for _ in range(2):
        with pytest.raises(InputError, match=f"{name} is (yours|damaged)"):
            campaign(noisy(), tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == [name]


def test_the_scenarios_own_table_survives_under_the_name_of_a_result(tmp_path):
    campaign(noisy(), tmp_path)
    rows = "x,y\n" + "".join(f"{row},{row % 7}\n" for row in range(40))
    ResultsFolder(tmp_path).write_results([("upsets.csv", rows.encode())])  # a run's own table becomes an input
    scenario = {
        "data": {"file": str(tmp_path / "upsets.csv"), "target": "y", "task": "regression"},
        "ensemble": {"kind": "bagging", "size": 2},
        "combiners": ["native"],
        "run": {"trials": 1, "inferences": 100},
    }
    campaign(scenario, tmp_path)
    publish(tmp_path, "results.csv")
    assert (tmp_path / "upsets.csv").read_text() == rows


def test_a_folder_without_a_ledger_keeps_every_file(tmp_path):
    """Releases 1.0 and 1.1 kept no ledger, so a file with a result's name may be the user's, or edited."""
    campaign(noisy(), tmp_path)
    (tmp_path / ".noisyvote.json").unlink()
    write(tmp_path, "results.csv", "report.html", "fmeda.csv", "figures/age.svg")
    ResultsFolder(tmp_path).write_results([("results.csv", b"new"), ("report.html", b"new")])
    kept = ["earlier/1/results.csv", "earlier/1/report.html", "fmeda.csv", "figures/age.svg"]
    assert [(tmp_path / name).read_text() for name in kept] == [name.removeprefix("earlier/1/") for name in kept]
    assert (tmp_path / "results.csv").read_text() == "new"


def test_a_run_that_never_began_leaves_nothing_to_set_aside(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        campaign(noisy(), tmp_path, progress=interrupt)
    with pytest.raises(InputError, match="holds no finished trial"):
        read(tmp_path)
    campaign(noisy(seed=2), tmp_path)
    assert held(tmp_path) == {"run.json", "store.sqlite"}


def test_damage_is_named(tmp_path):
    before = campaign(noisy(), tmp_path)
    write(tmp_path, "run.json")
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        read(tmp_path)
    (tmp_path / "run.json").unlink()
    assert campaign(noisy(), tmp_path) == before
    write(tmp_path, "store.sqlite")
    with pytest.raises(InputError, match=r"store\.sqlite is damaged"):
        campaign(noisy(), tmp_path)


def test_no_emptied_part_of_the_manifest_gives_a_traceback(tmp_path):
    campaign(noisy(), tmp_path)
    file = tmp_path / "run.json"
    whole = json.loads(file.read_text())
    for key in ("scenario", "data", "points"):
        file.write_text(json.dumps(whole | {key: type(whole[key])()}))
        with pytest.raises(InputError, match="is damaged"):
            ResultsFolder(tmp_path).manifest()


def test_a_later_format_is_refused(tmp_path):
    campaign(noisy(), tmp_path)
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as store:
        store.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99, from a later noisyvote"):
        campaign(noisy(), tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"run\.json has format 99"):
        read(tmp_path)


def test_a_run_from_python_is_resumed_from_yaml(tmp_path):
    member = {"estimator": "MLPRegressor", "parameters": {"hidden_layer_sizes": [4], "max_iter": 1}}
    scenario = {"data": {"name": "diabetes"}, "ensemble": {"kind": "bagging", "size": 2, **member}}
    scenario |= {"combiners": ["bem"], "run": {"trials": 1, "inferences": 100}}
    (file := tmp_path / "scenario.yaml").write_text(json.dumps(scenario, indent=1))
    for given in (scenario, file):
        noisyvote.run(given, out=tmp_path / "out", workers=1)
    assert not (tmp_path / "out/earlier").exists()
