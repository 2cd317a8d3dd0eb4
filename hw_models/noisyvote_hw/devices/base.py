"""Devices: firmware, RTL or a board, on which some of the nodes compute."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, ClassVar, Literal

from pydantic import Field, model_validator

from noisyvote_hw.base import Placed, Positive
from noisyvote_hw.devices.beam.connection import Connection
from noisyvote_hw.devices.beam.recorder import Recorder
from noisyvote_hw.devices.beam.surroundings import Surroundings, TrialSetting
from noisyvote_hw.devices.host import Host
from noisyvote_hw.devices.protocol.client import Client
from noisyvote_hw.devices.protocol.link import Link
from noisyvote_hw.devices.protocol.messages import FAMILIES
from noisyvote_hw.errors import DeviceError, InputError
from noisyvote_hw.memory import Image
from noisyvote_hw.memory.capacity import Capacity, Demand, check_device
from noisyvote_hw.programs.base import Inputs, Program

# The keys that change nothing of what a device computes.
WITHOUT_EFFECT = ("timeout_s", "recover_within_s", "fluence_per_cm2", "flux_per_cm2_s", "field_flux_per_cm2_h")


class Device(Placed):
    """A board or an emulator that computes some nodes' outputs, and speaks the node protocol over a byte stream.

    Each kind of device defines how it is started or reached.
    """

    package = "noisyvote_hw.devices"
    provenance: ClassVar[str] = "emulated"
    exclusive: ClassVar[bool] = False  # whether trials must take turns on a single physical device
    recording_keys: ClassVar[tuple[str, ...]] = ("read_back_every_s", *WITHOUT_EFFECT[1:])
    families: ClassVar[tuple[type[Program], ...]] = FAMILIES  # of the programs that it may run
    patience: ClassVar[int] = 3  # the failures after which a recorded device's port is opened again

    clock_hz: float | None = Field(
        None,
        ge=1,
        le=1e12,
        description="Clock in hertz that turns the device's cycle counts into compute time. Each node is timed as if "
        "it had the device to itself. Default: the counts are not used.",
    )
    timeout_s: float = Field(
        2.0,
        ge=1e-3,
        le=3600,
        description="Wall-clock seconds to wait for a reply, beyond its time on the wire, before asking again. "
        "2 lets a board boot and rides out a busy host.",
    )
    on_mismatch: Literal["stop", "record"] = Field(
        "stop",
        description="What follows when the device differs from the software. `record` is for a beam or low voltage: "
        "the device's own outputs are scored, and its upsets, hangs and restarts are logged and repaired.",
    )
    read_back_every_s: float | None = Field(
        None,
        ge=1e-9,
        le=1e15,
        description="For `record`: simulated seconds between read-backs, which log and repair upsets and revive the "
        "device. Default: `memory.scrub_every_s`, or else 1.",
    )
    recover_within_s: float = Field(
        60,
        ge=0,
        le=86400,
        description="For `record`: wall-clock seconds for which the host tries to revive the device.",
    )
    fluence_per_cm2: Positive | None = Field(
        None,
        description="For `record`: the particles per cm² that reached the device while one design's trials ran, "
        "with the time between them. It gives the cross-section, and can be added after the run.",
    )
    flux_per_cm2_s: Positive | None = Field(
        None, description="For `record`: the beam's particles per cm² and second, in place of a fluence."
    )
    field_flux_per_cm2_h: Positive | None = Field(
        None,
        description="For `record`: such particles per cm² and hour where the product will be used. It turns the "
        "cross-section into FIT/Mbit.",
    )

    @model_validator(mode="after")
    def _recording_keys(self) -> "Device":
        for key in self.recording_keys:
            if not self.records and getattr(self, key) != type(self).model_fields[key].default:
                raise InputError("is for a device that is recorded; add `on_mismatch: record`", key)
        if self.fluence_per_cm2 and self.flux_per_cm2_s:
            raise InputError("and fluence_per_cm2 say the same; give one of them", "flux_per_cm2_s")
        if self.field_flux_per_cm2_h and not (self.fluence_per_cm2 or self.flux_per_cm2_s):
            raise InputError("needs a cross-section; give fluence_per_cm2 or flux_per_cm2_s", "field_flux_per_cm2_h")
        return self

    @property
    def records(self) -> bool:
        return self.on_mismatch == "record"

    @property
    def is_measured(self) -> bool:
        """Whether it is a recorded board, whose trials are a measurement that cannot be repeated."""
        return self.records and self.exclusive

    def read_back_period(self, rate_hz: float, scrub_every_s: float | None) -> int:
        """The inferences between read-backs."""
        return max(round((self.read_back_every_s or scrub_every_s or 1) * rate_hz), 1)

    @property
    def address(self) -> str | None:
        """The port or URL, if the device is not one that the run starts."""
        return None

    @property
    def capacity(self) -> Capacity:
        """What the device is known to hold before it is opened."""
        return Capacity()

    def check_program(self, program_type: type[Program] | None) -> None:
        """Raise InputError unless it can run this family of programs. A recording takes only trees."""
        families = FAMILIES[:1] if self.records else self.families
        if program_type not in families:
            runner = "a recorded device" if self.records else f"the device '{self.kind}'"
            theirs = f"cannot run {program_type.family}" if program_type else "these nodes hold none"
            cause = f"{runner} runs only {' and '.join(family.family for family in families)}, and {theirs}"
            raise InputError(f"{cause}; change the ensemble, or remove the device")

    def check_capacity(self, demand: Demand) -> None:
        with self._refusing():
            check_device(self.capacity, demand)

    def prepare(self) -> None:
        """Check that the tools are there, and build what is not yet in the cache."""

    def open(self) -> AbstractContextManager[Link]:
        """Start or reach the device, and stop or release it on leaving."""
        raise NotImplementedError

    @contextmanager
    def connected(self) -> Iterator[Client]:
        """Open the device and yield a protocol client. A DeviceError raised inside gains the device's name."""
        with self.named(), self.open() as link:
            yield Client(link)

    @contextmanager
    def hosting(self, images: dict[int, Image], inputs: Inputs, setting: TrialSetting | None = None) -> Iterator[Host]:
        """Load these nodes' images into the device for one trial, and read its memory back when the trial ends."""
        with self.named(), ExitStack() as stack:
            with self._refusing():
                if self.records:
                    host: Host = self._recorder(stack, images, inputs, setting or TrialSetting())
                else:
                    host = Host(Client(stack.enter_context(self.open())), images, inputs, self.clock_hz, self.named)
            stack.callback(host.close)
            yield host
            host.finish()

    def surroundings(self, images: Sequence[Image], setting: TrialSetting) -> Surroundings:
        return Surroundings(self.open)

    def _recorder(self, stack: ExitStack, images: dict[int, Image], inputs: Inputs, setting: TrialSetting) -> Recorder:
        around = self.surroundings(list(images.values()), setting)
        connection = stack.enter_context(Connection(around.open, self.patience, self.recover_within_s))
        period = self.read_back_period(setting.rate_hz, setting.scrub_every_s)
        return Recorder(connection, around, images, inputs, self.clock_hz, self.named, setting, period)

    @contextmanager
    def named(self) -> Iterator[None]:
        """Prefix this device's name to a DeviceError raised inside, unless the error already names a device."""
        try:
            yield
        except NamedDeviceError:
            raise
        except DeviceError as error:
            raise NamedDeviceError(f"{self._title}: {error}") from error

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """Make this device the subject of an InputError raised inside."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._title} {error}", *error.key) from error

    @property
    def _title(self) -> str:
        return f"device '{self.name}'" + (f" at {self.address}" if self.address else "")

    def content(self) -> dict[str, Any]:
        """The keys that can change a result. A run resumes if only others change, such as a time-out."""
        return {name: value for name, value in super().content().items() if name not in WITHOUT_EFFECT}


class NamedDeviceError(DeviceError):
    """A DeviceError that already names its device, and so passes through other devices' contexts unchanged."""
