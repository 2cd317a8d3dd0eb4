"""What was really run, and on what assumptions."""

from collections.abc import Iterator
from typing import Any

import yaml

from noisyvote.campaign.stored import Stored
from noisyvote.reliability.findings import Finding
from noisyvote.report.blocks import Block, Bullets, Code, Table, Text
from noisyvote.report.wording import at, counted, listed, number

_LONGEST_SCENARIO = 20_000  # characters
_OF_NODES = {
    "overflows": "outputs out of the format's range",
    "non_finite": "words that were not finite",
    "flagged": "errors flagged",
    "scrubs": "scrubs that mended something",
    "wrong_leaves": "rows that the coding sends to another leaf",
}


def injected(stored: Stored, _: Finding) -> Iterator[Block]:
    def rows(finding: Finding) -> Iterator[list[object]]:
        counts, hit = finding.counts, finding.trials_hit
        for effect, what in finding.plan.effects.items():
            yield [
                effect,
                what,
                f"{counts[f'{effect}.injected']:,}",
                f"{hit[f'{effect}.injected']:,} of {finding.trials:,}",
            ]
            if broken := counts[f"{effect}.non_finite"]:
                yield [effect, _OF_NODES["non_finite"], f"{broken:,}", ""]
        yield from (
            ["nodes", what, f"{count:,}", ""] for name, what in _OF_NODES.items() if (count := counts[f"nodes.{name}"])
        )

    found = ((finding, row) for finding in stored.simulated for row in rows(finding))
    yield Table.by_point(
        stored, "Totals over all trials.", ["source", "what is counted", "count", "trials in which it fired"], found
    )


def nodes(stored: Stored, finding: Finding) -> Iterator[Block]:
    if not finding.trials:
        return
    plan, rows = finding.plan, []
    for one in plan.devices:
        served, retries = (finding.counts[f"devices.{one.label}.{what}"] for what in ("served", "retries"))
        how = f"{one.provenance}: {one.label}" + (f" at {one.address}" if one.address else "")
        rows.append([listed(one.nodes, 64), how, f"{served:,}", f"{retries:,}"])
    if rest := sorted(set(range(plan.nodes)).difference(*(one.nodes for one in plan.devices))):
        rows.append([listed(rest, 64) if plan.devices else f"all {plan.nodes}", "modelled in software", "–", "–"])
    caption = f"Where the nodes computed{at(finding)}. A device serves an inference again after its memory has changed."
    yield Table.of(
        caption if plan.devices else "Where the nodes computed.", ["nodes", "how", "inferences served", "retries"], rows
    )
    if lags := [one.lag_s for one in stored.simulated if one.lag_s is not None]:
        yield Text(
            f"The run was paced by the wall clock and is not repeatable. It lagged by at most {number(max(lags))} s."
        )


def assumptions(stored: Stored, finding: Finding) -> Iterator[Block]:
    plan, data = finding.plan, stored.manifest.data
    rows = "the training rows, which flatters the error" if plan.on_training_rows else "rows held out from training"
    items = [
        f"The data have {counted(data['rows'], 'row')} and {counted(data['features'], 'feature')}. Results are on {rows}.",
        *stored.manifest.notes,
    ]
    if finding.trials:
        shared = "a split, a model or a lasting fault" if plan.design_varies else "a lasting fault, a burst or a queue"
        items.append(
            "Inferences are independent here, so intervals are over all of them. They hold for this model on these rows."
            if plan.persistence == 0 and not plan.design_varies
            else f"Inferences that share {shared} are not independent, so intervals are over trials. They hold for this data set, and not for other data."
        )
        items.append(
            "Gains and combiners know the format and the channels' noise, but not the faults, unless they are calibrated."
        )
    yield Bullets(items)
    stops = ((one, [one.plan.stopped]) for one in stored.findings if one.plan.stopped)
    yield Table.by_point(stored, "Why the run to a stated precision ended.", ["reason"], stops)
    yield Table.of("Where the preset's numbers come from.", ["value", "source"], stored.manifest.sources.items())


def scenario(stored: Stored, _: Finding) -> Iterator[Block]:
    text = yaml.safe_dump(
        _given(stored.manifest.scenario), sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )
    yield Text(
        f"With its defaults filled in{', at the first point of the sweep' if stored.paths else ''}. run.json has it whole."
    )
    yield Code(text if len(text) <= _LONGEST_SCENARIO else f"{text[:_LONGEST_SCENARIO]}\n…")
    versions = ", ".join(f"{name} {version}" for name, version in stored.manifest.versions.items())
    yield Text(f"Seed {stored.manifest.scenario['seed']}. Run with {versions}.")


def _given(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: item if key == "sweep" else _given(item)
            for key, item in value.items()
            if item not in (None, [], {}, "")
        }
    return [_given(item) for item in value] if isinstance(value, list) else value
