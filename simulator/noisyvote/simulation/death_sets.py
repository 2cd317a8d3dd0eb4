"""Choosing the sets of deaths with which a trial is run again, so that a verdict holds for the worst of them.

A set of deaths names the nodes that each `crash: {worst: K}` takes. If there are few sets, all are run. If there are
many, they are ranked by the closed form on the evaluation rows, and only the worst are run.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.scenario.schema.deaths import (
    LEADING_SETS,
    DeathSet,
    count_death_sets,
    death_sets,
    faults_with,
    judged_figures,
)
from noisyvote.simulation.closed_forms.model import AnalyticModel
from noisyvote.store.records.metric_values import ranking_value
from noisyvote_hw.progress import phase

MOST_RANKED_SETS = 5000
MOST_RANKED_WORDS = 10**9  # sets × nodes × rows


class Selection(NamedTuple):
    """The sets that a trial is to be run with, beside its own."""

    sets: list[DeathSet]
    out_of: int  # how many sets there are
    ranked: list[tuple[int, str]]  # each combiner's index and metric for which a closed form ranked them all


def with_deaths(prepared: PreparedTrial, deaths: DeathSet) -> PreparedTrial:
    """The same trial, with the same draws, in which the worst crashes take these nodes."""
    hardware = replace(prepared.hardware.unpaced, faults=faults_with(prepared.scenario, deaths))
    found = {name: own.model_copy(update={"nodes": deaths[name]}) for name, own in prepared.worst_deaths.items()}
    return replace(prepared, hardware=hardware, worst_deaths=found)


def select(prepared: PreparedTrial) -> Selection:
    """All the other sets if they are few, or else the leading ones for each required figure that has a closed form."""
    scenario, live = prepared.scenario, prepared.hardware.live.tolist()
    count = count_death_sets(scenario, live)
    if count <= scenario.run.max_death_sets:
        selection = Selection(list(death_sets(scenario, live)), count, [])
    elif count <= MOST_RANKED_SETS and count * prepared.hardware.outputs.size <= MOST_RANKED_WORDS:
        with phase("Finding the worst deaths"):
            selection = _leading(prepared, list(death_sets(scenario, live)))
    else:
        selection = Selection([], count, [])
    own = {name: sorted(deaths.nodes) for name, deaths in prepared.worst_deaths.items()}
    return selection._replace(sets=[deaths for deaths in selection.sets if deaths != own])


def _leading(prepared: PreparedTrial, sets: list[DeathSet]) -> Selection:
    """The worst of these sets by the closed form of each required figure, if all sets have one."""
    design = prepared.design
    # Each set's harm, by (combiner's index, metric, whether the requirement is an upper limit).
    harms: dict[tuple[int, str, bool], list[float]] = {figure: [] for figure in judged_figures(prepared.scenario)}
    for deaths in sets:
        if not harms:
            break
        model = AnalyticModel(with_deaths(prepared, deaths))
        judged_combiners = {k for k, _, _ in harms}
        forms = {k: model.of(design.combiners[k], design.rules[k]) for k in judged_combiners}
        for figure in list(harms):
            k, metric, is_upper_limit = figure
            value = ranking_value(forms[k].values, metric)
            if value is None:
                del harms[figure]
            else:
                harms[figure].append(value if is_upper_limit else -value)
    leading: set[int] = set()
    for harm_by_set in harms.values():
        worst_first = np.argsort(np.negative(harm_by_set), kind="stable")
        leading.update(worst_first[:LEADING_SETS])
    return Selection([sets[at] for at in sorted(leading)], len(sets), [(k, metric) for k, metric, _ in harms])
