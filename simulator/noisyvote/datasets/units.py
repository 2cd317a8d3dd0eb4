"""The independent units among a table's rows: subjects, sets of copies, or the stretches of a log.

Rows that belong together form a *unit*, which stays on one side of the split. Splits are random and not stratified, and
whole units make `train_fraction` approximate. `data.group` names the units. Without it they are found from up to 32
columns of the table, and a warning says what was found.

| Found | When | Unit |
|---|---|---|
| Copies | 2% of the rows or more have equal features, without the near misses that chance repeats would have | A row
  with its copies |
| Near copies | Of 100 rows or more, 30% lie in clusters that are four times further from other rows than they are
  wide | A cluster |
| A log, or a subject's readings in a row | Of 40 rows or more, neighbours correlate by 0.35 in a feature or the target.
  A correlation that lasts counts from 0.25, and from 0.1 in what a linear fit leaves of the target | A stretch of 1.5
  correlation lengths, cut where the rows jump most |

A sorted table, a few discrete rows that repeat, and up to two tight clusters for each class count as independent. The
column that remembers longest sets the stretches, so one slow temperature can make a long log count as five
observations: `drop` it if the model does not need it.

Dependence is missed in a shuffled log, among subjects whose rows are neither close nor adjacent, and in a few shuffled
copies of round numbers. Name such units with `group`. Independent draws from a short list of rows look like copies; say
`independent: true` for those.
"""

from dataclasses import dataclass

import numpy as np

from noisyvote.datasets.repeats import first_alike, near_originals, originals, row_keys
from noisyvote.datasets.stretches import stretches
from noisyvote.wording import Message
from noisyvote_hw.base import Flags, Floats, Ints

_LEAST_COPIES = 0.02  # share of the rows. Fewer lower an error by less than that share of itself, and are left alone
_MOST_TALLIED = 5  # different rows. More runs of equal rows are episodes
_LEAST_PARTS = 20
# With few stretches, holding one out can take a whole regime from the training. That is done only if neighbours tell
# this much of each other's class. Any weaker leak is small beside the margin for so few independent rows.
_TELLING = 0.25
_STRETCHES_PER_PART = 8  # rows leak across the ends of a stretch, so a split deals out several in a row


@dataclass(frozen=True, eq=False)
class Units:
    """Which rows belong together."""

    of_rows: Ints  # each row's unit, from 0
    parts: Ints  # each row's part, from 0: the units that stay on one side of a split
    findings: tuple[Message, ...] = ()  # how they were found, unless the user named them
    are_whole: bool = True  # whether no unit has rows in two parts


def effective_count(units: Ints) -> float:
    """How many independent observations rows of these units amount to at least: (Σn)² / Σn² for units of n rows (Kish).

    >>> effective_count(np.array([0, 0, 1, 1])), effective_count(np.array([0, 0, 0, 1]))
    (2.0, 1.6)
    """
    return len(units) ** 2 / float(np.square(np.bincount(units)).sum())


def find_units(features: Floats, targets: Floats, classes: Ints | None, names: list[str]) -> Units | None:
    """Find the rows that repeat or follow one another; None if all seem independent.

    `classes` numbers each row's class, if there are classes, and `names` names the features.
    """
    own = np.arange(len(targets))
    findings = []
    first = _twins(features, targets, classes)
    if (copies := np.count_nonzero(first != own)) >= _LEAST_COPIES * len(own):
        findings.append(Message.of("data.copies", copies=copies))
    else:
        first = own
    kept, units = np.unique(first, return_inverse=True)
    parts = units
    are_whole = True
    if len(kept) < len(own):
        features, targets, classes = features[kept], targets[kept], None if classes is None else classes[kept]
    if not _is_a_tally(features, targets) and (found := stretches(features, targets, classes)):
        units = found.numbers[units]
        count = int(units.max()) + 1
        are_whole = count > _LEAST_PARTS or classes is None or _agreement_of_neighbours(classes) >= _TELLING
        if are_whole:
            parts = units * min(count, max(_LEAST_PARTS, count // _STRETCHES_PER_PART)) // count
        column = None if found.feature is None else names[found.feature]
        findings.append(Message.of("data.stretches", stretches=count, column=column))
    return Units(units, parts, tuple(findings), are_whole) if findings else None


def _agreement_of_neighbours(classes: Ints) -> float:
    """How far a row's class tells the next one's: 0 as by chance, and 1 for always (Cohen's kappa).

    >>> _agreement_of_neighbours(np.array([0, 0, 1, 1, 0, 0, 1, 1, 0])) < 0.1
    True
    """
    by_chance = float(np.square(np.bincount(classes) / len(classes)).sum())
    return (float(np.mean(classes[1:] == classes[:-1])) - by_chance) / (1 - by_chance) if by_chance < 1 else 1


def repeated_from(features: Floats, targets: Floats, classes: Ints | None, start: int) -> Flags:
    """Which of the rows from `start` on are copies or near copies of a row before it."""
    if 2 * start == len(targets) and np.array_equal(*np.sort(row_keys(features).reshape(2, start))):
        return np.ones(start, bool)  # the same table twice, even if each of its rows could repeat by chance
    return _twins(features, targets, classes, start)[start:] < start


def _twins(features: Floats, targets: Floats, classes: Ints | None, probed_from: int = 0) -> Ints:
    """For each row, the first of which it is a copy or a near copy, or else itself."""
    count = 0 if classes is None else int(classes.max()) + 1
    first = originals(features, targets, count)
    alike = first_alike(row_keys(features))
    kept, places = np.unique(alike, return_inverse=True)
    near = near_originals(features[kept], count, int(np.searchsorted(kept, probed_from)))
    is_clustered = np.bincount(near)[near] > 1
    return np.where(is_clustered[places], kept[near][places], first)


def _is_a_tally(features: Floats, targets: Floats) -> bool:
    """Whether a few different rows each form one run, as when a table of counts is written out."""
    keys = row_keys(features) + row_keys(targets[:, None]) * 3
    runs = np.append(keys[0], keys[1:][keys[1:] != keys[:-1]])
    return len(runs) <= _MOST_TALLIED and len(np.unique(runs)) == len(runs)
