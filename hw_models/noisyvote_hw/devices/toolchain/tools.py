"""Finding external programs, and running them so that none outlives this process.

On Debian or Ubuntu, install these with `apt-get install --no-install-recommends`. The emulators and the builds need a
POSIX system. A device is built on first use, and kept in the user's cache.

| For | Packages |
|---|---|
| `qemu`; `device build firmware`; an export's `make check-qemu` | `gcc-arm-none-eabi qemu-system-arm` |
| `verilator`; an export's `make check-rtl` | `verilator g++ make` |
| The site `rtl` | `yosys g++` |
| `device build bitstream`; an export's `make ice40` | `yosys nextpnr-ice40 fpga-icestorm` |
| The project's tests of an export on an AVR | `gcc-avr avr-libc simavr` |
"""

import os
import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import Any

from noisyvote_hw.errors import DeviceError

_DEBIAN_PACKAGES = {  # only those that are not named after the program
    "arm-none-eabi-gcc": "gcc-arm-none-eabi",
    "arm-none-eabi-objcopy": "binutils-arm-none-eabi",
    "arm-none-eabi-size": "binutils-arm-none-eabi",
    "icepack": "fpga-icestorm",
}
_SHOWN_LINES = 12


def require(*programs: str) -> None:
    """Raise DeviceError, with the command that installs them, if any of these programs is missing."""
    if missing := [program for program in programs if shutil.which(program) is None]:
        packages = " ".join(dict.fromkeys(_DEBIAN_PACKAGES.get(program, program) for program in missing))
        remedy = f"on Debian or Ubuntu: sudo apt-get install --no-install-recommends {packages}"
        raise DeviceError(f"cannot find {', '.join(missing)}; {remedy}")


@contextmanager
def child_process(command: Sequence[str | Path], **options: Any) -> Iterator[Popen[Any]]:
    """Run a program until the block ends or this process dies, however it dies.

    The program shares a process group with a shell that waits on a pipe from here, and kills the group when the pipe
    closes. That covers SIGKILL, which no handler in this process could, and the program's own children.
    """
    with Popen(["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=PIPE, stdout=DEVNULL, process_group=0) as guard:
        try:
            process = Popen(command, process_group=guard.pid, **options)
        except OSError as error:
            raise DeviceError(f"cannot start {command[0]} ({error.strerror})") from error
        with process:
            try:
                yield process
            finally:
                os.killpg(guard.pid, signal.SIGKILL)


def run(command: Sequence[str | Path], folder: Path) -> str:
    """Run one step of a build in this folder, and return what it printed."""
    status, printed = _completed(command, folder)
    if status:
        raise DeviceError(f"{command[0]} {describe_exit(status, printed)}")
    return printed


def run_within(cpu_s: int, command: Sequence[str | Path], folder: Path) -> bool:
    """Run one step of a build with a limit on its CPU time, and return whether it ended within that."""
    limited = ["/bin/sh", "-c", f'ulimit -c 0; ulimit -t {cpu_s}; exec "$@"', "sh", *command]
    status, printed = _completed(limited, folder)
    if -status in (signal.SIGKILL, signal.SIGXCPU):
        return False
    if status:
        raise DeviceError(f"{command[0]} {describe_exit(status, printed)}")
    return True


def _completed(command: Sequence[str | Path], folder: Path) -> tuple[int, str]:
    """Run a program in this folder, and return its exit status and what it printed."""
    with child_process(command, cwd=folder, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, errors="replace") as step:
        printed = step.communicate()[0]  # text, because `errors` is given
    return step.returncode, printed


def describe_exit(status: int, printed: str) -> str:
    """Describe how a program ended, followed by the last lines of its output."""
    how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
    return ":\n".join([how, "\n".join(printed.splitlines()[-_SHOWN_LINES:])]) if printed.strip() else how
