"""Outside programs that tests need."""

import os
import shutil

import pytest

PROGRAMS = {"qemu": ("arm-none-eabi-gcc", "qemu-system-arm"), "verilator": ("verilator", "g++", "make")}
NETLIST_PROGRAMS = ("yosys", "g++")


def require(*programs):
    """Skip the test if one of these is missing; with NOISYVOTE_REQUIRE_DEVICES=1, fail it."""
    if missing := [program for program in programs if shutil.which(program) is None]:
        reason = f"needs {', '.join(missing)}, which docs/reference/devices.md says how to install"
        if os.environ.get("NOISYVOTE_REQUIRE_DEVICES") == "1":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
