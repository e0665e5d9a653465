"""From option values to backends and estimators."""

from collections.abc import Mapping
from difflib import get_close_matches
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import qbloch

if TYPE_CHECKING:
    from qbloch import BlochClassifier, QiskitBlochClassifier


def open_backend(name: str) -> Any:
    """The backend of that name. An IBM device comes from the account that the user has saved."""
    name = name.strip().lower()
    if name == "aer":
        return None
    if not name.startswith(("fake_", "ibm_")) and name != "least_busy":
        raise ValueError(
            f"Unknown backend {name!r}. Use aer, a fake device such as fake_fez, an IBM device "
            "such as ibm_fez, or least_busy; classify also takes exact."
        )
    if find_spec("qiskit_ibm_runtime") is None:
        raise ValueError(
            f"{name} needs IBM's client: run pip install \".[ibm]\" in qbloch's folder."
        )
    return _fake(name) if name.startswith("fake_") else _device(name)


def exact_classifier(options: Mapping[str, Any]) -> "BlochClassifier":
    """The exact classifier for a command's options."""
    classifier: BlochClassifier = _configure(qbloch.BlochClassifier(), options)
    return classifier


def measured_classifier(options: Mapping[str, Any], backend: Any) -> "QiskitBlochClassifier":
    """The classifier on circuits for a command's options."""
    settings = {**options, "backend": backend, "random_state": options["seed"]}
    classifier: QiskitBlochClassifier = _configure(qbloch.QiskitBlochClassifier(), settings)
    return classifier


def _configure(classifier: "BlochClassifier", options: Mapping[str, Any]) -> Any:
    given = {n: options[n] for n in classifier.get_params() if options.get(n) is not None}
    for name in ("copies", "lanes"):
        if given.get(name, "").isdecimal():
            given[name] = int(given[name])
    return classifier.set_params(**given)


def _fake(name: str) -> Any:
    from qiskit_ibm_runtime import fake_provider

    kinds = {getattr(kind, "backend_name", None): kind for kind in vars(fake_provider).values()}
    if name not in kinds:
        close = get_close_matches(name, filter(None, kinds), cutoff=0)
        raise ValueError(f"There is no fake device {name!r}. The nearest: {', '.join(close)}.")
    return kinds[name]()


def _device(name: str) -> Any:
    from qiskit_ibm_runtime import QiskitRuntimeService
    from qiskit_ibm_runtime.accounts import AccountNotFoundError

    try:
        service = QiskitRuntimeService()
    except AccountNotFoundError:
        raise ValueError(
            f"{name} needs an IBM Quantum account, and none is saved. Save one with "
            "QiskitRuntimeService.save_account in Python."
        ) from None
    return service.least_busy() if name == "least_busy" else service.backend(name)
