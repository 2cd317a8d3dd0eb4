"""Where each node computes: in this process, or on a device."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from noisyvote_hw.base import Ints
from noisyvote_hw.devices.base import Device
from noisyvote_hw.devices.beam.log import DeviceLog, Logbook
from noisyvote_hw.devices.beam.surroundings import TrialSetting
from noisyvote_hw.devices.host import Host
from noisyvote_hw.errors import under
from noisyvote_hw.memory.core import Core, SoftwareCore
from noisyvote_hw.system.hardware import HardwareSystem


def software_cores(hardware: HardwareSystem, ticks: Mapping[int, Ints] | None = None) -> dict[int, SoftwareCore]:
    """A core for each node that runs from a memory image, with any compute times that a device measured."""
    if hardware.inputs is None:
        return {}
    timed = ticks if ticks and hardware.clocked else {}
    return {node: SoftwareCore(image, hardware.inputs, timed.get(node)) for node, image in enumerate(hardware.images)}


@dataclass(frozen=True, eq=False)
class Hosts:
    """The running devices, by label."""

    hosts: dict[str, Host]
    compute_ticks: dict[int, Ints]  # on each row, for software nodes that stand in for a device in a paired run

    def cores(self, hardware: HardwareSystem) -> dict[int, Core]:
        hosted = {node: core for host in self.hosts.values() for node, core in host.cores.items()}
        return {**software_cores(hardware, self.compute_ticks), **hosted}

    @property
    def in_software(self) -> "Hosts":
        """No device, but software nodes that take as long as the devices did."""
        return Hosts({}, self.compute_ticks)

    @property
    def counts(self) -> dict[str, int]:
        counts = {}
        for name, host in self.hosts.items():
            counts[f"devices.{name}.served"] = host.served
            counts[f"devices.{name}.retries"] = host.retries
        return counts | {f"devices.{name}.injected": log.entries for name, log in self.logs.items()}

    @property
    def logs(self) -> dict[str, DeviceLog]:
        """What befell each device that is recorded."""
        return {name: log for name, host in self.hosts.items() if (log := host.log)}


@contextmanager
def hosted(
    devices: Sequence[Device], hardware: HardwareSystem, logbooks: Mapping[str, Logbook] | None = None
) -> Iterator[Hosts]:
    """Start the devices and load them with the nodes that are switched on."""
    with ExitStack() as stack:
        hosts = {}
        for device in devices:
            assert hardware.inputs is not None
            nodes = [node for node in device.placed(hardware.size) if hardware.gains[node] > 0]
            # With many classes a node has an image for each, and the images of one class lie together.
            class_starts = range(0, len(hardware.images), hardware.size)
            images = {first + node: hardware.images[first + node] for first in class_starts for node in nodes}
            if images:
                stream = hardware.stream.child("devices", device.name)
                logbook = (logbooks or {}).get(device.name, Logbook())
                setting = TrialSetting(hardware.size, hardware.timing.rate_hz, hardware.scrub_every_s, stream, logbook)
                with under("devices", device.name):
                    hosts[device.name] = stack.enter_context(device.hosting(images, hardware.inputs, setting))
        yield Hosts(hosts, {node: ticks for host in hosts.values() for node, ticks in host.compute_ticks().items()})
