import csv
from io import StringIO

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote.report import csv_format
from noisyvote.report.csv_format import CodedRows, as_csv
from noisyvote.store.records.injection import CodedColumn

CELLS = st.none() | st.booleans() | st.integers() | st.floats() | st.text('=-@ ,"\r\n\taé1')


def text_of(*parts):
    return b"".join(as_csv(parts)).decode()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(CELLS, min_size=1, max_size=4), min_size=1, max_size=3), CELLS)
def test_coded_rows_are_written_as_the_same_rows_are_one_by_one(values, swept):
    rng = np.random.default_rng(0)
    coded = CodedRows([CodedColumn(own, rng.integers(len(own), size=7)) for own in values]).between((swept,), (None,))
    assert text_of(("a", "b"), coded, (1, 2)) == text_of(("a", "b"), *coded.rows(), (1, 2))


def test_a_long_coded_table_keeps_every_row_and_disarms_formulas():
    numbers = np.arange(csv_format._CODED_ROWS_AT_ONCE + 5) % 11 * 3
    coded = CodedRows([CodedColumn.of(numbers), CodedColumn.constant('=1,"2"', len(numbers))])
    assert list(csv.reader(StringIO(text_of(coded)))) == [[str(number), '\'=1,"2"'] for number in numbers]
