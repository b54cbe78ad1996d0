"""Seeded randomness. Python promises a stable sequence only for `random()`, so everything derives from it."""

import math
import random
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """One stream per label, so that a change to one part of a scenario leaves the others as they were."""

    def __init__(self, *label: object) -> None:
        self._next = random.Random("/".join(map(str, label))).random

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self._next()

    def whole(self, low: int, high: int) -> int:
        """From `low` up to, but not including, `high`."""
        return low + int((high - low) * self._next())

    def chance(self, probability: float) -> bool:
        return self._next() < probability

    def pick(self, items: Sequence[T]) -> T:
        return items[self.whole(0, len(items))]

    def jitter(self, spread: float) -> float:
        """A log-normal factor whose mean is 1."""
        normal = math.sqrt(-2 * math.log(1 - self._next())) * math.cos(math.tau * self._next())
        return math.exp(spread * normal - spread * spread / 2)

    def hex(self, length: int) -> str:
        return "".join(self.pick("0123456789abcdef") for _ in range(length))

    def suffix(self, length: int) -> str:
        """As Kubernetes appends to a generated name."""
        return "".join(self.pick("bcdfghjklmnpqrstvwxz2456789") for _ in range(length))

    def uid(self) -> str:
        return f"{self.hex(8)}-{self.hex(4)}-4{self.hex(3)}-a{self.hex(3)}-{self.hex(12)}"
