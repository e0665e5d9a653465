"""What IBM Quantum charges and allows, and the running total that a budget is held to."""

import threading
from collections.abc import Mapping
from typing import Any

SECONDS_PER_JOB = 2.0
SECONDS_PER_EXECUTION = 0.00035
MAX_EXECUTIONS = 10_000_000
"""Rows times shots in one job."""


def qpu_seconds(executions: int, jobs: int) -> float:
    """IBM's estimate of usage."""
    return SECONDS_PER_JOB * jobs + SECONDS_PER_EXECUTION * executions


def count_jobs(rows: int, shots: int, max_rows: int | None = None) -> int:
    """The fewest jobs that hold so many rows of so many shots."""
    per_job = min(MAX_EXECUTIONS // shots, max_rows or MAX_EXECUTIONS)
    return -(-rows // per_job)


class Ledger:
    """QPU seconds by job. Entering a job again replaces its price, so none counts twice."""

    def __init__(self) -> None:
        self._prices: dict[str, float] = {}
        self._lock = threading.Lock()

    @property
    def spent(self) -> float:
        """The total so far."""
        with self._lock:
            return sum(self._prices.values(), 0.0)

    def enter(self, prices: Mapping[str, float], limit: float = float("inf")) -> bool:
        """Enter all the prices, or none of them if the total would then pass ``limit``."""
        with self._lock:
            merged = {**self._prices, **prices}
            if sum(merged.values()) > limit:
                return False
            self._prices = merged
            return True

    def __getstate__(self) -> dict[str, Any]:
        return {"prices": self._prices}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._prices, self._lock = state["prices"], threading.Lock()
