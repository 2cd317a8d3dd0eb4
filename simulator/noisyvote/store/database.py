"""The database of finished units of work, store.sqlite. Nothing in it is ever changed or removed."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import reduce
from itertools import groupby, starmap
from operator import add, attrgetter
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from noisyvote.store.records.cases import Case, CaseResults
from noisyvote.store.records.injection import InjectionResult, NodeFaults
from noisyvote.store.records.logic import LogicResult
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.protection import FitBudget, ProtectionMix
from noisyvote.store.records.trial import Record, TrialLog, TrialResult
from noisyvote.store.upgrade import FORMAT_VERSION, Json, upgraded_injection, upgraded_trial
from noisyvote_hw.devices.beam.log import LogUpdate, replayed
from noisyvote_hw.errors import InputError

INJECTION = -1  # the part number of a point's bit injection. The parts that it is made from count down from here

_LOG_UPDATE = TypeAdapter(LogUpdate)
_TABLE = """CREATE TABLE IF NOT EXISTS units
    (key TEXT, trial INT, part INT, body BLOB, format INT, PRIMARY KEY (key, trial, part))"""


class _Unit(NamedTuple):
    """A row of the table. Runs of several releases can share a store, so each unit has a format of its own."""

    key: str
    trial: int
    part: int
    body: bytes
    format: int = 1  # a store of format 1 has no such column

    @property
    def content(self) -> Json:
        content: Json = json.loads(zlib.decompress(self.body))
        return content


def packed(record: Record | bytes) -> bytes:
    """Serialise a record as it is stored: JSON, unless it is bytes already, compressed with zlib."""
    content = record if isinstance(record, bytes) else record.model_dump_json(exclude_defaults=True).encode()
    return zlib.compress(content, 1)


class Store:
    """An open store.sqlite, which holds one record for each (point's key, trial, part)."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def put(self, units: Iterable[tuple[str, int, int, bytes]]) -> None:
        """Store units, given as (key, trial, part, packed record), in one transaction: after a crash, all or none."""
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            if _format(self._connection) == 1:  # only now, as reading must leave a store as it is
                self._connection.execute("ALTER TABLE units ADD COLUMN format INT DEFAULT 1")
                self._connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            self._connection.executemany(f"INSERT OR IGNORE INTO units VALUES (?, ?, ?, ?, {FORMAT_VERSION})", units)

    def finished(self, key: str) -> set[tuple[int, int]]:
        """Return the (trial, part) of every stored unit of the point with this key."""
        return set(self._connection.execute("SELECT trial, part FROM units WHERE key = ?", (key,)))

    def trial_results(self, plan: PointPlan) -> Iterator[TrialResult]:
        """Yield the point's trials in order, each summed over its parts, up to the first that is incomplete."""
        units = self._units("key = ? AND trial < ? AND part >= 0 ORDER BY trial, part", plan.trials_key, plan.trials)
        for expected, (trial, parts) in enumerate(groupby(units, attrgetter("trial"))):
            if trial != expected or self._parts(plan.trials_key, trial) != plan.parts:
                return
            stretches = (upgraded_trial(part.content, part.format, plan) for part in parts)
            yield reduce(add, map(TrialResult.model_validate, stretches))

    def results_for_analysis(self, plan: PointPlan) -> Iterator[TrialResult]:
        """The point's trials, without the later ones' weights and links, which only weights.csv needs."""
        for trial, result in enumerate(self.trial_results(plan)):
            yield _without_weights(result) if trial else result

    def finished_trials(self, plan: PointPlan) -> set[tuple[int, int]]:
        """Return the (trial, part) of every stored part of the point's trials, also beyond the plan's number."""
        return {(trial, part) for trial, part in self.finished(plan.trials_key) if part >= 0}

    def put_log_update(self, plan: PointPlan, label: str, trial: int, update: LogUpdate) -> None:
        """Append to the log of a recorded board. A trial's updates are numbered as its parts would be."""
        key = _log_key(plan, label)
        query = "SELECT coalesce(max(part) + 1, 0) FROM units WHERE key = ? AND trial = ?"
        (number,) = self._connection.execute(query, (key, trial)).fetchone()
        self.put([(key, trial, number, packed(_LOG_UPDATE.dump_json(update)))])

    def has_log_updates(self, plan: PointPlan) -> bool:
        return any(self._has(_log_key(plan, board.label)) for board in plan.boards)

    def has_exposure(self, plan: PointPlan) -> bool:
        """Return whether anything was measured on the point's boards."""
        return plan.exposure is not None and (self.has_log_updates(plan) or bool(self.finished_trials(plan)))

    def board_logs(self, plan: PointPlan) -> dict[str, list[TrialLog]]:
        """Return all that each of the point's boards met, by label.

        That includes the trials that broke off, and any beyond the plan's number: the fluence was theirs too.
        """
        return {
            board.label: [*self._logs_within_trials(plan, board.label), *self._updated_logs(plan, board.label)]
            for board in plan.boards
        }

    def _updated_logs(self, plan: PointPlan, label: str) -> Iterator[TrialLog]:
        """Yield a log for each attempt at each trial."""
        for trial, units in groupby(
            self._units("key = ? ORDER BY trial, part", _log_key(plan, label)), attrgetter("trial")
        ):
            updates = (_LOG_UPDATE.validate_python(unit.content) for unit in units)
            for _, attempt in groupby(updates, lambda update: update.log.began_unix_s):
                yield TrialLog(trial, replayed(attempt))

    def _logs_within_trials(self, plan: PointPlan, label: str) -> Iterator[TrialLog]:
        """Yield the logs of the trials that were stored without updates."""
        updated = {trial for trial, _ in self.finished(_log_key(plan, label))}
        for unit in self._units("key = ? AND part = 0 ORDER BY trial", plan.trials_key):
            if unit.trial not in updated:
                result = TrialResult.model_validate(upgraded_trial(unit.content, unit.format, plan))
                if label in result.device_logs:
                    yield TrialLog(unit.trial, result.device_logs[label])

    def _has(self, key: str) -> bool:
        return self._connection.execute("SELECT 1 FROM units WHERE key = ? LIMIT 1", (key,)).fetchone() is not None

    def injections(self, plan: PointPlan) -> dict[Case, CaseResults]:
        """Return what the point's injections found in each case, as far as they are planned and finished."""
        return {case: self._case_results(plan, case) for case in plan.fit_cases.listed()}

    def _case_results(self, plan: PointPlan, case: Case) -> CaseResults:
        def stored(key: str, is_planned: bool) -> _Unit | None:
            return self._concluded(plan.fit_cases.key(key, case)) if is_planned else None

        memory = stored(plan.key, plan.injects)
        nodes = stored(plan.nodes_key, plan.injects_nodes)
        logic = stored(plan.logic_key, bool(plan.logic_key))
        return CaseResults(
            InjectionResult.model_validate(upgraded_injection(memory.content, memory.format)) if memory else None,
            NodeFaults.model_validate(nodes.content) if nodes else None,
            LogicResult.model_validate(logic.content) if logic else None,
        )

    def mix(self, plan: PointPlan, budgets: Sequence[FitBudget]) -> ProtectionMix | None:
        """Return the point's cheapest mix of protections within these budgets, or None if none was sought."""
        unit = self._concluded(_mix_key(plan, budgets))
        return ProtectionMix.model_validate(unit.content) if unit else None

    def put_mix(self, plan: PointPlan, budgets: Sequence[FitBudget], mix: ProtectionMix) -> None:
        self.put([(_mix_key(plan, budgets), 0, INJECTION, packed(mix))])

    def _concluded(self, key: str) -> _Unit | None:
        """Return the one unit that holds an injection's result, or a mix, under this key."""
        return next(self._units("key = ? AND trial = 0 AND part = ?", key, INJECTION), None)

    def _units(self, condition: str, *values: str | int) -> Iterator[_Unit]:
        return starmap(_Unit, self._connection.execute(f"SELECT * FROM units WHERE {condition}", values))

    def injection_parts(self, key: str) -> Iterator[bytes]:
        """Yield the stored parts of the injection with this key, in order."""
        for (body,) in self._connection.execute("SELECT body FROM units WHERE key = ? ORDER BY part DESC", (key,)):
            yield zlib.decompress(body)

    def _parts(self, key: str, trial: int) -> int:
        query = "SELECT count(*) FROM units WHERE key = ? AND trial = ? AND part >= 0"
        return int(self._connection.execute(query, (key, trial)).fetchone()[0])


def _log_key(plan: PointPlan, label: str) -> str:
    return json.dumps([plan.trials_key, "log", label])


def _mix_key(plan: PointPlan, budgets: Sequence[FitBudget]) -> str:
    """The key of a mix, which depends on the requirements and prices that a point's own key leaves out."""
    asked = [[*budget[:2], f"{budget.fit:.9g}"] for budget in budgets]
    cases = plan.fit_cases
    further = [cases.model_dump_json()] if len(cases.listed()) > 1 else []
    return json.dumps([plan.key, asked, plan.prices and plan.prices.by_cost, *further])


def _without_weights(result: TrialResult) -> TrialResult:
    result.design.links = []
    for score in result.scores:
        score.weights = None
    return result


def _format(connection: sqlite3.Connection) -> int:
    """The latest format that the store may hold; 0 for a new file."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


@contextmanager
def opened(file: Path) -> Iterator[Store]:
    """Open or create a store. A full disk raises OSError, as for any other file, and a damaged store InputError."""
    try:
        with closing(sqlite3.connect(file, timeout=60)) as connection:
            found = _format(connection)
            if found > FORMAT_VERSION:
                raise InputError(f"{file} has format {found}, from a later noisyvote; upgrade, or use another folder")
            if found == 0:
                connection.executescript(f"BEGIN; {_TABLE}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT")
            yield Store(connection)
    except sqlite3.OperationalError as error:
        raise OSError(None, str(error), str(file)) from error
    except (sqlite3.DatabaseError, zlib.error, json.JSONDecodeError) as error:
        raise InputError(f"{file} is damaged ({error}); move it away, or use another folder") from error
