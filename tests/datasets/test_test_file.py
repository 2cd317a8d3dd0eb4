"""A second file that holds the evaluation rows."""

import numpy as np
import pytest

from noisyvote.datasets.section import Data
from noisyvote_hw.errors import InputError

TRAINING = "who,volts,mode,state\nann,3.3,idle,ok\nann,2.9,cut,fault\nbob,3.2,run,ok\nbob,?,run,ok\n"


@pytest.fixture
def both(tmp_path):
    def section(test, **keys):
        (tmp_path / "a.csv").write_text(TRAINING)
        (tmp_path / "b.csv").write_text(test)
        keys = {"target": "state", "task": "classification", "drop": "who", "categorical": "mode"} | keys
        data = Data(file=tmp_path / "a.csv", test_file=tmp_path / "b.csv", **keys)
        data.load()
        return data

    return section


@pytest.mark.parametrize("target", ["state", -1])
def test_columns_classes_and_categories_are_those_of_the_training_rows(target, both):
    data = both("State;more;mode;volts\nOK;1;run;3,5\nok;2;spin;3,25\nok;3;run;\n", target=target)
    split = data.split(np.random.default_rng(0))
    assert data.features[1].categories == ("cut", "idle", "run", "spin")
    assert split.training.features.tolist() == [[3.3, 1], [2.9, 0], [3.2, 2]]
    assert split.evaluation.features.tolist() == [[3.5, 2], [3.25, 3]]
    assert (split.training.targets.tolist(), split.evaluation.targets.tolist()) == ([1, -1, 1], [1, 1])
    assert (data.evaluation_rows, data.varies) == (2, False)
    assert sum(note.startswith("In the test file: ") for note in data.notes) == 3


@pytest.mark.parametrize(
    ("test", "keys", "said"),
    [
        ("mode,state\nrun,ok\n", {}, "b.csv has no column 'volts'"),
        ("volts,mode,state\n1,run,ok\n2,run,faulty\n", {}, "b.csv, line 3: 'faulty' in column 'state' is no class"),
        ("volts,mode,state\n1,run,1\n2,run,0\n", {"positive": "fault"}, "is no class of a.csv"),
        ("volts,mode,state\n1,run,ok\nlow,run,ok\n2,run,ok\n", {}, "b.csv, line 3: 'low' in column 'volts'"),
        (TRAINING, {"train_fraction": 0.5}, "all the other rows train"),
        (TRAINING, {"evaluate_on": "train"}, "remove one of the two keys"),
    ],
)
def test_refusals_name_the_file_and_the_cause(test, keys, said, both):
    with pytest.raises((InputError, ValueError), match=said):
        both(test, **keys)


def test_a_subject_in_both_files_is_not_new(both):
    data = both("who,volts,mode,state\nbob,1,run,ok\ncy,2,run,ok\ncy,4,run,fault\ndi,5,run,ok\n", drop=(), group="who")
    assert data.hold_out.repeats_of_training_rows == (0.25, {"false_negative_rate": 1 / 3, "false_positive_rate": 0})
    assert data.hold_out.subjects_per_row == pytest.approx(4 / 6)


def test_the_test_rows_are_part_of_the_identity(both):
    def identity(volts):
        data = both(f"volts,mode,state\n{volts},run,ok\n7,run,ok\n")
        return data.fingerprint(), data.digest()

    assert identity(1) == identity(1)
    assert not set(identity(1)) & set(identity(2))
