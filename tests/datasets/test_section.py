"""The `data` section: named sets, users' tables and splits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_diabetes

from noisyvote.datasets.features import Feature
from noisyvote.datasets.section import Data
from support.papers import needs_data

WHOLE = {"train_fraction": 1, "evaluate_on": "train"}
TABLE = "who,volts,temp,state\nann,3.3,20,ok\nann,2.9,21,Fault\nbob,3.2,?,ok\nbob,3.1,25,OK\ncy,2.8,30,fault\n"


def rows_of(data):
    return data.split(np.random.default_rng(0)).training


@pytest.fixture
def own(tmp_path):
    def section(text=TABLE, **keys):
        (path := tmp_path / "t.csv").write_text(text, encoding="utf-8")
        data = Data(file=path, **{"target": "state", "task": "classification", "drop": "who"} | WHOLE | keys)
        data.load()
        return data

    return section


@pytest.mark.parametrize(("name", "load"), [("breast_cancer", load_breast_cancer), ("diabetes", load_diabetes)])
def test_the_shipped_sets_equal_scikit_learns(name, load):
    data, theirs = Data(name=name, **WHOLE), load()
    assert data.feature_names == tuple(theirs.feature_names)
    assert np.array_equal(rows_of(data).features, theirs.data)
    assert np.array_equal(rows_of(data).targets, theirs.target if name == "diabetes" else 2 * theirs.target - 1)


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("parkinsons", (195, 22, 0)),
        ("heart", (297, 13, 6)),
        ("white_wine", (4898, 11, 0)),
        ("king_county", (21613, 18, 0)),
    ],
)
def test_the_published_sets(name, facts):
    needs_data(name)
    assert Data(name=name).facts == facts


def test_synthetic_sets_train_on_noisy_labels_and_score_against_f():
    split = Data(name="sine", **WHOLE).split(np.random.default_rng(0))
    x = split.evaluation.features[:, 0]
    assert split.evaluation.targets == pytest.approx(np.sin(x) + np.sin(6 * x))
    noise = split.training.targets - split.evaluation.targets
    assert np.mean(noise**2) == pytest.approx(0.1, abs=4 * 0.1 * np.sqrt(2 / 1000))


def test_a_table_with_text_labels_and_a_gap(own):
    data = own()
    assert (data.facts, data.labels, data.feature_names) == ((4, 2, 1), ("Fault", "ok"), ("volts", "temp"))
    assert rows_of(data).features.tolist() == [[3.3, 20], [2.9, 21], [3.1, 25], [2.8, 30]]
    assert rows_of(data).targets.tolist() == [1, -1, 1, -1]
    assert any("Dropped 1 of 5" in note and "line 4" in note for note in data.notes)
    assert rows_of(own(positive="fault")).targets.tolist() == [-1, 1, -1, 1]


@pytest.mark.parametrize(
    ("low", "high"), [("9", "10"), ("-1", "+1"), ("fault", "none"), ("FALSE", "TRUE"), ("0.0", "1"), ("b", "G")]
)
def test_the_label_that_sorts_last_is_positive(low, high, own):
    data = own(f"x,state\n1.5,{high}\n2.5,{low}\n3.5,{high}\n", drop=())
    assert (data.labels, rows_of(data).targets.tolist()) == ((low, high), [1, -1, 1])


@pytest.mark.parametrize("again", ["use\u0301", "usé.", "ｕｓé"])
def test_one_label_in_two_spellings(again, own):
    assert own(f"x,state\n1.5,usé\n2.5,{again}\n3.5,neuf\n", drop=()).labels == ("neuf", "usé")


def test_an_empty_column_of_categories_is_ignored(own):
    assert own("x,mode,state\n1.5,,ok\n2.5,,fault\n", drop=(), categorical="mode").feature_names == ("x",)


@pytest.mark.parametrize(
    ("text", "keys", "said"),
    [
        (TABLE, {"drop": ()}, r"line 2: 'ann' in column 'who' is not a number.*`drop`"),
        (TABLE.lower().replace("fault", "ok"), {}, "only the class 'ok'"),
        (TABLE.replace(",21,", ",,").replace(",30,", ",,"), {}, "every row of class 'Fault' lacks a value"),
        (TABLE, {"target": "stat"}, "did you mean 'state'"),
        (TABLE, {"positive": "falt"}, "did you mean 'Fault'"),
        (TABLE, {"task": "regression"}, "task: classification"),
        (TABLE, {"drop": ["who", "state"]}, "is the target"),
        (TABLE, {"drop": [0, 1, 2]}, "no column left"),
        (TABLE, {"separator": "::"}, "one character"),
        (TABLE, {"train_fraction": 0.95, "evaluate_on": "test"}, "none to test on"),
        (TABLE, {"evaluate_on": "test"}, "no rows to test on"),
        (TABLE.replace("bob", "ann").replace("cy", "Ann"), {"group": "who", "train_fraction": 0.5}, "one subject"),
    ],
)
def test_refusals_name_the_cause(text, keys, said, own):
    with pytest.raises(ValueError, match=said):
        own(text, **keys)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "either `file` or `name`"),
        ({"name": "diabetis"}, "did you mean 'diabetes'"),
        ({"name": "sine", "drop": [0]}, "does not apply"),
        ({"name": "heart", "task": "regression"}, "is a classification set"),
    ],
)
def test_keys_that_do_not_go_together(keys, said):
    with pytest.raises(ValueError, match=said):
        Data(**keys)


def test_a_changed_file_is_read_again_and_a_loaded_one_travels(own):
    data = own()
    before = data.fingerprint()
    changed = own(TABLE.replace("3.3", "3.4"))
    assert rows_of(changed).features[0, 0] == 3.4
    assert changed.fingerprint() != before
    data.file.unlink()
    assert rows_of(pickle.loads(pickle.dumps(data))).features[0, 0] == 3.3


def test_a_split_is_a_seeded_partition():
    data = Data(name="diabetes", train_fraction=0.2)
    first, same, other = (data.split(np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert (len(first.training.numbers), len(first.evaluation.numbers)) == (88, data.evaluation_rows)
    assert sorted([*first.training.numbers, *first.evaluation.numbers]) == list(range(442))
    assert np.array_equal(first.evaluation.targets, load_diabetes().target[first.evaluation.numbers])
    assert list(first.training.numbers) == list(same.training.numbers) != list(other.training.numbers)


@given(st.lists(st.integers(1, 9), min_size=2, max_size=8), st.floats(0.3, 0.7), st.integers(0, 99))
@settings(derandomize=True, deadline=None, max_examples=50)
def test_a_subject_stays_on_one_side(tmp_path_factory, sizes, fraction, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "subjects.csv"
    subjects = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    path.write_text("who,x,y\n" + "".join(f"s{subject},0.5,{subject}\n" for subject in subjects))
    data = Data(file=path, target="y", task="regression", group="who", train_fraction=fraction)
    split = data.split(rng)
    trained, tested = set(split.training.targets), set(split.evaluation.targets)
    assert set() < trained == set(subjects) - tested < set(subjects)
    assert len(split.training.targets) + len(split.evaluation.targets) == len(subjects)
    assert abs(len(split.training.targets) - fraction * len(subjects)) <= max(sizes)
    assert data.feature_names == ("x",)


def test_parkinsons_has_32_subjects():
    needs_data("parkinsons")
    data = Data(name="parkinsons", group="subject", train_fraction=0.01)
    assert len({frozenset(data.split(np.random.default_rng(seed)).training.numbers) for seed in range(400)}) == 32


def test_one_digit_against_the_rest():
    from sklearn.datasets import load_digits

    pixels, digits = load_digits(return_X_y=True)
    data = Data(name="digits", positive=3, train_fraction=1, evaluate_on="train")
    rows = data.split(np.random.default_rng(0)).training
    assert data.labels == ("not 3", "3")
    assert (rows.features == pixels).all()
    assert (rows.targets == np.where(digits == 3, 1, -1)).all()
    with pytest.raises(ValueError, match="no label '11'"):
        Data(name="digits", positive=11).load()


def test_categories_keep_their_spelling_and_lookalikes_are_noted(tmp_path):
    (path := tmp_path / "t.csv").write_text("mode,bay,y\nidle,1,1\nIdle.,1.0,2\nNone,-9,3\nNA,2,4\n")
    data = Data(file=path, target="y", task="regression", categorical=["mode", "bay"], gaps="keep", missing=-9)
    assert data.features == (Feature("mode", True, ("Idle.", "None", "idle")), Feature("bay", True, (1, 2)))
    assert tuple(map(str, data.cautions)) == (
        "The cells on lines 2 and 3 in column 'mode' look alike, and count as two categories.",
    )


CODES = [("2.1", "2.10"), ("01", "1"), ("1000", "1e3"), ("9007199254740992", "9007199254740993")]


@pytest.mark.parametrize(("first", "second"), CODES)
def test_codes_that_are_equal_as_numbers_stay_apart(first, second, own):
    text = "who,state,y\n" + f"{first},{first},1.5\n{second},{second},2.5\n" * 2
    data = own(text)
    assert (data.labels, rows_of(data).targets.tolist()) == ((first, second), [-1, 1, -1, 1])
    assert rows_of(own(text, positive=first)).targets.tolist() == [1, -1, 1, -1]
    assert own(text, drop=(), categorical="who").features[0].categories == (first, second)
    assert own(text, drop=(), group="who").hold_out.subjects_per_row == 0.5


def test_one_whole_number_in_several_spellings_is_one_class_and_one_subject(own):
    data = own("who,state,y\n1,1,1.5\n1.0,1.0,2.5\n2,+1,3.5\n2,0,4.5\n", drop=(), group="who")
    assert (data.labels, data.hold_out.subjects_per_row) == (("0", "1"), 0.5)


def test_a_positive_label_that_lost_its_spelling_is_refused(own):
    with pytest.raises(ValueError, match=r"'2\.1' or '2\.10'.*in quotes"):
        own("who,state,y\na,2.1,1.5\nb,2.10,2.5\n", positive=2.10)


def test_one_message_names_every_column_of_text(own):
    with pytest.raises(ValueError, match=r"3 columns hold text: \['job', 'town', 'month'\]"):
        own("job,age,town,month,state\ncook,31,Ayr,may,ok\nvet,45,Ely,june,fault\n", drop=())


def test_a_marker_with_a_point_is_found_among_decimal_commas(own):
    assert own("x;state\n1,5;ok\n-999,90;ok\n2,5;fault\n", drop=(), missing=-999.9).facts.dropped_rows == 1


@pytest.fixture(params=["frame", "parquet"])
def typed(request, tmp_path):
    def section(frame, **keys):
        if request.param == "frame":
            return Data(table=frame, target="y", **{"task": "regression"} | WHOLE | keys)
        pytest.importorskip("pyarrow")
        frame.to_parquet(path := tmp_path / "t.parquet")
        return Data(file=path, target="y", **{"task": "regression"} | WHOLE | keys)

    return section


@pytest.mark.parametrize(
    ("marker", "types"),
    [
        (-999.9, ["float32"]),
        (-999.9, ["Float32"]),
        (-999.9, ["float32", "float64"]),
        (9.96921e36, ["float32"]),
        (99999999, ["float32"]),
        (-9999, ["float16"]),
        (-999, ["Int16"]),
    ],
)
def test_a_marker_is_found_however_it_was_rounded(marker, types, typed):
    frame = pd.DataFrame({"x": [1, marker, 2, 3], "kind": [1, 2, marker, 1], "y": [1, 2, 3, 4]})
    for each in types:
        frame = frame.astype(each)
    assert rows_of(typed(frame, missing=[marker], categorical="kind")).targets.tolist() == [1, 4]
    labelled = typed(
        frame.rename(columns={"kind": "y", "y": "z"}), missing=[marker], task="classification", gaps="keep"
    )
    assert labelled.labels == ("1", "2")


@pytest.mark.parametrize("dtype", ["category", "string"])
def test_na_is_a_name_where_gaps_are_nulls(dtype, typed):
    frame = pd.DataFrame({"region": pd.Series(["NA", "EU", None, "?"], dtype=dtype), "y": [1, 2, 3, 4]})
    data = typed(frame, categorical="region")
    assert (data.features[0].categories, data.facts.dropped_rows) == (("EU", "NA"), 2)


def test_types_and_the_index_of_a_frame_are_respected(typed):
    columns = {"bay": pd.Categorical([7, 9, 7]), "on": [True, False, True], "y": [2**60, 2**60 + 1, None]}
    frame = pd.DataFrame(columns, index=pd.Index([5, 3, 8], name="id")).assign(y=pd.array(columns["y"], "Int64"))
    data = typed(frame, task="classification")
    assert data.features == (Feature("bay", categories=(7, 9)), Feature("on"))
    assert data.labels == (str(2**60), str(2**60 + 1))
