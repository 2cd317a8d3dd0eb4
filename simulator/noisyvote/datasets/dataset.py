"""A data set in memory, how it is made from a table's columns, and the rows that a trial takes from it."""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from noisyvote.datasets.features import Category, Feature, ModelCategories, ModelNeeds, lookalikes, read_categories
from noisyvote.datasets.labels import Positive, key_function, rare_classes, read_groups, read_labels
from noisyvote.datasets.tables.notation import Decimal, marker_values
from noisyvote.datasets.tables.stacked import StackedColumn, StackedTable, stack
from noisyvote.datasets.tables.table import Column, NotANumberError, Table
from noisyvote.datasets.units import Units, find_units, repeated_from
from noisyvote.tasks import TASKS, TaskName
from noisyvote.wording import Message
from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.errors import InputError, under

_MOST_NAMED = 100  # columns in one message


@dataclass(frozen=True)
class ColumnRoles:
    """What the user wants of a table's columns. Those not named here are the features."""

    task: TaskName
    target: int | str
    drop: tuple[int | str, ...] = ()
    group: int | str | None = None
    positive: Positive | None = None
    categorical: tuple[int | str, ...] = ()
    needs: ModelNeeds = ModelNeeds()  # noqa: RUF009 (it is immutable)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The usable rows of a table as numbers, with notes on how it was read."""

    features: Floats  # (rows, features)
    targets: Floats
    columns: tuple[Feature, ...]  # one for each feature
    groups: Ints | None = None  # each row's subject, from 0
    labels: tuple[str, ...] | None = None  # the classes -1 and +1, or of more than two, the classes 0, 1, 2, ...
    dropped_rows: int = 0
    description: tuple[Message, ...] = ()  # notes on where the rows come from and what the target is
    cautions: tuple[Message, ...] = ()  # notes on all that was skipped, dropped or guessed
    header: tuple[str, ...] = ()  # the names of all the table's columns
    places: tuple[int, ...] = ()  # each feature's index among those
    test_start: int = 0  # the first row of the test file, if there is one
    classes: Ints | None = None  # each row's class in the table, from 0, also where `positive` merges some
    targets_of_gaps: Floats = field(default_factory=lambda: np.zeros(0))  # of the rows dropped for lack of a feature
    model_categories: Mapping[int, Sequence[Any] | None] = field(default_factory=dict)  # see `ModelCategories`

    @cached_property
    def found_units(self) -> Units | None:
        """The rows that repeat or follow one another, among those of the test file if there is one."""
        rows = slice(self.test_start, None)
        names = [f"column '{each.name[:60]}'" if each.name else f"column {at}" for each, at in self._placed]
        classes = None if self.classes is None else self.classes[rows]
        return find_units(self.features[rows], self.targets[rows], classes, names)

    @cached_property
    def test_repeats(self) -> Flags:
        """Which rows of the test file are copies or near copies of a training row."""
        return repeated_from(self.features, self.targets, self.classes, self.test_start)

    @property
    def _placed(self) -> Iterator[tuple[Feature, int]]:
        return zip(self.columns, self.places, strict=True)

    def digest(self) -> str:
        """Return a SHA-256 of everything in it that can change a result."""
        described = repr((self.columns, self.labels, self.header, self.places))
        # A board's exposure goes on only under the same digest, so a field at its default is left out.
        for default in (", range=None", ", stored_type='float64'", ", absent=0"):
            described = described.replace(default, "")
        digest = hashlib.sha256(described.encode())
        for array in (self.features, self.targets, self.groups):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        if self.test_start:
            digest.update(str(self.test_start).encode())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a data set."""

    features: Floats  # (rows, features), C-contiguous; NaN is a gap, and a category is its index
    targets: Floats  # -1 or +1 for two classes, and the class's index for more
    numbers: Ints  # each row's place among the data set's kept rows, from 0


@dataclass(frozen=True, eq=False)
class Split:
    """A trial's training and evaluation rows. They are the same rows under `evaluate_on: train`."""

    training: Rows
    evaluation: Rows


def with_test_rows(table: Table, test: Table, roles: ColumnRoles) -> Table:
    """Return the table with the rows of the test file below its own."""
    target, group, features = _columns_by_role(table, roles)
    with under("test_file"):
        return stack(table, test, unused=set(table.columns) - {target, group, *features})


