import json

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote.scenario.loading.document import MAX_DEPTH, TextError, parse, plain
from noisyvote_hw.errors import InputError


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("1e-6", 1e-6),
        ("1.0e6", 1e6),
        ("1E6", 1e6),
        ("-.5", -0.5),
        ("010", 10),
        ("08", 8),
        ("+3", 3),
        ("1_000_000", 1_000_000),
        ("off", "off"),
        ("no", "no"),
        ("True", True),
        ("1:30", "1:30"),
        ("2024-01-02", "2024-01-02"),
        ("'1e-6'", "1e-6"),
        ("~", None),
    ],
)
def test_scalars_are_read_as_a_person_means_them(text, meant):
    value = parse(f"key: {text}")["key"]
    assert (value, type(value)) == (meant, type(meant))


_TEXT = st.text(st.characters(codec="ascii", categories=["L", "N", "P", "Zs"]), max_size=8)
_SCALARS = st.none() | st.booleans() | st.integers(-(10**30), 10**30) | st.floats(-1e300, 1e300) | _TEXT
_KEYS = _TEXT.filter(lambda key: key != "<<")


@settings(derandomize=True, deadline=None)
@given(st.recursive(_SCALARS, lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner), max_leaves=12))
def test_json_is_read_as_json_reads_it(value):
    assert json.dumps(parse(json.dumps(value, indent=1))) == json.dumps(value)


def test_anchors_and_merges_agree_with_pyyaml():
    text = "a: &a {x: 1, y: 2}\nb: &b {x: 3, z: 4}\nc: {y: 5, <<: [*a, *b]}\nd: [*b, *b]"
    assert parse(text) == yaml.safe_load(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_windows_files_keep_their_text_and_lines(encoding):
    document = parse("# µ\r\na: é\r\nb:\r\n  - 1\r\n  - 2\r\n".encode(encoding))
    assert document == {"a": "é", "b": [1, 2]}
    assert (document.lines, document["b"].lines) == ({"a": 2, "b": 3}, [4, 5])


def _bomb(first, levels):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, levels)]
    return "\n".join([f"a0: &a0 {first}", *lines])


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("faults: []\nseed: 1\nfaults: []", 3, "faults: is given twice, first on line 1; keep one"),
        ("a: 1\nb: {rate: 0,5}", 2, "a comma cuts a number before 5"),
        ("a: {rate:0.5}", 1, "write rate: 0.5"),
        ("a: {rate = 0.5}", 1, "write rate: 0.5"),
        ("a:\n\tb: 1", 2, "spaces and not tabs"),
        ("a: [1, 2\nb: 3", 2, "from line 1; check the brackets"),
        ('a: "C:\\data"', 1, "'single quotes'"),
        ("a: 1\n---\nb: 2", 2, "a second document"),
        ("a: !!python/name:os.getcwd", 1, "is not read; remove it"),
        ("a: &a [*a]", 1, "no finished anchor"),
        ("a: é\n# \0\n".encode(), 2, "save it as UTF-8"),
        pytest.param("[" * 100_000, 1, "limit of 24 levels", id="nested"),
        pytest.param(
            "a: &a [[[[[[[[[[[[[1]]]]]]]]]]]]]\nb: [[[[[[[[[[[[[*a]]]]]]]]]]]]]", 2, "24 levels", id="stacked"
        ),
        pytest.param(_bomb("x", 12), 8, "limit of 2,000,000 values", id="aliases"),
        pytest.param(_bomb("x" * 100_000, 6), 5, "limit of 2,000,000 values", id="aliases of long text"),
    ],
)
def test_bad_text_is_refused_with_its_line(text, line, message):
    with pytest.raises(TextError) as refusal:
        parse(text)
    assert message in str(refusal.value)
    assert refusal.value.line == line


def test_a_name_may_begin_with_a_digit_and_stand_for_null():
    assert parse("{0 faults: null}") == {"0 faults": None}


def test_python_values_become_plain_ones(tmp_path):
    given = {
        "a": np.eye(2, dtype=int),
        "b": (np.float32(0.5), np.True_),
        3: range(2),
        "c": pd.Series([1]),
        "d": tmp_path,
    }
    expected = {"a": [[1, 0], [0, 1]], "b": [0.5, True], "3": [0, 1], "c": [1], "d": str(tmp_path)}
    assert repr(plain(given)) == repr(expected)


def test_python_values_have_the_same_limits():
    endless = []
    endless.append(endless)
    with pytest.raises(InputError, match=f"{MAX_DEPTH} levels"):
        plain(endless)
    with pytest.raises(InputError, match="2,000,000 values"):
        plain({"sweep": {"seed": range(10**12)}})
