"""Samples a wide circuit for many rows of parameters, one connected group of qubits at a time.

It shares no code with qbloch, so it checks the packing of lanes and the order of bits.
"""

import numpy as np
import rustworkx as rx
from qiskit.circuit import ParameterExpression


def sample(circuit, values, shots, rng, flip=(0.02, 0.05)):
    """Bits of shape (rows, shots, clbits). Readout turns 0 and 1 with the chances ``flip``."""
    steps = [
        (i.operation, [circuit.find_bit(q).index for q in i.qubits], i.clbits)
        for i in circuit.data
        if i.name != "barrier"
    ]
    graph = rx.PyGraph()
    graph.add_nodes_from(range(circuit.num_qubits))
    graph.add_edges_from_no_data([tuple(on) for _, on, _ in steps if len(on) == 2])
    columns = dict(zip(circuit.parameters, values.T, strict=True))
    bits = np.zeros((len(values), shots, circuit.num_clbits), dtype=bool)
    for group in map(sorted, rx.connected_components(graph)):
        own = [(op, [group.index(q) for q in on], c) for op, on, c in steps if on[0] in group]
        if own:
            chances = _chances(own, len(group), columns, len(values))
            draws = rng.random((len(values), shots, 1))
            outcomes = (draws > chances.cumsum(axis=1)[:, None, :-1]).sum(axis=-1)
            for _, on, clbits in (step for step in own if step[0].name == "measure"):
                bit = outcomes >> (len(group) - 1 - on[0]) & 1
                turned = rng.random(bit.shape) < np.take(flip, bit)
                bits[..., circuit.find_bit(clbits[0]).index] = bit ^ turned
    return bits


def _chances(steps, width, columns, rows):
    state = np.zeros((rows, *[2] * width), dtype=complex)
    state.reshape(rows, -1)[:, 0] = 1
    for operation, on, _ in steps:
        if operation.name == "measure":
            continue
        axes, last = [1 + q for q in on[::-1]], range(-len(on), 0)
        moved = np.moveaxis(state, axes, last)
        flat = moved.reshape(rows, -1, 2 ** len(on))
        if operation.name == "rz":
            angle = _evaluate(operation.params[0], columns) + np.zeros(rows)
            flat = flat * np.exp(0.5j * angle[:, None, None] * np.array([-1, 1]))
        else:
            flat = flat @ operation.to_matrix().T
        state = np.moveaxis(flat.reshape(moved.shape), last, axes)
    return np.abs(state.reshape(rows, -1)) ** 2


def _evaluate(angle, columns):
    """Transpiled angles are affine in the parameters."""
    if not isinstance(angle, ParameterExpression):
        return angle
    base = float(angle.bind(dict.fromkeys(angle.parameters, 0.0)))
    return base + sum(float(angle.gradient(p)) * columns[p] for p in angle.parameters)
