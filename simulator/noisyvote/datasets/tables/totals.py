"""Finding the rows that only summarise others: totals, subtotals, means and the like.

A label alone proves little, because a firm may be called Total, a person Max and a grade "average". So the arithmetic
decides wherever it can: a row is a summary if its numbers are the sum, mean, ... of a block of rows next to it.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple
from warnings import catch_warnings

import numpy as np

from noisyvote.datasets.tables.notation import Decimal, proves_mark, to_number
from noisyvote.datasets.tables.profile import MARGIN, RowProfile
from noisyvote.datasets.tables.records import Record
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError

Statistic = Callable[[Floats], Any]

_SUM_OR_MEAN: tuple[Statistic, ...] = (np.sum, np.mean)  # a pivot table calls either one "Total"
_TOTAL_WORDS = (
    "total|totals|sum|all|overall|result|summe|gesamt|ergebnis|totale|totaal|totalt|somme|somma|suma|soma|summa|razem|"
    "celkem|итого|всего|合計|合计|集計|汇总"
)
_CERTAIN_WORDS = (  # no data row is labelled with just one of these
    "grand total|sub[- ]?totals?|zwischensumme|gesamtsumme|gesamtergebnis|teilergebnis|sous-total|total général|"
    "total general|subtotaal|subtotale|小計|小计|総計|总计"
)
_STATISTICS: dict[str, tuple[Statistic, ...]] = {
    _CERTAIN_WORDS: _SUM_OR_MEAN,
    _TOTAL_WORDS: _SUM_OR_MEAN,
    "mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|平均": (np.mean,),
    "median": (np.median,),
    "std|stdev|stddev|standard deviation": (np.std, partial(np.std, ddof=1)),
    "count|anzahl": (len,),
    "min|minimum": (np.min,),
    "max|maximum": (np.max,),
}
_ANY_WORD = re.compile(rf"(?<![^\W_])({'|'.join(_STATISTICS)})(?![^\W_])", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W\d]{2}")
_ALSO_NAMES = re.compile(f"{_TOTAL_WORDS}|max|min")

_LONGEST_LABEL = 80
_MOST_COLUMNS = 30  # whose arithmetic is checked
_MOST_BLOCKS = 40  # that a total of subtotals may span, unless it spans all
_MOST_FAILURES = 10  # of the arithmetic, after which a label is taken for an ordinary category
_DIGITS_WITH_LABEL = 2  # that must agree, beside each number's first
_DIGITS_WITHOUT_LABEL = 5
_FEWEST_ROWS = 2
_MANY_ROWS = 10


class _Label(NamedTuple):
    """A cell with a word such as "Total" in it."""

    column: int
    word: str  # in lower case
    rest: str  # the cell's other text, such as "North" in "North Total"

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return next((found for words, found in _STATISTICS.items() if re.fullmatch(words, self.word)), _SUM_OR_MEAN)

    @property
    def is_total(self) -> bool:
        return self.statistics is _SUM_OR_MEAN


def find_totals(
    rows: list[Record], profile: RowProfile, target_column: int | None, by_formula: Collection[int]
) -> list[Record]:
    """Return the rows that summarise others. Raises InputError for a row that may be either a total or data.

    `by_formula` has the lines that a workbook's formulas show to be summaries. A label in the `target_column` is taken
    for a class, unless the numbers say otherwise.
    """
    return _Search(rows, profile, target_column, by_formula).totals()


class _Search:
    """One pass down the rows. Each total that is found ends a block, and is left out of the later arithmetic."""

    def __init__(
        self, rows: list[Record], profile: RowProfile, target_column: int | None, by_formula: Collection[int]
    ) -> None:
        self._rows = rows
        self._profile = profile
        self._target_column = target_column
        self._by_formula = {at for at, row in enumerate(rows) if row.line in by_formula}
        self._labels = self._find_labels()
        self._labelled = sorted(self._labels)
        self._uses = Counter((label.column, label.word) for label in self._labels.values())
        self._tail = self._start_of_tail()
        self._is_data = np.ones(len(rows), bool)
        self._block_starts = [0]
        self._failures = Counter[object]()
        self._successes = Counter[object]()
        self._columns: dict[int, Floats] = {}
        sampled = (cell for cells in profile.numeric.values() for cell in cells)
        self._mark: Decimal = "," if any(proves_mark(cell, ",") for cell in sampled) else "."

    def totals(self) -> list[Record]:
        for at in sorted({*self._labels, *self._by_formula, *self._unlabelled_candidates()}):
            if at in self._by_formula or self._is_certain(at) or self._adds_up(at) or self._is_stale_total(at):
                self._is_data[at] = False
                self._block_starts.append(at + 1)
        return [self._rows[at] for at in np.flatnonzero(~self._is_data)]

    def _find_labels(self) -> dict[int, _Label]:
        """Return each row's label, if any. Numeric columns past the second are searched only near the table's end."""
        labels: dict[int, _Label] = {}
        later_numeric = self._profile.numeric.keys() - self._profile.used[:2]
        for column in reversed(range(self._profile.width)):
            first = max(0, len(self._rows) - MARGIN) if column in later_numeric else 0
            cells = [row.cell(column) for row in self._rows[first:]]
            worded = filter(_LETTERS.search, cells)
            found = {cell: label for cell in set(worded) if (label := _label_in(cell, column))}
            if found:
                labels |= {at: found[cell] for at, cell in enumerate(cells, first) if cell in found}
        return labels

    def _start_of_tail(self) -> int:
        """Return the index from which every row either has a label or has no numbers."""
        start = len(self._rows)
        while start > max(0, len(self._rows) - MARGIN):
            if start - 1 not in self._labels and self._profile.numbers(self._rows[start - 1]):
                break
            start -= 1
        return start

    def _unlabelled_candidates(self) -> Iterator[int]:
        """Yield the rows that may be totals with no label that is known here.

        They end the table, stand before an empty line, lack a name, or have a name of their own where names repeat.
        """
        rows = self._rows[: self._tail]
        text_columns = [column for column in self._profile.used if column not in self._profile.numeric]
        yield from (at for at, (row, below) in enumerate(pairwise(rows)) if below.line > row.line + 1)
        if rows:
            yield len(rows) - 1
        for column in {*self._profile.used[:1], *text_columns[:1]}:
            names = [row.cell(column) for row in rows]
            odd_names = {""}
            if column in text_columns and 2 * len(uses := Counter(names)) <= len(rows):
                odd_names |= {name for name, count in uses.items() if count == 1}
            yield from (at for at, name in enumerate(names) if name in odd_names)

    def _is_certain(self, at: int) -> bool:
        """Return whether the row's label can only be that of a summary."""
        label = self._labels.get(at)
        if label is None:
            return False
        if re.fullmatch(_CERTAIN_WORDS, label.word) and self._names_only_a_block(at) and not self._is_class(label):
            return True
        starts_the_row = not any(self._rows[at].cells[: label.column])
        return label.column in self._profile.numeric and starts_the_row and (label.is_total or at >= self._tail)

    def _is_class(self, label: _Label) -> bool:
        return label.column == self._target_column and label.column not in self._profile.numeric

    def _names_only_a_block(self, at: int) -> bool:
        """Return whether the row's label is a bare word, or a word with a cell of the row above, as "North Total"."""
        rest = self._labels[at].rest
        return not rest or (at > 0 and rest in self._rows[at - 1].cells)

    def _adds_up(self, at: int) -> bool:
        """Return whether the row's numbers are statistics of a block of rows next to it."""
        label = self._labels.get(at)
        family = label and (label.column, label.word, self._names_only_a_block(at))
        is_near_the_end = self._tail - 1 <= at < self._tail + _MOST_FAILURES or at >= len(self._rows) - _MOST_FAILURES
        if self._failures[family] >= _MOST_FAILURES + self._successes[family] and not is_near_the_end:
            return False
        is_expected = self._successes[family] >= max(1, self._failures[family]) or self._is_announced(at)
        for block in self._blocks(at):
            if self._summarises(at, block, is_expected):
                self._successes[family] += 1
                del self._block_starts[bisect_right(self._block_starts, block.start) :]
                return True
        self._failures[family] += 1
        return False

    def _is_announced(self, at: int) -> bool:
        """Return whether the label makes a summary likely: it names the rows above, or is unique and ends the table."""
        label = self._labels.get(at)
        if label is None:
            return False
        is_lone_last = at >= self._tail and self._uses[label.column, label.word] == 1
        return (bool(label.rest) and self._names_only_a_block(at)) or (is_lone_last and not self._is_class(label))

    def _blocks(self, at: int) -> Iterator[slice]:
        """Yield the blocks that this row may summarise: those that end at it, the shortest first, then those below."""
        for start in sorted({0, *self._block_starts[-_MOST_BLOCKS:]}, reverse=True):
            yield slice(start, at)
        if at in self._labels and self._labels[at].is_total:
            following = bisect_right(self._labelled, at)
            yield slice(at + 1, self._labelled[following] if following < len(self._labelled) else None)

    def _summarises(self, at: int, block: slice, is_expected: bool) -> bool:
        """Return whether the row's numbers are statistics of this block.

        Half of a labelled row's numbers must agree, and all of an unlabelled row's. Unless a summary `is_expected`,
        they must also agree in more digits than chance would explain.
        """
        label = self._labels.get(at)
        statistics = label.statistics if label else (np.sum,)
        is_data = self._is_data[block]
        if is_data.sum() < (1 if is_expected else _FEWEST_ROWS):
            return False
        agreeing = differing = digits = 0
        dwarfs_the_rows = False
        for column in self._numeric_columns(at):
            value = self._values(column)[at]
            others = self._values(column)[block][is_data]
            others = others[np.isfinite(others)]
            is_constant = len(others) > 1 and np.all(others == value)  # such as the year of a year's subtotal
            if is_constant or len(others) == 0:
                continue
            if _agrees(value, others, statistics, allows_rounding=label is not None):
                agreeing += 1
                digits += _digits_after_the_first(value)
                dwarfs_the_rows |= len(others) >= _MANY_ROWS and abs(value) > 3 * np.abs(others).max()
            elif label is None or is_data.sum() == 1:
                return False
            else:
                differing += 1
        is_beyond_chance = dwarfs_the_rows or digits >= (_DIGITS_WITH_LABEL if label else _DIGITS_WITHOUT_LABEL)
        return agreeing >= max(1, differing) and (is_expected or is_beyond_chance)

    def _is_stale_total(self, at: int) -> bool:
        """Judge a labelled row whose numbers do not add up, as happens when rows are deleted after it was made."""
        label = self._labels.get(at)
        if label is None or not self._profile.numeric:
            return False
        row = self._rows[at]
        if at >= self._tail and self._uses[label.column, label.word] == 1:
            follows_a_total = at > self._tail and not self._is_data[at - 1]
            if self._is_class(label):
                return follows_a_total or (label.is_total and at >= _MANY_ROWS and self._is_far_out(at))
            is_no_name = not label.rest and not _ALSO_NAMES.fullmatch(label.word)
            has_gaps = not all(map(row.cell, self._profile.used))
            return follows_a_total or is_no_name or has_gaps or self._is_far_out(at)
        is_rare = 3 * self._uses[label.column, label.word] <= len(self._rows)
        may_be_total = label.is_total and is_rare and not self._is_class(label) and self._names_only_a_block(at)
        if may_be_total and self._uses[label.column, label.word] <= MARGIN and self._is_far_out(at):
            cause = f"line {row.line} ({row.cell(label.column)!r}) looks like a total, but is not the sum of its rows"
            raise InputError(f"{cause}; delete the line, or if it is data, label it otherwise")
        return False

    def _is_far_out(self, at: int) -> bool:
        """Return whether most of the row's numbers lie well outside the range of the rows that have no label."""
        is_plain = self._is_data.copy()
        is_plain[self._labelled] = False
        outside = []
        for column in self._numeric_columns(at):
            values = self._values(column)
            others = values[is_plain & np.isfinite(values)]
            if len(others) > 1 and np.ptp(others) > 0:
                margin = np.ptp(others) / 2
                outside.append(not others.min() - margin <= values[at] <= others.max() + margin)
        return 2 * sum(outside) > len(outside)

    def _numeric_columns(self, at: int) -> list[int]:
        """Return the numeric columns in which this row has a finite number."""
        numbers = ((column, to_number(self._rows[at].cell(column), self._mark)) for column in self._profile.numeric)
        return [column for column, number in numbers if number is not None and abs(number) < 1e100][:_MOST_COLUMNS]

    def _values(self, column: int) -> Floats:
        """Return a column's numbers, with NaN for any other cell. It is parsed when it is first needed."""
        if column not in self._columns:
            self._columns[column] = _parsed([row.cell(column) for row in self._rows], self._mark)
        return self._columns[column]


