"""What all runners share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from qbloch.execution import cost
from qbloch.execution.chip import Chip
from qbloch.execution.lanes import Lane, describe_lanes
from qbloch.execution.request import Reply, Request

HARDWARE = "hardware"
SAMPLED = "sampled simulation"
DRAWN = "draws from Aer's probabilities"
UNKNOWN = "sampled by the given backend"


@dataclass(frozen=True)
class Site:
    """A backend, and the lanes that one template has on it."""

    name: str
    source: str
    """Where counts come from: one of the four constants above."""
    chip: Chip
    lanes: list[Lane]
    noiseless: bool = False
    seed: int | None = None
    """The backend's own seed, which stands in for ``random_state``."""
    max_rows: int | None = None

    @property
    def size(self) -> int:
        """The qubits of a circuit: all of a device's, and as few as will do of a simulator's."""
        if self.chip.calibrated or self.source == HARDWARE:
            return self.chip.size
        return max(max(lane.qubits) for lane in self.lanes) + 1


@dataclass(frozen=True)
class Runner:
    """Runs requests on a site."""

    site: Site

    @property
    def needs_blocks(self) -> bool:
        """Whether shots have to come in equal blocks."""
        return True

    def price(self, rows: int, block: int) -> tuple[int, int]:
        """Executions and jobs for so many rows of one block each."""
        return rows * block, cost.count_jobs(rows, block, self.site.max_rows)

    def provenance(self) -> dict[str, Any]:
        """Where and what runs, as plain values."""
        site = self.site
        templates = list(dict.fromkeys(lane.compiled.qasm for lane in site.lanes))
        lanes = describe_lanes(site.chip, site.lanes)
        for entry, lane in zip(lanes, site.lanes, strict=True):
            entry["template"] = templates.index(lane.compiled.qasm)
        return {
            "backend": site.name,
            "source": site.source,
            "noiseless": site.noiseless,
            "lanes": lanes,
            "templates": templates,
        }


@dataclass(frozen=True)
class LocalRunner(Runner, ABC):
    """A runner that answers before it returns."""

    @abstractmethod
    def run(
        self, requests: Iterable[Request], n_jobs: int | None
    ) -> tuple[list[Reply], list[str] | None]:
        """A reply to each request, and the ids of the jobs, or None where jobs are rehearsed."""
