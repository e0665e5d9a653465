"""Mitigation under the noise of two fake devices: Moons, 131,072 shots a pattern."""

import numpy as np
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2
from sklearn.datasets import make_moons

from benchmarks.common import METHODS, show
from qbloch import QiskitBlochClassifier, shot_study

X, y = make_moons(200, noise=0.15, random_state=3)
ALL = 156
"""More lanes than fit, so that the poor qubits get theirs too."""


def run():
    header = ("Device", "Method", "Raw", "Mitigated", "Noiseless", "Coverage")
    print("\nRoot-mean-square distance error over 20 runs")
    show(header, _rows())


def _rows():
    ideal = _study(None, "auto", 131_072)
    for device in (FakeManilaV2(), FakeFez()):
        for lanes, name in (("auto", "good qubits"), (ALL, "all qubits")):
            for row, best in zip(_study(device, lanes, 131_072), ideal, strict=True):
                errors = (f"{value:.4f}" for value in (row.raw_rmse, row.rmse, best.rmse))
                yield f"{device.name}, {name}", f"`{row.method}`", *errors, f"{row.coverage:.1%}"
        least = np.min([row.coverage for row in _study(device, ALL, 10**8)])
        yield f"{device.name}, all qubits", "The worst, at 10⁸ shots", "", "", "", f"{least:.1%}"


def _study(device, lanes, shots):
    model = QiskitBlochClassifier(device, lanes=lanes, random_state=0).fit(X, y)
    return list(shot_study(model, X, shots, 20, methods=METHODS).itertuples())
