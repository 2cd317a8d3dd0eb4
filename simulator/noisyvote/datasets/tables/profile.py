"""What a table's typical data row looks like, so that other lines can be told from the rows."""

from collections.abc import Sequence

from noisyvote.datasets.tables.notation import is_number, is_word
from noisyvote.datasets.tables.records import Record, usual_width

MARGIN = 200  # the number of records at either end in which a title or a footer may lie

_SAMPLE_RECORDS = 200


class RowProfile:
    """The shape of a data row, judged from a sample of the records.

    A "word" is a cell that is neither a number nor one of the `markers` of a missing value.

    Attributes
    ----------
    width
        The number of cells in a row.
    used
        The indices of the columns that are not empty.
    numeric
        The sampled cells of each column that holds mostly numbers, by the column's index.
    """

    def __init__(self, records: list[Record], markers: frozenset[str]) -> None:
        self.markers = markers
        sample = records[:: len(records) // _SAMPLE_RECORDS + 1]
        self.width = usual_width(sample)
        rows = [cells for _, cells in sample if len(cells) == self.width and any(map(is_number, cells))]
        columns = list(zip(*rows, strict=True))
        self.used = [at for at, cells in enumerate(columns) if any(cells)] or list(range(self.width))
        self.numeric = {at: cells for at, cells in enumerate(columns) if self._mostly_numbers(cells)}

    def _mostly_numbers(self, cells: Sequence[str]) -> bool:
        return sum(map(is_number, cells)) >= max(1, sum(map(self.is_word, cells)))

    def is_word(self, cell: str) -> bool:
        return is_word(cell, self.markers)

    def numbers(self, record: Record) -> list[str]:
        """Return the record's numbers that lie in numeric columns."""
        return [cell for at, cell in enumerate(record.cells) if at in self.numeric and is_number(cell)]

    def words(self, record: Record) -> list[str]:
        """Return the record's words that lie in numeric columns."""
        return [cell for at, cell in enumerate(record.cells) if at in self.numeric and self.is_word(cell)]

    def is_prose(self, record: Record) -> bool:
        """Return whether the record has words where numbers belong, and no number there."""
        return bool(self.words(record)) and not self.numbers(record)

    def is_wide(self, record: Record) -> bool:
        """Return whether the record fills enough columns to be a data row or a header."""
        is_one_column_and_index = len(self.used) == 2 and record.filled == 1 and not record.cells[0]
        return 2 * record.filled > len(self.used) or is_one_column_and_index

    def is_plain_row(self, record: Record) -> bool:
        """Return whether the record is clearly a data row: of full width, with no words in numeric columns."""
        fits = self.is_wide(record) and len(record.cells) >= self.width
        return fits and bool(self.numbers(record)) and not self.words(record)

    def is_remark(self, record: Record) -> bool:
        """Return whether the record is a line of text, and not a data row with gaps."""
        if len(record.cells) != self.width:
            has_words = any(map(self.is_word, record.cells))
            return bool(self.words(record)) or (has_words and not self.numbers(record))
        is_half_empty = len(self.used) > 1 and 2 * record.filled <= len(self.used) + 1
        return is_half_empty and self.is_prose(record)
