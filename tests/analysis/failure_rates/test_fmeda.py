"""The FMEDA: declared sites, the sum that verdicts judge, and a headline that says what it covers."""

import re
from functools import cache

import numpy as np
import pytest

import noisyvote
from noisyvote.analysis.failure_rates.site_rates import SiteRates
from noisyvote.analysis.intervals import Estimate
from noisyvote_hw.errors import InputError
from support.campaigns import campaign
from support.injections import finding_of, injected, judged_fit
from support.scenarios import perfect, trees

MEMORY = {"memory": {"bits": 6, "scrub_every_s": 1}, "faults": [{"kind": "upset", "fit_per_mbit": 1000}]}


def declared(label, fit, dangerous=1, diagnostic_coverage=0, **keys):
    figures = {"fit": fit, "dangerous": dangerous, "diagnostic_coverage": diagnostic_coverage}
    return {"kind": "declared", "label": label, **figures, **keys}


WHOLE = [
    declared("clock", 40, 0.5, 0.9),
    declared("Supply", 10, 1, 0.99),
    declared("routing", 0),
    declared("=MCU <b>", 150, 0.2, 0.6, covers=["memory", "logic", "processor"], source="<script>a data sheet"),
]


@cache
def with_memory():
    ((plan, injection),) = injected(trees(sites=[declared("clock", 4, 0.5, 0.9)], **MEMORY))
    return finding_of(plan, injection).fmeda


