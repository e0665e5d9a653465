"""Slow, plainly correct twins of the library's kernels. They use nothing from qbloch."""

from functools import reduce

import numpy as np
from qiskit.quantum_info import Pauli


def bloch(x):
    square = sum(v * v for v in x)
    return np.array([*(2 * v for v in x), square - 1]) / (square + 1)


def state(r):
    """(I + r·Γ) / D, on other anticommuting strings than the library's."""
    qubits = len(r) // 2
    names = ["X" * q + p + "I" * (qubits - q - 1) for q in range(qubits) for p in "YZ"]
    strings = [Pauli(name).to_matrix() for name in [*names, "X" * qubits]]
    return (np.eye(2**qubits) + sum(v * s for v, s in zip(r, strings, strict=False))) / 2**qubits


def copies(rho, count):
    return reduce(np.kron, [rho] * count)


def trace_distance(rho, sigma):
    return np.abs(np.linalg.eigvalsh(rho - sigma)).sum() / 2


def distance_table(X, y, queries, distance, count=1, weights=None):
    """Distances from explicit density matrices, shape (queries, classes)."""
    weights = np.ones(len(X)) if weights is None else weights
    states = np.array([copies(state(bloch(x)), count) for x in X])
    means = [np.average(states[y == k], axis=0, weights=weights[y == k]) for k in np.unique(y)]
    return np.array([[distance(copies(state(bloch(q)), count), m) for m in means] for q in queries])
