"""A beam for an emulator. It flips bits, hangs it and restarts it, and tells the recording host nothing."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

import numpy as np
from pydantic import Field, model_validator

from noisyvote_hw.base import NonNegative, Probability, Section
from noisyvote_hw.devices.beam.surroundings import Surroundings, TrialSetting
from noisyvote_hw.devices.protocol import messages
from noisyvote_hw.devices.protocol.link import Link
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Image
from noisyvote_hw.memory.strike import LONGEST_SIDE, StrikeShapes

_MOST_PER_INFERENCE = 10  # events, past which no read-back could tell them apart


class EmulatedBeam(Section):
    """Strikes, hangs and restarts that befall an emulator, each as a Poisson process in simulated time."""

    rate_per_bit_s: NonNegative = Field(0, description="Strikes per bit in use and second.")
    adjacent: tuple[Probability, ...] = Field(
        (1,),
        min_length=1,
        max_length=LONGEST_SIDE,
        description="The shares of strikes that flip 1, 2, 3... neighbouring bits.",
    )
    across_words: tuple[Probability, ...] = Field(
        (1,),
        min_length=1,
        max_length=LONGEST_SIDE,
        description="The shares of strikes that flip the same bits at 1, 2, 3... consecutive device addresses.",
    )
    hangs_per_s: NonNegative = Field(0, description="Hangs a second. Each costs four times `timeout_s` of real time.")
    restarts_per_s: NonNegative = Field(0, description="Restarts a second, in which the device loses its memory.")

    @model_validator(mode="after")
    def _whole_shares(self) -> "EmulatedBeam":
        self.shapes.check()
        return self

    @property
    def shapes(self) -> StrikeShapes:
        return StrikeShapes(self.adjacent, self.across_words)


class Target(Protocol):
    """A running emulator."""

    def freeze(self) -> None: ...

    def restart(self) -> None: ...


class Irradiation(Surroundings):
    """One trial under an emulated beam. Inference i is taken to arrive at i over the rate."""

    def __init__(
        self,
        beam: EmulatedBeam,
        start: Callable[[], AbstractContextManager[tuple[Target, Link]]],
        images: Sequence[Image],
        setting: TrialSetting,
    ) -> None:
        super().__init__(self._started)
        self._start = start
        self._images = images
        self._rate_hz = setting.rate_hz
        self._rng = setting.stream.generator()
        self._shapes = beam.shapes
        strikes = [beam.rate_per_bit_s * image.size_bits for image in images]
        self._rates = np.array([*strikes, beam.hangs_per_s, beam.restarts_per_s])
        if (each := self._rates.sum() / setting.rate_hz) > _MOST_PER_INFERENCE:
            cause = f"would meet {each:.3g} events for each inference, and the limit is {_MOST_PER_INFERENCE}"
            raise InputError(f"{cause}; lower the beam's rates", "emulated_beam")
        self._addresses = np.cumsum([0, *(len(image.words) for image in images)]).tolist()
        self._next_s = self._gap_s()  # the time of the next event
        self._is_frozen = False

    @contextmanager
    def _started(self) -> Iterator[Link]:
        with self._start() as (self._target, self._link):
            self._is_frozen = False
            yield self._link

    def exposure_s(self, inference: int) -> float:
        return inference / self._rate_hz

    def unix_s(self) -> None:
        return None

    def reach(self, inference: int) -> float:
        while self._next_s * self._rate_hz <= inference and not self._is_frozen:
            self._next_s += self._gap_s()
            self._befall(int(self._rng.choice(len(self._rates), p=self._rates / self._rates.sum())))
        return max(float(np.ceil(self._next_s * self._rate_hz)), inference + 1)

    def pass_over(self, inference: int) -> None:
        self._next_s = self.exposure_s(inference) + self._gap_s()

    def _gap_s(self) -> float:
        """Draw the time from one event to the next."""
        total = float(self._rates.sum())
        return self._rng.standard_exponential() / total if total else math.inf

    def _befall(self, event: int) -> None:
        """Let an event happen. They are numbered as `_rates`: a strike on each image, then a hang, then a restart."""
        if event == len(self._images):
            self._target.freeze()
            self._is_frozen = True
        elif event > len(self._images):
            self._target.restart()
        else:
            image = self._images[event]
            word, bit = divmod(int(self._rng.integers(image.size_bits)), len(image.stored_bits))
            # A device holds an image's words in their logical order, so TMR's copies are neighbours here.
            words, mask = self._shapes.draw(self._rng, image.layout, len(image.words), word, bit)
            for struck in words:
                self._link.ask(messages.Command.FLIP, messages.FLIP.pack(self._addresses[event] + struck, mask))
