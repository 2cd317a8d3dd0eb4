"""The record of what was run: the faults injected, the assumptions, the scenario and the inputs."""

from collections.abc import Iterator
from typing import Any

import yaml

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.combiners import Combiner
from noisyvote.report.blocks import Block, Bullets, Code, Row, Table, Text
from noisyvote.report.phrases import metric_name
from noisyvote.report.scope import is_illustrative
from noisyvote.scenario.loading.document import parse
from noisyvote.scenario.schema.json_schema import first_sentence
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.names import name_of
from noisyvote.wording.formats import counted, listed, number, plural, source_name

_LONGEST_SCENARIO = 20_000  # characters
_OF_NODES = {
    "overflows": "outputs out of the format's range",
    "non_finite": "words that were not finite",
    "flagged": "errors flagged",
    "scrubs": "scrubs that mended something",
    "wrong_leaves": "rows that the coding sends to another leaf",
}
_INDEPENDENT = "Inferences are independent here, so intervals are over all of them, for this model on these rows."
_DEPENDENT = (
    "Inferences that share a split, a model, a burst or a lasting fault are not independent, so intervals are over "
    "trials. They hold for this data set; only required figures allow for new rows."
)
_FITTING = "Gains and combiners are fitted for the format and the links, but not for the faults, unless calibrated."


def injected(stored: StoredRun, _: Finding) -> Iterator[Block]:
    """Tabulate how often each fault and channel acted, and where the nodes ran."""
    rows = ((finding, row) for finding in stored.simulated for row in _counts(finding))
    caption = "Totals over all trials."
    if any(finding.plan.is_weighted for finding in stored.simulated):
        caption = "Totals over all trials, at the strengths that importance sampling raised."
    header = ["source", "what is counted", "count", "trials in which it fired"]
    yield Table.by_point(stored, caption, header, rows)
    yield from _nodes(stored)


def _counts(finding: Finding) -> Iterator[Row]:
    for key, effect in finding.plan.effects.items():
        hit = f"{finding.trials_hit[f'{key}.injected']:,} of {finding.trials:,}"
        yield [source_name(key), effect.counts, f"{finding.counts[f'{key}.injected']:,}", hit]
        if broken := finding.counts[f"{key}.non_finite"]:
            yield [source_name(key), _OF_NODES["non_finite"], f"{broken:,}", ""]
    for name, what in _OF_NODES.items():
        if count := finding.counts[f"nodes.{name}"]:
            yield ["nodes", what, f"{count:,}", ""]


def checked_devices(finding: Finding) -> Iterator[str]:
    """Say what the devices computed that are held to the software. A result that differed would have ended the run."""
    checked = [device.label for device in finding.plan.devices if not device.recording]
    if served := sum(finding.counts[f"devices.{label}.served"] for label in checked):
        names = listed(f"'{label}'" for label in checked)
        yield (
            f"The {plural('device', len(checked))} {names} computed {counted(served, 'inference')}, "
            "and agreed with the software on every one."
        )


def _nodes(stored: StoredRun) -> Iterator[Block]:
    """Say which nodes ran in software and which on devices."""
    if not any(finding.plan.devices for finding in stored.simulated):
        yield Text("Every node was modelled in software; none was emulated or on a serial port.")
    else:
        rows = ((finding, row) for finding in stored.simulated for row in _node_rows(finding))
        caption = "Where the nodes computed. A device that has worked ahead does so again after its memory changes."
        yield Table.by_point(stored, caption, ["nodes", "how", "inferences served", "retries"], rows)
    if lags := [point.lag_s for point in stored.simulated if point.lag_s is not None]:
        lag = number(max(lags))
        yield Text(f"The run was paced by the wall clock, and is not repeatable. Its longest lag was {lag} s.")


def _node_rows(finding: Finding) -> Iterator[Row]:
    plan = finding.plan
    for device in plan.devices:
        served, retries = (finding.counts[f"devices.{device.label}.{what}"] for what in ("served", "retries"))
        how = f"{device.provenance}: {device.label}" + (f" at {device.address}" if device.address else "")
        yield [listed(device.nodes, 64), how, f"{served:,}", f"{retries:,}"]
    if rest := sorted(set(range(plan.nodes)).difference(*(device.nodes for device in plan.devices))):
        yield [listed(rest, 64), "modelled in software", "–", "–"]


