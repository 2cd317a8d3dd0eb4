"""The sentences at the head of a report."""

import subprocess
import sys

import noisyvote
from support.scenarios import stumps


def test_no_requirement_is_crowded_out_by_the_combiners_of_another():
    limits = [{"metric": metric, "at_most": 0.01} for metric in ("error", "mismatch")]
    channels, combiners = [{"kind": "awgn", "snr_db": -20}], ["unweighted", "reweighted", "majority"]
    said = noisyvote.run(stumps(5, channels=channels, combiners=combiners, requirements=limits), workers=1).summary
    assert [sentence.split()[2] for sentence in said[1:4]] == ["error", "error", "mismatch"]
    assert "3 more" in said[4]


def test_the_summary_and_the_tables_do_not_import_matplotlib():
    modules = "noisyvote.report.summary, noisyvote.report.tables, noisyvote.report.topics.designs"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"], check=True)
