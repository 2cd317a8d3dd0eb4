import runpy
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from noisyvote.scenario.loading.bundled import bundled
from noisyvote.scenario.loading.document import parse
from noisyvote.scenario.loading.study import load
from noisyvote.scenario.schema.json_schema import json_schema
from noisyvote_hw.errors import InputError
from support.scenarios import trees

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def editor():
    Draft202012Validator.check_schema(schema := json_schema())
    return Draft202012Validator(schema)


def test_the_reference_and_the_published_schema_are_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    for name, text in runpy.run_path(ROOT / "scripts/write_reference.py")["files"]().items():
        is_current = (ROOT / "docs" / name).read_text(encoding="utf-8") == text
        assert is_current, f"docs/{name} is stale; run python scripts/write_reference.py"


@pytest.mark.parametrize("name", bundled())
def test_the_schema_accepts_every_bundled_scenario(editor, name):
    editor.validate(parse(bundled()[name].read_bytes()))


@pytest.mark.parametrize(
    "keys",
    [
        {"preset": "ice40_hx8k", "format": {"bits": 8}, "timing": {"link": {"mean_s": 1}}},
        {"faults": None, "sweep": None, "memory": None},
        {"combiners": [{"kind": "bem", "label": 2}]},
        {"data": {"name": "diabetes", "drop": "age"}},
    ],
)
def test_the_schema_accepts_the_short_forms_that_the_loader_does(editor, keys):
    load(trees(**keys))
    editor.validate(trees(**keys))


@pytest.mark.parametrize(
    "keys",
    [
        {"chanels": []},
        {"preset": "ice40"},
        {"data": {"name": "diabetis"}},
        {"combiners": ["bme"]},
        {"channels": [{"kind": "awgn", "snr": 0}]},
        {"channels": [{"kind": "erasure", "rate": 2}]},
        {"faults": [{"kind": "erasure", "rate": 0.1}]},
        {"memory": {"protection": "ecc"}},
        {"timing": {"link": {"kind": "constant", "mean": 1}}},
        {"requirements": [{"metric": "rmse", "at_most": 1}]},
        {"sweep": {"seed": 3}},
    ],
)
def test_the_schema_and_the_loader_both_refuse_a_typo(editor, keys):
    assert not editor.is_valid(trees(**keys))
    with pytest.raises(InputError):
        load(trees(**keys))
