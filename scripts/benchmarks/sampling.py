"""How fast words are sampled: against NumPy, with each costly effect, and for a rare failure."""

import math
import re
from tempfile import TemporaryDirectory

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from llvmlite.binding import get_host_cpu_features
from scipy.stats import norm

import noisyvote
from benchmarks.measuring import Rows, Scenario, all_rows, inferences_per_s, rounded, seconds, with_effort
from benchmarks.race import BITS, DECISIONS, FLIP_RATE, GAINS, NODES, NOISE, OUTPUTS, WEIGHTS, with_numpy

_CHECKED = 1_000_000  # inferences on which noisyvote's mismatch is held against NumPy's
_AWGN = {"kind": "awgn", "snr_db": 0}
_STUMPS = {
    "data": {"name": "breast_cancer"},
    "ensemble": {"kind": "real_adaboost", "size": NODES},
    "format": {"kind": "fixed", "bits": BITS},
    "channels": [_AWGN],
    "combiners": ["unweighted"],
}


def _words(inferences_per_s: float) -> str:
    return f"{rounded(inferences_per_s * NODES / 1e6)} M words/s"


def race() -> Rows:
    """A processor with AVX-512 races again without it, in a process whose Numba is told so. NumPy keeps it."""
    yield "32 nodes, 8-bit words, flips at 1e-3, gains, AWGN, six linear combiners", _against_numpy()
    features = get_host_cpu_features().flatten()
    if "+avx512f" in features:
        held = re.sub(r"\+(?=avx512|avx10|evex512)", "-", features)
        with ProcessPoolExecutor(1, env={"NUMBA_CPU_FEATURES": held, "OPENBLAS_NUM_THREADS": "1"}) as pool:
            yield "Held to AVX2", pool.submit(_against_numpy).result()


def _against_numpy() -> str:
    """The two take turns, so that they meet the same load on the machine."""
    with TemporaryDirectory() as folder:
        scenario = {
            "data": all_rows(OUTPUTS, np.where(DECISIONS, 1, -1), folder),
            "ensemble": "recorded",
            "format": {"kind": "fixed", "bits": BITS, "fraction_bits": BITS - 1},
            "faults": [{"kind": "bit_flip", "rate": FLIP_RATE}],
            "gains": {"kind": "given", "values": GAINS.tolist()},
            "channels": [{"kind": "awgn", "variance": NOISE**2}],
            "combiners": [{"kind": "given", "label": f"w{k}", "weights": w.tolist()} for k, w in enumerate(WEIGHTS)],
        }
        table = noisyvote.run(with_effort(scenario, trials=1, inferences=_CHECKED), workers=1).results
        found = table.query("combiner == 'w0' and metric == 'mismatch'").value.item()
        expected = with_numpy(_CHECKED)[0]
        if abs(found - expected) > 5 * math.sqrt(2 * expected / _CHECKED):
            raise SystemExit(f"NumPy does other work: its mismatch is {expected:.4f}, and noisyvote's is {found:.4f}")
        turns = [
            (inferences_per_s(scenario, 40_000_000, rounds=2), _CHECKED / seconds(lambda: with_numpy(_CHECKED), 2))
            for _ in range(3)
        ]
    ours, theirs = np.max(turns, axis=0)
    return f"{_words(ours)}, {ours / theirs:.1f} × NumPy"


def effects() -> Rows:
    queues = {"arrivals": "poisson", "compute": {"kind": "exponential", "mean_s": 5e-4}, "deadline_s": 2e-3}
    fading = {"channels": ["fading", _AWGN]}
    cases: dict[str, tuple[Scenario, int]] = {
        "32 stumps, AWGN, one linear combiner": ({}, 30_000_000),
        "With fading": (fading, 8_000_000),
        "With queues and a deadline": ({"timing": queues}, 5_000_000),
        "With `median`": ({"combiners": ["median"]}, 5_000_000),
        "With `guarded`": ({"combiners": ["guarded"]}, 5_000_000),
        "With fading and `lmmse`": (fading | {"combiners": ["lmmse"]}, 1_000_000),
        "With a crash or repair every 10 inferences": (_crashes(10), 200_000),
    }
    for work, (keys, inferences) in cases.items():
        yield work, _words(inferences_per_s(with_effort(_STUMPS | keys, paired_inferences=0), inferences))


def _crashes(inferences_per_event: int) -> Scenario:
    """Crashes and repairs that come this often over all nodes, at the default 1,000 inferences a second."""
    cycle_s = 2 * NODES * inferences_per_event / 1000
    return {"faults": [{"kind": "crash", "mean_up_s": 0.9 * cycle_s, "mean_down_s": 0.1 * cycle_s}]}


def rare() -> Rows:
    """Nine nodes send the label, in noise that turns their sum at a known rate. The time includes the pilot."""
    rate, labels = 1e-12, np.array([1, -1] * 4)
    with TemporaryDirectory() as folder:
        scenario = {
            "seed": 1,
            "data": all_rows(np.outer(labels, np.ones(9)), labels, folder),
            "ensemble": "recorded",
            "channels": [{"kind": "awgn", "variance": float(3 / norm.isf(rate)) ** 2}],
            "combiners": ["unweighted"],
            "run": {"trials": 1, "inferences": 2_000_000, "paired_inferences": 0, "sampling": "importance"},
        }
        found = noisyvote.run(scenario, workers=1).results.set_index("metric").loc["mismatch"]
        taken_s = seconds(lambda: noisyvote.run(scenario, workers=1), rounds=3)
    half_width = (found.high - found.low) / 2
    if abs(found.value - rate) > 3 * half_width:
        raise SystemExit(f"importance sampling finds {found.value:.4g}, where the true rate is {rate}")
    yield "Importance sampling of 1e-12, nine nodes", f"±{half_width / rate:.1%} in {rounded(taken_s)} s"
