"""Choosing the qubits, pairs or triples on which tests run side by side."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import rustworkx as rx
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter
from qiskit.transpiler import Target

from qbloch.execution.chip import Chip, Compiled, Qubits, Step
from qbloch.execution.request import PARAMETERS, REGISTER, Template

TOLERANCE = 0.05
"""How much more error than the best lane a good one has; twice this for pairs and triples."""

_NEIGHBOURS = 4


@dataclass(frozen=True)
class Lane:
    """The qubits of one test, and the template transpiled for them."""

    qubits: Qubits
    compiled: Compiled
    error: float
    """The sum of the errors of its gates and measurements."""

    @property
    def steps(self) -> list[Step]:
        """Its instructions, on the backend's qubits."""
        return [(name, tuple(self.qubits[i] for i in on)) for name, on in self.compiled.steps]


def lane_on(chip: Chip, template: Template, qubits: Qubits) -> Lane | None:
    """The lane on these qubits, or None if they cannot run the template."""
    compiled = chip.compile(template, qubits)
    if compiled is None:
        return None
    error = sum(
        times * (chip.error(name, tuple(qubits[i] for i in on)) or 0.0)
        for (name, on), times in Counter(compiled.steps).items()
    )
    return Lane(qubits, compiled, error)


def choose_lanes(chip: Chip, template: Template, most: int | None) -> list[Lane]:
    """Disjoint lanes, best first: all the good ones, or up to ``most`` of any quality.

    Without calibration data there is nothing to choose by, and the default is one lane.
    """
    found = filter(None, (lane_on(chip, template, q) for q in _groups(chip, template.qubits)))
    if not chip.calibrated and most in (None, 1):
        first = next(found, None)
        return [first] if first else []
    lanes = sorted(found, key=lambda lane: lane.error)
    if most is None and lanes:
        worst = lanes[0].error + TOLERANCE * min(template.qubits, 2)
        lanes = [lane for lane in lanes if lane.error <= worst]
    chosen = _greedy(lanes)
    if template.qubits == 2 and (most is None or len(chosen) < most):
        chosen = _matching(lanes)
    return chosen[:most]


def side_by_side(lanes: Sequence[Lane], size: int) -> QuantumCircuit:
    """One circuit on the backend's qubits that runs all lanes. Its parameters sort lane by lane."""
    bits = lanes[0].compiled.circuit.num_clbits
    registers = QuantumRegister(size, "q"), ClassicalRegister(bits * len(lanes), REGISTER)
    circuit = QuantumCircuit(*registers, name=lanes[0].compiled.circuit.name)
    for i, lane in enumerate(lanes):
        own = [Parameter(f"lane{i:04}_{j}_{p.name}") for j, p in enumerate(PARAMETERS)]
        part = lane.compiled.circuit.assign_parameters(dict(zip(PARAMETERS, own, strict=True)))
        circuit.compose(part, lane.qubits, range(bits * i, bits * (i + 1)), inplace=True)
    return circuit


def check_fits(circuit: QuantumCircuit, target: Target) -> None:
    """Refuse a circuit with an instruction that the target lacks."""
    for name, qubits in set(Compiled(circuit).steps):
        if not target.instruction_supported(name, qubits):
            raise ValueError(f"The backend has no {name} on qubits {qubits}. Nothing was sent.")


def describe_lanes(chip: Chip, lanes: Sequence[Lane]) -> list[dict[str, Any]]:
    """Each lane's qubits and what the backend reports about them, as plain values."""
    described: list[dict[str, Any]] = [{"qubits": list(lane.qubits)} for lane in lanes]
    for entry, lane in zip(described, lanes, strict=True) if chip.calibrated else ():
        entry["error"] = lane.error
        entry["readout_errors"] = [chip.error("measure", (q,)) for q in lane.qubits]
        for time in ("t1", "t2") if chip.relaxation else ():
            entry[time] = [getattr(chip.relaxation[q], time, None) for q in lane.qubits]
    return described


def _groups(chip: Chip, width: int) -> Iterator[Qubits]:
    """Connected groups of qubits; a triple is a line."""
    if width == 1 or chip.couplers is None:
        yield from (tuple(range(q, q + width)) for q in range(chip.size - width + 1))
    elif width == 2:
        yield from sorted(chip.couplers)
    else:
        neighbours = defaultdict(list)
        for a, b in sorted(chip.couplers, key=chip.couplers.__getitem__):
            neighbours[a].append(b)
            neighbours[b].append(a)
        for middle, others in sorted(neighbours.items()):
            yield from ((a, middle, b) for a, b in permutations(others[:_NEIGHBOURS], 2))


def _greedy(lanes: Sequence[Lane]) -> list[Lane]:
    chosen: list[Lane] = []
    taken: set[int] = set()
    for lane in lanes:
        if taken.isdisjoint(lane.qubits):
            chosen.append(lane)
            taken.update(lane.qubits)
    return chosen


def _matching(lanes: Sequence[Lane]) -> list[Lane]:
    """As many disjoint pairs as there can be, with the least total error."""
    graph: rx.PyGraph[Any, Lane] = rx.PyGraph()
    graph.extend_from_weighted_edge_list([(ln.qubits[0], ln.qubits[1], ln) for ln in lanes])
    pairs = rx.max_weight_matching(
        graph, max_cardinality=True, weight_fn=lambda lane: round(1e6 * (100 - lane.error))
    )
    return sorted((graph.get_edge_data(*p) for p in pairs), key=lambda ln: (ln.error, ln.qubits))
