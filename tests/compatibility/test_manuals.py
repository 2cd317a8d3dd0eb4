"""The examples of each released manual keep working, however the manual is rewritten."""

from pathlib import Path

import pytest

from support.examples import ROOT, examples, run_examples

FROZEN = Path(__file__).parent  # a folder for each release, with the pages whose examples have changed since


def allowed_statuses(line):
    """Verdicts may become stricter, so a run may end with a requirement not shown to be met."""
    return {0, 1} if line.startswith(("noisyvote run ", "noisyvote inject ")) else {0}


@pytest.mark.parametrize("page", sorted(FROZEN.rglob("*.md")), ids=lambda page: str(page.relative_to(FROZEN)))
def test_the_frozen_examples_run(page, tmp_path):
    """A page's examples build on each other, so if any differs from today's manual, all are run."""
    assert examples(page)
    current = ROOT.joinpath(*page.relative_to(FROZEN).parts[1:])
    if current.exists() and examples(current) == examples(page):
        pytest.skip("the manual still has these examples, and test_docs.py runs them")
    run_examples(page, tmp_path, allowed_statuses)
