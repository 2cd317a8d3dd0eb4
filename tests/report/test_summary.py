"""The sentences at the head of a report."""

import subprocess
import sys

import numpy as np
import yaml

import noisyvote
from noisyvote.report.phrases import metric_name
from support.commands import command
from support.scenarios import recorded, stumps


def test_no_requirement_is_crowded_out_by_the_combiners_of_another():
    limits = [{"metric": metric, "at_most": 0.01} for metric in ("error", "mismatch")]
    channels, combiners = [{"kind": "awgn", "snr_db": -20}], ["unweighted", "reweighted", "majority"]
    said = noisyvote.run(stumps(5, channels=channels, combiners=combiners, requirements=limits), workers=1).summary
    assert [sentence.split()[2] for sentence in said[1:4]] == ["error", "error", "mismatch"]
    assert "3 more" in said[4]


def test_a_model_weighted_for_a_rare_class_is_summed_up_by_what_is_required(tmp_path):
    """It catches 88% of a class of 3%, and errs on 10% of the rest: more often than a constant does."""
    counts = [132, 18, 485, 4365]
    labels, votes = np.repeat([1, 1, -1, -1], counts), np.repeat([1.0, -1, 1, -1], counts)
    limit = {"metric": "false_negative_rate", "at_most": 0.2, "over": "rows"}
    scenario = recorded(tmp_path, votes[:, None], labels, "classification", 50_000, requirements=[limit])
    (tmp_path / "rare.yaml").write_text(yaml.safe_dump(scenario), encoding="utf-8")
    printed = command("run", tmp_path / "rare.yaml", "--out", tmp_path / "out", "--workers", 1).out
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    for text in " ".join(printed.split()), page:
        assert "no worse" not in text
        assert "misses every other class" in text
        assert text.index(f"The {metric_name('false_negative_rate')} of native is 0.12") < text.index("The error rate")
    assert printed.index(metric_name("false_negative_rate")) < printed.index("Every requirement")


def test_the_summary_and_the_tables_do_not_import_matplotlib():
    modules = "noisyvote.report.summary, noisyvote.report.tables, noisyvote.report.topics.designs"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"], check=True)