def assumptions(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """List what the figures assume about the data, the intervals and the fitting."""
    plan = finding.plan
    data = stored.manifest.data
    size = f"{counted(data['rows'], 'row')} and {counted(data['features'], 'feature')}"
    rows = "the training rows, which flatters the error" if plan.on_training_rows else "rows held out from training"
    items = [f"The data have {size}. Results are on {rows}.", *map(str, stored.manifest.notes)]
    if finding.trials:
        items += [_DEPENDENT if finding.persists or plan.design_varies else _INDEPENDENT, _FITTING]
    yield Bullets(items)
    stops = ((point, [point.plan.stopped]) for point in stored.findings if point.plan.stopped)
    yield Table.by_point(stored, "Why the run to a stated precision ended.", ["reason"], stops)
    made_up = {setting: source for setting, source in stored.manifest.sources.items() if is_illustrative(source)}
    yield _sources("The preset's illustrative numbers, which are not measurements.", made_up)


def _sources(caption: str, sources: dict[str, str]) -> Table:
    return Table.of(
        caption, ["value", "source"], ([_preset_value(key), text] for key, text in sources.items()), open_rows=24
    )


def _preset_value(setting: str) -> str:
    """Turn `preset: path = value` into the value's plain name and its unit."""
    path, _, value = setting.partition(": ")[2].partition(" = ")
    name = name_of(path)
    return f"{name.title} {name.quantity(parse(value))}"


def terms(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Explain the design's combiners, and the metrics of the first page."""
    plan = finding.plan
    kinds = Combiner.kinds()
    losses = stored.task.losses if finding.trials else ()
    metrics = dict.fromkeys([*losses, *(requirement.metric for requirement in plan.requirements)])
    rows = [[metric_name(metric), f"{METRICS[metric].meaning}."] for metric in metrics]
    for entry in plan.combiners:
        meaning = (
            first_sentence(kinds[entry.kind].__doc__ or "") if entry.kind in kinds else f"A plug-in, {entry.kind}."
        )
        rows.append([f"combiner {entry.label}", meaning.replace("`", "")])
    caption = "A node runs its share of the model and sends a word; the combiner turns all words into one result."
    yield Table.of(caption, ["term", "meaning"], rows, open_rows=24)


def scenario(stored: StoredRun, _: Finding) -> Iterator[Block]:
    """Show the scenario with its defaults filled in."""
    given = _without_empty(stored.manifest.scenario)
    which = ", at the first design of the sweep" if stored.swept_paths else ""
    text = yaml.safe_dump(given, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100)
    yield Text(f"With its defaults filled in{which}. run.json has it whole.")
    yield Code(text if len(text) <= _LONGEST_SCENARIO else f"{text[:_LONGEST_SCENARIO]}\n…")
    yield _sources("Where the preset's numbers come from.", stored.manifest.sources)


def provenance(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Give the date, the versions, and the SHA-256 of the inputs and of the design."""
    manifest = stored.manifest
    versions = ", ".join(f"{name} {version}" for name, version in manifest.versions.items())
    text = f"Run on {manifest.date} with seed {manifest.scenario['seed']} and {versions}."
    if manifest.overrides:
        text += f" Set for this run, beside the scenario: {listed(manifest.overrides, 20)}."
    yield Text(text)
    rows = [[digest.subject, digest.source, digest.sha256] for digest in manifest.digests]
    design = f"design {finding.plan.number}" if stored.swept_paths else "design"
    rows.append([design, "as its export gives it", finding.plan.sha256])
    yield Table.of("What went in.", ["input", "source", "SHA-256"], rows)


def _without_empty(value: Any) -> Any:
    """Remove the keys with empty values at every depth, except within the sweep."""
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if item not in (None, [], {}, "")}
        return {key: item if key == "sweep" else _without_empty(item) for key, item in kept.items()}
    return [_without_empty(item) for item in value] if isinstance(value, list) else value
