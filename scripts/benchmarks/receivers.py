"""The speed of `lmmse`, and the time to plan gains that survive deaths."""

from functools import partial
from typing import Any

from benchmarks.clocks import Rows, Scenario, inferences_per_s, seconds
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load

_NOISE, _DIGITAL = {"kind": "awgn", "snr_db": 0}, {"kind": "digital", "ebn0_db": 5}


def _stumps(nodes: int, channels: list[Any], **keys: Any) -> Scenario:
    model = {"data": {"name": "breast_cancer"}, "ensemble": {"kind": "real_adaboost", "size": nodes}}
    words = {"format": {"kind": "fixed", "bits": 8}, "channels": channels, "run": {"paired_inferences": 0}}
    return model | words | {"combiners": ["lmmse"]} | keys


def lmmse() -> Rows:
    """The lmmse combiner.

    Thousands of inferences a second, for whole runs of stumps with 8-bit words and no paired runs, on one core.
    """
    yield "Links", "12 nodes", "100 nodes"
    cases: dict[str, tuple[list[Any], int, int]] = {  # with the inferences to time on 12 nodes and on 100
        "AWGN: one solve for all": ([_NOISE], 10_000_000, 2_000_000),
        "1% of words erased": ([_NOISE, {"kind": "erasure", "rate": 0.01}], 10_000_000, 300_000),
        "A fade for 100 words": ([_NOISE, {"kind": "fading", "block": 100}], 10_000_000, 1_000_000),
        "A fade for each word: a solve for each inference": ([_NOISE, "fading"], 3_000_000, 60_000),
        "The same on digital links": ([_DIGITAL, "fading"], 1_000_000, 60_000),
    }
    for name, (channels, *counts) in cases.items():
        rates = (
            inferences_per_s(_stumps(nodes, channels), count) for nodes, count in zip((12, 100), counts, strict=True)
        )
        yield name, *(f"{float(f'{rate / 1000:.2g}'):,.0f}" for rate in rates)


def surviving() -> Rows:
    """Gains that survive deaths.

    The seconds to prepare one trial of stumps on links of three qualities: the gains, and the cost of their safety.
    """
    yield "Nodes", "Deaths", "AWGN", "With fading", "Digital, with fading"
    for nodes, deaths in ((30, 2), (30, 5), (100, 2)):
        qualities = [node % 3 for node in range(nodes)]
        analog = _NOISE | {"snr_db": -5, "profile": [4**quality for quality in qualities]}
        digital = _DIGITAL | {"ebn0_db": [8 - 6 * quality for quality in qualities]}
        gains = {"kind": "joint", "survive": deaths}
        links: list[list[Any]] = [[analog], [analog, "fading"], [digital, "fading"]]
        yield str(nodes), str(deaths), *(f"{_preparing_s(_stumps(nodes, own, gains=gains)):.2g}" for own in links)


def _preparing_s(given: Scenario) -> float:
    scenario = load(given).points[0].scenario
    model = train(scenario, 0)
    prepare(load(given | {"gains": "uniform"}).points[0].scenario, model, 0)  # loads the kernels
    return seconds(partial(prepare, scenario, model, 0))
