"""A table of training rows with one of test rows below it, so that both get the same classes and categories.

`data.test_file` is read with the same keys as `file`, though its format may differ.

| In the test file | What happens |
|---|---|
| Columns | They are matched by name, or by place without a header. Dropped ones may be absent, and further ones are
  ignored |
| A label that the training rows lack | It is refused, unless an imported model has it |
| A category that they lack | It is kept, with a note |
| Copies of a training row, and rows of a subject that has one | They are evaluated, but do not count as new rows |
| Row numbers, as in `predictions` | They go on from the last training row |
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from noisyvote.datasets.tables.notation import Decimal
from noisyvote.datasets.tables.table import Column, Table
from noisyvote.wording import Message
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError


class StackedColumn(Column):
    """A column of the training table, and the test table's column of that name."""

    def __init__(self, upper: Column, lower: Column) -> None:
        super().__init__(upper.name, upper.index)
        self.upper = upper
        self.lower = lower
        self.is_typed = upper.is_typed
        self.is_categorical = upper.is_categorical
        self.declared = upper.declared | lower.declared

    @cached_property
    def cells(self) -> Sequence[str]:
        return (*self.upper.cells, *self.lower.cells)

    @property
    def stored_type(self) -> np.dtype:
        """That of the rows which are evaluated."""
        return self.lower.stored_type


@dataclass(frozen=True, eq=False, kw_only=True)
class StackedTable(Table):
    """Two tables as one. Each is read by its own decimal mark, and an error names the one that it is in."""

    upper: Table
    lower: Table
    _lower_mark: list[Decimal] = field(default_factory=list)  # once `decimal_mark` has found it

    def _halves(self, columns: Iterable[Column]) -> tuple[list[Column], list[Column]]:
        stacked = [column for column in columns if isinstance(column, StackedColumn)]
        return [column.upper for column in stacked], [column.lower for column in stacked]

    def place(self, column: Column, cell: str) -> str:
        (upper,), (lower,) = self._halves([column])
        return self.upper.place(upper, cell) if cell in upper.distinct else self.lower.place(lower, cell)

    def refuse_uncalculated(self, columns: Iterable[Column]) -> None:
        upper, lower = self._halves(columns)
        self.upper.refuse_uncalculated(upper)
        self.lower.refuse_uncalculated(lower)

    def is_empty(self, column: Column) -> bool:
        (upper,), _ = self._halves([column])
        return self.upper.is_empty(upper)

    def decimal_mark(self, columns: Sequence[Column]) -> Decimal:
        upper, lower = self._halves(columns)
        self._lower_mark[:] = [self.lower.decimal_mark(lower)]
        return self.upper.decimal_mark(upper)

    def numbers(self, column: Column, mark: Decimal, remedy: str) -> Floats:
        (upper,), (lower,) = self._halves([column])
        above = replace(self.upper, options=self.options).numbers(upper, mark, remedy)
        below = replace(self.lower, options=self.options).numbers(lower, self._lower_mark[0], remedy)
        return np.concatenate([above, below])


def stack(upper: Table, lower: Table, unused: Collection[Column]) -> StackedTable:
    """Put the test table below the training table. It needs each column of that but the `unused`, in any order."""
    names, lower_names = ([column.name for column in table.columns] for table in (upper, lower))
    is_by_place = names == lower_names or not any(names) or not any(lower_names)
    if is_by_place and len(names) != len(lower_names):
        cause = f"{lower.source} has {len(lower_names):,} columns and {upper.source} has {len(names):,}"
        raise InputError(f"{cause}; without a header in both, they must have the same columns in the same order")

    pairs = {}
    for column in upper.columns:
        if column in unused:
            continue
        if not (is_by_place or (column.name and names.count(column.name) == 1)):
            raise InputError(f"{column} of {upper.source} has no name of its own to find it by; name it, or `drop` it")
        pairs[column] = lower.column(column.index if is_by_place else column.name)

    notes = list(lower.notes)
    taken = set(pairs.values())
    if extra := [str(column) for column in lower.columns if column not in taken and column.name not in names]:
        notes.append(Message.of("data.extra_columns", columns=extra))
    return StackedTable(
        source=upper.source,
        columns=tuple(StackedColumn(each, pairs[each]) if each in pairs else each for each in upper.columns),
        lines=np.concatenate([upper.lines, lower.lines]),
        options=upper.options,
        notes=(*upper.notes, *(Message.of("data.of_test_file", note=note) for note in notes)),
        upper=upper,
        lower=lower,
    )
