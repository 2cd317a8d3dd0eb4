"""The core of a node on a device whose outputs are taken as they come."""

from collections.abc import Callable

import numpy as np

from noisyvote_hw.base import Bits
from noisyvote_hw.devices.beam.attribution import WrongOutputs, blame, harmless_outcome, strike_widths
from noisyvote_hw.devices.beam.log import FoundUpset
from noisyvote_hw.devices.host import DeviceCore, Host
from noisyvote_hw.devices.protocol.client import Results
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.base import Inputs

_REWRITES = 2  # as another strike may follow the first rewrite


class RecordedCore(DeviceCore):
    """Notes the outputs that differ from its memory's, until a read-back can explain them.

    `changing` makes a change that the run asks for, once the unasked ones have been read back.
    """

    def __init__(
        self, host: Host, node: int, image: Image, address: int, changing: Callable[[Callable[[], None]], None]
    ) -> None:
        super().__init__(host, node, image, address)
        self._changing, self._wrong = changing, list[WrongOutputs]()
        self._stuck = np.zeros_like(image.words)

    def flip(self, word: int, mask: int) -> None:
        def change() -> None:
            self.stored[word] ^= np.uint64(mask)
            self._host.client.flip(self._address + word, mask)

        self._changing(change)

    def scrub(self) -> None:
        def change() -> None:
            held, self.stored = self.stored ^ self._stuck, self._image.words.copy()
            self.repair(held)

        self._changing(change)

    def receive(self, first: int, rows: Inputs, results: Results) -> None:
        sums, detected = self._image.run(rows, self.stored ^ self._stuck)
        is_flagged = results["detected"] != 0
        given = np.where(is_flagged, 0, results["sum"]).astype(np.int64)
        if len(at := np.flatnonzero((given != sums) | (is_flagged != detected))):
            self._wrong.append(WrongOutputs(first + at, given[at], is_flagged[at]))
        self.keep(first, results)

    def read(self) -> Bits:
        return self._host.client.read(self._address, len(self.stored)).copy()

    def forget_wrong_outputs(self) -> None:
        self._wrong = []

    def _wrong_outputs(self) -> WrongOutputs:
        """All the wrong outputs that have not been forgotten."""
        none = WrongOutputs(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool))
        return WrongOutputs(*map(np.concatenate, zip(none, *self._wrong, strict=True)))

    def examine(self, found: Bits, inputs: Inputs, blank: FoundUpset) -> tuple[list[FoundUpset], WrongOutputs]:
        """The upsets in the words that were read back, and the wrong outputs that they leave unexplained.

        `blank` has the time, the node and the number of the image's first word.
        """
        image, due, wrong = self._image, self.stored ^ self._stuck, self._wrong_outputs()
        blamed, upsets = blame(image, inputs, due, found ^ due, wrong), []
        damage, nothing = (found ^ self.stored) & ~self._stuck, np.zeros(len(wrong.inferences), bool)
        for word in np.flatnonzero(damage).tolist():
            own, mask = blamed.get(word, nothing), int(damage[word])
            silent, flagged = int((own & ~wrong.detected).sum()), int((own & wrong.detected).sum())
            outcome = "silent" if silent else "detected" if flagged else harmless_outcome(image, word, damage)
            place = blank._replace(word=blank.word + word, address=self._address + word, mask=mask)
            upsets.append(
                place._replace(widths=strike_widths(image, mask), outcome=outcome, wrong=silent, flagged=flagged)
            )
        is_open = ~np.any([nothing, *blamed.values()], axis=0)
        return upsets, WrongOutputs(*(column[is_open] for column in wrong))

    def repair(self, found: Bits) -> None:
        """Rewrite the words that hold these values and should not. A bit that stays wrong is known as stuck."""
        client = self._host.client
        for _ in range(_REWRITES):
            for word in np.flatnonzero((found ^ self.stored) & ~self._stuck).tolist():
                client.load(self._address + word, self.stored[word : word + 1])
                found[word] = client.read(self._address + word, 1)[0]
        self._stuck = found ^ self.stored

    def with_stuck_bits(self, upset: FoundUpset) -> FoundUpset:
        """One of this core's upsets after its repair. A stuck bit is a lasting fault, and not a strike."""
        stuck = upset.mask & int(self._stuck[upset.address - self._address])
        return upset._replace(stuck=stuck, widths=strike_widths(self._image, upset.mask ^ stuck))
