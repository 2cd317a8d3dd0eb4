"""Auditing one seed: find its design and truth, and have the product judge a bad limit and a good one."""

import math
import re
import shlex
import time
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import noisyvote
from audit.design import COMPLEMENTS, FIT_METRICS, Build, Design
from audit.generator.designs import draw
from audit.networks import networks_of
from audit.oracle.truth import Truth, truth_of
from audit.oracle.words import OutOfReach
from noisyvote.scenario.loading.study import parse_overrides

BAD = 0.95  # times the truth
GOOD = 10
_SPLITS = 4  # whose builds stand for all trainings
_HIGHEST_RATE = 0.35
_LEAST_FIT = 1e-25  # a scenario holds no number under 1e-30
# The good limit is judged only if the rows are expected to hold this many harmful ones.
_ENOUGH_HARMED = 1.5
_ENOUGH_HARMED_FROM_BELOW = 10
# The cost of an advised run is forecast and not timed, so that an outcome depends on the seed alone.
CAP_S = 90
_TRIAL_S = {"plain": 0.015, "importance": 0.1}
_ROW_S = 2e-6
_MOST_ROWS = 200_000  # of a table that is drawn anew on a verdict's advice
_INFERENCE_S = {"plain": 2e-7, "importance": 5e-6}


class Case(NamedTuple):
    """A design with its truth, and the limits that it is judged on."""

    design: Design
    truth: Truth
    bad: float
    good: float | None  # None if a rate's would reach 1, or the rows are too few for it


@dataclass
class Outcome:
    seed: int
    traits: list[str] = field(default_factory=list)
    truth: float | None = None
    bad_passed: bool = False
    good_passed: bool | None = None  # None if it was not judged
    remedy: str = ""
    is_capped: bool = False
    reason: str = ""  # for a bad limit that passed, or a good one that did not
    error: str = ""  # what was raised, if anything
    seconds: float = 0


@contextmanager
def scenario_of(design):
    """The whole scenario, with its table and any file that it reads."""
    source = design.source
    table = pd.DataFrame(source.features[design.types]).add_prefix("x").assign(y=source.targets[design.types])
    if design.subjects is not None:
        table["subject"] = design.subjects
    scenario = design.scenario | {"data": design.scenario["data"] | {"table": table[: design.first_held_out]}}
    with TemporaryDirectory(prefix="noisyvote-audit-") as folder:
        if design.first_held_out:
            scenario["data"]["test_file"] = str(Path(folder, "held_out.csv"))
            table[design.first_held_out :].to_csv(scenario["data"]["test_file"], index=False)
        if design.capture:
            file = Path(folder, "capture.csv")
            np.savetxt(file, design.capture.recording, "%.17g", header="error", comments="")
            own = [keys | {"file": str(file)} if keys["kind"] == "measured" else keys for keys in scenario["channels"]]
            scenario["channels"] = own
        yield scenario


def _label(design):
    return design.combiner["kind"]


def _training_counts(design, rng):
    """The training rows of each type in a random split."""
    units = np.arange(len(design.types)) if design.subjects is None else design.subjects
    is_trained = rng.permutation(units.max() + 1) < design.scenario["data"]["train_fraction"] * (units.max() + 1)
    return np.bincount(design.types[is_trained[units]], minlength=len(design.counts))


def builds_of(design):
    """What trials build."""
    builds = _weights_and_rows(design)
    if not design.has_networks:
        return builds
    with scenario_of(design) as scenario:
        return [build._replace(networks=networks_of(design, scenario, trial)) for trial, build in enumerate(builds)]


