"""A seeded slice of the audit. `scripts/audit --replay SEED` shows a design that it names."""

from audit import tally
from audit.runner import Outcome, audit

# Seed 15 is advised 690 weighted trials, which take longer than all these together. Seed 33 has a shorter remedy of
# that kind, and 43 a limit of that kind.
SEEDS = [*range(15), 33, 43]


def test_bad_limits_do_not_pass_and_good_ones_do():
    outcomes = [audit(seed) for seed in SEEDS]
    assert not tally.breaches(outcomes), "\n".join(tally.lapses(outcomes))
    assert tally.Counts.of(outcomes).good_judged > len(SEEDS) / 2


def _outcomes(count, trait="faults:crash", bad_passed=False, good_passed=True, error=""):
    return [Outcome(0, [trait], bad_passed=bad_passed, good_passed=good_passed, error=error)] * count


def test_the_promise_is_held_to_its_thresholds():
    at_the_limits = _outcomes(185) + _outcomes(5, bad_passed=True) + _outcomes(10, good_passed=False)
    assert tally.breaches(at_the_limits) == []
    assert tally.breaches(at_the_limits + _outcomes(1, bad_passed=True)) == [
        "6 of 201 bad limits passed, which is over 2.5%"
    ]
    assert tally.breaches(at_the_limits + _outcomes(1, good_passed=False)) == [
        "11 of 201 good limits did not pass, which is over 5.0%"
    ]
    assert tally.breaches(_outcomes(200) + _outcomes(1, error="ValueError")) == ["seed 0 raised an error"]


def test_one_kind_that_is_far_worse_breaks_the_promise():
    drifts = _outcomes(16, "faults:drift") + _outcomes(4, "faults:drift", bad_passed=True)
    assert tally.breaches(_outcomes(1000) + drifts) == []
    drifts += _outcomes(1, "faults:drift", bad_passed=True)
    assert tally.breaches(_outcomes(1000) + drifts) == ["with faults:drift, 5 of 21 bad limits passed"]
