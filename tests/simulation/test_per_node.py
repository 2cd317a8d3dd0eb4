"""A rate or a level for each node, and what a plug-in is shown."""

import numpy as np
import pytest

import noisyvote
from support.chance import assert_mean
from support.scenarios import figure, stumps, trees
from support.trials import received

BYTE, MEMORY = {"format": {"kind": "fixed", "bits": 8}}, {"memory": {"scrub_every_s": 0.3}}


@pytest.mark.parametrize(
    ("family", "kind", "keys", "needs"),
    [
        ("faults", "bit_flip", {"rate": [0.1, 0.001]}, BYTE),
        ("faults", "crash", {"mean_up_s": [0.1, 0.02], "mean_down_s": [0.01, 0.05]}, {}),
        ("faults", "drift", {"offset_per_s": [1, 0], "gain_per_s": [0, 0.1], "walk_per_root_s": [2, 5]}, {}),
        ("faults", "stuck_at", {"value": [3, -8]}, {}),
        ("faults", "stuck_bit", {"bit": [7, 2], "level": [1, 0]}, BYTE),
        ("faults", "upset", {"rate_per_bit_s": [0.02, 0.005]}, MEMORY),
        ("channels", "awgn", {"snr_db": [0, 20]}, {}),
        (
            "channels",
            "burst",
            {"enter": [0.1, 0.5], "leave": [0.3, 0.2], "bad_loss": [1, 0.5], "good_loss": [0, 0.1]},
            {},
        ),
        ("channels", "digital", {"ebn0_db": [0, 4]}, BYTE),
        ("channels", "erasure", {"rate": [0.5, 0.1]}, {}),
        ("channels", "fading", {"k_factor": [0, 3], "outage_db": [-10, -2]}, {}),
        ("channels", "impulsive", {"rate": [0.5, 0.1], "variance": [1, 9]}, {}),
        ("channels", "measured", {"scale": [1, -3]}, {}),
    ],
)
def test_each_node_gets_what_its_own_value_would_give_it(family, kind, keys, needs, tmp_path):
    (tmp_path / "errors.csv").write_text("error\n0.5\n-2\nNA\n3.25\n")
    nodes, file = [3, 1], {"file": str(tmp_path / "errors.csv")} if kind == "measured" else {}

    def words(own):
        return received(trees(inferences=500, **needs, **{family: [{"kind": kind, "nodes": nodes, **file, **own}]}))

    listed, alone = words(keys), [words({key: values[at] for key, values in keys.items()}) for at in range(2)]
    for at, node in enumerate(nodes):
        np.testing.assert_array_equal(listed[node], alone[at][node])
        assert not np.array_equal(listed[node], alone[1 - at][node], equal_nan=True)


def test_upset_rates_by_node_are_those_of_separate_faults():
    listed = [{"kind": "upset", "fit_per_mbit": [1e11, 0, 4e11]}]
    apart = [
        {"kind": "upset", "label": f"node {at}", "nodes": [at], "fit_per_mbit": own}
        for at, own in ((0, 1e11), (2, 4e11))
    ]
    first, second = (noisyvote.inject(stumps(3, faults=own, **MEMORY)).fit.value for own in (listed, apart))
    np.testing.assert_allclose(first, second)
    run = {"trials": 1, "inferences": 100_000, "sampling": "importance"}
    silent = figure(
        stumps(3, faults=listed, memory={"scrub_every_s": 0.3, "protection": "parity"}, run=run), "detected"
    )
    other = figure(stumps(3, faults=apart, memory={"scrub_every_s": 0.3, "protection": "parity"}, run=run), "detected")
    assert silent.value == pytest.approx(other.value, abs=2 * (other.high - other.low))
    assert other.high < 1.5 * other.low


def test_a_plug_in_is_shown_gains_fades_and_the_format():
    seen = []

    class FlipLowest(noisyvote.Channel):
        def apply(self, words):
            seen.append(words)
            scale = words.gains[:, None] * words.fades
            return scale * words.format.decode(words.format.encode(words.values / scale) ^ 1)

    bare = trees(
        format={"kind": "fixed", "bits": 8, "rounding": "floor"}, gains={"kind": "given", "values": [1, 3, 1, 0.7]}
    )
    flipped = received(bare | {"channels": [FlipLowest(kind="flip", nodes=[1, 3]), {"kind": "fading", "nodes": [1]}]})
    steps = (sent := received(bare)) / 4
    assert (steps == np.rint(steps)).all()
    np.testing.assert_array_equal(flipped[[1, 3]], 4 * (steps.astype(int) ^ 1)[[1, 3]])
    np.testing.assert_array_equal(flipped[[0, 2]], sent[[0, 2]])
    assert (seen[0].gains.tolist(), seen[0].format.bits.tolist()) == ([3, 0.7], [8, 8])
    assert_mean(seen[0].fades[0] ** 2, 1)
    assert seen[0].fades[0].std() > 0.4
    assert (seen[0].fades[1] == 1).all()
