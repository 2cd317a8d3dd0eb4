"""Every release opens the folders of earlier ones. These folders were written by them, and are never changed.

- format_1/ is from release 1.0, with the figures that it gave.
- format_1_extended/ is the whole results folder of release 1.1, which added to the format and kept its number.

For each new format, this writes one like the first:

    PYTHONPATH=tests python tests/store/test_format.py
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.files import publish
from noisyvote.store.folder import ResultsFolder
from noisyvote.store.upgrade import FORMAT_VERSION, upgraded_manifest
from support.campaigns import campaign, read

HERE = Path(__file__).parent
SCENARIO = {
    "seed": 1,
    "data": {"name": "sine"},
    "ensemble": {"kind": "bagging", "size": 3, "max_depth": 1},
    "memory": {"bits": 8, "scrub_every_s": 0.5},
    "format": {"kind": "fixed", "bits": 8},
    "faults": [{"kind": "upset", "rate_per_bit_s": 0.01}, {"kind": "crash", "mean_up_s": 1, "mean_down_s": 0.1}],
    "channels": [{"kind": "awgn", "snr_db": 10}],
    "timing": {"link": {"kind": "exponential", "mean_s": 0.001}, "deadline_s": 0.004},
    "combiners": ["bem", "guarded"],
    "run": {"trials": 3, "inferences": 2000},
    "sweep": {"channels.awgn.snr_db": [10]},
    "requirements": [{"combiner": "bem", "metric": "mse", "at_most": 10}],
}
_CONCLUSIONS = {"low", "high", "verdict", "more_trials", "p_value", "reason"}  # a later release may draw better ones


def figures(folder):
    """For each table, its rows by column name."""
    found = {}
    for name, (header, *rows) in read(folder).items():
        kept = [(at, column) for at, column in enumerate(header) if column not in _CONCLUSIONS]
        found[name] = [{column: row[at] for at, column in kept} for row in rows]
    return found


@pytest.fixture(params=[1])
def folder(request, tmp_path):
    return shutil.copytree(HERE / f"format_{request.param}", tmp_path / "run")


def test_it_gives_the_figures_that_it_gave(folder):
    found = figures(folder)
    for table, row in map(json.loads, (folder / "figures.jsonl").read_text().splitlines()):
        candidates = ({column: other[column] for column in row} for other in found[table])
        expected = {column: pytest.approx(cell) if isinstance(cell, float) else cell for column, cell in row.items()}
        assert expected in candidates, table


def test_its_report_is_rebuilt(folder):
    stored = StoredRun.read(ResultsFolder(folder))
    assert [(finding.trials, bool(finding.injection)) for finding in stored.findings] == [(3, True)]
    assert "guarded" in publish(stored).read_text(encoding="utf-8")


@pytest.fixture
def extended(tmp_path):
    return shutil.copytree(HERE / "format_1_extended", tmp_path / "run")


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_extended_form_gives_its_own_tables_again_and_loses_no_file(extended):
    before = contents(extended)
    publish(StoredRun.read(ResultsFolder(extended)))
    for name in (name for name in before if name.suffix == ".csv"):
        old, new = (pd.read_csv(folder / name) for folder in (HERE / "format_1_extended", extended))
        kept = [column for column in old if column not in {"data.file", *_CONCLUSIONS}]
        pd.testing.assert_frame_equal(new[kept], old[kept])
    after = contents(extended)
    assert [name for name, old in before.items() if old not in (after.get(name), after.get("earlier/1" / name))] == []


def test_a_report_from_the_extended_form_quotes_no_title_and_no_path(extended):
    stored = (extended / "run.json").read_text()
    page = publish(StoredRun.read(ResultsFolder(extended))).read_text(encoding="utf-8")
    for secret in ("night shift", "/srv/study"):
        assert secret in stored
        assert secret not in page + (extended / "results.csv").read_text()


def test_what_format_1_stored_in_words_is_given_in_the_same_words(extended):
    stored = json.loads((extended / "run.json").read_text(encoding="utf-8"))
    stored["points"][0]["cautions"] = ["A {{ warning }} of that time."]
    (extended / "run.json").write_text(json.dumps(stored))
    run = StoredRun.read(ResultsFolder(extended))
    assert [str(caution) for caution in run.findings[0].plan.cautions] == ["A {{ warning }} of that time."]
    assert str(run.manifest.notes[0]) == stored["notes"][0]
    reasons = {str(test.reason) for finding in run.findings for test in finding.tests if test.reason}
    assert reasons
    assert reasons == set(pd.read_csv(extended / "theory.csv").reason.dropna())


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("reached a precision of ±4.5% after 16 trials", "precision.reached"),
        ("stopped at the cap of 16 trials, at a precision of ±1.2e+06%", "precision.capped"),
        ("stopped at the cap of 16 trials, with too little seen to measure a precision", "precision.unmeasured"),
    ],
)
def test_the_reason_why_a_run_of_format_1_stopped_becomes_its_record(text, code):
    stored = json.loads((HERE / "format_1_extended" / "run.json").read_text(encoding="utf-8"))
    stored["points"][0] |= {"stopped": text, "trials": 16}
    stopped = upgraded_manifest(stored)["points"][0]["stopped"]
    assert (stopped.code, str(stopped)) == (code, text)


def make(home):
    home.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch:
        folder = ResultsFolder(Path(scratch))
        for injecting in (False, True):
            campaign(SCENARIO, folder.path, injecting)
        shutil.copy(folder.path / "store.sqlite", home)
        ResultsFolder(home).write_manifest(folder.manifest().model_copy(update={"folder": "."}))
    rows = [json.dumps([table, row]) for table, rows in figures(home).items() for row in rows]
    (home / "figures.jsonl").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    make(HERE / f"format_{FORMAT_VERSION}")
