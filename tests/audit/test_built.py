"""A seeded slice of the audit of the built design."""

import pytest

from audit import built
from support.tools import PROGRAMS, require


@pytest.mark.parametrize("seed", range(12))
def test_the_c_answers_as_the_simulator_does(seed):
    require("make", "cc")
    built.check(seed, in_verilog=False)


@pytest.mark.parametrize("seed", [13, 14])
def test_the_verilog_does_so_too(seed):
    require("cc", *PROGRAMS["verilator"])
    built.check(seed)
