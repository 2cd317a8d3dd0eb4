"""The core of a node on a recorded device, whose outputs are used even where they are wrong."""

from collections.abc import Callable

import numpy as np

from noisyvote_hw.base import Bits
from noisyvote_hw.devices.beam.attribution import WrongOutputs, blame, harmless_outcome, strike_widths
from noisyvote_hw.devices.beam.log import FoundUpset, Outcome
from noisyvote_hw.devices.host import DeviceCore, Host
from noisyvote_hw.devices.protocol.client import Results
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.base import Inputs

_REWRITES = 2  # as another strike may follow the first rewrite


class RecordedCore(DeviceCore):
    """Keeps the outputs that differ from what the host's copy of its memory gives, until a read-back explains them.

    The run's own upsets and scrubs go through `changing`, which first reads back the changes that nobody asked for.
    """

    def __init__(
        self, host: Host, node: int, image: Image, address: int, changing: Callable[[Callable[[], None]], None]
    ) -> None:
        super().__init__(host, node, image, address)
        self._changing = changing
        self._wrong: list[WrongOutputs] = []
        self._stuck = np.zeros_like(image.words)  # the bits that stay inverted when they are rewritten

    def flip(self, word: int, mask: int) -> None:
        def change() -> None:
            self.stored[word] ^= np.uint64(mask)
            self._host.client.flip(self._address + word, mask)

        self._changing(change)

    def scrub(self) -> None:
        def change() -> None:
            held = self.stored ^ self._stuck
            self.stored = self._image.words.copy()
            self.repair(held)

        self._changing(change)

    def receive(self, first: int, rows: Inputs, results: Results) -> None:
        sums, detected = self._image.run(rows, self.stored ^ self._stuck)
        is_flagged = results["detected"][:, 0] != 0
        given = np.where(is_flagged, 0, results["sum"][:, 0]).astype(np.int64)
        wrong = np.flatnonzero((given != sums) | (is_flagged != detected))
        if len(wrong):
            self._wrong.append(WrongOutputs(first + wrong, given[wrong], is_flagged[wrong]))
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
        wrong = self._wrong_outputs()
        due = self.stored ^ self._stuck
        blamed = blame(self._image, inputs, due, found ^ due, wrong)
        damage = (found ^ self.stored) & ~self._stuck
        no_outputs = np.zeros(len(wrong.inferences), bool)
        upsets = []
        for word in np.flatnonzero(damage).tolist():
            is_blamed = blamed.get(word, no_outputs)
            silent = int((is_blamed & ~wrong.detected).sum())
            flagged = int((is_blamed & wrong.detected).sum())
            if silent:
                outcome: Outcome = "silent"
            elif flagged:
                outcome = "detected"
            else:
                outcome = harmless_outcome(self._image, word, damage)
            mask = int(damage[word])
            upset = blank._replace(word=blank.word + word, address=self._address + word, mask=mask, outcome=outcome)
            upsets.append(upset._replace(widths=strike_widths(self._image, mask), wrong=silent, flagged=flagged))
        is_unexplained = ~np.any([no_outputs, *blamed.values()], axis=0)
        return upsets, WrongOutputs(*(column[is_unexplained] for column in wrong))

    def repair(self, found: Bits) -> None:
        """Rewrite the words in which `found` differs from the host's copy. A bit that stays wrong is noted as stuck."""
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
