"""Adding up an audit's outcomes, and holding them to the promise."""

from typing import NamedTuple

import pandas as pd
from scipy.stats import binom

MOST_BAD_PASSED = 0.025
MOST_GOOD_UNPASSED = 0.05
# One trait is far worse than the promise if its share is over twice the promised one, and chance cannot explain that.
_FAR = 2
_SIGNIFICANCE = 0.001


class Counts(NamedTuple):
    designs: int
    bad_passed: int
    good_judged: int
    good_unpassed: int
    capped: int
    seconds: float

    @classmethod
    def of(cls, outcomes):
        judged = [each for each in outcomes if each.good_passed is not None]
        return cls(
            len(outcomes),
            sum(each.bad_passed for each in outcomes),
            len(judged),
            sum(not each.good_passed for each in judged),
            sum(each.is_capped for each in judged),
            sum(each.seconds for each in outcomes),
        )

    @property
    def lapses(self):
        """For each half of the promise: what breaks it, how often, of how many, and the share that is allowed."""
        return [
            ("bad limits passed", self.bad_passed, self.designs, MOST_BAD_PASSED),
            ("good limits did not pass", self.good_unpassed, self.good_judged, MOST_GOOD_UNPASSED),
        ]


def _finished(outcomes):
    return [each for each in outcomes if not each.error]


def _by_trait(outcomes):
    traits = sorted({trait for each in outcomes for trait in each.traits})
    return {trait: Counts.of([each for each in outcomes if trait in each.traits]) for trait in traits}


def breaches(outcomes):
    """Each way in which these outcomes break the promise."""
    found = [f"seed {each.seed} raised an error" for each in outcomes if each.error]
    for what, count, total, allowed in Counts.of(_finished(outcomes)).lapses:
        if count > allowed * total:
            found.append(f"{count} of {total} {what}, which is over {allowed:.1%}")
    for trait, counts in _by_trait(_finished(outcomes)).items():
        for what, count, total, allowed in counts.lapses:
            if count > _FAR * allowed * total and binom.sf(count - 1, total, allowed) < _SIGNIFICANCE:
                found.append(f"with {trait}, {count} of {total} {what}")
    return found


def lapses(outcomes):
    """A line for each design that was wrongly passed, never passed, or raised an error."""
    in_order = sorted(outcomes, key=lambda each: each.seed)
    return [f"seed {each.seed}: {each.error or each.reason}" for each in in_order if each.error or each.reason]


def summary(outcomes):
    """A table by trait, each lapse, and the totals."""
    finished = _finished(outcomes)
    table = pd.DataFrame.from_dict(_by_trait(finished), orient="index", columns=Counts._fields)
    table["seconds"] = (table.seconds / table.designs).round(2)
    counts = Counts.of(finished)
    totals = [f"{count} of {total} {what} ({count / max(total, 1):.1%})" for what, count, total, _ in counts.lapses]
    advised = sum(bool(each.remedy) for each in finished)
    totals.append(f"{advised} were advised another run, of which {counts.capped} were past the cap and did not pass")
    totals.append(f"{len(outcomes)} designs took {counts.seconds:.0f} s of CPU time")
    return "\n\n".join(part for part in (table.to_string(), "\n".join(lapses(outcomes)), "\n".join(totals)) if part)
