"""The fast route: counts drawn from Aer's outcome probabilities, equal in law to sampling."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from qbloch._typing import Floats
from qbloch.exact.projection import dot
from qbloch.execution.request import ROTATIONS, Reply, Request
from qbloch.execution.response import features
from qbloch.execution.runner import LocalRunner


@dataclass(frozen=True)
class AerRunner(LocalRunner):
    """Simulates each lane by itself, with its own noise and no crosstalk."""

    responses: Floats

    @property
    def needs_blocks(self) -> bool:
        """A fake device gets the plan that the real one would."""
        return self.site.chip.calibrated

    def price(self, rows: int, block: int) -> tuple[int, int]:
        return super().price(rows, block) if self.needs_blocks else (rows * block, 1)

    def run(self, requests: Iterable[Request], n_jobs: int | None) -> tuple[list[Reply], None]:
        tasks = (delayed(draw)(request, self.responses) for request in requests)
        return Parallel(n_jobs, prefer="threads")(tasks), None


def chances(request: Request, responses: Floats, rotation: Floats | None = None) -> Floats:
    """Each cell's probability of reading all ones, with both its states turned by ``rotation``."""
    first, second = (
        states.average(features(states.vectors if rotation is None else states.vectors @ rotation))
        for states in (request.first, request.second)
    )
    effects = (second @ responses.swapaxes(1, 2)).reshape(-1, 9)
    pairs = request.cells.lane * len(second) + request.b
    exact = dot(first.take(request.a, axis=0), effects.take(pairs, axis=0))
    # Noise in the last digits, at 0 or ½ above all, would change what a seed draws.
    return np.clip(exact.round(13), 0.0, 1.0)


def draw(request: Request, responses: Floats) -> Reply:
    """Binomial counts for every cell."""
    rng, shots = request.rng(), request.cells.shots
    if not request.twirl:
        return Reply.of(request.cells, shots, rng.binomial(shots, chances(request, responses)))
    each, leftover = np.divmod(shots, len(ROTATIONS))
    turned = np.array([chances(request, responses, rotation) for rotation in ROTATIONS])
    ones = rng.binomial(each, turned).sum(axis=0) + rng.binomial(leftover, turned.mean(axis=0))
    return Reply.of(request.cells, shots, ones)
