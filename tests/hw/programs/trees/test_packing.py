import numpy as np
import pytest

from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.trees.tree import Tree
from support.forests import copied, grown, packed, stump


@pytest.mark.parametrize("protection", ["none", "parity", "secded", "tmr"])
@pytest.mark.parametrize("bits", [8, 16, 32])
@pytest.mark.parametrize("depths", [[1], [6], [None], [3, 1, 6]])
def test_a_rank_coded_image_reaches_scikit_learns_leaves(depths, bits, protection):
    fitted, rows = grown(depths)
    image, inputs = packed(list(map(copied, fitted)), rows, bits=bits, protection=protection)
    expected = sum(np.rint(tree.predict(rows) / image.program.step) for tree in fitted) * image.program.step
    np.testing.assert_array_equal(image.outputs(inputs), expected)


@pytest.mark.parametrize("inputs", ["rank", "fixed"])
def test_a_threshold_of_1_5_parts_the_inputs_1_and_2(inputs):
    image, codes = packed([stump(1.5)], np.array([[0.0], [1], [2], [255]]), bits=8, inputs=inputs)
    assert image.outputs(codes).tolist() == [-1, -1, 1, 1]


@pytest.mark.parametrize("inputs", ["rank", "fixed"])
def test_a_row_on_a_threshold_goes_left(inputs):
    image, codes = packed([stump(2.0)], np.array([[-5.0], [2], [3]]), inputs=inputs)
    assert image.outputs(codes).tolist() == [-1, -1, 1]


@pytest.mark.parametrize("inputs", ["rank", "fixed"])
def test_a_tree_of_one_leaf(inputs):
    leaf = Tree(np.array([0]), np.zeros(1), np.array([-1]), np.array([-1]), np.array([-2.5]))
    image, codes = packed([leaf], np.ones((2, 1)), inputs=inputs)
    assert image.outputs(codes).tolist() == [-2.5, -2.5]


def test_what_an_image_cannot_hold_is_refused():
    with pytest.raises(InputError, match="1024 features, and the trees read 1025"):
        packed([stump(0.0)], np.zeros((1, 1025)))
    with pytest.raises(InputError, match="16,384 tree vertices, and one needs 16,386"):
        packed([stump(0.0)] * 5462, np.zeros((1, 1)))
