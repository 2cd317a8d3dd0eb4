"""The base of emulated devices: a child process on a pseudo-terminal, which is opened like a board's serial port."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from tempfile import TemporaryFile
from typing import Any, ClassVar

import serial
from pydantic import Field

from noisyvote_hw.devices.base import Device
from noisyvote_hw.devices.beam.emulated_beam import EmulatedBeam, Irradiation
from noisyvote_hw.devices.beam.surroundings import Surroundings, TrialSetting
from noisyvote_hw.devices.protocol.link import DEFAULT_BAUD, Link, linked
from noisyvote_hw.devices.toolchain import tools
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.memory import Image

_EXIT_WAIT_S = 0.2  # a port closes a moment before its process's exit status is available


class Emulator(ExitStack):
    """A running program behind a port, which an emulated beam can hang or restart."""

    def __init__(self, port: str, start: Callable[[], AbstractContextManager[Popen[Any]]]) -> None:
        super().__init__()
        self.port = port
        self._start = start
        self.process = self.enter_context(start())

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def restart(self) -> None:
        self.close()
        self.process = self.enter_context(self._start())


class Emulated(Device):
    """A device that is a program whose standard input and output are its byte stream."""

    recording_keys: ClassVar[tuple[str, ...]] = (*Device.recording_keys, "emulated_beam")
    patience: ClassVar[int] = 1  # it has no watchdog

    emulated_beam: EmulatedBeam | None = Field(
        None, description="For `record`: upsets, hangs and restarts that the host is not told of. Default: none."
    )

    def command(self) -> list[str | Path]:
        """Check for the tools, build the program if necessary, and return its command line."""
        raise NotImplementedError

    def prepare(self) -> None:
        with self.named():
            self.command()

    @contextmanager
    def open(self) -> Iterator[Link]:
        with self.started() as (port, _), linked(port, DEFAULT_BAUD, self.timeout_s) as link:
            yield link

    def surroundings(self, images: Sequence[Image], setting: TrialSetting) -> Surroundings:
        if self.emulated_beam is None:
            return super().surroundings(images, setting)
        return Irradiation(self.emulated_beam, self._in_the_beam, images, setting)

    @contextmanager
    def _in_the_beam(self) -> Iterator[tuple[Emulator, Link]]:
        with self._running(can_restart=True) as emulator, linked(emulator.port, DEFAULT_BAUD, self.timeout_s) as link:
            yield emulator, link

    @contextmanager
    def started(self) -> Iterator[tuple[str, Popen[Any]]]:
        """Start the program, and yield the name of its port and its process."""
        with self._running() as emulator:
            yield emulator.port, emulator.process

    @contextmanager
    def _running(self, can_restart: bool = False) -> Iterator[Emulator]:
        """Run the program on a new pseudo-terminal.

        Unless it may be restarted, only the program holds the far end open, so that the host sees its death at once.
        """
        command = self.command()
        with ExitStack() as stack:
            log = stack.enter_context(TemporaryFile("w+", errors="replace"))
            far, near = (stack.enter_context(os.fdopen(end, "rb", 0)) for end in os.openpty())
            port = os.ttyname(near.fileno())
            serial.Serial(port).close()  # leaves the terminal raw before the program first sees it
            start = partial(tools.child_process, command, stdin=far, stdout=far, stderr=log)
            emulator = stack.enter_context(Emulator(port, start))
            if not can_restart:
                far.close()
            try:
                yield emulator
            except DeviceError as error:
                process = emulator.process
                with suppress(TimeoutExpired):
                    process.wait(_EXIT_WAIT_S)
                if process.returncode is None:
                    raise
                log.seek(0)
                raise DeviceError(f"its process {tools.describe_exit(process.returncode, log.read())}") from error