def from_table(table: Table, roles: ColumnRoles) -> Dataset:
    """Read the target, the groups and the features from their columns, and drop the rows that cannot be used.

    The notes reach reports that are handed on. They name columns, lines and classes, and quote no other cell.
    """
    target, group, columns = _columns_by_role(table, roles)
    table.refuse_uncalculated([*columns, target, group] if group else [*columns, target])
    cautions = list(table.notes)
    listed = _listed_as_categorical(table, roles, columns)
    columns = _without_empty(table, columns, roles.needs.keeps_gaps, cautions)

    of_model = roles.needs.categories(table, columns, listed) if roles.needs.categories else ModelCategories()
    cautions += of_model.cautions
    categorical = _categorical(columns, listed, of_model)
    numeric = [column for column in columns if column not in categorical]
    has_classes = TASKS[roles.task].has_classes
    mark = table.decimal_mark(numeric if has_classes else [*numeric, target])
    features, categories = _read_features(table, columns, categorical, mark)
    for column, names in zip(columns, categories, strict=True):
        cautions += _lookalike_cautions(table, column, names or (), mark, is_target=False)

    if roles.needs.keeps_gaps:
        table = _without_zero_marker(table, mark)
    labels = None
    if has_classes:
        _refuse_new_labels(table, target, mark, roles.needs.classes)
        targets, labels = read_labels(table, target, mark, roles.positive, roles.needs.classes)
        cautions += _lookalike_cautions(
            table, target, [each for each in labels if each in target.distinct], mark, is_target=True
        )
    else:
        remedy = "choose another `target`, say `task: classification`, or list it under `missing`"
        targets = table.numbers(target, mark, remedy)

    required = {} if roles.needs.keeps_gaps else dict(zip(columns, features.T, strict=True))
    required[target] = targets
    if group:
        required[group] = read_groups(table, group, mark)
    kept, test_start = _usable_rows(table, required, target, cautions)
    lacks_a_feature = np.isnan(features).any(axis=1) & ~np.isnan(targets) & (not roles.needs.keeps_gaps)
    targets_of_gaps = targets[lacks_a_feature]
    targets = targets[kept]
    classes = None
    if labels:
        unmerged = targets if roles.positive is None else read_groups(table, target, mark)[kept]
        classes = np.unique(unmerged, return_inverse=True)[1]
    if labels and not roles.needs.classes:
        _refuse_one_class(targets[: test_start or None], labels)
    if labels and len(labels) > 2:
        cautions += rare_classes(target, targets, table.lines[kept], labels, roles.needs.classes)
    for column in _row_counters(columns, features):
        cautions.append(Message.of("data.row_counter", column=str(column)))

    if not kept.all():
        features = features[kept]
    if test_start:
        learnt_here = [None if at in of_model.own else own for at, own in enumerate(categories)]
        cautions += _new_categories(columns, learnt_here, features, test_start)
    gaps = np.isnan(features)
    description = [_describe_target(target, labels)]
    if gaps.any():
        description.append(Message.of("data.kept_gaps", rows=gaps.any(axis=1).sum()))
    described = []
    has_gaps = np.ravel(gaps.any(axis=0)).tolist()
    expected = roles.needs.gaps(columns) if roles.needs.gaps and roles.needs.keeps_gaps else ()
    for at, (column, own) in enumerate(zip(columns, categories, strict=True)):
        absent = of_model.absent_from(at, own or ())
        feature = Feature(column.name, has_gaps[at] or at in expected, own and own + absent, absent=len(absent))
        described.append(feature._replace(stored_type=_stored_type(column, roles.needs)))
    return Dataset(
        features=features,
        targets=targets,
        columns=tuple(described),
        groups=np.unique(required[group][kept], return_inverse=True)[1] if group else None,
        labels=labels,
        dropped_rows=int((~kept).sum()),
        description=tuple(description),
        cautions=tuple(cautions),
        header=tuple(column.name for column in table.columns),
        places=tuple(column.index for column in columns),
        test_start=test_start,
        classes=classes,
        targets_of_gaps=targets_of_gaps,
        model_categories=of_model.own,
    )


