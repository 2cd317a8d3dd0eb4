"""The logic's rates from made-up samples of upsets, against populations whose FIT is known."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import hypergeom

from noisyvote.injection.logic.injector import Effects, LogicPart, Subject
from noisyvote.injection.rates.logic import logic_result, sample_mean
from noisyvote.scenario.loading.study import load
from noisyvote.store.records.logic import ModuleBits
from noisyvote.store.records.plan import PointPlan
from support.injections import FIT_S, judged_fit
from support.scenarios import trees

BITS, ROWS, YEAR_S = 10_000, 200, 3.156e7  # at the rate below, the open bits come to 10 FIT


@cache
def point(mission_s=YEAR_S, **site):
    sites = [{"kind": "rtl", "fit_per_mbit": 1000, "injections": 1000, **site}]
    return load(trees(memory={}, sites=sites, run={"mission_s": mission_s, "trials": 1})).points[0]


def upset(silent=0.0, detected=0.0, has_hung=False, lasts=True):
    return Effects("lut", "all", False, silent, detected or has_hung, has_hung, silent > 0, lasts and not has_hung)


def result(luts, registers=(), given=None, **subject):
    """There are 700 LUT bits in the sample. Registers count only if some are given."""
    counts = {"lut": (2 * BITS, BITS), "register": (1000, 1000)}
    modules = [ModuleBits(kind=kind, module="all", bits=counts[kind][0], open_bits=counts[kind][1]) for kind in counts]
    keys = {"rows": ROWS, "evaluation_rows": ROWS, "independent_rows": ROWS, "is_disturbed": False} | subject
    whole = Subject(luts=1, flip_flops=1, modules=modules[: 1 + bool(registers)], memory_bits=0, **keys)
    parts = [
        LogicPart(number=0, subject=whole, upsets=[*luts, *(each._replace(kind="register") for each in registers)])
    ]
    return logic_result((given or point()).scenario, parts)


def judged(logic, given=None, **requirement):
    judgement = judged_fit(PointPlan.of(given or point(), ""), logic=logic, **requirement)
    return judgement.verdict, str(judgement.reason)


def test_each_upset_counts_once_as_its_worst_outcome():
    found = result([upset(0.5, 0.5)] * 70 + [upset(0, 0.01)] * 35 + [upset(has_hung=True)] * 35 + [upset()] * 560)
    assert found.modules[0].counts == [[560, 35, 35, 70]]
    assert [share for share, _, _ in found.modules[0].shares[0]] == pytest.approx([0.9, 0.025, 0.025, 0.05])
    assert (found.fit, found.silent[0].in_field[0], found.detected[0].in_field[0]) == pytest.approx((20, 1, 1))


def test_an_upset_that_is_never_repaired_spoils_half_a_mission():
    found = result([upset(0.2)] * 70 + [upset()] * 630)
    assert found.silent_share[0]["rows"][0] == pytest.approx(1 / FIT_S * YEAR_S / 2 * 0.2)
    assert result([upset(0.2)] * 700, given=point(None)).silent_share[0]["rows"] is None


def test_reconfiguring_cuts_the_chance_of_harm_as_a_simulation_does():
    rng = np.random.default_rng(0)
    harmed = rng.binomial(rng.uniform(0, 50, 10**5).round().astype(int), 0.02) > 0  # 50 inferences between reloads
    found = result([upset(0.02)] * 700, given=point(reconfigure_every_s=0.05))
    assert found.silent[0].sampled[0] == pytest.approx(10 * harmed.mean(), rel=0.02)


def test_a_register_that_was_overwritten_leaves_nothing_unseen():
    luts = [upset(has_hung=True)] * 700
    gone, latent = (result(luts, [upset(lasts=lasts)] * 150).silent[0] for lasts in (False, True))
    assert gone.in_field[2] < 0.1 < 1 < latent.in_field[2]


@pytest.mark.parametrize(("harmful", "drawn"), [(5, 700), (400, 700), (400, 9000), (6, 5000)])
def test_the_sampling_interval_covers_without_replacement(harmful, drawn):
    hits = np.arange(harmful + 1)
    limits = np.array([sample_mean(1.0 * (np.arange(drawn) < k), "lut", BITS) for k in hits])
    chances = hypergeom.pmf(hits, BITS, harmful, drawn)
    assert chances[limits[:, 2] < harmful / BITS].sum() <= 0.025
    assert chances[limits[:, 1] > harmful / BITS].sum() <= 0.025


def test_bits_that_harm_only_rare_rows_buy_no_pass():
    """Half of the bits harm one row in 100,000, which comes to 5 FIT. The rows show almost none of them."""
    seen = np.random.default_rng(0).binomial(ROWS, 1e-5, 350) / ROWS
    found = result([*map(upset, seen), *[upset()] * 350])
    assert found.silent[0].in_field[0] < 0.1
    verdict, advice = judged(found, at_most=4)
    assert verdict == "undecided"
    assert "reconfiguring every 0.01 s" in advice
    assert "`over: rows`" in advice
    assert judged(found, at_most=4, over="rows")[0] == "passes"
    often = point(reconfigure_every_s=0.01)
    assert judged(result([*map(upset, seen), *[upset()] * 350], given=often), often, at_most=4)[0] == "passes"


@pytest.mark.parametrize(
    ("given", "subject", "remedy"),
    [
        ({}, {"evaluation_rows": 5000}, "`rows: 5000`"),
        ({"mission_s": None}, {}, "`run.mission_s`"),
        ({}, {"is_disturbed": True}, "counts every other bit"),
    ],
)
def test_these_rows_are_no_excuse_for_what_was_not_tried(given, subject, remedy):
    found = result([upset()._replace(moves_scores=True)] * 700, given=point(**given), **subject)
    verdict, advice = judged(found, point(**given), at_most=4, over="rows")
    assert verdict == "undecided"
    assert remedy in advice


def test_a_small_sample_asks_for_more_injections_and_a_clear_one_fails():
    found = result([upset(0.5)] * 70 + [upset()] * 630)
    assert "`injections: 70000` would decide it" in judged(found, at_most=1.06, over="rows")[1]
    assert "rarer row" not in judged(found, at_most=1.1, over="rows")[1]
    assert all(words in judged(found, at_most=1.2)[1] for words in ("rarer row", "`over: rows` with reconfiguring"))
    assert judged(found, at_most=0.5)[0] == "fails"


def test_logic_that_is_never_upset_spoils_nothing():
    found = result([upset(0.5)] * 700, given=point(None, fit_per_mbit=0))
    assert found.silent[0].in_field == found.silent_share[0]["field"] == (0, 0, 0)


@pytest.mark.parametrize(("period_s", "stay_s"), [(None, YEAR_S / 2), (3600, 1800)])
def test_guarded_bits_are_silent_only_in_pairs(period_s, stay_s):
    """Upsets at a rate λ that stay for a mean time t meet another at a rate λ²t."""
    modules = [ModuleBits(kind="lut", module="all", is_guarded=True, bits=BITS, open_bits=BITS)]
    keys = {"rows": ROWS, "evaluation_rows": ROWS, "independent_rows": ROWS, "is_disturbed": False}
    subject = Subject(luts=1, flip_flops=1, modules=modules, memory_bits=0, **keys)
    upsets = [upset()._replace(is_guarded=True, is_outvoted=at % 4 == 0) for at in range(700)]
    found = logic_result(
        point(reconfigure_every_s=period_s).scenario, [LogicPart(number=0, subject=subject, upsets=upsets)]
    )
    assert found.silent[0].in_field == pytest.approx((0, 0, 10 * 10 / FIT_S * stay_s), rel=1e-3)
    assert (found.fit_corrected, found.fit_latent) == pytest.approx((2.5, 0 if period_s else 2.5))
