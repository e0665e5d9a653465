"""The paper's mathematics on NumPy arrays. Nothing here imports Qiskit.

Functions are vectorised over leading axes: a pattern has shape (..., n), a Bloch vector
(..., n + 1) and a density matrix (..., D, D).
"""

from qbloch.exact.distances import (
    bures_distance,
    classical_discriminant,
    fidelity,
    normalized_trace_distance,
    quantum_discriminant,
    trace_distance,
)
from qbloch.exact.projection import bloch_angles, from_angles, to_plane, to_sphere
from qbloch.exact.states import (
    anticommuting_paulis,
    bloch_vector,
    density_matrix,
    density_pattern,
    gell_mann_form,
    gell_mann_matrices,
    is_state,
    quantum_centroid,
)

__all__ = [
    "anticommuting_paulis",
    "bloch_angles",
    "bloch_vector",
    "bures_distance",
    "classical_discriminant",
    "density_matrix",
    "density_pattern",
    "fidelity",
    "from_angles",
    "gell_mann_form",
    "gell_mann_matrices",
    "is_state",
    "normalized_trace_distance",
    "quantum_centroid",
    "quantum_discriminant",
    "to_plane",
    "to_sphere",
    "trace_distance",
]
