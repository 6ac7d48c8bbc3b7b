"""One side's result for one row, and the two sides compared."""

import statistics
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Figure:
    title: str
    unit: Literal["per second", "seconds", "bytes"]
    rounds: list[float]
    goal: float = 1
    p99_seconds: float | None = None

    @property
    def value(self) -> float:
        return statistics.median(self.rounds)

    @property
    def merit(self) -> float:
        """More is better."""
        return self.value if self.unit == "per second" else 1 / self.value


@dataclass(frozen=True)
class Comparison:
    rookery: Figure
    zookeeper: Figure
    tuning: str

    @property
    def ratio(self) -> float:
        return self.rookery.merit / self.zookeeper.merit
