"""Puts a scenario's folder together."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from . import cluster, database, history, logs, metrics, spans
from .model import MINUTE, Json, Release, Rollback, Scenario
from .world import World

PAGING: Json = {
    "escalation_policy": "PPRODUC",
    "on_calls": [
        {"escalation_policy": "POFFICE", "escalation_level": 1, "user": "POSCAR1", "name": "oscar"},
        {"escalation_policy": "PPRODUC", "escalation_level": 1, "user": "PALICE1", "name": "alice"},
        {"escalation_policy": "PPRODUC", "escalation_level": 2, "user": "PBOBBY2", "name": "bob"},
    ],
    "channel": "#incidents",
}


def render(scenario: Scenario) -> dict[str, str]:
    """The text of each file, by its path within the folder."""
    world = World(scenario)
    recorded = spans.record(world)
    calls = [(service.name, call.callee) for service in scenario.services for call in service.calls]
    items = ",\n".join(map(_compact, cluster.objects(world)))
    files = {
        "incident.json": _json(_incident(scenario)),
        "metrics.csv": _csv(metrics.rows(world, scenario.samples)),
        "logs.jsonl": _jsonl(logs.lines(world, scenario.samples[0], scenario.samples[-1], recorded)),
        "topology.csv": _csv([("caller", "callee"), *calls]),
        "changes.jsonl": _jsonl(history.changes(world)),
        "kubernetes.json": f'{{"apiVersion":"v1","kind":"List","items":[\n{items}\n]}}\n',
        "code.json": _json(history.code(world)),
        "paging.json": _json(PAGING),
    }
    if scenario.tables:
        files["database.json"] = _json(database.document(world))
    if recorded:
        files["spans.csv"] = _csv(spans.rows(world, recorded))
    if scenario.faults:
        files["faults.json"] = _json(scenario.faults)
    if scenario.rollback:
        files |= _after(scenario, scenario.rollback)
    return files if scenario.renamable_number is None else _renamable(files, scenario.renamable_number)


def _incident(scenario: Scenario) -> Json:
    return {
        "id": scenario.external_id,
        "kind": scenario.kind,
        "title": scenario.title,
        "at": scenario.at,
        "service": scenario.alerting,
        "namespace": scenario.namespace,
        "signal": scenario.signal,
    }


def _after(scenario: Scenario, rollback: Rollback) -> dict[str, str]:
    """The same system, with one more release: the old version again, when the telemetry ends."""
    time = scenario.samples[-1]
    services = [
        replace(service, releases=[*service.releases, Release(rollback.version, time)])
        if service.name == rollback.service
        else service
        for service in scenario.services
    ]
    world = World(replace(scenario, services=services))
    samples = [time + offset for offset in rollback.samples]
    return {
        "after/metrics.csv": _csv(metrics.rows(world, samples)),
        "after/logs.jsonl": _jsonl(logs.lines(world, samples[0], samples[0] + 4 * MINUTE, [])),
    }


def _renamable(files: dict[str, str], number: int) -> dict[str, str]:
    """Keeps a search and replace of the story's names from touching anything else."""
    safe = {name: text.replace(str(number), str(number - 1)) for name, text in files.items()}
    return safe | {"code.json": files["code.json"]}


def _csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _compact(item: object) -> str:
    return json.dumps(item, separators=(",", ":"))


def _jsonl(items: Iterable[Json]) -> str:
    return "".join(f"{_compact(item)}\n" for item in items)


def _json(document: Json) -> str:
    return _indented(document, "") + "\n"


def _indented(item: object, margin: str) -> str:
    """As `json.dumps` indents, but whatever is short and nested stays on one line."""
    inner = margin + " "
    if not margin or len(_compact(item)) > 110:
        if isinstance(item, dict):
            fields = (f"{inner}{json.dumps(key)}: {_indented(field, inner)}" for key, field in item.items())
            return "{\n" + ",\n".join(fields) + f"\n{margin}}}"
        if isinstance(item, list):
            return "[\n" + ",\n".join(inner + _indented(entry, inner) for entry in item) + f"\n{margin}]"
    return _compact(item)
