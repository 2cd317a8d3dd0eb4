"""What `export` writes and refuses. Nothing is compiled here."""

import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.ensemble import RandomForestRegressor

import noisyvote
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.vectors import make_vectors
from noisyvote.scenario.loading.study import load
from support.commands import command
from support.scenarios import stumps, trees

FIXED = [{"kind": "unweighted", "fixed_point": True}]


def small(**keys):
    return stumps(3, 569, **{"memory": {"bits": 8}, "combiners": FIXED} | keys)


def saved(folder, scenario):
    (folder / "design.yaml").write_text(yaml.safe_dump(scenario))
    return folder / "design.yaml"


def test_the_export_is_the_design_of_the_report(tmp_path):
    scenario = small(sweep={"memory.scrub_every_s": [1, 2]}, combiners=["guarded", {"kind": "reweighted"}])
    scenario["channels"] = [{"kind": "awgn", "snr_db": 0}]
    held = {"memory.scrub_every_s": 2, "combiners.reweighted.fixed_point": True}
    held["combiners.reweighted.fixed_point.weight_bits"] = 5
    options = [word for path, value in held.items() for word in ("--set", f"{path}={value}")]
    ran = command("export", saved(tmp_path, scenario), "--out", tmp_path / "out", "--combiner", "reweighted", *options)
    done = noisyvote.run(scenario, overrides=held, out=tmp_path / "run", workers=1)
    (key,) = re.findall(r"[0-9a-f]{64}", ran.out)
    assert (ran.status, "Warning" in ran.out) == (0, False)
    assert key in done.report.read_text()
    assert key in (tmp_path / "out/README.md").read_text()
    table = re.search(
        r"noisyvote_weights\[\] = \{(.*?),\s*\}", (tmp_path / "out/c/combiner_tables.c").read_text(), re.S
    )
    weights = done.weights.weight[done.weights.combiner == "reweighted"].to_numpy()
    assert json.loads(f"[{table[1]}]") == pytest.approx(15 * weights / weights.max())


@pytest.mark.parametrize(
    ("scenario", "options", "words"),
    [
        (small(combiners=["guarded"]), [], "guarded has no form in fixed point"),
        (small(combiners=["native", "lmmse"]), ["--combiner", "lmmse"], "lmmse has no form in fixed point"),
        (small(), ["--combiner", "unweighed"], "did you mean 'unweighted'"),
        (small(), ["--trial", "1"], "there is no trial 1"),
        (small(combiners=[{"kind": "native", "fixed_point": False}]), [], "is in floating point"),
        (small(memory=None), [], "there is no memory image"),
        (trees(ensemble="recorded"), [], "recorded ensemble hold no trees"),
        (small(sweep={"memory.bits": [4, 8], "seed": [1]}), [], "hold it at one, with --set memory.bits=...\n"),
        (small(preset="ice40_hx8k", processor={"words": 2}), [], "words"),
    ],
)
def test_what_cannot_be_built_is_refused_and_nothing_is_written(scenario, options, words, tmp_path):
    ran = command("export", saved(tmp_path, scenario), "--out", tmp_path / "out", *options)
    assert ran.status == 2
    assert words in ran.err
    assert not (tmp_path / "out").exists()


def test_an_earlier_export_is_replaced_but_nothing_of_the_users_is_lost(tmp_path):
    noisyvote.export(small(), tmp_path)
    (tmp_path / "c/mine.c").write_text("mine")
    noisyvote.export(small(), tmp_path, overrides={"ensemble.size": 2})
    assert [(tmp_path / "c" / name).exists() for name in ("mine.c", "node_1.c", "node_2.c")] == [True, True, False]
    (tmp_path / "c/node.c").write_text("edited")
    with pytest.raises(noisyvote.InputError, match=r"node\.c has been edited"):
        noisyvote.export(small(), tmp_path)
    for record in ("export.json", ".noisyvote.json"):
        (tmp_path / record).unlink()
    with pytest.raises(noisyvote.InputError, match="is yours"):
        noisyvote.export(small(), tmp_path)
    assert ((tmp_path / "c/node.c").read_text(), (tmp_path / "c/node_2.c").exists()) == ("edited", False)
    with pytest.raises(noisyvote.InputError, match="cannot write"):
        noisyvote.export(small(), tmp_path / "c/node.c/below")


def test_the_index_of_a_class_is_its_place_among_the_sorted_labels():
    table = pd.DataFrame({"x": np.arange(40.0) % 2, "y": ["bad", "good"] * 20})
    for positive in ("good", "bad"):
        data = {"table": table, "target": "y", "task": "classification", "positive": positive}
        vectors = make_vectors(ExportedDesign.of(load(small(data=data))))
        assert vectors.results[: vectors.plain].tolist() == (vectors.features[: vectors.plain, 0] > 0.5).tolist()


@pytest.mark.parametrize("protection", ["parity", "secded", "tmr"])
def test_the_vectors_hold_each_outcome_of_damage_and_of_loss(protection):
    design = ExportedDesign.of(load(trees(memory={"bits": 8, "protection": protection})))
    vectors = make_vectors(design)
    intact = np.array([image.run(vectors.inputs)[0] for (image,) in design.node_images]).T
    is_silent = ((vectors.sums[:, :, 0] != intact) & ~vectors.detected).any(axis=1)
    is_masked = np.array(list(map(bool, vectors.flips))) & ~is_silent & ~vectors.detected.any(axis=1)
    assert min(is_silent.sum(), is_masked.sum(), vectors.detected.sum()) > 0
    assert set(vectors.arrived.sum(axis=1)) == {0, 1, 2, 3, 4}


def test_no_row_of_the_table_is_written_unless_it_is_asked_for():
    rows = np.random.default_rng(0).uniform(1, 2, (300, 4)).astype(np.float32)
    table = pd.DataFrame(rows, columns=list("abcd")).assign(y=rows.sum(axis=1))
    design = ExportedDesign.of(
        load(trees(data={"table": table, "target": "y", "task": "regression"}, memory={"bits": 12}))
    )

    def table_rows_in(vectors):
        return sum((np.isin(row, rows).sum() > 2) for row in np.vstack([vectors.features, vectors.refused]))

    assert table_rows_in(make_vectors(design)) == 0
    assert table_rows_in(make_vectors(design, table_rows=True)) > 0


def test_the_vectors_reach_every_leaf_of_the_librarys_own_trees():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(400, 5)), columns=list("abcde"))
    model = RandomForestRegressor(6, max_depth=6, random_state=0).fit(rows, rows.a * rows.b + rows.c)
    data = {"table": rows[:40].assign(y=rows.a), "target": "y", "task": "regression"}
    scenario = {"data": data, "ensemble": {"kind": "imported", "model": model, "nodes": 2}, "memory": {"bits": 16}}
    vectors = make_vectors(ExportedDesign.of(load(scenario | {"combiners": ["native"]})))
    reached = [len(set(tree.apply(vectors.features))) for tree in model.estimators_]
    assert reached == [tree.get_n_leaves() for tree in model.estimators_]


def test_make_clean_leaves_a_build_folder_that_was_there(tmp_path):
    mine = [tmp_path / "build/rtl/ensemble.bin", tmp_path / "rtl/build/mine"]
    for file in mine:
        file.parent.mkdir(parents=True)
        file.write_text("mine")
    noisyvote.export(small(), tmp_path)
    subprocess.run(["make", "-C", tmp_path, "clean"], check=True, capture_output=True)
    assert [file.read_text() for file in mine] == ["mine", "mine"]
