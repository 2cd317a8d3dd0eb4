"""What every family of programs must do, in memory, in a run, under injection and as C.

A new family needs an entry in FAMILIES. The linear models live wholly in `support/linear`, so they also show that a
family needs no line of the product changed.
"""

import subprocess
from functools import cache
from inspect import isabstract

import numpy as np
import pandas as pd
import pytest

import noisyvote
from noisyvote.injection.memory.strikes import Strikes
from noisyvote.models.base import EnsembleKind, ProgramKind
from support.exports import Built
from support.scenarios import figure
from support.tools import require
from support.trials import prepare_trial, simulated

FAMILIES = {
    "trees": {"kind": "bagging", "size": 6, "nodes": 3, "max_depth": 2},
    "networks": {"kind": "network", "size": 3, "hidden": [2], "epochs": 150},
    "linear models": {"kind": "support.linear.model:Linear", "size": 3},
}
TASKS = ["regression", "two classes", "three classes"]
TOLERANCE = 0.137  # no multiple of a step, so that no rounding decides whether a result has changed

FEATURES = np.random.default_rng(0).normal(size=(120, 4)).astype(np.float32).astype(float)
SCORE = FEATURES @ [1, -0.7, 0.4, 0] + 0.3
TARGETS = {"regression": SCORE, "two classes": (SCORE > 0) * 1, "three classes": np.digitize(SCORE, [-0.4, 0.8])}

every_family = pytest.mark.parametrize("family", FAMILIES)
every_task = pytest.mark.parametrize("task", TASKS)


def scenario(family, task="regression", **keys):
    table = pd.DataFrame(FEATURES).add_prefix("x").assign(y=TARGETS[task])
    data = {"table": table, "target": "y", "task": "regression" if task == "regression" else "classification"}
    run = {"trials": 1, "inferences": 24} | ({"tolerance": TOLERANCE} if task == "regression" else {})
    usual = {"data": data, "ensemble": FAMILIES[family], "memory": {"bits": 10}, "combiners": ["native"], "run": run}
    given = usual | keys
    if family == "networks":  # their weights have at most 8 bits
        given["memory"] = given["memory"] | {"bits": 8}
    return given


@cache
def intact(family):
    """A program, some rows of inputs, and the error patterns of strikes on one bit or two."""
    hardware = prepare_trial(scenario(family)).hardware
    program = hardware.images[0].program
    rng = np.random.default_rng(1)
    extremes = rng.integers(2, size=(16, program.features)) * (2**program.value_bits - 1)
    inputs = np.vstack([hardware.inputs, extremes]).astype(np.uint32)
    return program, inputs, Strikes.of(program.positions, 2).patterns


def sums(program, inputs, address=0, pattern=0):
    words = program.words.copy()
    words[address] ^= np.uint64(pattern)
    return program.run(inputs, words, np.zeros(len(words), bool))


@cache
def flipped_sums(family):
    """(words, patterns, rows), by running the whole program for each flip."""
    program, inputs, patterns = intact(family)
    return np.array([[sums(program, inputs, at, pattern) for pattern in patterns] for at in range(len(program.words))])


def record(found, changed):
    """Write the changed sums into an array of (words, patterns + 1, rows)."""
    each = slice(None) if changed.outcomes is None else changed.outcomes
    found.reshape(-1, found.shape[-1])[changed.flips, changed.rows[each]] = changed.sums[each]


def test_every_family_is_listed():
    built_in = [kind for kind in EnsembleKind.kinds().values() if issubclass(kind, ProgramKind)]
    built_in = [own for kind in built_in for own in (kind.__subclasses__() if isabstract(kind) else [kind])]
    assert {kind.model_construct().program_type.family for kind in built_in} == set(FAMILIES) - {"linear models"}


@every_family
def test_the_words_keep_to_their_positions_and_each_bit_has_a_field(family):
    program, _, _ = intact(family)
    assert program.family == family
    assert list(program.positions) == sorted(set(program.positions))
    assert not (program.words & ~np.uint64(sum(1 << position for position in program.positions))).any()
    assert program.fields.shape == (len(program.words), len(program.positions))
    assert set(program.fields.flat) == set(range(len(program.field_names)))


@every_family
def test_sums_are_whole_and_keep_to_their_limits(family):
    program, inputs, _ = intact(family)
    low, high = program.sum_range
    assert low <= sums(program, inputs).min() < sums(program, inputs).max() <= high
    damaged = flipped_sums(family)[~np.isnan(flipped_sums(family))]
    assert (damaged == np.rint(damaged)).all()
    assert -program.sum_limit <= damaged.min() < damaged.max() < program.sum_limit <= 2 ** (program.sum_bits - 1)


