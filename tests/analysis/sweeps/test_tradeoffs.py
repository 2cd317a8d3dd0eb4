import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import noisyvote
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.sweeps.tradeoffs import pareto
from noisyvote.report.plots.fronts import pareto_fronts
from support.scenarios import stumps


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=15, unique=True))
def test_the_front_is_what_nothing_dominates(points):
    beaten = [any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in points) for own in points]
    assert list(~pareto(*np.array(points, float).T)) == beaten


def test_the_cheapest_passing_point_is_named():
    scenario = stumps(
        format="fixed",
        sweep={"format.bits": [16, 8, 2]},
        requirements=[{"metric": "mismatch", "at_most": 0.005, "over": "rows"}],
    )
    summary = noisyvote.run(scenario).summary
    assert summary[0] == "Of 3 designs, 2 meet the requirements; 1 fails."
    assert summary[1] == "The cheapest that meets them is design 1 (sent word length = 8 bits)."


@pytest.mark.parametrize(
    ("path", "cheap", "dear"),
    [
        ("format", {"kind": "fixed", "bits": 8}, {"kind": "fixed", "bits": 16}),
        ("memory", {"bits": 12}, {"bits": 16}),
        ("energy", {"compute_j": 1e-9}, {"compute_j": 2e-9}),
    ],
)
def test_a_cost_that_is_absent_is_not_the_least(path, cheap, dear):
    scenario = stumps(inferences=1000, sweep={path: {"absent": None, "dear": dear, "cheap": cheap}})
    summary = noisyvote.run(
        scenario | {"requirements": [{"metric": "mismatch", "at_most": 0.2, "over": "rows"}]}, workers=1
    ).summary
    assert summary[1].startswith("The cheapest that meets them is design 2 ")
    assert f"{path} = absent), which cannot be ranked" in summary[2]


def test_a_memory_that_is_never_scrubbed_costs_no_scrubs():
    scenario = stumps(inferences=1000, memory={"bits": 16}, sweep={"memory.scrub_every_s": [1, None]})
    summary = noisyvote.run(
        scenario | {"requirements": [{"metric": "mismatch", "at_most": 0.2, "over": "rows"}]}, workers=1
    ).summary
    assert summary[1] == "The cheapest that meets them is design 1 (scrub period = never)."


def test_a_point_is_not_plotted_at_a_cost_that_it_lacks():
    points = [(0, {"sent_bits": None}, Estimate.exact(0.1)), (1, {"sent_bits": 72.0}, Estimate.exact(0.2))]
    (axes,) = pareto_fronts(points, ["sent_bits"], "error").axes
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[72, 0.2]]] * 2
