"""The sources as a user gets them: linted, ported, and run at the pins."""

import shutil
from pathlib import Path

import pytest

from noisyvote_hw.devices import conformance
from noisyvote_hw.devices.backends.qemu import emulator
from noisyvote_hw.devices.toolchain import build, tools
from noisyvote_hw.devices.toolchain.cache import built, copy_sources
from noisyvote_hw.errors import DeviceError, InputError
from support.devices import models, running
from support.tools import PROGRAMS, require


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("copies", [1, 2, 3])
def test_the_verilog_passes_lint(copies, tmp_path):
    require("verilator")
    copy_sources(build.RTL, tmp_path)
    assert tools.run(["verilator", "--lint-only", "-Wall", f"-GCOPIES={copies}", "top.v"], tmp_path) == ""


def test_a_warning_in_the_c_is_an_error(tmp_path):
    require("arm-none-eabi-gcc")
    build.export(tmp_path)
    edit(tmp_path / "firmware/board.c", "void uart_init(void) {", "void uart_init(void) { int idle;")
    with pytest.raises(DeviceError, match=r"(?s)board\.c.*Werror=unused-variable"):
        build.firmware(tmp_path, tmp_path / "firmware")


def test_a_port_with_little_ram_and_a_cycle_counter_times_its_nodes(tmp_path):
    require(*PROGRAMS["qemu"])
    build.export(tmp_path)
    edit(tmp_path / "firmware/node.ld", "0x20000000, LENGTH = 4M", "0x20000000, LENGTH = 20K")
    edit(tmp_path / "firmware/board.c", "board_counts_cycles = false", "board_counts_cycles = true")
    edit(tmp_path / "firmware/board.c", "{ return 0; }", "{ static uint32_t now = -100u; return now += 72; }")
    size = build.firmware(tmp_path, tmp_path / "firmware")
    assert size.flash_bytes == (tmp_path / "node.bin").stat().st_size
    with running(emulator(tmp_path / "node.elf"), clock_hz=72e6).hosting(*models()) as host:
        assert host.client.limits.words == (19 * 1024 - size.ram_bytes) // 8
        assert host.cores[0].outputs(0, 3).compute_ticks.tolist() == [1000] * 3


def compile_pins(folder):
    options = ["-GCLOCKS_PER_BIT=16", "-j", "2", "-MAKEFLAGS", "VM_PARALLEL_BUILDS=0 OPT_FAST=-O1 OPT_GLOBAL=-O0"]
    tools.run(["verilator", "--cc", "--exe", "--build", *options, "top.v", "pins.cpp"], folder)
    return folder / "obj_dir/Vtop"


def test_the_whole_design_conforms_at_its_pins(tmp_path):
    require(*PROGRAMS["verilator"])
    (sources := tmp_path / "pins").mkdir()
    copy_sources(build.RTL, sources)
    shutil.copy(Path(__file__).with_name("pins.cpp"), sources)
    with running([built(sources, compile_pins)]).connected() as client:
        assert [failure for _, failure in conformance.outcomes(client)] == [None] * 11


def test_a_design_that_is_too_large_is_refused_with_the_excess():
    log = "Info: \t ICESTORM_LC:  {}/ 7680   101%\nInfo: \t ICESTORM_RAM:    32/   32   100%\n"
    build.check_fit(log.format(7680))
    with pytest.raises(InputError, match="needs 7,774 logic cells, 94 more than"):
        build.check_fit(log.format(7774))


def test_a_router_that_never_ends_is_given_another_seed(tmp_path):
    router = ["sh", "-c", 'echo "$@" >> tried; [ $# -gt 0 ] || while :; do :; done', "router"]
    build.route(router, tmp_path, cpu_s=1)
    assert (tmp_path / "tried").read_text().splitlines() == ["", "--seed 2"]
    with pytest.raises(DeviceError, match="any of 6 seeds"):
        build.route(["sh", "-c", "kill -s XCPU $$"], tmp_path)
    with pytest.raises(DeviceError, match="status 1:\ntoo slow"):
        build.route(["sh", "-c", "echo too slow; exit 1"], tmp_path)


def test_the_uarts_divider():
    assert build.clocks_per_bit(12e6, 115_200) == 104
    for clock_hz, baud in [(12e6, 3_000_000), (12e6, 1_150_000), (float("inf"), 9600), (float("nan"), 9600)]:
        with pytest.raises(InputError, match="cannot make"):
            build.clocks_per_bit(clock_hz, baud)