@every_family
def test_a_broken_word_is_detected_on_just_the_rows_that_read_it(family):
    program, inputs, _ = intact(family)
    each_word = np.eye(len(program.words), dtype=bool)
    detected = np.isnan([program.run(inputs, program.words, broken) for broken in each_word])
    reads = program.reads(inputs, program.words, np.zeros(len(program.words), bool))
    np.testing.assert_array_equal(detected, reads)
    operations = program.operations(inputs)
    assert (operations.comparisons + operations.additions + operations.other_reads == reads.sum(axis=0)).all()
    assert reads.sum(axis=0).max() <= program.most_reads


@every_family
@pytest.mark.parametrize("first_block", [0, 1])
def test_the_effects_of_flips_are_those_of_running_again(family, first_block):
    program, inputs, patterns = intact(family)
    blocks = range(first_block, program.block_count)
    expected = flipped_sums(family)[program.addresses(blocks)]
    flags = np.zeros((len(expected), len(patterns) + 1, len(inputs)), np.int32)
    found = np.zeros(flags.shape) + sums(program, inputs)
    for changed, _ in program.flip_effects(blocks, patterns, inputs, np.arange(len(inputs)), flags):
        record(found, changed)
    found[flags > 0] = np.nan
    np.testing.assert_array_equal(found[:, :-1], expected)


@every_family
def test_the_effects_of_joint_flips_are_those_of_running_again(family):
    program, inputs, patterns = intact(family)
    spans = np.arange(len(program.words) - 1)[:, None] + np.arange(2)
    flags = np.zeros((len(spans), len(patterns) + 1, len(inputs)), np.int32)
    found = np.zeros(flags.shape) + sums(program, inputs)
    for changed, _ in program.joint_flip_effects(spans, patterns, inputs, np.arange(len(inputs)), flags):
        record(found, changed)
    found[flags > 0] = np.nan
    expected = [[sums(program, inputs, span, pattern) for pattern in patterns] for span in spans]
    np.testing.assert_array_equal(found[:, :-1], expected)


@every_family
def test_no_flip_does_more_than_its_bounds_allow(family):
    program, inputs, patterns = intact(family)
    bounds = program.flip_bounds(range(program.block_count), patterns)
    moves = np.abs(flipped_sums(family) - sums(program, inputs))
    assert (np.nan_to_num(moves).max(axis=2) <= bounds.move).all()
    assert bounds.can_flag[np.isnan(moves).any(axis=2)].all()
    low, high = bounds.after[..., None]
    assert ((low <= flipped_sums(family)) & (flipped_sums(family) <= high))[moves > 0].all()


@every_family
@every_task
def test_wide_words_give_the_exact_outputs(family, task):
    prepared = prepare_trial(scenario(family, task, memory={"bits": 20}))
    loaded = prepared.model.loaded(prepared.scenario.memory)
    exact = prepared.model.exact.training.outputs
    np.testing.assert_allclose(
        loaded.training.outputs, exact, atol=0.03 * np.ptp(exact) if family == "networks" else 1e-3
    )
    counts = [len(image.program.words) for image in prepared.hardware.images]
    foreseen = prepared.model.ensemble.word_counts()
    assert (np.array(counts) <= foreseen).all() if family == "networks" else counts == foreseen  # biases may be narrow


@every_family
@pytest.mark.parametrize("protection", ["none", "parity", "secded"])
def test_a_run_under_upsets_spoils_the_share_of_results_that_injection_foresees(family, protection):
    """Each scrub period has 0.05 upsets on average, so that a code hardly ever meets two in a word."""
    memory = {"bits": 10, "protection": protection, "scrub_every_s": 0.025}
    given = scenario(family, memory=memory, timing={"rate_hz": 1000})
    table = noisyvote.inject(given).bits
    per_bit = 0.05 / len(table)
    given["faults"] = [{"kind": "upset", "rate_per_bit_s": per_bit / 0.025}]
    given["run"]["inferences"] = 24 * 8000
    prepared = prepare_trial(given)
    words, _ = simulated(prepared)
    errors = words.reshape(3, -1, 24).astype(float) - prepared.hardware.outputs[:, None]
    seen = {"silent": np.abs(errors.mean(axis=0)) > TOLERANCE, "detected": np.isnan(errors).any(axis=0)}
    for outcome, is_seen in seen.items():
        by_stretch = is_seen.reshape(-1, 25 * 24).mean(axis=1)
        foreseen = table[outcome].sum() * per_bit / 2  # an upset stays for half of a period, on average
        margin = 4 * by_stretch.std() / np.sqrt(len(by_stretch))
        assert by_stretch.mean() == pytest.approx(foreseen, abs=margin + 0.05 * foreseen + 1e-4)