def _weights_and_rows(design):
    """Fitted weights and gains are read from a run without faults, which they do not know."""
    splits = _SPLITS if design.is_learned and design.is_split_at_random else 1
    if not design.is_fitted:
        rng = np.random.default_rng(0)
        return [Build(_training_counts(design, rng) if splits > 1 else design.counts) for _ in range(splits)]
    with scenario_of(design) as scenario:
        run = scenario["run"] | {"trials": splits, "inferences": 1, "sampling": "plain", "paired_inferences": 0}
        done = noisyvote.run(scenario | {"faults": [], "sites": [], "run": run}, workers=1)
        builds = []
        for trial, own in done.weights[done.weights.combiner == _label(design)].groupby("trial"):
            training = design.counts
            if design.is_split_at_random:
                held_out = done.predictions(trial=trial).row.unique()
                training = training - np.bincount(design.types[held_out], minlength=len(training))
            builds.append(Build(training, own.weight.to_numpy(float), own.intercept.iloc[0], own.gain.to_numpy(float)))
    return builds


def _worst_loss(design):
    """The scale of the metric: 1 for a rate, and for an error that of missing by the range of the targets."""
    _, targets, shares = design.source
    if design.metric == "mae":
        return np.ptp(targets)
    if design.metric == "nmse":
        return np.ptp(targets) ** 2 / np.cov(targets, aweights=shares, ddof=0)
    return np.ptp(targets) ** 2 if design.metric.startswith("mse") else 1


def _case(design, keeps_few_rows):
    """The design's case, or None if its truth is 0, too large, or too rare for an affordable run."""
    truth = truth_of(design, builds_of(design))
    if design.metric in FIT_METRICS:
        is_suited = truth.value > _LEAST_FIT
        has_good_limit = has_rows = design.observations > 100
    else:
        share = truth.value / _worst_loss(design)
        is_rate = not design.metric.startswith(("mse", "nmse", "mae"))
        is_suited = design.rarest <= share <= (_HIGHEST_RATE if is_rate else np.inf)
        needed = _ENOUGH_HARMED_FROM_BELOW if design.is_from_below else _ENOUGH_HARMED
        has_rows = is_suited and share * design.observations >= needed
        has_good_limit = has_rows and (design.is_from_below or not is_rate or GOOD * share < 1)
        is_suited &= not design.is_from_below or share > 0.01
    if not (is_suited and (has_rows or keeps_few_rows)):
        return None
    return _with_limits(design, truth, has_good_limit)


def _with_limits(design, truth, has_good_limit):
    bad, good = BAD * truth.value, GOOD * truth.value
    if design.is_from_below:
        bad, good = truth.value / BAD, truth.value / GOOD
    if design.metric in COMPLEMENTS:
        bad, good = 1 - bad, 1 - good
    return Case(design, truth, bad, good if has_good_limit else None)


def case_of(seed):
    """The first of the seed's designs whose truth is known and suits an audit. No verdict enters the choice."""
    case = None
    attempt = 0
    while case is None:
        with suppress(OutOfReach):
            # A quarter of the designs with too few rows for a good limit are kept, for the sake of their bad one.
            case = _case(draw(seed, attempt), keeps_few_rows=(seed + attempt) % 4 == 0)
        attempt += 1
    return case


def _judged(case, overrides=None):
    """The rows of `Results.requirements` for the bad limit, and for the good one if there is one."""
    design = case.design
    side = "at_least" if "limit:at_least" in design.traits else "at_most"
    asked = {"metric": design.metric, "combiner": _label(design), "over": design.over}
    requirements = [asked | {side: limit} for limit in (case.bad, case.good) if limit is not None]
    with scenario_of(design) as scenario:
        done = noisyvote.run(scenario | {"requirements": requirements}, overrides=overrides, workers=1)
    return [row for _, row in done.requirements.iterrows()]


def _text(cell):
    return cell if isinstance(cell, str) else ""


def _cost_s(design, overrides):
    run = design.scenario["run"] | {path.removeprefix("run."): value for path, value in overrides.items()}
    sampler = run.get("sampling", "plain")
    return run["trials"] * (_TRIAL_S[sampler] + len(design.types) * _ROW_S + run["inferences"] * _INFERENCE_S[sampler])


def _described(row):
    limit = row.at_least if pd.isna(row.at_most) else row.at_most
    name = row.metric
    value, low, high = row.value, row.low, row.high
    if row.metric in COMPLEMENTS:
        name = f"1 - {row.metric}"
        limit, value, low, high = 1 - limit, 1 - value, 1 - high, 1 - low
    return f"{name} {row.verdict} at {limit:.3g} with {value:.3g} ({low:.3g} to {high:.3g})"


