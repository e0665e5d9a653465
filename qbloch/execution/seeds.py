"""Giving each job of a local sampler its own seed.

A sampler with a fixed seed repeats its draws in every job, and some do so in every row. Estimates
would then share their noise, and intervals would lie.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler
from qiskit_aer.primitives import SamplerV2 as AerSampler

_in_use = threading.RLock()


def is_runtime_sampler(sampler: object) -> bool:
    """Whether this is one of qiskit-ibm-runtime's samplers, without importing that package."""
    return (
        "qiskit_ibm_runtime" in sys.modules
        and isinstance(sampler, BaseSamplerV2)
        and any(kind.__module__.startswith("qiskit_ibm_runtime.") for kind in type(sampler).mro())
    )


def own_seed(sampler: Any) -> int | None:
    """The whole-number seed that the user gave the sampler, if any."""
    seeds = [getattr(holder, name) for holder, name in _seed_places(sampler)]
    if isinstance(sampler, AerSampler):
        seeds += [sampler.options.run_options.get("seed_simulator")]
        seeds += [sampler._backend.options.seed_simulator]
    return next((int(seed) for seed in seeds if isinstance(seed, Integral)), None)


@contextmanager
def seeded(sampler: Any, seed: int) -> Iterator[None]:
    """Lend the sampler another seed, and put its own back afterwards."""
    with _in_use:
        places = [(holder, name, getattr(holder, name)) for holder, name in _seed_places(sampler)]
        try:
            for holder, name, _ in places:
                # This one restarts from a number in every row, but not from a generator.
                per_row = isinstance(holder, StatevectorSampler)
                setattr(holder, name, np.random.default_rng(seed) if per_row else seed)
            yield
        finally:
            for holder, name, before in places:
                setattr(holder, name, before)


def _seed_places(sampler: Any) -> list[tuple[Any, str]]:
    if isinstance(sampler, StatevectorSampler | AerSampler):
        return [(sampler, "_seed")]
    if isinstance(sampler, BackendSamplerV2):
        simulated = hasattr(sampler.backend.options, "seed_simulator")
        return [(sampler.options, "seed_simulator")] if simulated else []
    if is_runtime_sampler(sampler):
        return [(sampler.options.simulator, "seed_simulator")]
    # Someone's own sampler: its seed, and those of the samplers that it wraps.
    places: list[tuple[Any, str]] = []
    for name, value in getattr(sampler, "__dict__", {}).items():
        if isinstance(value, BaseSamplerV2):
            places += _seed_places(value)
        elif name in ("seed", "_seed") and isinstance(value, Integral):
            places.append((sampler, name))
    return places