@every_family
@every_task
def test_injection_equals_flipping_every_bit_and_running_again(family, task):
    given = scenario(family, task, memory={"bits": 10, "protection": ["none", "parity", "none"]})
    prepared = prepare_trial(given)
    hardware, ensemble = prepared.hardware, prepared.model.ensemble
    before = ensemble.results(hardware.outputs)
    expected = []
    for node in range(hardware.size):
        images = hardware.images[node :: hardware.size]
        for class_index, image in enumerate(images):
            for word in range(len(image.words)):
                for bit in image.bank_of(word).stored_bits:
                    stored = image.words.copy()
                    stored[word] ^= np.uint64(1 << bit)
                    own = image.outputs(hardware.inputs, stored)
                    is_detected = np.isnan(own)
                    outputs = hardware.outputs.reshape(hardware.size, len(images), -1).copy()
                    outputs[node, class_index, ~is_detected] = own[~is_detected]
                    after = ensemble.results(outputs.reshape(hardware.size, -1))
                    silent = np.mean(np.abs(after - before) > TOLERANCE)
                    expected.append((node, bit, image.field(word, bit), silent, is_detected.mean()))
    found = noisyvote.inject(given).bits[["node", "bit", "field", "silent", "detected"]]
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected, columns=found.columns), check_dtype=False)
    assert found.silent.any()
    assert set(found.field) == {*image.program.field_names, "check"}


@every_family
@every_task
def test_the_exported_c_passes_its_check_and_gives_the_simulated_results(family, task, tmp_path):
    protections = ["none", "parity", "secded"] if task == "regression" else ["tmr", "secded", "none"]
    combiners = [{"kind": "native", "fixed_point": True}]
    given = scenario(family, task, memory={"bits": 10, "protection": protections}, combiners=combiners)
    noisyvote.export(given, tmp_path)
    built = Built(tmp_path)
    assert built.passes_its_vectors
    prepared = prepare_trial(given)
    (results,) = simulated(prepared)[1]
    statuses, exported = built.predict(prepared.model.split.evaluation.features)
    assert not statuses.any()
    expected = {"regression": results + prepared.model.split.evaluation.targets, "two classes": results >= 0}.get(
        task, results
    )
    np.testing.assert_allclose(exported, expected, atol=1e-5)


@every_family
def test_a_processor_counts_the_operations_and_refuses_too_many_words(family):
    prepared = prepare_trial(scenario(family))
    ensemble = prepared.model.ensemble
    most = max(prepared.model.stored_words(prepared.scenario.memory))
    rows = prepared.model.split.evaluation.features
    cycles = sum(
        2 * np.mean(own.comparisons) + 5 * own.additions + 3 * own.products for own in ensemble.operations(rows)
    )
    processor = {"branch_cycles": 2, "leaf_cycles": 5, "mac_cycles": 3, "words": most}
    keys = {"processor": processor, "energy": {"cycle_j": 1}}
    assert figure(scenario(family, **keys), "energy_j").value == pytest.approx(cycles)
    keys["processor"]["words"] = most - 1
    with pytest.raises(noisyvote.InputError, match=f"needs {most}: 1 too many"):
        noisyvote.run(scenario(family, **keys), workers=1)


def test_what_a_family_does_not_provide_is_refused_or_left_out_by_name(tmp_path):
    for keys in ({"devices": [{"kind": "qemu"}]}, {"sites": [{"kind": "rtl", "fit_per_mbit": 1}]}):
        with pytest.raises(
            noisyvote.InputError, match=r"cannot run linear models|linear models cannot be written as Verilog"
        ):
            noisyvote.run(scenario("linear models", **keys))
    noisyvote.export(scenario("linear models"), tmp_path)
    assert not (tmp_path / "rtl").exists()
    assert "linear models cannot be written as Verilog" in (tmp_path / "README.md").read_text(encoding="utf-8")
    require("make", "cc")
    made = subprocess.run(["make", "-sC", tmp_path, "check", "clean"], capture_output=True, text=True, check=True)
    assert "vectors passed" in made.stdout
