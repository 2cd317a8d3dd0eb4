"""The cost in bits that a run reports is what the export builds."""

import lightgbm
import pytest

from noisyvote.exporting.coder_tables import CoderTables
from noisyvote.exporting.design import ExportedDesign
from noisyvote.scenario.loading.study import load
from support.exports import plant

TABLE, SCORE = plant()
MODEL = lightgbm.LGBMRegressor(n_estimators=4, num_leaves=8, n_jobs=1, verbose=-1).fit(TABLE, SCORE)


@pytest.mark.parametrize("inputs", ["rank", "fixed"])
@pytest.mark.parametrize("ensemble", [{"kind": "imported", "model": MODEL}, {"kind": "bagging", "size": 2}])
def test_the_coders_tables_are_counted_as_they_are_built(ensemble, inputs):
    data = {"table": TABLE.assign(y=SCORE), "target": "y", "task": "regression", "gaps": "keep", "missing": [-99, "?"]}
    scenario = {"data": data, "ensemble": ensemble, "memory": {"inputs": inputs}, "combiners": ["native"]}
    design = ExportedDesign.of(load(scenario))
    assert design.coder_bits == 8 * CoderTables.of(design).size_bytes
