"""Running campaigns into folders without drawing their reports, and watching the processes that they start."""

import sqlite3
import time
from contextlib import closing, suppress
from uuid import uuid4

import psutil

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.campaign.runner import ExecutionOptions, run_study
from noisyvote.report.tables import tables
from noisyvote.scenario.loading.study import load
from noisyvote.store.folder import ResultsFolder
from support.scenarios import stumps


def noisy(trials=3, snr_db=(-5, 0), **keys):
    """Each trial has its own split and model."""
    link = {"channels": [{"kind": "awgn", "snr_db": 0}], "sweep": {"channels.awgn.snr_db": list(snr_db)}}
    return stumps(trials=trials, **{"data": {"name": "breast_cancer"}, **link, **keys})


def campaign(scenario, path, injecting=False, **options):
    """Returns the tables. There is one worker unless `means` says otherwise."""
    folder = ResultsFolder(path)
    with folder.locked():
        run_study(
            load(scenario),
            folder,
            ExecutionOptions(**(options if "dask" in options else {"workers": 1, **options})),
            injecting,
        )
    return read(path)


def read(path):
    return {
        name: [table.header, *map(list, table.rows())]
        for name, table in tables(StoredRun.read(ResultsFolder(path))).items()
    }


def units(path):
    """How many are stored. It may be asked while a run writes."""
    if (path / "store.sqlite").exists():
        with closing(sqlite3.connect(path / "store.sqlite")) as store, suppress(sqlite3.OperationalError):
            return store.execute("SELECT count(*) FROM units").fetchone()[0]
    return 0


def plug_in(folder, monkeypatch, *lines):
    """A fault, in a module of its own, that runs these lines and passes the words on. Returns its kind."""
    name, body = f"fault_{uuid4().hex}", "".join(f"        {line}\n" for line in lines)
    head = "import os, pathlib, time\nimport noisyvote\n\nclass Own(noisyvote.Fault):\n    def apply(self, words):\n"
    (folder / f"{name}.py").write_text(f"{head}{body}        return words.values + words.normal()\n")
    monkeypatch.chdir(folder)
    return f"{name}:Own"


def dying_once(marker):
    """A line that kills the first process to run it."""
    return f"if not os.path.exists({str(marker)!r}): open({str(marker)!r}, 'w').close(); os.kill(os.getpid(), 9)"


def wait_until(condition, patience_s=180):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return found
