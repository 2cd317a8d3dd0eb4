"""What each command imports and compiles, which decides how quickly it starts. Each runs in a new interpreter."""

import json
import os
import subprocess
import sys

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


def after(code, expression, **environment):
    """The value of an expression, after some code has run."""
    script = f"import json, sys\n{code}\nprint(json.dumps({expression}))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_the_limit_of_one_thread_holds_for_a_library_that_is_first_used_within_it():
    code = """
import scipy, threadpoolctl
from noisyvote.campaign.executors.worker import single_threaded
with single_threaded():
    scipy.linalg.cholesky([[1.0]])
    threads = [library["num_threads"] for library in threadpoolctl.threadpool_info()]
"""
    assert set(after(code, "threads", OPENBLAS_NUM_THREADS="2", OMP_NUM_THREADS="2")) == {1}