def test_a_whole_device_has_the_metrics_of_a_calculation_by_hand(tmp_path):
    """Of 200 FIT, 2 + 0.1 + 12 are silent and 18 + 9.9 + 18 are detected."""
    done = noisyvote.run(perfect(tmp_path, 1, inferences=8, sites=WHOLE), out=tmp_path / "out")
    assert done.fmeda[["fit", "fit_safe", "fit_detected", "fit_silent"]].sum().tolist() == pytest.approx(
        [200, 140, 45.9, 14.1]
    )
    assert done.fmeda.diagnostic_coverage.dropna().tolist() == pytest.approx([0.9, 0.99, 0.6])
    assert "Its MTTF, to a silent failure, is 8,090 years." in done.summary
    page = re.sub(r"\s+", " ", done.report.read_text(encoding="utf-8"))
    assert all(words in page for words in ("fault metric is 92.95%", "is 14.1 FIT", "76.5%", "certify nothing"))
    assert not any(words in page for words in ("memory only", "<script>a", "MCU <b>"))
    assert "'=MCU" in (tmp_path / "out" / "fmeda.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("sites", [[], WHOLE[:3]], ids=["none", "some"])
def test_while_a_known_site_is_left_out_there_is_no_mttf(sites):
    said = " ".join(noisyvote.inject(trees(sites=sites, **MEMORY), workers=1).summary)
    assert "memory only" in said
    assert "the node's logic" in said
    assert ("the clock" in said) == (not sites)
    assert "MTTF" not in said


def test_a_design_that_leaves_out_a_site_is_not_set_against_one_that_counts_it(tmp_path):
    sweep = {"sites": {"one": WHOLE[:1], "two": WHOLE[:2]}}
    (warning,) = (
        each for each in noisyvote.run(perfect(tmp_path, 1, inferences=8, sweep=sweep)).warnings if "FIT" in each
    )
    assert warning.endswith("theirs: the supply. This holds for design 0.")


def test_the_memory_is_a_row_of_the_table_and_the_sum_is_judged():
    fmeda = with_memory()
    own, (memory, _) = fmeda.injection.protections["none"], fmeda.rows("bem")
    assert (memory.fit, memory.silent) == (pytest.approx(own.bits / 1000), pytest.approx(own.rates.fit_silent[0]))
    for limit, verdict in {memory.silent.high + 0.21: "passes", memory.silent.high + 0.19: "undecided"}.items():
        assert judged_fit(fmeda.plan, fmeda.injection, at_most=limit).verdict == verdict
    assert judged_fit(fmeda.plan, fmeda.injection, metric="fit_detected", at_most=1).estimate.value > 1.8


def test_a_bit_that_is_silent_on_other_rows_earns_no_coverage():
    memory, _ = (fmeda := with_memory()).rows("bem")
    bits = [
        bit for node in fmeda.injection.nodes for bit in zip(node.silent[0], node.detected, strict=True) if any(bit)
    ]
    assert any(map(all, bits))
    assert memory.coverage.value == pytest.approx(sum(not silent for silent, _ in bits) / len(bits), rel=0.1)


def test_the_limits_of_the_metrics_are_their_extremes_over_the_limits_of_the_rates():
    rates = SiteRates("logic", 100, detected=Estimate(30, 20, 45), silent=Estimate(10, 5, 20))
    assert rates.coverage == pytest.approx((30 / 40, 20 / 40, 45 / 50))
    assert rates.spfm == pytest.approx((0.9, 0.8, 0.95))


def metrics_of(results):
    return {(row.nature, row.metric): (row.value, row.low, row.high) for row in results.fmeda_metrics.itertuples()}


def test_many_transient_faults_do_not_dilute_a_poorly_covered_supply(tmp_path):
    routing = declared("routing", 1000, 0.1, 0.9, nature="transient", latent=0.099)
    sites = [routing, declared("supply", 10, 1, 0.6, latent=0.3), declared("clock", 10, 0.4, 1)]
    done = noisyvote.run(perfect(tmp_path, 1, inferences=8, sites=sites), out=tmp_path / "out")
    metrics = metrics_of(done)
    assert done.fmeda.nature.tolist() == ["transient", "permanent", "permanent"]
    assert metrics["transient", "single_point_fault_metric"] == pytest.approx([1 - 10 / 1000] * 3)
    assert metrics["transient", "latent_fault_metric"] == pytest.approx([1 - 99 / 990] * 3)
    assert metrics["permanent", "single_point_fault_metric"] == pytest.approx([1 - 4 / 20] * 3)
    # The clock states no latent share, so its 6 FIT of harmless faults may all be latent.
    assert metrics["permanent", "latent_fault_metric"] == pytest.approx([1 - 3 / 16, 1 - 9 / 16, 1 - 3 / 16])
    page = re.sub(r"\s+", " ", done.report.read_text(encoding="utf-8"))
    assert "For transient faults, the single-point fault metric is 99%, and the latent-fault metric is 90%." in page
    assert "For permanent faults, the single-point fault metric is 80%," in page


@pytest.mark.parametrize(("scrub_s", "latent"), [(None, 1), (4e6, 1 - 1 / 8), (1e5, 1 / 20)])
def test_a_corrected_upset_is_covered_and_is_latent_until_a_scrub_finds_it(scrub_s, latent):
    """A stay is cut short by the mission's end in its last scrub period, for half the strikes there."""
    scenario = trees(2, memory={"bits": 6, "protection": "tmr", "scrub_every_s": scrub_s}, faults=MEMORY["faults"])
    scenario["run"]["mission_s"] = 1e6
    ((plan, injection),) = injected(scenario)
    (memory,) = finding_of(plan, injection).fmeda.rows("bem")
    plain = noisyvote.inject(trees(2, memory={"bits": 6}), workers=1).bits
    harmful = ((plain.silent + plain.detected) > 0).mean()
    assert (memory.corrected.value, memory.safe.value) == pytest.approx(
        memory.fit * np.array([harmful, 1 - harmful]), 1e-4
    )
    assert memory.coverage.low > 0.9999
    assert memory.nature == "transient"
    assert 1 - memory.lfm.value == pytest.approx(harmful * latent, rel=1e-4)


def test_a_crash_that_is_never_repaired_is_permanent_and_latent_unless_it_is_noticed(tmp_path):
    """Two of three voters carry on without the third, so nearly every unnoticed crash stays hidden."""
    lasting = {"kind": "crash", "label": "wear", "mean_up_s": 3.6e12, "diagnostic_coverage": 0.6}
    passing = {"kind": "crash", "label": "reset", "mean_up_s": 3.6e9, "mean_down_s": 1}
    scenario = perfect(tmp_path, 3, inferences=8, faults=[lasting, passing], sites=[declared("clock", 0)])
    scenario["run"]["mission_s"] = 1e6
    done = noisyvote.run(scenario, workers=1)
    rows = done.fmeda.set_index("site")
    assert rows.nature[["wear", "reset"]].tolist() == ["permanent", "transient"]
    assert rows.fit_latent[["wear", "reset"]].tolist() == pytest.approx([3 * 0.4, 0])
    assert metrics_of(done)["permanent", "latent_fault_metric"][0] == pytest.approx(0.6)


def test_a_sum_that_lacks_an_injection_is_not_judged():
    assert finding_of(with_memory().plan).fmeda is None
    assert judged_fit(with_memory().plan, at_most=1e9).estimate is None


def test_a_changed_declaration_changes_the_verdict_and_repeats_no_trial(tmp_path, monkeypatch):
    given = perfect(tmp_path, 1, inferences=8, requirements=[{"metric": "fit_silent", "at_most": 3}])
    assert "passes" in campaign(given | {"sites": [declared("clock", 2)]}, tmp_path / "out")["requirements"][1]
    monkeypatch.delattr("noisyvote.campaign.executors.worker.run_trial")
    assert "fails" in campaign(given | {"sites": [declared("clock", 4)]}, tmp_path / "out")["requirements"][1]


@pytest.mark.parametrize(
    ("sites", "words"),
    [
        ([declared("memory", 1)], "choose another label"),
        ([declared("clock", 1, 50)], "dangerous"),
        ([declared("clock", 1, covers=["clocks"])], "covers"),
        ([declared("clock", 1, 0.5, 0.5, latent=0.8)], "at most 0.75 can be latent"),
        ([declared("clock", 1, nature="soft")], "nature"),
        ([declared("clock", 1)] * 2, "two items"),
        ([{"kind": "rtl", "fit_per_mbit": 1}], "cannot be written as Verilog"),
    ],
)
def test_a_bad_site_is_refused(tmp_path, sites, words):
    with pytest.raises(InputError, match=words):
        noisyvote.run(perfect(tmp_path, 1, sites=sites))
