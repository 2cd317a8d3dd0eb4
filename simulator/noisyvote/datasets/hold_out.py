"""Holding rows out of training, and how far those rows are independent of each other and new to the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from noisyvote.datasets.dataset import Dataset
from noisyvote.datasets.units import Units, effective_count
from noisyvote.tasks import Task
from noisyvote.wording import Message
from noisyvote_hw.base import Flags, Floats, Ints


class Shares(NamedTuple):
    """A share of the rows, and that of each class's rows under the name of the error on that class."""

    overall: float
    by_class: dict[str, float]

    @classmethod
    def among(cls, targets: Floats, task: Task, share_of: Callable[[Flags], float]) -> Self:
        """A share among all the rows with these targets, and among those of each class."""
        classes = task.rows_by_class(targets)
        by_class = {name: float(share_of(rows)) for name, rows in classes.items() if rows.any()}
        return cls(float(share_of(np.ones(len(targets), bool))), by_class)


@dataclass(frozen=True)
class HoldOut:
    """How a data set is split into training rows and held-out rows."""

    dataset: Dataset
    task: Task
    train_fraction: float  # 1 if a test file gives the held-out rows
    independent: bool  # whether every row is taken as an independent draw

    @property
    def is_drawn(self) -> bool:
        """Whether each trial draws the rows that it holds out."""
        return self.train_fraction < 1

    @property
    def training_rows(self) -> int:
        return self.dataset.test_start or int(self.train_fraction * len(self.dataset.targets) + 0.5)

    @property
    def judged_targets(self) -> Floats:
        """The targets of the rows that may be evaluated: those of the test file, or else every row's."""
        return self.dataset.targets[self.dataset.test_start :]

    @property
    def units(self) -> Units | None:
        """Which rows belong together, among those that may be evaluated; None if all are independent."""
        dataset = self.dataset
        if dataset.groups is not None:
            return Units(dataset.groups[dataset.test_start :], dataset.groups)
        return None if self.independent else dataset.found_units

    def partition(self, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Draw the indices of the training rows and of the held-out rows. Rows that belong together stay so."""
        rows = len(self.dataset.targets)
        order = rng.permutation(rows) if self.is_drawn else np.arange(rows)
        if not self.is_drawn or self.units is None:
            return order[: self.training_rows], order[self.training_rows :]
        groups = self.units.parts
        subjects = rng.permutation(groups.max() + 1)
        rows_so_far = np.bincount(groups)[subjects].cumsum()[:-1]
        taken = np.abs(rows_so_far - self.training_rows).argmin() + 1
        trains = np.isin(groups[order], subjects[:taken])
        return order[trains], order[~trains]

    @property
    def subjects_per_row(self) -> float:
        """The independent observations for each row: less than 1 if rows share a subject, repeat or follow others."""
        units = self.units
        return effective_count(units.of_rows) / len(units.of_rows) if units else 1

    @property
    def independence(self) -> Shares:
        """`subjects_per_row`, also for the rows of each class."""
        if not (units := self.units):
            return Shares(1, {})

        def per_row(rows: Flags) -> float:
            return effective_count(units.of_rows[rows]) / int(rows.sum())

        return Shares.among(self.judged_targets, self.task, per_row)

    @property
    def repeats_of_training_rows(self) -> Shares:
        """The share of the test file's rows that are not new."""
        if not (repeats := self._test_repeats).any():
            return Shares(0, {})
        return Shares.among(self.judged_targets, self.task, lambda rows: repeats[rows].mean())

    @property
    def cautions(self) -> list[Message]:
        """The notes on rows that depend on each other, and on test rows that are not new."""
        notes = []
        if (units := self.units) and units.findings:
            count = self.subjects_per_row * len(self.judged_targets)
            is_split = self.is_drawn and units.are_whole
            notes.append(Message.of("data.dependent_rows", findings=units.findings, count=count, is_split=is_split))
        if repeats := np.count_nonzero(self._test_repeats):
            notes.append(Message.of("data.shared_rows", rows=repeats, are_subjects=self.dataset.groups is not None))
        return notes

    @property
    def _test_repeats(self) -> Flags:
        """Which rows of the test file repeat a training row, or are of a subject that has one."""
        dataset, start = self.dataset, self.dataset.test_start
        if not start or self.independent:
            return np.zeros(len(self.judged_targets), bool)
        if dataset.groups is not None:
            return np.isin(dataset.groups[start:], dataset.groups[:start]) | dataset.test_repeats
        return dataset.test_repeats
