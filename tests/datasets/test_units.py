"""Rows that repeat or follow one another are found, and independent rows are left alone."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.datasets import make_blobs, make_classification

from noisyvote.datasets.section import Data
from support.papers import needs_data

SEEDS = range(3)


def section(features, targets, **keys):
    task = "regression" if np.asarray(targets).dtype.kind == "f" else "classification"
    frame = pd.DataFrame(np.reshape(features, (len(targets), -1))).add_prefix("x").assign(y=targets)
    return Data(table=frame, target="y", task=task, **keys)


def coins(rng, rows):
    return rng.permutation(np.resize([-1, 1], rows))


def sensors(rng, rows=1500, nodes=4, noise=0.7):
    labels = coins(rng, rows)
    return labels[:, None] + noise * rng.normal(size=(rows, nodes)), labels


def gauges(rng, rows=1500):
    targets = rng.lognormal(size=rows)
    return targets[:, None] + 0.1 * rng.normal(size=(rows, 3)), targets


def changed(table, change):
    return change(table[0]), table[1]


def sorted_by(table, key):
    order = np.lexsort(key(*table))
    return table[0][order], table[1][order]


def blobs(rng, centres, deviation=1.0):
    return make_blobs(1500, 4, centers=centres, cluster_std=deviation, random_state=rng.integers(99))


def tree_outputs(rng):
    x = rng.uniform(size=1500)
    leaves = [rng.normal(size=16)[np.searchsorted(np.sort(rng.uniform(size=15)), x)] for _ in range(5)]
    return np.transpose(leaves), np.where(x > 0.5, 1, -1)


def wave(rng):
    x = np.sort(rng.uniform(0, 6, 1000))
    return x, np.sin(6 * x)


INDEPENDENT = {
    "plain": sensors,
    "regression": gauges,
    "sorted by class": lambda r: sorted_by(sensors(r), lambda x, y: [y]),
    "sorted by a column": lambda r: sorted_by(sensors(r, noise=0.3), lambda x, y: [-x[:, 1]]),
    "sorted by class and a column": lambda r: sorted_by(sensors(r), lambda x, y: [x[:, 0], y]),
    "sorted by a rounded column": lambda r: sorted_by(changed(sensors(r), np.round), lambda x, y: [x[:, 0]]),
    "sorted by all columns": lambda r: sorted_by(changed(sensors(r), np.sign), lambda x, y: x.T),
    "sorted by the target": lambda r: sorted_by(gauges(r), lambda x, y: [y]),
    "clusters sorted by a column": lambda r: sorted_by(
        make_classification(2000, 6, class_sep=3, random_state=r.integers(99)), lambda x, y: [x[:, 0]]
    ),
    "twelve sorted classes": lambda r: sorted_by(blobs(r, 12), lambda x, y: [y]),
    "a sorted curve": wave,
    "a row counter": lambda r: changed(sensors(r), lambda x: np.column_stack([np.arange(len(x)), x])),
    "two binary features": lambda r: (r.integers(2, size=(1000, 2)), coins(r, 1000)),
    "tiled voters": lambda r: (np.tile([[1, 1, 1], [-1, -1, -1]], (500, 1)), np.tile([1, -1], 500)),
    "twenty voters": lambda r: changed(sensors(r, nodes=20, noise=0.6), np.sign),
    "one rounded reading": lambda r: changed(sensors(r, nodes=1), lambda x: x.round(2)),
    "two rounded readings": lambda r: changed(sensors(r, nodes=2), lambda x: x.round(1)),
    "three rounded readings": lambda r: changed(sensors(r, nodes=3), lambda x: x.round(1)),
    "saturated readings": lambda r: changed(sensors(r, noise=0.3), lambda x: np.clip(1.5 * x, -1, 1)),
    "idle rows": lambda r: changed(sensors(r), lambda x: x * (r.random((len(x), 1)) < 0.6)),
    "outputs of trees": tree_outputs,
    "noisy bits": lambda r: (r.integers(2, size=(1000, 4)) + 0.01 * r.normal(size=(1000, 4)), coins(r, 1000)),
    "a tight cluster for each class": lambda r: blobs(r, 10, 0.01),
    "rare flags": lambda r: ((r.random((300, 30)) < 0.01).astype(int), coins(r, 300)),
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_are_split_singly_and_count_in_full(name):
    for seed in SEEDS:
        data = section(*INDEPENDENT[name](np.random.default_rng(seed)))
        assert data.hold_out.subjects_per_row == 1
        held_out = data.split(np.random.default_rng(0)).evaluation.numbers
        assert held_out.tolist() == np.random.default_rng(0).permutation(data.facts.rows)[-len(held_out) :].tolist()


@pytest.mark.parametrize("is_shuffled", [False, True], ids=["in a row", "shuffled"])
@pytest.mark.parametrize("jitter", [0, 0.005])
@pytest.mark.parametrize(("subjects", "each", "columns"), [(15, 100, 3), (400, 2, 5), (60, 10, 20), (30, 20, 2)])
def test_copies_stay_on_one_side_and_count_once(subjects, each, columns, jitter, is_shuffled):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(subjects), each)
    if is_shuffled:
        rng.shuffle(who)
    features = rng.normal(size=(subjects, columns))[who] + jitter * rng.normal(size=(len(who), columns))
    for targets in (coins(rng, subjects)[who], rng.normal(size=subjects)[who] + 0.1 * rng.normal(size=len(who))):
        data = section(features, targets)
        split = data.split(rng)
        assert not set(who[split.training.numbers]) & set(who[split.evaluation.numbers])
        assert 0.8 * subjects <= round(data.hold_out.subjects_per_row * len(who)) <= subjects


@pytest.mark.parametrize("has_clock", [False, True])
def test_noisy_episodes_are_held_out_nearly_whole(has_clock):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(60), rng.integers(30, 70, 60))
    features = rng.normal(size=(60, 4))[who] + 0.5 * rng.normal(size=(len(who), 4))
    if has_clock:
        features[:, 0] = rng.exponential(size=len(who)).cumsum()
    data = section(features, coins(rng, 60)[who])
    splits = [data.split(rng) for _ in range(10)]
    assert np.mean([np.isin(who[s.evaluation.numbers], who[s.training.numbers]).mean() for s in splits]) < 0.25
    assert 20 < data.hold_out.subjects_per_row * len(who) <= 60


def test_episodes_of_round_numbers():
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(15), 100)
    assert section(rng.integers(10, size=(15, 3))[who], coins(rng, 15)[who]).hold_out.subjects_per_row <= 1 / 100


def test_a_log_counts_as_no_more_rows_than_its_mean_is_worth():
    """The mean of n steps of an autoregression has the variance of n (1 - φ) / (1 + φ) independent ones."""
    rng = np.random.default_rng(0)
    features = lfilter([1], [1, -0.9], rng.normal(size=(20_000, 3)), axis=0)
    assert 0.3 / 19 < section(features, features[:, 0] + rng.normal(size=20_000)).hold_out.subjects_per_row <= 1 / 19


def test_dependence_that_shows_only_in_the_errors():
    rng = np.random.default_rng(0)
    labels, targets = coins(rng, 3000), rng.normal(size=3000)
    wrong = np.repeat(np.where(np.arange(30) % 7 == 3, -1, 1), 100)
    drift = np.sin(np.arange(3000) / 300)
    assert section(labels * wrong, labels).hold_out.subjects_per_row < 30 / 3000
    assert section(10 * targets + drift + rng.normal(size=3000), 10 * targets).hold_out.subjects_per_row < 30 / 3000


def test_classes_that_positive_merges_may_be_sorted():
    table = sorted_by(blobs(np.random.default_rng(0), 5), lambda x, y: [y])
    assert section(*table, positive="2").hold_out.subjects_per_row == 1


def test_the_note_quotes_no_cell_and_the_user_has_the_last_word():
    rng = np.random.default_rng(0)
    table = np.repeat(rng.normal(size=(20, 3)), 10, axis=0), np.repeat(coins(rng, 20), 10)
    (note,) = section(*table).cautions
    assert "180 are copies or near copies of others. So such rows stay on one side" in str(note)
    assert "count as 20 independent ones" in str(note)
    told = section(*table, independent=True)
    assert (told.hold_out.subjects_per_row, told.cautions) == (1, ())


@pytest.mark.parametrize("name", ["breast_cancer", "diabetes", "digits", "heart", "parkinsons", "white_wine"])
def test_only_the_named_sets_that_leak_are_kept_together(name):
    needs_data(name)
    assert (Data(name=name).hold_out.subjects_per_row < 1) == (name in ("parkinsons", "white_wine"))


@pytest.mark.parametrize("classes_follow", [False, True])
def test_few_stretches_are_held_out_whole_only_if_neighbours_tell_the_class(classes_follow):
    rng = np.random.default_rng(0)
    heat, load = rng.normal(size=4000).cumsum(), rng.normal(size=4000)
    data = section(np.column_stack([heat, load]), (heat > np.median(heat) if classes_follow else load > 0).astype(int))
    held_out = np.sort(data.split(rng).evaluation.numbers)
    assert (np.mean(np.diff(held_out) == 1) > 0.9) == classes_follow
    assert data.hold_out.subjects_per_row * 4000 <= 20
