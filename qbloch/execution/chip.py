"""The gates of a backend, and templates transpiled to a few of its qubits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import permutations
from typing import Any, TypeAlias

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import Target, TranspilerError

from qbloch.execution.request import Template

Qubits: TypeAlias = tuple[int, ...]
Step: TypeAlias = tuple[str, Qubits]

standard_gates = cache(get_standard_gate_name_mapping)


@dataclass(frozen=True)
class Compiled:
    """A template in a backend's gates, on qubits numbered from 0."""

    circuit: QuantumCircuit

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The name and the qubits of each instruction."""
        index = {qubit: i for i, qubit in enumerate(self.circuit.qubits)}
        return tuple((i.name, tuple(index[q] for q in i.qubits)) for i in self.circuit.data)

    @cached_property
    def qasm(self) -> str:
        """The circuit as OpenQASM 3."""
        from qiskit import qasm3

        return str(qasm3.dumps(self.circuit))


@dataclass(frozen=True)
class Chip:
    """Working gates, with their errors where these are known."""

    size: int
    gates: Mapping[str, Mapping[Qubits, float] | None]
    """Where each gate exists; None is everywhere."""
    operations: Mapping[str, Any] = field(default_factory=standard_gates)
    relaxation: Any = None
    """The target's qubit properties."""

    @classmethod
    def everywhere(cls, names: Iterable[str]) -> "Chip":
        """A simulator that has these gates on all qubits."""
        return cls(3, dict.fromkeys([*names, "measure"]))

    @classmethod
    def from_target(cls, target: Target) -> "Chip":
        """The target's gates, without those that its calibration marks as broken."""
        operations = {name: target.operation_from_name(name) for name in target.operation_names}
        # Fractional gates take only some angles, and cannot be twirled.
        unused = {"rx", "rzz"} if "sx" in operations else set()
        gates: dict[str, dict[Qubits, float] | None] = {}
        for name, operation in operations.items():
            if name == "measure" or (isinstance(operation, Gate) and name not in unused):
                errors = {q: getattr(p, "error", None) or 0.0 for q, p in target[name].items()}
                gates[name] = None if None in errors else {q: e for q, e in errors.items() if e < 1}
        return cls(target.num_qubits or 3, gates, operations, target.qubit_properties)

    @cached_property
    def calibrated(self) -> bool:
        """Whether errors are known, as they are for a device and for its fake."""
        return any(any(places.values()) for places in self.gates.values() if places)

    @cached_property
    def couplers(self) -> dict[Qubits, float] | None:
        """The least two-qubit error of each coupled pair; None if all pairs are alike."""
        pairs: dict[Qubits, float] = {}
        for name, places in self.gates.items():
            if self.operations[name].num_qubits == 2:
                if places is None:
                    return None
                for qubits, error in places.items():
                    pair = tuple(sorted(qubits))
                    pairs[pair] = min(error, pairs.get(pair, 1.0))
        return pairs

    def error(self, name: str, qubits: Qubits) -> float | None:
        """The error of a gate there, 0 if it is unknown, or None if there is no such gate."""
        places = self.gates.get(name, {})
        return 0.0 if places is None else places.get(qubits)

    def compile(self, template: Template, qubits: Qubits) -> Compiled | None:
        """The template for these qubits, or None if their gates cannot express it.

        Groups of qubits with the same gates share one transpilation. CZ is symmetric, so it is
        used in one direction only.
        """
        steps = frozenset(
            (name, local)
            for name in self.gates
            for local in permutations(range(len(qubits)), self.operations[name].num_qubits)
            if self.error(name, tuple(qubits[i] for i in local)) is not None
        )
        steps -= {("cz", on[::-1]) for name, on in steps if name == "cz" and on[0] < on[1]}
        # A simulator's noise is tied to named gates, which must not be optimised away.
        key = (template, steps, 2 if self.calibrated else 0)
        if key not in _compiled:
            _compiled[key] = self._transpile(*key)
        return _compiled[key]

    def _transpile(self, template: Template, steps: frozenset[Step], level: int) -> Compiled | None:
        if steps.issuperset(Compiled(template.circuit).steps):
            return Compiled(template.circuit)
        target = Target(num_qubits=template.qubits)
        for name in sorted({name for name, _ in steps}):
            places = dict.fromkeys(sorted(local for gate, local in steps if gate == name))
            target.add_instruction(self.operations[name], places, name=name)
        try:
            routed = transpile(
                template.circuit, target=target, optimization_level=level, seed_transpiler=0
            )
        except TranspilerError:
            return None
        circuit = template.circuit.copy_empty_like().compose(routed)  # drops the layout
        circuit.global_phase = 0
        compiled = Compiled(circuit)
        return compiled if steps.issuperset(compiled.steps) else None


_compiled: dict[tuple[Template, frozenset[Step], int], Compiled | None] = {}
