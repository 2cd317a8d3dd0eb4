"""Stop-and-wait requests over a pyserial port, with retransmission when no valid reply arrives."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

import serial

from noisyvote_hw.devices.protocol import framing
from noisyvote_hw.devices.protocol.messages import REPLY, REPLY_HEAD, REQUEST_HEAD, Command
from noisyvote_hw.errors import DeviceError

ATTEMPTS = 4
DEFAULT_BAUD = 115_200

_POLL_S = 0.05
_BITS_PER_BYTE = 20  # ten on the wire, and as many again if the byte is escaped
_LONGEST_FRAME_BYTES = 1 << 21  # above any reply, so that endless noise takes no more memory than this


class Link:
    """A stop-and-wait connection to a device, which retransmits a request that gets no valid reply.

    Retransmission is safe: it repeats the sequence number, by which the device knows not to apply a FLIP twice.
    """

    def __init__(self, port: serial.Serial, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self.retries = 0
        self.discarded = 0  # frames that were damaged, or answered another request
        self._port = port
        self._sequence = 0
        self._unread = bytearray()
        self._heard_bytes = 0

    def ask(self, command: int, arguments: bytes = b"", reply_bytes: int = 0, again: bool = False) -> tuple[int, bytes]:
        """Send a request, and return the reply's status and data.

        `reply_bytes` is the expected length of the data. `again` reuses the previous sequence number.
        """
        if not again:
            self._sequence = (self._sequence + 1) % 256
        request = REQUEST_HEAD.pack(self._sequence, command) + arguments
        due_bytes = framing.OVERHEAD_BYTES + REPLY_HEAD.size + reply_bytes
        wait_s = self.timeout_s + (len(request) + due_bytes) * _BITS_PER_BYTE / self._port.baudrate
        self._heard_bytes = 0
        for attempt in range(ATTEMPTS):
            if attempt:
                self.retries += 1
            self.send(framing.frame(request))
            for body in self._bodies(due_bytes, monotonic() + wait_s):
                if body == request:
                    raise DeviceError("it echoes what it is sent, so there is no node behind it; check the port")
                if len(body) >= REPLY_HEAD.size and body[:2] == bytes([self._sequence, command | REPLY]):
                    return body[2], body[REPLY_HEAD.size :]
                self.discarded += 1
        raise DeviceError(self._why_unanswered(command))

    def send(self, data: bytes) -> None:
        """Put these bytes on the wire as they are."""
        with _port_errors():
            self._port.write(data)

    def _bodies(self, due_bytes: int, deadline_s: float) -> Iterator[bytes]:
        """Yield the bodies of the valid frames that arrive before the deadline. Those not consumed are dropped."""
        while monotonic() < deadline_s:
            with _port_errors():
                arrived = self._port.read(max(self._port.in_waiting, due_bytes - self._heard_bytes, 1))
            self._heard_bytes += len(arrived)
            self._unread += arrived
            del self._unread[:-_LONGEST_FRAME_BYTES]
            if framing.END in arrived:
                *pieces, self._unread = self._unread.split(framing.END)
                bodies = [framing.unframe(bytes(piece)) for piece in pieces if piece]
                self.discarded += bodies.count(None)
                yield from filter(None, bodies)

    def _why_unanswered(self, command: int) -> str:
        name = next((known.name for known in Command if known == command), command)
        lead = f"no reply to {name} in {ATTEMPTS} tries of {self.timeout_s:g} s"
        if self._heard_bytes:
            return f"{lead}, only {self._heard_bytes:,} bytes of something else; check the baud rate and the firmware"
        return f"{lead}; check that the node is running, or raise timeout_s if it is slow"


@contextmanager
def linked(url: str, baud: int, timeout_s: float) -> Iterator[Link]:
    """Open a link over this port or pyserial URL, exclusively, so that no other run can open it meanwhile."""
    # A device that takes no more bytes must not block the host for ever. RFC 2217 ports refuse the setting.
    write_timeout_s = None if url.lower().startswith("rfc2217:") else ATTEMPTS * timeout_s + 1e5 / baud
    try:
        port = serial.serial_for_url(url, baud, timeout=_POLL_S, write_timeout=write_timeout_s, exclusive=True)
    except Exception as error:  # each of pyserial's URL handlers has its own ways to refuse
        remedy = "check its name, your rights to it, and that nothing else has it open"
        raise DeviceError(f"cannot open the port ({error}); {remedy}") from error
    with port:
        yield Link(port, timeout_s)


@contextmanager
def _port_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DeviceError(f"the connection was lost ({error})") from error