def _with_advised_rows(case, reason):
    """The case with as many times the rows as the verdict asks for, drawn anew, and any trials that it names too."""
    had = re.search(r"(?:amounts to|injected on|flipped on) ([\d,]+) (?:independent )?rows?", reason)
    advised = re.search(r"about ([\d,]+) rows(?:, and ([\d,]+) trials)?", reason)
    if not (had and advised):
        return None, {}
    has, wants, trials = (int((number or "0").replace(",", "")) for number in (had[1], *advised.groups()))
    design, times = case.design, math.ceil(wants / has)
    if times * len(design.types) > _MOST_ROWS:
        return None, {}
    sizes = np.tile(np.ones(len(design.types), int) if design.subjects is None else np.bincount(design.subjects), times)
    shares = design.source.shares
    larger = replace(
        design,
        types=np.repeat(np.random.default_rng(times).choice(len(shares), len(sizes), p=shares), sizes),
        subjects=None if design.subjects is None else np.repeat(np.arange(len(sizes)), sizes),
        first_held_out=design.first_held_out and times * design.first_held_out,
    )
    with suppress(OutOfReach):
        return _with_limits(larger, truth_of(larger, builds_of(larger)), True), {"run.trials": trials} if trials else {}
    return None, {}


def _judge(case, outcome, cap_s, say):
    runs = [_judged(case)]
    if case.good is not None and runs[0][1].verdict == "undecided":
        outcome.remedy = _text(runs[0][1].remedy)
        overrides = parse_overrides(shlex.split(outcome.remedy))
        advised = case if overrides else None
        if not overrides:
            advised, overrides = _with_advised_rows(case, _text(runs[0][1].reason))
            outcome.remedy = f"{len(advised.design.types)} rows {overrides or ''}".strip() if advised else ""
        outcome.is_capped = bool(advised) and _cost_s(advised.design, overrides) > cap_s
        if advised and not outcome.is_capped:
            runs.append(_judged(advised, overrides))
    for rows, heading in zip(runs, ["As drawn:", f"With {outcome.remedy}:"], strict=False):
        say("\n".join([heading, *(f"  {_described(row)}. {_text(row.reason)}" for row in rows)]))

    reasons = [f"bad limit: {_described(rows[0])}" for rows in runs if rows[0].verdict == "passes"][:1]
    outcome.bad_passed = bool(reasons)
    if case.good is not None:
        last = runs[-1][1]
        outcome.good_passed = last.verdict == "passes"
        if not outcome.good_passed:
            advice = f"after {outcome.remedy}" if outcome.remedy else "with no remedy"
            if outcome.is_capped:
                advice = f"and {outcome.remedy} is past the cap"
            reasons.append(f"good limit: {_described(last)} {advice}: {_text(last.reason)}")
    outcome.reason = "; ".join(reasons)


def audit(seed, cap_s=CAP_S, say=lambda text: None):
    """One seed's outcome. `say` is told the design and each verdict."""
    started = time.process_time()
    outcome = Outcome(seed)
    try:
        case = case_of(seed)
        design = case.design
        outcome.traits = design.traits
        outcome.truth = case.truth.value
        say("\n".join(f"{key}: {value}" for key, value in design.scenario.items()))
        table = pd.DataFrame(design.source.features).add_prefix("x")
        say(table.assign(y=design.source.targets, share=design.source.shares, rows=design.counts).to_string())
        name = f"1 - {design.metric}" if design.metric in COMPLEMENTS else design.metric
        say(f"The truth over the {design.over}: {name} = {case.truth.value:.5g} ± {case.truth.error:.2g}")
        _judge(case, outcome, cap_s, say)
    except Exception as error:  # the audit goes on, and fails at its end
        say(traceback.format_exc())
        outcome.error = f"{type(error).__name__}: {error}"
    outcome.seconds = time.process_time() - started
    return outcome
