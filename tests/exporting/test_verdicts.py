"""An export judges the design that it writes, and says what its pass rests on."""

import json

import pytest
import yaml

import noisyvote
from support.commands import command
from support.scenarios import figure, trees


def scenario(at_most, **keys):
    limit = {"metric": "mse", "at_most": at_most, "over": "rows"}
    return trees(trials=4, memory={"bits": 12, "scrub_every_s": 30}, requirements=[limit]) | keys


def exported(folder, given, *options):
    (folder / "design.yaml").write_text(yaml.safe_dump(given))
    ran = command("export", folder / "design.yaml", "--out", folder / "out", *options)
    return ran, json.loads((folder / "out/export.json").read_text()), (folder / "out/README.md").read_text()


@pytest.mark.parametrize(("at_most", "verdict", "status"), [(20_000, "passes", 0), (100, "fails", 1)])
def test_the_verdict_is_in_the_page_the_manifest_and_the_exit_status(tmp_path, at_most, verdict, status):
    ran, manifest, page = exported(tmp_path, scenario(at_most))
    assert ran.status == status
    assert [record["verdict"] for record in manifest["requirements"]] == [verdict]
    assert f"on these rows | {verdict} |" in page
    assert (tmp_path / "out/c/node_0.c").exists()


def test_it_is_the_exported_trial_that_is_judged_and_not_the_mean_over_trials(tmp_path):
    done = noisyvote.run(scenario(1), workers=1)
    errors = [done.predictions(trial=trial).eval("(prediction - target) ** 2").mean() for trial in range(4)]
    best, worst = errors.index(min(errors)), errors.index(max(errors))
    given = scenario(figure(done, "mse").value)
    assert [noisyvote.export(given, tmp_path, trial=trial, workers=1).passed for trial in (best, worst)] == [
        True,
        False,
    ]


def test_a_requirement_on_another_combiner_does_not_count(tmp_path):
    given = scenario(
        1, combiners=["bem", "median"], requirements=[{"combiner": "median", "metric": "mse", "at_most": 1}]
    )
    assert [noisyvote.export(given, tmp_path, combiner=label).passed for label in ("bem", "median")] == [True, False]


def test_the_assumptions_of_use_are_on_the_page_and_on_the_reports_first(tmp_path):
    given = scenario(20_000, faults=[{"kind": "upset", "fit_per_mbit": 10}], timing={"rate_hz": 2})
    given["data"] = given["data"] | {"ranges": {"bmi": [-1, 50]}}
    _, manifest, page = exported(tmp_path, given, "--results", tmp_path / "results")
    first_page = (tmp_path / "results/report.html").read_text().partition("</section>")[0]
    for words in ("scrubbed every 30 s", "at most 2 inferences a second", "bmi from -1 to 50", "acts on every flag"):
        assert all(words in text for text in (" ".join(manifest["assumptions"]), page, first_page))