def _stored_type(column: Column, needs: ModelNeeds) -> str:
    return column.stored_type.name if needs.keeps_types else "float64"


def _columns_by_role(table: Table, roles: ColumnRoles) -> tuple[Column, Column | None, list[Column]]:
    """Return the target's column, the group's column if there is one, and the features' columns."""
    with under("target"):
        target = table.column(roles.target)
    with under("group"):
        group = None if roles.group is None else table.column(roles.group)
        if group is target:
            raise InputError(f"{target} is the target; name the column that tells subjects apart")
    with under("drop"):
        dropped = {table.column(which) for which in roles.drop}
        if target in dropped:
            raise InputError(f"{target} is the target; take it off this list")
    features = [column for column in table.columns if column not in dropped and column not in (target, group)]
    return target, group, features


def _without_empty(table: Table, columns: list[Column], keeps_gaps: bool, cautions: list[Message]) -> list[Column]:
    """Return the features' columns without those that have no values, unless gaps are kept: a model may read them."""
    empty = dict.fromkeys(filter(table.is_empty, columns))
    if len(empty) == len(columns):
        remedy = "set `separator`" if len(table.columns) == 1 else "drop fewer columns"
        raise InputError(f"{table.source} has no column left to be a feature; {remedy}")
    if keeps_gaps:
        cautions += [Message.of("data.empty_column_kept", column=str(column)) for column in empty]
        return columns
    cautions += [Message.of("data.empty_column_ignored", column=str(column)) for column in empty]
    return [column for column in columns if column not in empty]


def _listed_as_categorical(table: Table, roles: ColumnRoles, columns: Sequence[Column]) -> list[Column]:
    """Return the columns that the user lists under `categorical`, which must be among the features' `columns`."""
    with under("categorical"):
        listed = [table.column(which) for which in roles.categorical]
        for column in listed:
            if column not in columns:
                raise InputError(f"{column} is not a feature; take it off this list")
    return listed


def _categorical(
    columns: Sequence[Column], listed: list[Column], of_model: ModelCategories
) -> dict[Column, Collection[str]]:
    """Return the features' columns that hold categories, each with the names that an imported model has for them."""
    found: dict[Column, Collection[str]] = {
        column: () for column in columns if column.is_categorical or column in listed
    }
    return found | {columns[at]: of_model.names(at) for at in of_model.own}


def _read_features(
    table: Table, columns: Sequence[Column], categorical: Mapping[Column, Collection[str]], mark: Decimal
) -> tuple[Floats, list[tuple[Category, ...] | None]]:
    """Return the features, (rows, features), and the categories of those that have them.

    If columns hold text where numbers belong, one error names them all.
    """
    remedy = "list the column under `drop` or `categorical`, or, if this marks a missing value, list it under `missing`"
    features = np.empty((len(table.lines), len(columns)))
    categories: list[tuple[Category, ...] | None] = [None] * len(columns)
    failures: dict[Column, NotANumberError] = {}
    for at, column in enumerate(columns):
        if column in categorical:
            features[:, at], categories[at] = read_categories(table, column, mark, categorical[column])
            continue
        try:
            features[:, at] = table.numbers(column, mark, remedy)
        except NotANumberError as error:
            failures[column] = error
    if failures:
        message = str(next(iter(failures.values())))
        if len(failures) > 1:
            keys = [column.name[:60] or column.index for column in failures]
            message += f". In all, {len(keys):,} columns hold text: {keys[:_MOST_NAMED]}"
        raise InputError(message)
    return features, categories


def _lookalike_cautions(
    table: Table, column: Column, names: Sequence[Category], mark: Decimal, is_target: bool
) -> Iterator[Message]:
    """Yield a caution if two of a column's categories or classes may be one that is spelt in two ways."""
    if alike := lookalikes(names, mark):
        lines = sorted(table.line_of(column, name) for name in alike)
        yield Message.of("data.lookalikes", lines=lines, column=str(column), is_target=is_target)


def _without_zero_marker(table: Table, mark: Decimal) -> Table:
    """Return the table with 0 no longer marking a missing value. The zeros of a sparse matrix mark features alone."""
    nonzero = tuple(marker for marker in table.options.missing if marker_values([marker], mark) != {0})
    return replace(table, options=replace(table.options, missing=nonzero))


