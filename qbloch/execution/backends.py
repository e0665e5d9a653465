"""From whatever the user gave as ``backend`` to a runner."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler
from qiskit.providers import BackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_aer.primitives import SamplerV2 as AerSampler

from qbloch.errors import DetachedBackendError
from qbloch.execution import runner
from qbloch.execution.aer import AerRunner
from qbloch.execution.chip import Chip
from qbloch.execution.lanes import choose_lanes
from qbloch.execution.noise import ModelNoise, Noise, SnapshotNoise
from qbloch.execution.request import Template
from qbloch.execution.response import responses
from qbloch.execution.runner import Runner, Site
from qbloch.execution.sampler import SamplerRunner
from qbloch.execution.seeds import is_runtime_sampler, own_seed

_FAKE = "qiskit_ibm_runtime.fake_provider.fake_backend", "FakeBackendV2"
_GENERIC = "qiskit.providers.fake_provider", "GenericBackendV2"
_BASIC = "qiskit.providers.basic_provider", "BasicSimulator"
_AER = "qiskit_aer", "AerSimulator"
_IBM = "qiskit_ibm_runtime", "IBMBackend"
_SESSION = "qiskit_ibm_runtime", "Session"

_PLAIN_GATES = ("ry", "rz", "h", "cx", "cswap")
_EXACT_METHODS = (None, "automatic", "statevector", "density_matrix")


@dataclass(frozen=True)
class Detached:
    """What pickling leaves in place of a backend that may hold credentials."""

    name: str


def check_backend(backend: object) -> None:
    """Refuse what cannot run circuits."""
    usable = BackendV2 | BaseSamplerV2 | Detached | None
    if not (isinstance(backend, usable) or _is(backend, _SESSION)):
        got = "a string" if isinstance(backend, str) else type(backend).__name__
        if isinstance(backend, type):
            got = f"the class {backend.__name__}, not an instance of it"
        raise ValueError(
            "backend must be None, a Qiskit BackendV2 such as AerSimulator(), a V2 sampler, or a "
            f"Runtime batch or session; got {got}."
        )


def for_pickle(backend: Any) -> Any:
    """The backend itself if it is known to be local, and else only its name."""
    device = device_of(backend)
    known = isinstance(backend, StatevectorSampler | AerSampler | BackendSamplerV2 | BackendV2)
    known = known or is_runtime_sampler(backend)
    if isinstance(backend, Detached | None) or (known and _is_simulator(backend, device)):
        return backend
    return Detached(_name(backend, device))


def device_of(backend: Any) -> Any:
    """The BackendV2 behind a sampler or a session, or None if it names none."""
    if isinstance(backend, BackendV2):
        return backend
    for name in ("_backend", "backend"):
        if isinstance(device := getattr(backend, name, None), BackendV2):
            return device
    # Someone's own sampler around IBM's must not pass for a free one.
    wrapped = (v for v in getattr(backend, "__dict__", {}).values() if is_runtime_sampler(v))
    return next((device_of(sampler) for sampler in wrapped if is_remote(sampler)), None)


def is_remote(backend: Any) -> bool:
    """Whether circuits go to IBM Quantum."""
    return _is(device_of(backend), _IBM)


def connect(backend: Any, template: Template, lanes: int | None) -> Runner:
    """A runner for the template, on at most ``lanes`` lanes; None leaves their number open."""
    check_backend(backend)
    if isinstance(backend, Detached):
        raise DetachedBackendError(
            f"This estimator was pickled without its backend, {backend.name}, so that no "
            "credentials are written out. Attach it again with set_params(backend=...). Worker "
            "processes cannot use such a backend: leave n_jobs unset in searches."
        )
    backend = _default() if backend is None else backend
    if _is(backend, _SESSION) or _is(backend, _IBM):
        from qiskit_ibm_runtime import Sampler

        backend = Sampler(mode=backend)
    device = device_of(backend)
    if is_remote(backend):
        from qbloch.execution.ibm import IBMRunner

        return IBMRunner.connect(backend, _site(backend, template, lanes, runner.HARDWARE))
    if backend is device and (noise := _reproducible_noise(device)) is not None:
        site = _site(backend, template, lanes, runner.DRAWN)
        if (matrices := responses(site.lanes, noise)) is not None:
            return AerRunner(site, matrices)
    source = runner.SAMPLED if _is_simulator(backend, device) else runner.UNKNOWN
    site = _site(backend, template, 1, source)
    if backend is not device:
        seed = own_seed(backend)
        return SamplerRunner(site if seed is None else replace(site, seed=seed), backend)
    if _runs_as(device, _AER):
        return SamplerRunner(site, AerSampler.from_backend(device))
    return SamplerRunner(site, BackendSamplerV2(backend=device))


@cache
def _default() -> AerSimulator:
    return AerSimulator()


def _is(thing: object, kind: tuple[str, str]) -> bool:
    """``isinstance``, without importing a package that the user has not."""
    module = sys.modules.get(kind[0])
    return module is not None and isinstance(thing, getattr(module, kind[1]))


def _runs_as(device: Any, kind: tuple[str, str]) -> bool:
    """Whether the device is of that class, and nothing has replaced its ``run``."""
    if not _is(device, kind):
        return False
    return getattr(device.run, "__func__", None) is getattr(sys.modules[kind[0]], kind[1]).run


def _is_simulator(backend: Any, device: Any) -> bool:
    kinds = (_AER, _FAKE, _GENERIC, _BASIC)
    return isinstance(backend, StatevectorSampler) or any(_is(device, kind) for kind in kinds)


def _name(backend: Any, device: Any) -> str:
    return type(backend).__name__ if device is None else str(device.name)


def _noise_model(backend: Any, device: Any) -> NoiseModel | None:
    options = getattr(backend, "options", None)
    per_run = getattr(options, "run_options", None) or {}
    if isinstance(per_run, dict) and "noise_model" in per_run:
        return per_run["noise_model"]
    return getattr(getattr(device, "options", None), "noise_model", None)


def _reproducible_noise(device: Any) -> Noise | None:
    """The device's noise, if the fast route can apply all of it."""
    if not any(_runs_as(device, kind) for kind in (_AER, _FAKE, _GENERIC)):
        return None
    if device.options.method not in _EXACT_METHODS:
        return None
    if device.options.noise_model is None:
        if _is(device, _FAKE) and device.sim is None and device.props_filename:
            return SnapshotNoise(device.properties())
        if _is(device, _GENERIC):
            device.run(QuantumCircuit(1), shots=1).result()  # builds its noise model
    noise = ModelNoise(device.options.noise_model or NoiseModel())
    return noise if noise.is_local else None


