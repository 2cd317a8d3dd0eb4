"""What each command imports and compiles, which decides how quickly it starts. Each runs in a new interpreter."""

import json
import os
import subprocess
import sys

import pytest

from support.scenarios import trees

HEAVY = {
    "bs4",
    "joblib",
    "llvmlite",
    "matplotlib",
    "numba",
    "pandas",
    "scipy.interpolate",
    "scipy.linalg",
    "scipy.optimize",
    "scipy.sparse",
    "scipy.special",
    "scipy.stats",
    "sklearn",
}
QUICKSTART_KERNELS = {
    "_add_by_row",
    "_best_split",
    "_decode",
    "_descend",
    "_encode",
    "_normals",
    "_settle_close_calls",
    "_weigh",
    "count_errors",
}


def after(code, expression, **environment):
    """The value of an expression, after some code has run."""
    script = f"import json, sys\n{code}\nprint(json.dumps({expression}))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def commands(*lines):
    return f"""
from noisyvote.cli.commands import app
for line in {lines!r}:
    assert not app(line.split(), standalone_mode=False)
"""


def imported_by(*lines):
    return set(after(commands(*lines), "list(sys.modules)"))


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{row % 7 - 3},{row % 11 - 5},{row % 2}" for row in range(200)]
    (tmp_path / "table.csv").write_text("\n".join(["ä,b,y", *rows]), encoding="utf-8")
    (tmp_path / "table.yaml").write_text(
        "data: {file: table.csv, target: y, task: classification}\n"
        "ensemble: {kind: recorded}\n"
        "channels: [{kind: awgn, snr_db: 0}]\n"
        "combiners: [unweighted]\n"
        "run: {trials: 1, inferences: 1000}\n"
    )
    (tmp_path / "trees.yaml").write_text(json.dumps(trees()))


def test_help_imports_nothing_heavy():
    assert not imported_by("--help", "run --help") & {*HEAVY, "numpy", "yaml"}


def test_list_and_check_import_nothing_heavy():
    assert not imported_by("list", "new mine", "check quickstart", "check table.yaml", "check trees.yaml") & HEAVY


def test_a_plain_run_imports_only_what_it_uses():
    needed = {"llvmlite", "matplotlib", "numba", "scipy.linalg", "scipy.special"}
    assert imported_by("run table.yaml --workers 1") & HEAVY == needed


def test_the_quickstart_compiles_each_of_these_kernels_once_and_then_never_again():
    code = commands("run quickstart --workers 1 --set run.trials=2 --set requirements=[]")
    code += """
import gc, shutil
from noisyvote_hw.base.jit import Kernel
shutil.rmtree("results")
used = [own.made for own in gc.get_objects() if type(own) is Kernel and "made" in vars(own)]
found = [[own.__name__, len(own.signatures), len(own.stats.cache_misses)] for own in used if own.signatures]
"""
    found = after(code, "found")
    if any(compilations for _, _, compilations in found):  # no earlier run has filled the cache
        found = after(code, "found")
    assert sorted(found) == [[name, 1, 0] for name in sorted(QUICKSTART_KERNELS)]


def test_the_limit_of_one_thread_holds_for_a_library_that_is_first_used_within_it():
    code = """
import scipy, threadpoolctl
from noisyvote.campaign.executors.worker import single_threaded
with single_threaded():
    scipy.linalg.cholesky([[1.0]])
    threads = [library["num_threads"] for library in threadpoolctl.threadpool_info()]
"""
    assert set(after(code, "threads", OPENBLAS_NUM_THREADS="2", OMP_NUM_THREADS="2")) == {1}
