"""ARFF files give the numbers, categories and gaps that they declare."""

import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote.datasets.section import Data
from noisyvote.datasets.tables.arff import read_arff
from noisyvote.datasets.tables.reader import read_numbers
from noisyvote.datasets.tables.table import ReadOptions
from noisyvote_hw.errors import InputError

pytest.importorskip("arff")

PUMPS = """% Pumps, by a test rig: it's 100% made up

@Relation 'pump tests'
@ATTRIBUTE\tflow\tREAL [0, 9]
@attribute 'shaft heat' integer % in °C
@attribute gear{1, 2,3}
@attribute "maker's mark" {'a, b','50%',NA, '?', 'it\\'s'}
@attribute seen date "yyyy-MM-dd HH:mm"
@attribute note string
@attribute state {ok,worn}
@DATA
1.5,20.5,3,'a, b',"2020-01-31 10:00",'all fine',ok
% a comment among the rows
2.250 , ? , 1, '50%', ?, x, worn % and one behind a row

3e0\t22\t2\tNA\t?\t?\tok
{1 23, 3 '?', 4 ?, 5 ?, 6 worn}
{0 5,2 ?,3 "it's",4 ?,5 ?}
"""
ROWS = [[1.5, 20.5, 2, 3], [2.25, np.nan, 0, 0], [3, 22, 1, 2], [0, 23, 0, 1], [5, 0, np.nan, 4]]
KEYS = {"target": "state", "task": "classification", "drop": ["seen", "note"], "gaps": "keep"}


def written(folder, text, name="pumps.arff", encoding="utf-8", newline="\n"):
    content = text.replace("\n", newline).encode(encoding)
    (path := folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return path


@pytest.mark.parametrize(
    "form",
    [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}, {"encoding": "utf-16"}, {"name": "p.arff.gz"}, {"name": "data"}],
)
def test_every_part_of_the_format(form, tmp_path):
    data = Data(file=written(tmp_path, PUMPS, **form), train_fraction=1, evaluate_on="train", **KEYS)
    rows = data.split(np.random.default_rng(0)).training
    assert data.feature_names == ("flow", "shaft heat", "gear", "maker's mark")
    assert [each.categories for each in data.features] == [None, None, (1, 2, 3), ("50%", "?", "NA", "a, b", "it's")]
    np.testing.assert_array_equal(rows.features, ROWS)
    assert data.labels == ("ok", "worn")
    assert rows.targets.tolist() == [-1, 1, -1, 1, -1]


def test_a_test_file_beside_a_table_with_decimal_commas(tmp_path):
    training = written(tmp_path, "state;flow\nok;1,5\nworn;2,5\n", "train.csv")
    test = written(tmp_path, "@relation r\n@attribute flow real\n@attribute state {worn,ok}\n@data\n1.250,ok\n")
    data = Data(file=training, test_file=test, target="state", task="classification", decimal=",")
    split = data.split(np.random.default_rng(0))
    assert split.training.features.tolist() == [[1.5], [2.5]]
    assert (split.evaluation.features.tolist(), split.evaluation.targets.tolist()) == ([[1.25]], [-1])


def test_a_table_of_numbers(tmp_path):
    path = written(tmp_path, "@relation noise\n@attribute i real\n@attribute q real\n@data\n1,2\n?,4\n")
    np.testing.assert_array_equal(read_numbers(path), [[1, 2], [np.nan, 4]])


NAMES = st.text("ab ,'\"%{}\\é?", min_size=1, max_size=5).filter(lambda name: name == name.strip())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(-1e9, 1e9), NAMES), min_size=1, max_size=6))
def test_quoted_values_come_back_as_they_were(rows):
    def quoted(name):
        return "'" + name.replace("\\", "\\\\").replace("'", "\\'") + "'"

    names = {name for _, name in rows}
    header = f"@relation r\n@attribute x real\n@attribute {quoted(rows[0][1])} {{{','.join(map(quoted, names))}}}\n"
    table = read_arff(header + "@data\n" + "".join(f"{x!r},{quoted(name)}\n" for x, name in rows), "t", ReadOptions())
    numbers, nominal = table.columns
    assert list(zip(table.numbers(numbers, ".", ""), nominal.cells, strict=True)) == rows
    assert (nominal.name, nominal.declared) == (" ".join(rows[0][1].split()), names)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("20.5,3", "20.5,4", "line 12 has a value that its nominal attribute does not list"),
        ("1.5,20.5", "1.5", "line 12 is not a row of 7 values"),
        ("1.5,20.5", "1.5x,20.5", "line 12: '1.5x' in column 'flow' is not a number"),
        ("'all fine'", "all fine", "line 12 is not a row"),
        ("fine',ok", "fine',ok,{2}", "line 12 ends with a weight"),
        ("6 worn}", "6 worn}, {2}", "line 17 ends with a weight"),
        ("6 worn}", "7 worn}", "line 17 is not a row"),
        ("note string", "note relational", "line 9 has a relational attribute"),
        ("{ok,worn}", "{ok,\nworn}", "line 10 has a list of values that is not"),
        ("'shaft heat'", "shaft heat", "line 5 has the unknown type 'heat integer'"),
        ("@attribute note", "@atribute note", "line 9 is not `@attribute name type`"),
        ("@DATA", "", "no line @data"),
        ("@Relation", "", "does not start with @relation"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(old, new, said, tmp_path):
    with pytest.raises(InputError, match=said):
        Data(file=written(tmp_path, PUMPS.replace(old, new)), **KEYS).load()


def test_any_run_of_commas_and_spaces_parts_two_values_as_in_weka(tmp_path):
    text = "@relation r\n@attribute i integer[0,9]\n@attribute j real\n@attribute k real\n@data\n1,2,3,\n4, 5 6\n7,,9\n"
    np.testing.assert_array_equal(read_numbers(written(tmp_path, text)), [[1, 2, 3], [4, 5, 6], [7, np.nan, 9]])
