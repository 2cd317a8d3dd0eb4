"""The quick responses of the rules that declare their form, against combining all the words again."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote.combiners import Evidence, LinearRule
from noisyvote.combiners.fixed_point.rules import in_fixed_point
from noisyvote.combiners.fixed_point.samples import SampleGrid
from noisyvote.combiners.linked import LinkedRule
from noisyvote.combiners.order_statistics.majority import _Vote
from noisyvote.combiners.order_statistics.trimmed_mean import _Trimmed
from noisyvote.injection.responses import Reception, Response, response_of
from noisyvote.tasks import TASKS, Centres, task_for
from noisyvote.tasks.link_functions import LOGISTIC


def rules(rng, nodes, has_classes):
    weights = rng.integers(-2, 4, nodes) / 4
    yield LinearRule(weights, 0.5, np.zeros(nodes), tie=-1 if has_classes else 1)
    yield from (_Trimmed(share, 2, 0) for share in (0, 0.2, 0.5))
    yield _Vote(0) if has_classes else LinearRule(weights + 1, 0.5)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.integers(0, 10**6), st.integers(1, 9), st.sampled_from(list(TASKS.values())), st.sampled_from([0, 0.4]))
def test_a_quick_response_is_the_rules_own(seed, nodes, task, loss):
    """Whole words give many ties, and arithmetic that is exact in float32."""
    rng = np.random.default_rng(seed)
    words = np.where(rng.random((nodes, 50)) < loss, np.nan, rng.integers(-3, 4, (nodes, 50))).astype(np.float32)
    reception = Reception(words, loss > 0, task, Centres() if task.has_classes else Centres(8, 3), tolerance=1.0137)
    columns, moves, place = rng.integers(50, size=400), rng.integers(-6, 7, 400).astype(float), rng.integers(nodes)
    for rule in rules(rng, nodes, task.has_classes):
        quick, expected = response_of(rule, reception, False), Response(rule, reception).changes(place, columns, moves)
        assert type(quick) is not Response
        np.testing.assert_array_equal(quick.changes(place, columns, moves), expected)
        keeps_sign = np.sign(words[place, columns] + moves) == np.sign(words[place, columns])
        assert not (quick.masks(place, np.abs(moves), keeps_sign) & expected).any()


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    st.integers(0, 10**6),
    st.integers(1, 7),
    st.sampled_from([*TASKS.values(), task_for("classification", 3)]),
    st.sampled_from([0, 0.4]),
    st.sampled_from([SampleGrid(1 / 8, 16), SampleGrid(1, 3), SampleGrid(2, 4)]),
    st.sampled_from([0, 0.5, 1]),
)
def test_a_quick_response_in_fixed_point_is_the_rules_own(seed, nodes, task, loss, grid, tolerance):
    """The coarse grids round and saturate the words, and results often move by just the tolerance."""
    rng = np.random.default_rng(seed)
    lost = np.tile(rng.random((nodes, 50)) < loss, (task.words, 1))
    words = np.where(lost, np.nan, rng.integers(-12, 13, lost.shape) / 4).astype(np.float32)
    reception = Reception(words, loss > 0, task, Centres() if task.has_classes else Centres(0.5, 3), tolerance)
    columns, moves, place = rng.integers(50, size=400), rng.integers(-24, 25, 400) / 4, rng.integers(len(words))
    evidence = Evidence(task.name, np.zeros((nodes, task.words)), np.zeros((nodes, nodes)), np.zeros(1))
    floating = [*rules(rng, nodes, task.has_classes), LinearRule(rng.normal(size=nodes), 0, np.zeros(nodes))]
    if not task.has_classes:
        floating += [LinkedRule(rule, LOGISTIC, 0) for rule in floating[:3]]
    for rule in (in_fixed_point(own, grid, evidence, weight_bits=6) for own in floating):
        rule.keeps_signs = grid.step < 1

        def results(words, rule=rule):
            received = words.reshape(task.words, nodes, -1).astype(float) + reception.centres.word
            outputs = rule.outputs(received, reception.centres.result)
            return outputs[0] if task.words == 1 else outputs.argmax(axis=0)

        altered = words[:, columns]
        altered[place] += moves
        expected = task.differ(results(altered), results(words[:, columns]), tolerance)
        quick = response_of(rule, reception, False)
        np.testing.assert_array_equal(quick.changes(place, columns, moves), expected)
        keeps_sign = np.sign(altered[place]) == np.sign(words[place, columns])
        assert not (quick.masks(place, np.abs(moves), keeps_sign) & expected).any()
