"""The running system. Every file is a view of it, which keeps them consistent with each other."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from .dice import Dice
from .model import HOUR, MINUTE, Moment, Release, Scenario, Service, value

NODES = ("node-a1", "node-b1", "node-c1")
STARTUP_SECONDS = 8
RESTART_SECONDS = 10
SPIKE_FACTOR = 2.2


@dataclass(frozen=True)
class Pod:
    name: str
    template_hash: str
    release: Release
    node: str
    created: int
    gone: float
    oom_kills: tuple[int, ...]

    @property
    def ready(self) -> int:
        return self.created + STARTUP_SECONDS

    def at(self, time: float) -> Moment:
        return Moment(time, self.release.version)


@dataclass(frozen=True)
class Span:
    kind: Literal["server", "client", "query"]
    service: Service
    pod: Pod
    operation: str
    start: float
    seconds: float
    failed: bool
    children: tuple["Span", ...] = ()
    detached: tuple["Span", ...] = ()
    """Calls that it started and did not wait for."""


class World:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.services = {service.name: service for service in scenario.services}
        self.pods = {service.name: list(self._roll_out(service)) for service in scenario.services}
        self._phases = {name: self.dice("phase", name).between(0, math.tau) for name in self.services}
        self._alert = datetime.fromisoformat(scenario.at)

    def dice(self, *label: object) -> Dice:
        return Dice(self.scenario.name, *label)

    def stamp(self, time: float, precision: str = "seconds") -> str:
        return (self._alert + timedelta(seconds=time)).isoformat(timespec=precision).replace("+00:00", "Z")

    def serving(self, service: Service, time: float) -> list[Pod]:
        return [pod for pod in self.pods[service.name] if pod.ready <= time < pod.gone]

    def drift(self, service: Service, time: float) -> float:
        phase = self._phases[service.name]
        return 1 + 0.03 * math.sin(time / (7 * MINUTE) + phase) + 0.03 * math.sin(time / HOUR + 2 * phase)

    def busyness(self, service: Service, time: float) -> float:
        spiking = any(end - MINUTE < time <= end for end in service.spikes)
        return self.drift(service, time) * (SPIKE_FACTOR if spiking else 1)

    def rate(self, service: Service, time: float) -> float:
        """Requests per second."""
        from_callers = (
            self.rate(caller, time) * call.share
            for caller in self.scenario.services
            for call in caller.calls
            if call.callee == service.name
        )
        return service.outside_rate * self.drift(service, time) + math.fsum(from_callers)

    def error_ratio(self, service: Service, time: float) -> float:
        """The share of requests that `request` would fail, which is too small to estimate by drawing some."""
        callees = math.prod(
            1 - call.share * self.error_ratio(self.services[call.callee], time)
            for call in service.calls
            if call.awaited
        )
        own = [
            (1 - value(service.failure, moment))
            * math.prod(1 - value(query.share, moment) * value(query.failure, moment) for query in service.queries)
            for moment in (pod.at(time) for pod in self.serving(service, time))
        ]
        return 1 - callees * math.fsum(own) / len(own)

    def request(self, service: Service, start: float, dice: Dice) -> Span:
        """Plays one request through a service and those that it calls."""
        pod = dice.pick(self.serving(service, start))
        moment = pod.at(start)
        own = value(service.own_ms, moment) / 1000 * self.busyness(service, start) * dice.jitter(0.3)
        now = start + own / 2
        children: list[Span] = []
        detached: list[Span] = []
        for query in service.queries:
            if dice.chance(value(query.share, moment)):
                seconds = value(query.ms, moment) / 1000 * dice.jitter(0.1)
                failed = dice.chance(value(query.failure, moment))
                children.append(Span("query", service, pod, query.text, now, seconds, failed))
                now += seconds
        for call in service.calls:
            if dice.chance(call.share):
                wire = 0.0006 * dice.jitter(0.3)
                reply = self.request(self.services[call.callee], now + wire, dice)
                seconds = reply.seconds + 2 * wire
                client = Span("client", service, pod, reply.operation, now, seconds, reply.failed, (reply,))
                if call.awaited:
                    children.append(client)
                    now += seconds
                else:
                    detached.append(client)
        failed = dice.chance(value(service.failure, moment)) or any(child.failed for child in children)
        seconds = now + own / 2 - start
        return Span("server", service, pod, service.operation, start, seconds, failed, tuple(children), tuple(detached))

    def _roll_out(self, service: Service) -> Iterator[Pod]:
        """Replicas are replaced one at a time, and an old one goes when its successor is ready."""
        successors = [*(release.time for release in service.releases[1:]), math.inf]
        for release, replaced in zip(service.releases, successors, strict=True):
            template_hash = self.dice("template", service.name, release.version).suffix(9)
            dice = self.dice("pods", service.name, release.time)
            first_node = dice.whole(0, len(NODES))
            for replica in range(service.replicas):
                turn = replica * (STARTUP_SECONDS + 2)
                created, gone = release.time + turn, replaced + turn + STARTUP_SECONDS
                kills = tuple(time for time in service.oom_kills[replica :: service.replicas] if created < time < gone)
                name = f"{service.name}-{template_hash}-{dice.suffix(5)}"
                node = NODES[(first_node + replica) % len(NODES)]
                yield Pod(name, template_hash, release, node, created, gone, kills)
