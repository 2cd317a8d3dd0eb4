import os
import subprocess
import sys

import pandas as pd
import pytest

import noisyvote
from support.campaigns import noisy
from support.scenarios import figure, perfect, rate, trees


def test_without_a_folder_nothing_is_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    results = noisyvote.run(noisy())
    assert (results.report, list(tmp_path.iterdir())) == (None, [])
    assert len(results.weights) == 2 * 3 * 9
    assert "unweighted" in repr(results)


def test_the_tables_are_the_files(tmp_path):
    results = noisyvote.run(noisy(snr_db=[0]), out=str(tmp_path))
    assert results.report == tmp_path / "report.html"
    pd.testing.assert_frame_equal(results.results, pd.read_csv(tmp_path / "results.csv").fillna({"combiner": ""}))


@pytest.mark.parametrize(("variance", "error", "passed"), [(1, 0.158655, False), (0.25, 0.022750, True)])
def test_overrides_and_requirements(tmp_path, variance, error, passed):
    requirement = {"metric": "error", "at_most": 0.1, "over": "rows"}
    keys = {"channels": [{"kind": "awgn", "variance": 9}], "requirements": [requirement]}
    results = noisyvote.run(perfect(tmp_path, 1, **keys), overrides={"channels.awgn.variance": variance})
    assert (figure(results, "error").value, results.passed) == (rate(error), passed)


def test_inject_fills_the_table_of_bits():
    bits = noisyvote.inject(trees(2, memory={"bits": 8})).bits
    assert set(bits.node) == {0, 1}
    assert 0 < bits.silent.max() <= 1


@pytest.mark.parametrize("workers", [0, -1, 1.5, "2"])
def test_a_bad_number_of_workers_is_refused(workers):
    with pytest.raises(noisyvote.InputError, match="workers must be a whole number"):
        noisyvote.run(noisy(), workers=workers)


def python(*arguments, **environment):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=os.environ | environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_script_needs_no_main_guard_even_for_its_own_plug_in(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import noisyvote\n"
        "class Negate(noisyvote.Fault):\n"
        "    def apply(self, words):\n"
        "        return -words.values\n"
        f"table = noisyvote.run({perfect(tmp_path, 1, trials=2, faults=['__main__:Negate'])}, workers=2).results\n"
        "print(table[table.metric == 'error'].value.item())\n"
    )
    assert python(script) == "1.0\n"


def test_it_runs_where_no_kernel_can_be_cached(tmp_path):
    """Numba finds no folder for its cache, as on a read-only install with a read-only home."""
    scenario = perfect(tmp_path, 1, inferences=8)
    code = (
        "from numba.core import caching\n"
        "caching.CacheImpl._locator_classes = []\n"
        "import noisyvote\n"
        f"table = noisyvote.run({scenario}).results\n"
        "print(table[table.metric == 'error'].value.item())\n"
    )
    assert python("-c", code, HOME=os.devnull, XDG_CACHE_HOME=os.devnull) == "0.0\n"
