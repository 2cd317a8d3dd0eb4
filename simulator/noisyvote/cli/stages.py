"""Printing one replayed inference: each node's value at each stage, and what each combiner made of them."""

import math
from itertools import product

from noisyvote.cli.terminal import say, table
from noisyvote.design import PreparedTrial
from noisyvote.simulation.replay import Replay
from noisyvote.wording.formats import listed, number

_BEFORE_EFFECTS = ("model", "memory", "sent")  # these round, so a difference there need not be harm


def print_stages(prepared: PreparedTrial, replay: Replay) -> None:
    say(_row(prepared, replay))
    if replay.row not in prepared.hardware.accepted:
        say("It lies outside data.ranges, so the design refuses it, and no word below reaches a combiner.")
    effects = [effect for effect, _ in prepared.hardware.effects()]
    in_force = [effect.name for effect in effects if effect.onset_s <= replay.time_s < (effect.end_s or math.inf)]
    say(f"Switched on at that time: {listed(in_force, 20) or 'no fault or channel'}.\n")
    stages = [name.partition(".")[2] or name for name in replay.stages]
    gains, classes = prepared.hardware.gains, prepared.task.words
    rows = []
    for node, index in product(range(len(gains)), range(classes)):
        word = index * len(gains) + node
        place = [node, index] if classes > 1 else [node]
        rows.append([*place, number(gains[node]), *_words(replay, word), "; ".join(replay.remarks[word])])
    place_header = ["node", "class"] if classes > 1 else ["node"]
    table([*place_header, "gain", *stages, ""], rows)
    say("\n  A column holds the word after that stage, with the gain divided out; * marks a change after sending.\n")
    _print_results(prepared, replay)
    say("" if replay.latency_s is None else f"\nThe decision came {number(replay.latency_s, 6)} s after the arrival.\n")


def _row(prepared: PreparedTrial, replay: Replay) -> str:
    truth, labels = prepared.truth, prepared.design.labels
    place = prepared.model.split.evaluation.numbers[replay.row]
    return f"Row {place} of the data (from 0) {prepared.task.describe_row(truth, replay.row, labels)}"


def _words(replay: Replay, word: int) -> list[str]:
    """One word's value after each stage, with a star where a fault or a channel changed it."""
    cells, before = [], math.nan
    for stage, values in replay.stages.items():
        value = float(values[word])
        is_changed = stage not in _BEFORE_EFFECTS and value != before and not math.isnan(before)
        text = "no word" if math.isnan(value) else f"{value:.7g}"
        cells.append(f"{text}*" if is_changed else text)
        before = value
    return cells


def _print_results(prepared: PreparedTrial, replay: Replay) -> None:
    task = prepared.task
    results = zip(prepared.design.combiners, replay.results.tolist(), strict=True)
    rows = [[combiner.name, *task.describe_result(prepared.truth, replay.row, result)] for combiner, result in results]
    table(["combiner", *task.result_columns, ""], rows)
