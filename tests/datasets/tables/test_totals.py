"""Rows that summarise others are skipped, and rows that only have such a name are kept."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote.datasets.tables.reader import read_table
from noisyvote.datasets.tables.table import ReadOptions
from noisyvote_hw.errors import InputError

VALUES = np.random.default_rng(0).uniform(1, 5, (24, 3)).round(2)
NAMES = np.repeat(["North", "South", "East", "West"], [8, 1, 9, 6])


def row(name, values, decimals=2):
    return ",".join([name, *(f"{value:.{decimals}f}" for value in values)])


ROWS = list(map(row, NAMES, VALUES))


def kept(lines, folder, target="heat"):
    (path := folder / "t.csv").write_text("\n".join(["line,volts,amps,heat", *lines]), encoding="utf-8")
    table = read_table(path, ReadOptions(target=target))
    return [lines[line - 2] for line in table.lines]


def with_subtotals(label, statistic=np.sum, above=False):
    lines = []
    for name in dict.fromkeys(NAMES):
        block = [line for line in ROWS if line.startswith(name)]
        summary = row(label.format(name), statistic(VALUES[name == NAMES], axis=0))
        lines += [summary, *block] if above else [*block, summary]
    return lines


@pytest.mark.parametrize("label", ["{} Total", "Total {}", "Total", "TOTAL:", "Subtotal", "{} Ergebnis", "Sum", "小計"])
@pytest.mark.parametrize("last", ["Grand Total", "Total", ""])
def test_subtotals_and_a_grand_total(label, last, tmp_path):
    assert kept([*with_subtotals(label), row(last, VALUES.sum(axis=0))], tmp_path) == ROWS


@pytest.mark.parametrize(
    "lines",
    [
        with_subtotals("{} Total", above=True),
        with_subtotals("{} Average", np.mean),
        with_subtotals(""),
        with_subtotals("Line {} total (kW)"),
        with_subtotals("{} yhteensä"),
        [row("Total", VALUES.sum(axis=0)), *ROWS],
        [*ROWS, row("Total", VALUES.sum(axis=0), decimals=1)],
        [*ROWS, f"Total,,,{VALUES[:, 2].sum():.2f}"],
        [*ROWS, f",,,{VALUES[:, 2].sum():.2f}"],
        [*ROWS, row("Yhteensä", VALUES.sum(axis=0))],
        [*ROWS, row("All", VALUES.mean(axis=0))],
        [*ROWS, row("Total", 2 * VALUES.sum(axis=0))],
        [*ROWS, "", *(row(name, getattr(VALUES, name)(axis=0)) for name in ("max", "min", "mean", "std")), "By Ann"],
    ],
)
def test_other_summaries(lines, tmp_path):
    assert kept(lines, tmp_path) == ROWS


@pytest.mark.parametrize("name", ["Total", "Total loss", "Max", "Max Weber", "Power Total", "Sum", "Summer", "All"])
@pytest.mark.parametrize("places", [[0], [11], [23], [5, 6, 23], range(0, 24, 2)])
def test_a_row_that_only_has_such_a_name_is_kept(name, places, tmp_path):
    lines = [row(name, VALUES[at]) if at in places else line for at, line in enumerate(ROWS)]
    assert kept(lines, tmp_path) == lines
    assert kept([*lines, row("Total", VALUES.sum(axis=0))], tmp_path) == lines


def test_a_total_that_does_not_add_up_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 9 \('North Total'\) looks like a total"):
        kept(with_subtotals("{} Total")[1:], tmp_path)


@given(st.integers(0, 10_000), st.integers(4, 40), st.sampled_from([2, 4, 50]))
@settings(derandomize=True, deadline=None, max_examples=150)
def test_classes_named_like_statistics_are_kept_among_small_whole_numbers(tmp_path_factory, seed, rows, most):
    rng = np.random.default_rng(seed)
    classes = rng.choice(["average", "total", "max", "poor"], rows)
    lines = [row(name, rng.integers(0, most, 3), decimals=0) for name in classes]
    assert kept(lines, tmp_path_factory.getbasetemp(), target="line") == lines
