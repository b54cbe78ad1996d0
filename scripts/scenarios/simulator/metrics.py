"""metrics.csv. Latencies are percentiles of simulated requests, so they agree with the spans."""

import math
from collections.abc import Iterator, Sequence

from .dice import Dice
from .model import MINUTE, Service, value
from .world import Pod, Span, World

REQUESTS_PER_SAMPLE = 160


def intervals(samples: Sequence[int]) -> list[tuple[int, int]]:
    """The stretch that each sample covers."""
    return list(zip([2 * samples[0] - samples[1], *samples[:-1]], samples, strict=True))


def rows(world: World, samples: Sequence[int]) -> Iterator[Sequence[object]]:
    yield "time", "service", "instance", "metric", "value"
    for previous, end in intervals(samples):
        start = max(previous, end - MINUTE)
        served = _serve(world, start, end)
        for service in world.scenario.services:
            dice = world.dice("metrics", service.name, end)
            for metric, figure in _of_service(world, service, served[service.name], start, end, dice):
                yield world.stamp(end), service.name, "", metric, _written(figure)
            for pod in world.serving(service, end):
                usage = _of_pod(world, service, pod, end, dice)
                for metric in service.pod_metrics:
                    yield world.stamp(end), service.name, pod.name, metric, _written(usage[metric])


def _serve(world: World, start: int, end: int) -> dict[str, list[Span]]:
    """Each service's requests. A caller and its callee are measured on the same ones, so neither moves first."""
    dice = world.dice("requests", end)
    served: dict[str, list[Span]] = {name: [] for name in world.services}
    pending = [
        world.request(service, dice.between(start, end), dice)
        for service in world.scenario.services
        if service.outside_rate
        for _ in range(REQUESTS_PER_SAMPLE)
    ]
    while pending:
        span = pending.pop()
        pending += span.children + span.detached
        if span.kind == "server":
            served[span.service.name].append(span)
    return served


def _of_service(
    world: World, service: Service, requests: Sequence[Span], start: int, end: int, dice: Dice
) -> Iterator[tuple[str, float]]:
    yield "latency_p95", _p95([request.seconds for request in requests]) * dice.jitter(0.02)
    spans = [span for request in requests for span in request.children + request.detached]
    waits = [span.seconds for span in spans if span.kind == "client"]
    if waits:
        yield "client_latency_p95", _p95(waits) * dice.jitter(0.02)

    rate = world.rate(service, end) * dice.jitter(0.025)
    yield "request_rate", rate
    total = round(rate * (end - start))
    expected = math.fsum(world.error_ratio(service, time) for time in range(start, end)) / (end - start)
    yield "error_ratio", sum(dice.chance(expected) for _ in range(total)) / total


def _of_pod(world: World, service: Service, pod: Pod, time: int, dice: Dice) -> dict[str, float]:
    moment = pod.at(time)
    cold = math.exp(-(time - pod.ready) / MINUTE)
    demand = value(service.cpu_cores, moment) * world.busyness(service, time) * (1 + 0.4 * cold) * dice.jitter(0.06)
    cores = min(demand, service.cpu_limit * dice.between(0.97, 1))
    # Bursts meet the quota now and then, even when the average is well below it.
    throttled = max(1 - 0.85 * service.cpu_limit / demand, dice.between(0, 0.03) * demand / service.cpu_limit)
    build = world.dice("heap", pod.name).between(0.985, 1.015)
    mib = value(service.memory_mib, moment) * build * (1 - 0.04 * cold) * dice.jitter(0.008)
    mib = min(mib, service.memory_limit_mib * 0.998)
    return {
        "cpu_cores": cores,
        "cpu_ratio": cores / service.cpu_limit,
        "cpu_throttled_ratio": throttled,
        "memory_bytes": round(mib * 256) * 4096,
        "memory_ratio": mib / service.memory_limit_mib,
    }


def _p95(values: list[float]) -> float:
    return sorted(values)[len(values) * 95 // 100]


def _written(figure: float) -> str:
    return f"{figure:.0f}" if figure >= 100 else f"{figure:.3g}"
