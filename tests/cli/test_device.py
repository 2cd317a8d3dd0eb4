import re
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from noisyvote.cli.device import app
from noisyvote_hw.errors import DeviceError, InputError
from support.devices import Board, plugged
from support.tools import PROGRAMS, require


def device(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def figure(name, printed):
    return float(re.search(rf"{name} +([\d,.]*\d)", printed)[1].replace(",", ""))


def test_help_loads_nothing_heavy():
    code = "import sys, noisyvote.cli.device; print(sorted({'numpy', 'pydantic', 'serial'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_firmware_is_built_from_copied_sources(tmp_path):
    require("arm-none-eabi-gcc")
    device("sources", tmp_path / "my [board]")
    printed = device("build", "firmware", "--sources", tmp_path / "my [board]/firmware", "--out", tmp_path / "[b]out")
    assert str(tmp_path / "[b]out/node.elf") in printed
    assert figure("flash", printed) == (tmp_path / "[b]out/node.bin").stat().st_size


def test_copying_the_sources_out_again_loses_no_edit(tmp_path):
    device("sources", tmp_path)
    (tmp_path / "firmware/board.c").write_text("mine")
    with pytest.raises(InputError, match=r"board\.c has been edited"):
        device("sources", tmp_path)
    assert (tmp_path / "firmware/board.c").read_text() == "mine"


def test_the_bitstream_fits_an_hx8k_and_routes_at_40_mhz(tmp_path):
    require("yosys", "nextpnr-ice40", "icepack")
    printed = device("build", "bitstream", "--clock-hz", "40e6", "--out", tmp_path)
    assert figure("up to", printed) >= 40
    assert 0 < figure("LUTs", printed) <= 7680
    assert 22 <= figure("block RAMs", printed) <= 32  # 2,048 words of 44 bits fill 22
    assert figure("size", printed) == (tmp_path / "node.bin").stat().st_size


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["build", "firmware", "--baud", "9600"], "are for a bitstream"),
        (["build", "bitstream", "--baud", "5000000"], "cannot make 5,000,000 baud"),
        (["build", "firmware", "--sources", "."], "has no node.ld"),
        (["build", "firmware", "--out", "file/below"], "cannot write to file/below"),
        (["build", "firmware", "--hardening", "duplicated"], "are for a bitstream"),
        (["check", "qemu", "--hardening", "duplicated"], "is for verilator and bitstreams"),
        (["check", ""], "url: "),
    ],
)
def test_bad_input_is_refused(arguments, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=said):
        device(*arguments)


def test_a_served_device_is_checked_through_its_port():
    require(*PROGRAMS["verilator"])
    command = [sys.executable, "-c", "from noisyvote.cli.device import app; app()", "serve", "verilator"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"at (\S+) until", server.stdout.readline())[1]
            for seed in (0, 1):
                printed = device("check", port, "--seed", seed, "--timeout-s", 10)
                assert (printed.count("  ok  "), printed.splitlines()[-1]) == (11, "It conforms.")
        finally:
            server.send_signal(signal.SIGTERM)


def test_a_board_that_fails_a_check_fails_the_command():
    class Lax(Board):
        """Refuses nothing."""

        limits = Board.limits._replace(protection_mask=1)

        def unframe(self, piece):
            body = super().unframe(piece)
            return body if body and len(body) >= 2 else None

    with plugged(Lax()) as board:
        result = CliRunner().invoke(app, ["check", board.url])
    assert isinstance(result.exception, DeviceError)
    assert "  ok    flips once" in result.output
    assert "  FAIL  refuses unknown commands" in result.output
    assert "It conforms" not in result.output


def test_a_loopback_fails_the_check():
    with pytest.raises(DeviceError, match="loop://"):
        device("check", "loop://")
