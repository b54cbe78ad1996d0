"""spans.csv: the few requests that the tracer kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .dice import Dice
from .world import Span, World


@dataclass(frozen=True)
class Recorded:
    trace_id: str
    span_id: str
    parent_id: str
    span: Span


def record(world: World) -> list[Recorded]:
    """Entry points take turns, so each has traces on both sides of the onset."""
    entries = [service for service in world.scenario.services if service.outside_rate]
    reserved = world.scenario.renamable_number
    recorded: list[Recorded] = []
    for turn, time in enumerate(world.scenario.traces):
        dice = world.dice("trace", time)
        while True:
            root = world.request(entries[turn % len(entries)], time + dice.between(0, 5), dice)
            trace = list(_flatten(root, dice.hex(16), "", dice))
            if reserved is None or str(reserved) not in str([_row(world, span) for span in trace]):
                break
        recorded += trace
    return recorded


def rows(world: World, recorded: Sequence[Recorded]) -> Iterator[Sequence[object]]:
    yield "trace_id", "span_id", "parent_id", "service", "instance", "operation", "start", "duration_us", "error"
    for span in recorded:
        yield _row(world, span)


def _flatten(span: Span, trace_id: str, parent_id: str, dice: Dice) -> Iterator[Recorded]:
    span_id = dice.hex(8)
    yield Recorded(trace_id, span_id, parent_id, span)
    for child in span.children:
        yield from _flatten(child, trace_id, span_id, dice)


def _row(world: World, recorded: Recorded) -> Sequence[object]:
    span = recorded.span
    return (
        recorded.trace_id,
        recorded.span_id,
        recorded.parent_id,
        span.service.name,
        span.pod.name,
        span.operation,
        world.stamp(span.start, "microseconds"),
        round(span.seconds * 1e6),
        str(span.failed).lower(),
    )
