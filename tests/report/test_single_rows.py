"""A regression on one feature can be plotted row by row. A user's own rows are neither stored nor shown unasked."""

import sqlite3
import zlib
from contextlib import closing

import pytest

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.page import figures
from noisyvote.store.folder import ResultsFolder
from support.campaigns import campaign

SALARIES = {20.125 + n: 31_337 + 1_009 * n for n in range(40)}  # by age


def regression(data, **run):
    ensemble = {"kind": "bagging", "size": 2, "max_depth": 1}
    return {"data": data, "ensemble": ensemble, "combiners": ["bem"], "run": {"trials": 1, "inferences": 100, **run}}


def stored_text(folder):
    with closing(sqlite3.connect(folder / "store.sqlite")) as store:
        units = [zlib.decompress(body).decode() for (body,) in store.execute("SELECT body FROM units")]
    return "".join(units) + (folder / "run.json").read_text()


def is_plotted(folder):
    return "predictions" in figures(StoredRun.read(ResultsFolder(folder)), None)


@pytest.fixture
def salaries(tmp_path):
    file = tmp_path / "pay.csv"
    file.write_text("age,salary\n" + "".join(f"{age},{salary}\n" for age, salary in SALARIES.items()))
    return {"file": str(file), "target": "salary", "task": "regression"}


def test_own_rows_are_kept_only_when_asked_for(salaries, tmp_path):
    def rows_stored():
        text = stored_text(tmp_path / "run")
        return sum(f"{age}" in text or f"{salary}.0" in text for age, salary in SALARIES.items())

    campaign(regression(salaries), tmp_path / "run")
    assert (rows_stored(), is_plotted(tmp_path / "run")) == (0, False)
    campaign(regression(salaries, show_rows=True), tmp_path / "run")
    assert (rows_stored(), is_plotted(tmp_path / "run")) == (8, True)  # the fifth that is held out


def test_a_named_set_keeps_its_plot(tmp_path):
    campaign(regression({"name": "sine"}), tmp_path)
    assert is_plotted(tmp_path)
