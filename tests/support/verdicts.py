"""Analysing a scenario in this process, without a store or a report."""

from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.findings import find
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from noisyvote.scenario.schema.dependence import model_varies
from noisyvote.simulation.trial import run_trial
from noisyvote.store.records.plan import PointPlan


def analyse(given):
    (point,) = load(given).points
    scenario, results, model = point.scenario, [], None
    for trial in range(scenario.run.trials):
        if model is None or model_varies(scenario):
            model = train(scenario, trial)
        results.append(run_trial(prepare(scenario, model, trial), trial == 0))
    return find(TrialSamples(PointPlan.of(point, ""), results))


def judge(given):
    return analyse(given).judgements
