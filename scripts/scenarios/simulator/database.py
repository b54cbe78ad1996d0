"""database.json: statement statistics, tables and locks."""

import math
from collections import Counter
from collections.abc import Iterator

from .metrics import intervals
from .model import Json, Lock, Query, Service, value
from .world import World


def document(world: World) -> Json:
    scenario = world.scenario
    statements: list[Json] = []
    scans: dict[str, Counter[int]] = {}
    for service in scenario.services:
        for query in service.queries:
            samples: list[Json] = []
            for time, calls, mean_ms in _samples(world, service, query):
                samples.append({"time": world.stamp(time), "calls": calls, "mean_ms": mean_ms})
                if query.scans:
                    scans.setdefault(query.scans, Counter())[time] += calls
            statements.append({"service": service.name, "text": query.text, "samples": samples})

    tables: list[Json] = []
    for table in scenario.tables:
        indexes = [{"name": name, "columns": columns} for name, columns in table.indexes.items()]
        tables.append({"name": table.name, "rows": table.rows, "indexes": indexes})
        if table.name in scans:
            counts = scans[table.name]
            tables[-1]["samples"] = [
                {"time": world.stamp(time), "seq_scans": counts[time]} for time in scenario.samples
            ]
    return {"statements": statements, "tables": tables, "locks": [_lock(world, lock) for lock in scenario.locks]}


def _samples(world: World, service: Service, query: Query) -> Iterator[tuple[int, int, float]]:
    dice = world.dice("statement", service.name, query.text)
    for start, end in intervals(world.scenario.samples):
        moments = [pod.at(time) for time in range(start, end) for pod in world.serving(service, time)]
        shares = math.fsum(value(query.share, moment) for moment in moments)
        calls = round(world.rate(service, end) * (end - start) * shares / len(moments) * dice.jitter(0.025))
        if calls:
            ms = math.fsum(value(query.share, moment) * value(query.ms, moment) for moment in moments) / shares
            yield end, calls, round(ms * dice.jitter(0.02), 2)


def _lock(world: World, lock: Lock) -> Json:
    until = {} if lock.until is None else {"until": world.stamp(lock.until)}
    return {
        "service": lock.service,
        "table": lock.table,
        "waiting_sessions": lock.waiting_sessions,
        "since": world.stamp(lock.since),
        **until,
        "holder": lock.holder,
        "holder_statement": lock.holder_statement,
    }
