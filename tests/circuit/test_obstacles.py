"""A circuit that cannot be built as its scenario says passes nothing, and is not exported."""

import pytest

import noisyvote
from support.scenarios import trees

ANY_ERROR = [{"metric": "mse", "at_most": 1e9, "over": "rows"}]
ON_VERILATOR = {"preset": None, "devices": [{"kind": "verilator", "nodes": [0]}]}


def on_fpga(**keys):
    return trees(inferences=100, **{"preset": "ice40_hx8k", "faults": [], "requirements": ANY_ERROR} | keys)


@pytest.mark.parametrize(
    ("keys", "words", "remedy"),
    [
        ({"size": 20}, "block RAMs, and an HX8K has 32", {"processor.nodes_per_chip": 5}),
        ({"memory": {"scrub_every_s": 1e-5}}, "longer than the period", {"memory.scrub_every_s": 1e-2}),
    ],
)
def test_it_passes_only_with_the_remedy(keys, words, remedy, tmp_path):
    (judged,) = noisyvote.run(on_fpga(**keys), workers=1).requirements.itertuples()
    assert (judged.verdict, words in judged.reason) == ("undecided", True)
    with pytest.raises(noisyvote.InputError, match=words):
        noisyvote.export(on_fpga(**keys), tmp_path)
    assert noisyvote.export(on_fpga(**keys), tmp_path, overrides=remedy, workers=1).passed


def test_a_time_that_the_scenario_gives_must_hold_the_circuit(tmp_path):
    timing = {"compute": {"kind": "constant", "mean_s": 1e-7}, "deadline_s": 1e-6}
    with pytest.raises(noisyvote.InputError, match="does not allow for"):
        noisyvote.export(on_fpga(**ON_VERILATOR, memory={}, timing=timing), tmp_path)
