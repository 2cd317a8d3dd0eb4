import pickle
import subprocess
import sys

import cloudpickle
import numpy as np

from noisyvote_hw.base.jit import inlined, kernel
from noisyvote_hw.random.draws import uniforms


def test_a_kernel_runs_where_its_machine_code_cannot_be_kept():
    nowhere = {}
    exec("def halve(x): return x / 2", nowhere)
    assert kernel(nowhere["halve"])(3) == 1.5


def test_division_by_zero_is_as_in_numpy():
    assert kernel(lambda x: 1 / x)(0.0) == np.inf


@inlined
def _doubled(x):
    return 2 * x


@kernel
def _sum_of_doubles(values, start=1):
    return start + sum([_doubled(value) for value in values])


def test_a_kernel_finds_its_callees_and_defaults():
    assert _sum_of_doubles(np.arange(4)) == 13
    assert _sum_of_doubles(np.arange(4), start=0) == 12


def test_a_kernel_is_pickled_by_its_name():
    assert pickle.loads(pickle.dumps(uniforms)) is uniforms
    assert pickle.loads(cloudpickle.dumps(uniforms)) is uniforms


def test_a_kernel_is_compiled_again_when_a_callee_in_another_file_changes(tmp_path):
    top = "from noisyvote_hw.base.jit import kernel\n"
    (tmp_path / "caller.py").write_text(f"{top}from callee import inner\n@kernel\ndef outer(): return inner()")
    for value in (1, 20):
        (tmp_path / "callee.py").write_text(f"{top}@kernel\ndef inner(): return {value}")
        script = f"import caller; assert caller.outer() == {value}"
        subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, check=True)
