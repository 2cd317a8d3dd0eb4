"""NumPy's .npz files as data."""

from zipfile import ZipFile

import numpy as np
import pytest

from noisyvote.datasets.section import Data
from noisyvote.datasets.tables.reader import read_table
from noisyvote.datasets.tables.table import ReadOptions
from noisyvote_hw.errors import InputError

IMAGES = np.random.default_rng(0).normal(size=(30, 2, 3)).astype(np.float32)
LABELS = np.arange(30) % 3


def dataset(path, **keys):
    return Data(file=path, target="y", task="classification", **keys)._dataset


@pytest.mark.parametrize(
    "labels", [LABELS, LABELS[:, None], LABELS.astype(str), LABELS.astype("S1"), LABELS.astype(">i2")]
)
def test_arrays_are_flattened_in_row_major_order_and_in_the_order_of_the_file(tmp_path, labels):
    images = np.asfortranarray(IMAGES)
    images[:, 0, 0] = 0  # a constant pixel keeps its place
    np.savez_compressed(tmp_path / "rows.npz", x=images, y=labels, a=np.arange(30) % 7 - 3)
    found = dataset(tmp_path / "rows.npz")
    np.testing.assert_array_equal(found.features, np.column_stack([images.reshape(30, 6), np.arange(30) % 7 - 3]))
    np.testing.assert_array_equal(found.targets, LABELS)


def test_a_test_file_may_have_its_arrays_in_another_order(tmp_path):
    np.savez(tmp_path / "train.npz", x=IMAGES[:20], y=LABELS[:20])
    np.savez(tmp_path / "test.npz", y=LABELS[20:], x=IMAGES[20:])
    found = dataset(tmp_path / "train.npz", test_file=tmp_path / "test.npz")
    np.testing.assert_array_equal(found.features, IMAGES.reshape(30, 6))
    np.testing.assert_array_equal(found.targets, LABELS)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": IMAGES, "y": LABELS[:29]}, "'y' has 29 and 'x' has 30"),
        ({"x": IMAGES, "y": LABELS, "rate": 8000}, "'rate' is a single value"),
        ({"x": IMAGES, "y": np.eye(3)[LABELS]}, "has 3 columns; .* one-hot"),
        ({"x": IMAGES, "labels": LABELS}, "no array named 'y'; .* x, labels"),
        ({"x": IMAGES, "y": LABELS.astype(object)}, "pickles are not opened"),
        ({"x": IMAGES * 1j, "y": LABELS}, "holds complex"),
        ({"x": IMAGES[:0], "y": LABELS[:0]}, "is empty"),
        ({}, "no arrays"),
    ],
)
def test_arrays_that_are_no_table_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "rows.npz", **arrays)
    with pytest.raises(InputError, match=rf"^rows\.npz: .*{message}"):
        read_table(tmp_path / "rows.npz", ReadOptions(target="y"))


def test_the_size_is_checked_from_the_headers(tmp_path):
    with ZipFile(tmp_path / "rows.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**5)})
    with pytest.raises(InputError, match="past the limit of 100 MB"):
        read_table(tmp_path / "rows.npz", ReadOptions())


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    np.savez(path := tmp_path / "rows.npz", x=IMAGES, y=LABELS)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cannot be read as NumPy"):
        read_table(path, ReadOptions(target="y"))
