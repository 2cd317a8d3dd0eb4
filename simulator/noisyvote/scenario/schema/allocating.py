"""Tests of whether a scenario or its sweep allocates gains, links or bits, and whether it varies the power."""

from collections.abc import Iterable

from noisyvote.allocation.section import Allocation
from noisyvote.allocation.uniform import Uniform
from noisyvote.scenario.schema.scenario import Scenario


def chooses_policy(path: str) -> bool:
    """Whether a swept path belongs to the policy that allocates gains, links or bits."""
    return path.partition(".")[0] in ("gains", "allocation")


def sets_power(path: str) -> bool:
    """Whether a swept path sets only the transmit power or the noise power."""
    return path == "gains.budget" or path.endswith((".snr_db", ".ebn0_db", "awgn.variance"))


def allocates(scenario: Scenario) -> bool:
    """Whether the scenario has gains, links or bits other than the defaults."""
    return scenario.gains != Uniform() or scenario.allocation != Allocation()


def scans_power(scenario: Scenario, swept: Iterable[str]) -> bool:
    """Whether to rerun the first trial at other transmit powers, to give the policy a curve of loss against power.

    That is needless if the sweep varies the power already. It is left out under importance sampling, because the short
    plain reruns would not meet such rare failures.
    """
    if not scenario.setting.has_link_noise or scenario.run.is_weighted or scenario.run.paired_inferences == 0:
        return False
    has_policy = allocates(scenario) or any(map(chooses_policy, swept))
    return has_policy and not any(map(sets_power, swept))
