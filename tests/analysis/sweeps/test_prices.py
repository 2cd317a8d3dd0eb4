"""The cost in bits, and ranking designs by a scenario's own prices."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.tradeoffs import by_cost
from noisyvote.campaign.runner import ExecutionOptions, run_study
from noisyvote.scenario.loading.source import ScenarioError
from noisyvote.scenario.loading.study import load
from noisyvote.store.folder import ResultsFolder
from support.injections import on_rows
from support.scenarios import trees

X, Y = load_diabetes(return_X_y=True)
FOREST = RandomForestRegressor(2, max_leaf_nodes=8, random_state=0).fit(X, Y)
SPLITS = {(f, t) for tree in FOREST for f, t in zip(tree.tree_.feature, tree.tree_.threshold, strict=True) if f >= 0}
CODER = 32 * (len(SPLITS) + (5 + 5) * X.shape[1])  # five words for each column, and five for each input
PLAIN = 2 * 15 * (6 + 4 + 4 + 1)  # value, feature, pointer and leaf flag


def ranked(folder, injecting=False, **keys):
    designs = {"plain": {"bits": 6, "scrub_every_s": 0.01}, "tripled": {"bits": 6, "protection": "tmr"}}
    keys |= {"ensemble": {"kind": "imported", "model": FOREST}, "run": {"trials": 1, "inferences": 1}}
    study = load(on_rows(X, Y, "regression", combiners=["native"], sweep={"memory": designs}, **keys))
    with (results := ResultsFolder(folder)).locked():
        run_study(study, results, ExecutionOptions(workers=1), injecting)
        return {point.plan.values["memory"]: point for point in by_cost(StoredRun.read(results).findings)}


@pytest.mark.parametrize("injecting", [False, True])
def test_the_cost_in_bits_is_the_images_the_scrubbers_copy_and_the_coders_tables(tmp_path, injecting):
    found = {name: point.costs["memory_bits"] for name, point in ranked(tmp_path, injecting).items()}
    assert found == {"plain": 2 * PLAIN + CODER, "tripled": 3 * PLAIN + CODER}


def test_prices_decide_the_cheapest_and_change_no_key(tmp_path):
    even = PLAIN / 100  # the price of a scrub a second at which the two cost the same
    cheap, dear = (ranked(tmp_path, prices={"bit": 1, "scrub_per_s": even * by}) for by in (0.999, 1.001))
    assert (list(cheap), list(dear)) == (["plain", "tripled"], ["tripled", "plain"])
    assert cheap["plain"].plan.key == dear["plain"].plan.key
    assert np.isclose(dear["plain"].costs["price"], 3.001 * PLAIN + CODER)


@pytest.mark.parametrize("prices", [{}, {"bit": 1}, {"energy_j": 1}])
def test_a_price_on_nothing_is_refused(prices):
    with pytest.raises(ScenarioError, match="prices"):
        load(trees(prices=prices))
