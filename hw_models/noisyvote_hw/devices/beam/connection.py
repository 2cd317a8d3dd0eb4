"""A connection to a device that may hang or restart, and bringing that device back."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from time import monotonic, sleep

from noisyvote_hw.devices.protocol.client import Client
from noisyvote_hw.devices.protocol.link import Link
from noisyvote_hw.errors import DeviceError

_PAUSE_S = 0.1


class Connection(ExitStack):
    """Holds a link open. Opening it again starts an emulator afresh, and resets a board that is wired for that.

    `patience` is the number of failed tries after which the link is reopened. Until then the open link is tried again,
    which gives a board's watchdog its chance. `within_s` is the time allowed for a recovery.
    """

    def __init__(self, open_link: Callable[[], AbstractContextManager[Link]], patience: int, within_s: float) -> None:
        super().__init__()
        self.patience = patience
        self._open_link = open_link
        self._within_s = within_s
        self._link: Link | None = None
        self._earlier_retries = 0

    @property
    def retries(self) -> int:
        """The link's retries, summed over every time that it was opened."""
        return self._earlier_retries + (self._link.retries if self._link else 0)

    def open(self) -> Link:
        """Open the link, after closing any that is open."""
        self._earlier_retries = self.retries
        self._link = None
        self.close()
        self._link = self.enter_context(self._open_link())
        return self._link

    def insist(
        self, action: Callable[[Client], None], on_failure: Callable[[DeviceError], None], has_failed: bool = False
    ) -> None:
        """Greet the device and perform the action, until that succeeds. Raises DeviceError once the time is up.

        `on_failure` is given the error of each try that fails. `has_failed` says that the device has just failed to
        answer, which counts as one try towards `patience`.
        """
        deadline_s = monotonic() + self._within_s
        failures = 1 if has_failed else 0
        while True:
            try:
                link = self._link if self._link and failures < self.patience else self.open()
                return action(Client(link))
            except DeviceError as error:
                on_failure(error)
                if monotonic() > deadline_s:
                    remedy = "raise recover_within_s to leave time for a watchdog or a power cycle"
                    raise DeviceError(f"it did not recover within {self._within_s:g} s ({error}); {remedy}") from error
                failures += 1
                sleep(_PAUSE_S)