def _chips(device: Any, model: NoiseModel | None) -> Iterable[Chip]:
    if device is None:
        return [Chip.everywhere(_PLAIN_GATES)]
    if not _is(device, _AER) or device._target is not None:
        return [Chip.from_target(device.target)]
    configuration = device.configuration()
    offered, couplers = configuration.basis_gates, configuration.coupling_map
    if model is None or model.is_ideal():
        plain = set(offered).issuperset(_PLAIN_GATES) and not couplers
        return [Chip.everywhere(_PLAIN_GATES) if plain else Chip.from_target(device.target)]
    return ModelNoise(model).chips(offered, couplers)


def _site(backend: Any, template: Template, most: int | None, source: str) -> Site:
    device = device_of(backend)
    model = _noise_model(backend, device)
    for chip in _chips(device, model):
        if lanes := choose_lanes(chip, template, most):
            break
    else:
        raise ValueError(
            f"{_name(backend, device)} cannot run the {template.name} circuit, which needs "
            f"{template.qubits} connected working qubit(s) and rotations by any angle."
        )
    ideal = isinstance(backend, StatevectorSampler) or _is(device, _AER) or _is(device, _BASIC)
    noiseless = ideal and (model is None or model.is_ideal())
    seed = getattr(getattr(device, "options", None), "seed_simulator", None)
    max_rows = None if device is None else device.max_circuits
    return Site(_name(backend, device), source, chip, lanes, noiseless, seed, max_rows)