def _refuse_new_labels(table: Table, target: Column, mark: Decimal, known: Sequence[str]) -> None:
    """Refuse a label of the test file that neither the training rows nor an imported model has."""
    if not isinstance(target, StackedColumn):
        return
    labels = table.names_in(target, mark, known)
    key = key_function(labels, known, mark=mark)
    learnt = {key(label) for label in (*target.upper.distinct, *known)}
    for label in labels:
        if key(label) not in learnt:
            remedy = "spell it as there, list it under `missing`, or add training rows of that class"
            raise InputError(f"{table.place(target, label)} is no class of {table.source}; {remedy}", "test_file")


def _new_categories(
    columns: Sequence[Column], categories: Sequence[tuple[Category, ...] | None], features: Floats, test_start: int
) -> Iterator[Message]:
    """Yield a caution for each column in which the test file has categories that the training rows lack."""
    for column, names, codes in zip(columns, categories, features.T, strict=True):
        if names and (count := np.isfinite(np.setdiff1d(codes[test_start:], codes[:test_start])).sum()):
            yield Message.of(
                "data.of_test_file", note=Message.of("data.new_categories", column=str(column), count=count)
            )


def _usable_rows(
    table: Table, required: Mapping[Column, Floats], target: Column, cautions: list[Message]
) -> tuple[Flags, int]:
    """Return which rows are complete, and how many of those precede the test file's; 0 if there is none."""
    if not isinstance(table, StackedTable):
        return _complete_rows(table, required, target, cautions), 0
    start = len(table.upper.lines)
    upper = _complete_rows(table.upper, {each: values[:start] for each, values in required.items()}, target, cautions)
    notes: list[Message] = []
    with under("test_file"):
        lower = _complete_rows(table.lower, {each: values[start:] for each, values in required.items()}, target, notes)
    cautions += [Message.of("data.of_test_file", note=note) for note in notes]
    return np.concatenate([upper, lower]), int(upper.sum())


def _complete_rows(table: Table, required: Mapping[Column, Floats], target: Column, cautions: list[Message]) -> Flags:
    """Return which rows have a value in every required column. A caution counts the others."""
    kept = np.ones(len(table.lines), bool)
    gap_counts = {}
    for column, values in required.items():
        gaps = np.isnan(values)
        kept &= ~gaps
        gap_counts[column] = gaps.sum()
    if kept.all():
        return kept
    worst = max(gap_counts, key=lambda column: gap_counts[column])
    if not kept.any():
        remedy = "fill it, or choose another `target`" if worst is target else "fill or `drop` it"
        raise InputError(f"every row of {table.source} lacks a value, most often in {worst}; {remedy}")
    dropped = table.lines[~kept]
    cautions.append(
        Message.of("data.dropped_rows", dropped=len(dropped), rows=len(kept), line=dropped[0], column=str(worst))
    )
    return kept


def _refuse_one_class(targets: Floats, labels: tuple[str, ...]) -> None:
    """Refuse a table whose complete rows are all of one class."""
    if np.ptp(targets) > 0:
        return
    if len(labels) > 2:
        lost = f"that is not of class '{labels[int(targets[0])]}'"
    else:
        negative, positive = labels
        lost = f"of class '{negative if targets[0] > 0 else positive}'"
    raise InputError(f"every row {lost} lacks a value, which leaves one class; fill the gaps or `drop`")


def _describe_target(target: Column, labels: tuple[str, ...] | None) -> Message:
    if labels is None:
        return Message.of("data.target", column=str(target))
    if len(labels) > 2:
        return Message.of("data.target_of_many_classes", column=str(target), classes=len(labels))
    return Message.of("data.target_of_two_classes", column=str(target), positive=labels[1], negative=labels[0])


def _row_counters(columns: Sequence[Column], features: Floats) -> list[Column]:
    """Return the columns that go up by 1 on every row, and so are probably row numbers."""
    if len(features) < 10 or len(columns) == 1:
        return []
    return [column for column, values in zip(columns, features.T, strict=True) if np.all(np.diff(values) == 1)]
