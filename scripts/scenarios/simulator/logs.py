"""logs.jsonl: a thin sample of what the services write."""

from collections.abc import Iterator, Sequence

from .dice import Dice
from .model import MINUTE, Json, Log, Service, value
from .spans import Recorded
from .world import RESTART_SECONDS, Pod, World

CUSTOMERS = ("kim", "lee", "max", "noor", "ola", "pat", "ravi", "sam")
TICK_SECONDS = 5


def lines(world: World, first: int, last: int, recorded: Sequence[Recorded]) -> list[Json]:
    written = list(_of_failed_spans(world, recorded))
    for service in world.scenario.services:
        written += _of_starts(world, service, first, last)
        for log in service.logs:
            written += _recurring(world, service, log, first, last)
    return sorted(written, key=lambda line: str(line["time"]))


def _recurring(world: World, service: Service, log: Log, first: int, last: int) -> Iterator[Json]:
    """Gaps vary but stay bounded, so a long-standing message is never absent long enough to look new."""
    dice = world.dice("log", service.name, log.template, first)
    due = dice.between(0, 1)
    for tick in range(first, last, TICK_SECONDS):
        time = tick + dice.between(0, TICK_SECONDS)
        pod = dice.pick(world.serving(service, time))
        due -= value(log.per_minute, pod.at(time)) * TICK_SECONDS / MINUTE
        if due < 0 and not any(kill <= time < kill + RESTART_SECONDS + 1 for kill in pod.oom_kills):
            due += dice.between(0.5, 1.5)
            yield _line(world, service, pod, time, log.template, dice)


def _of_starts(world: World, service: Service, first: int, last: int) -> Iterator[Json]:
    for pod in world.pods[service.name]:
        for time in (pod.ready, *(kill + RESTART_SECONDS for kill in pod.oom_kills)):
            if first <= time < last:
                dice = world.dice("start", pod.name, time)
                yield _line(world, service, pod, time + dice.between(0, 0.5), service.startup_log, dice)


def _of_failed_spans(world: World, recorded: Sequence[Recorded]) -> Iterator[Json]:
    for entry in recorded:
        span = entry.span
        passed_on = any(child.failed and child.kind == "client" for child in span.children)
        if span.kind == "server" and span.failed and not passed_on and span.service.failure_log:
            dice = world.dice("failure", entry.span_id)
            line = _line(world, span.service, span.pod, span.start + span.seconds, span.service.failure_log, dice)
            yield line | {"trace_id": entry.trace_id, "span_id": entry.span_id}


def _line(world: World, service: Service, pod: Pod, time: float, template: str, dice: Dice) -> Json:
    message = template.format(
        id=dice.hex(8),
        n=dice.whole(2, 60),
        email=f"{dice.pick(CUSTOMERS)}{dice.whole(10, 99)}@example.com",
        version=pod.release.version,
        ms=round(world.request(service, time, dice).seconds * 1000),
    )
    line: Json = {
        "time": world.stamp(time, "milliseconds"),
        "service": service.name,
        "instance": pod.name,
        "message": message,
    }
    if any(time < kill for kill in pod.oom_kills):
        line["previous"] = True
    return line
