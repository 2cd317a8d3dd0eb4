import numpy as np
import pytest

from noisyvote.tasks.link_functions import LinkFunction


@pytest.mark.parametrize("slope", [1, 2.5])
def test_the_steepest_slope_is_that_of_finite_differences(slope):
    link, scores = LinkFunction("logistic", slope), np.linspace(-5, 5, 10_001)
    assert link.steepest == pytest.approx(np.gradient(link.predictions(scores), scores).max(), rel=1e-5)