def _label_in(cell: str, column: int) -> _Label | None:
    """Return the cell as a label if it has a word such as "Total"."""
    found = _ANY_WORD.search(cell) if len(cell) <= _LONGEST_LABEL else None
    if found is None:
        return None
    rest = cell[: found.start()] + cell[found.end() :]
    return _Label(column, found[1].lower(), rest.strip(" *:.-_=()[]"))


def _parsed(cells: list[str], mark: Decimal) -> Floats:
    if mark == ".":
        with suppress(ValueError):
            return np.array(cells, np.float64)
    numbers = {cell: to_number(cell, mark) for cell in set(cells)}
    return np.array([numbers[cell] for cell in cells], np.float64)


def _agrees(value: float, others: Floats, statistics: tuple[Statistic, ...], allows_rounding: bool) -> bool:
    """Return whether the value is one of these statistics of the others, as far as its digits go.

    With `allows_rounding`, a sum may also have been taken before the others were rounded.
    """
    decimals = len(np.format_float_positional(value, trim="-").partition(".")[2])
    is_exact = decimals == 0 and abs(value) < 100  # rounding to a small whole number would agree with too much
    last_place = 0 if is_exact else 10.0**-decimals
    for statistic in statistics:
        tolerance = last_place / 2 + 1e-9 * abs(value)
        if statistic is np.sum and allows_rounding and np.any(others % 1):
            tolerance += min(last_place * len(others) ** 0.5, 0.01 * abs(value))
        with catch_warnings(action="ignore"):  # of an overflow, or of the deviation of one number
            if abs(statistic(others) - value) <= tolerance:
                return True
    return False


def _digits_after_the_first(value: float) -> int:
    """Count a number's significant digits after the first. Small whole numbers, which agree by chance, have none."""
    return len(np.format_float_positional(abs(value)).replace(".", "").strip("0")[1:])
