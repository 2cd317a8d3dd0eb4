"""The scenario's `run` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from noisyvote_hw.base import NonNegative, Section
from noisyvote_hw.errors import InputError

MAX_TRIALS = 1_000_000
MAX_INFERENCES = 10**12
MAX_DEATH_SETS = 10_000


class RunSettings(Section):
    """How many trials and inferences to simulate, and when to stop."""

    trials: int = Field(
        20,
        ge=1,
        le=MAX_TRIALS,
        description="Independent repeats, each with its own split, training and faults. 20 give a usable interval. "
        "Importance sampling of digital links has a shorter default run.",
    )
    freeze: int | None = Field(
        None,
        ge=0,
        lt=MAX_TRIALS,
        description="Judge one design: every trial takes the rows, model, allocation and weights of this trial, and "
        "has faults, noise and an age of its own. Default: each trial makes its own design.",
    )
    inferences: int = Field(
        100_000,
        ge=1,
        le=MAX_INFERENCES,
        description="Inferences per trial, rounded up to whole passes over the evaluation rows. The default is 100 s "
        "at the default rate.",
    )
    sampling: Literal["plain", "importance"] = Field(
        "plain",
        description="`importance` raises the strengths of faults and noise, and weights each inference to undo that. "
        "It measures failures that are far too rare to meet.",
    )
    mission_s: float | None = Field(
        None,
        gt=0,
        le=1e12,
        description="Figures are means over a mission of this many seconds: each trial starts at an age drawn over it, "
        "and `onset_s` and `end_s` count from its start. Default: each trial starts on new hardware.",
    )
    precision: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Double a point's trials until half of each interval is within this share of its value: those of "
        "the requirements, or else of `error` or `mse`. Default: run `trials` and stop.",
    )
    max_trials: int = Field(
        1000, ge=1, le=MAX_TRIALS, description="The cap on trials under `precision`: 1,000 are 7 times as exact as 20."
    )
    max_death_sets: int = Field(
        300,
        ge=1,
        le=MAX_DEATH_SETS,
        description="For a verdict under a `crash` with `worst`: each trial is run with every set of nodes that it can "
        "take, if there are at most this many. More are ranked by a closed form, or else leave the verdict undecided.",
    )
    injection_effort: float = Field(
        1,
        ge=1e-6,
        le=1e9,
        description="Bit injection into a network samples its words where all of them would take more than this much "
        "work. 1 is about two minutes of one core, and four times as much halves the sample's margin.",
    )
    tolerance: NonNegative = Field(
        0,
        description="For regression outcomes: by how much a result may move and count as unchanged, in the target's "
        "unit. By default any change counts.",
    )
    paired_inferences: int | None = Field(
        None,
        ge=0,
        description="How much of each trial is run again with effects left out, for the outcomes, the error budget and "
        "the timeline. 0 saves that time. Default: all of it under importance sampling, if the hardware "
        "changes with time or if a requirement is on an outcome. Else the first 250,000, or a scrub period if longer.",
    )
    show_rows: bool = Field(
        False,
        description="For a regression on one feature of your own table: plot the predictions. The report and the store "
        "then hold up to 1,000 of its rows. Named data sets are always plotted.",
    )
    window: int = Field(
        2**17,
        ge=1024,
        le=2**20,
        multiple_of=1024,
        description="Inferences that the nodes hand over at once. It changes speed and memory, and no result; the "
        "default makes the cost of an event negligible.",
    )

    @property
    def is_weighted(self) -> bool:
        """Whether the run uses importance sampling, which gives each inference a weight."""
        return self.sampling == "importance"

    def designing_trial(self, trial: int) -> int:
        """The trial whose rows, model, allocation and weights this one takes."""
        return trial if self.freeze is None else self.freeze

    @model_validator(mode="after")
    def _room_to_grow(self) -> Self:
        if self.precision is not None and self.max_trials < self.trials:
            problem = f"is {self.max_trials}, below the {self.trials} trials to start with"
            raise InputError(f"{problem}; raise it", "max_trials")
        return self
