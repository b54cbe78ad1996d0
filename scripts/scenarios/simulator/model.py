"""The words in which a story describes its system. Every time is in seconds from the alert."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

Json = dict[str, object]


@dataclass(frozen=True)
class Moment:
    """One pod at one time."""

    time: float
    version: str


Varying = float | Callable[[Moment], float]


def value(quantity: Varying, moment: Moment) -> float:
    return quantity(moment) if callable(quantity) else quantity


def on_version(version: str, then: float, otherwise: float = 0) -> Varying:
    return lambda moment: then if moment.version == version else otherwise


def since(time: float, then: float, otherwise: float = 0) -> Varying:
    return lambda moment: then if moment.time >= time else otherwise


def every(step: int, first: int, last: int) -> list[int]:
    return list(range(first, last + 1, step))


@dataclass(frozen=True)
class PullRequest:
    number: int
    author: str
    title: str
    patches: Mapping[str, str]
    """By path: the lines of one hunk, each starting with `+`, `-` or a space. Common indentation is dropped."""


@dataclass(frozen=True)
class Release:
    version: str
    time: int
    pull_requests: Sequence[PullRequest] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to the pod template from this release on."""


@dataclass(frozen=True)
class Call:
    callee: str
    share: float = 1
    """Of the caller's requests."""
    awaited: bool = True


@dataclass(frozen=True)
class Query:
    text: str
    ms: Varying
    share: Varying = 1
    failure: Varying = 0
    scans: str | None = None
    """The table that each call reads from end to end."""


@dataclass(frozen=True)
class Log:
    template: str
    """May hold {id}, {n}, {email}, {version} and {ms}, which is how long a request takes at that time."""
    per_minute: Varying


@dataclass(frozen=True)
class Service:
    name: str
    operation: str
    releases: Sequence[Release]
    """Oldest first."""
    own_ms: Varying
    """Per request, leaving out calls and queries."""
    outside_rate: float = 0
    """Requests per second that come from no other service."""
    calls: Sequence[Call] = ()
    queries: Sequence[Query] = ()
    failure: Varying = 0.001
    failure_log: str | None = None
    """What a request logs when its failure begins here."""
    logs: Sequence[Log] = ()
    startup_log: str = "INFO listening on :8080 version={version}"
    replicas: int = 1
    cpu_cores: Varying = 0.15
    """The demand of one pod. What it gets is capped by `cpu_limit`."""
    cpu_limit: float = 1
    memory_mib: Varying = 180
    memory_limit_mib: int = 512
    pod_metrics: Sequence[str] = ("cpu_cores", "memory_bytes")
    spikes: Sequence[int] = ()
    """The ends of harmless busy minutes."""
    oom_kills: Sequence[int] = ()
    """When a container is killed. The replicas take turns."""


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    indexes: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Lock:
    service: str
    table: str
    waiting_sessions: int
    since: int
    holder: str
    holder_statement: str
    until: int | None = None


@dataclass(frozen=True)
class Toggle:
    """A change that replaces no pod."""

    time: int
    service: str
    kind: Literal["config", "flag"]
    version: str


@dataclass(frozen=True)
class Rollback:
    """What after/ shows."""

    service: str
    version: str
    samples: Sequence[int] = tuple(every(MINUTE, 30, 5 * MINUTE + 30))
    """In seconds from the rollback."""


@dataclass(frozen=True)
class Scenario:
    name: str
    external_id: str
    title: str
    at: str
    namespace: str
    alerting: str
    signal: str
    services: Sequence[Service]
    samples: Sequence[int]
    """When metrics and database statistics are taken. Logs and traces cover the same stretch."""
    traces: Sequence[int]
    """About when each kept trace starts."""
    tables: Sequence[Table] = ()
    locks: Sequence[Lock] = ()
    toggles: Sequence[Toggle] = ()
    rollback: Rollback | None = None
    faults: Json | None = None
    kind: Literal["incident", "watch"] = "incident"
    renamable_number: int | None = None
    """A pull request's number that appears nowhere by accident, so that a search and replace can change it."""
