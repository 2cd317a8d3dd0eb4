"""Dead nodes: which deaths are the worst, and what planning the gains for them buys and costs."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.blocks import Block, Row, Table, Text
from noisyvote.report.phrases import design_name, metric_name
from noisyvote.store.records.trial import Deaths, Safety
from noisyvote.wording.formats import counted, listed, number, source_name

_GAINS = {"equal": "equal", "fragile": "best with none dead", "surviving": "best after the deaths"}


def headline(finding: Finding) -> Iterator[str]:
    """Say in a sentence what this design's gains buy and cost, if they plan for deaths."""
    if not (safeties := finding.safeties):
        return
    deaths = counted(safeties[0].deaths, "death")
    costs_db = [safety.cost_db for safety in safeties if safety.cost_db is not None]
    cost = f"{number(fmean(costs_db), 2)} dB of power" if len(costs_db) == len(safeties) else None
    if safeties[0].metric == "score_error":  # not what the gains were chosen for, and so no measure of them
        if cost:
            yield f"While all nodes are alive, planning for {deaths} costs about {cost}."
        return
    planned_alive, planned_worst = _mean_losses(safeties, "surviving")
    unplanned_alive, unplanned_worst = _mean_losses(safeties, "fragile")
    worth = f", which is worth {cost}" if cost else ""
    yield (
        f"Planning for {deaths} takes the {_loss_name(safeties[0])} after the worst ones from "
        f"{number(unplanned_worst)} to {number(planned_worst)}, as calculated on the training rows. With all nodes "
        f"alive it is {number(planned_alive)} in place of {number(unplanned_alive)}{worth}."
    )


def planned(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Tabulate the worth of gains that survive deaths, and the nodes that each worst crash took."""
    if points := [point for point in stored.simulated if point.safeties]:
        shown = finding if finding in points else points[0]
        lead = f"In {design_name(shown)}: " if shown.plan.values else ""
        yield from (Text(lead + sentence) for sentence in headline(shown))
        caption = (
            "Gains that survive deaths, beside others that spend the same budget. The figures are calculated for the "
            "lmmse receiver on the training rows, and are means over the trials. Each meets its own worst deaths."
        )
        if shown.safeties[0].metric == "score_error":
            caption += (
                " The gains were chosen by an approximation of the mismatch, and not by this figure, so the table "
                "does not rank them. To do that, sweep `gains`."
            )
        header = ["gains compared", "figure", "all alive", "deaths", "after the worst", "nodes switched on", "search"]
        rows = ((point, row) for point in points for row in _rows(point.safeties))
        yield Table.by_point(stored, caption, header, rows, open_rows=12)

    caption = "The deaths that harm the first combiner most on the training rows. Each trial finds its own."
    header = ["fault", "nodes in the first trial", "sets tried", "search"]
    crashes = (
        (point, [source_name(name), listed(found[0].nodes, 12) or "none", f"{found[0].sets:,}", _search(found)])
        for point in stored.simulated
        for name, found in point.worst_deaths.items()
    )
    yield Table.by_point(stored, caption, header, crashes)


def _rows(safeties: Sequence[Safety]) -> Iterator[Row]:
    for gains, name in _GAINS.items():
        losses = [safety.losses[gains] for safety in safeties]
        alive, worst = _mean_losses(safeties, gains)
        live_nodes = fmean(loss.live_nodes for loss in losses)
        search = _search([loss.deaths for loss in losses])
        first = safeties[0]
        yield [name, _loss_name(first), number(alive), first.deaths, number(worst), number(live_nodes), search]


def _mean_losses(safeties: Sequence[Safety], gains: str) -> tuple[float, float]:
    """The loss under the named gains with all nodes alive, and after the worst deaths, as means over the trials."""
    losses = [safety.losses[gains] for safety in safeties]
    return fmean(loss.alive for loss in losses), fmean(loss.worst for loss in losses)


def _loss_name(safety: Safety) -> str:
    return "relative squared error of the score" if safety.metric == "score_error" else metric_name(safety.metric)


def _search(found: Sequence[Deaths]) -> str:
    return "exhaustive" if all(deaths.is_certain for deaths in found) else "the worst found"
