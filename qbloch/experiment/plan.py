"""What an experiment would cost."""

from dataclasses import dataclass, field

from qiskit import QuantumCircuit

from qbloch.execution import cost
from qbloch.execution.lanes import side_by_side
from qbloch.execution.runner import HARDWARE, Runner
from qbloch.experiment.sizes import Size
from qbloch.experiment.spec import Spec


@dataclass(frozen=True)
class Plan:
    """The most that a call would cost. An adaptive one usually stops far short of it."""

    backend: str
    circuits: list[QuantumCircuit] = field(repr=False)
    """The transpiled templates, with all lanes side by side, as a device receives them."""
    lanes: int
    rounds: int
    executions: int
    jobs: int
    qpu_seconds: float
    """By IBM's usage formula; for a simulator, what the same work would cost on a device."""
    first_round_seconds: float
    """What is spent however early the patterns are decided."""
    billed: bool
    """Whether this counts against ``max_qpu_seconds``."""

    @classmethod
    def of(cls, spec: Spec, runner: Runner) -> "Plan":
        """Price every round as if no pattern were decided."""
        sizes = [Size.of(spec, number, len(spec.X)) for number in range(len(spec.shots))]
        prices = [runner.price(size.rows, size.block) for size in sizes]
        executions, jobs = map(sum, zip(*prices, strict=True))
        site = runner.site
        return cls(
            site.name,
            [side_by_side(site.lanes, site.size)],
            spec.lanes,
            len(sizes),
            executions,
            jobs,
            cost.qpu_seconds(executions, jobs),
            cost.qpu_seconds(*prices[0]),
            site.source == HARDWARE,
        )

    def __str__(self) -> str:
        lines = [
            f"Plan for {self.backend}, at most:",
            f"  lanes        {self.lanes}",
            f"  rounds       {self.rounds}",
            f"  jobs         {self.jobs}",
            f"  executions   {self.executions:,}",
            f"  QPU seconds  {self.qpu_seconds:,.1f}",
        ]
        if self.rounds > 1:
            lines[-1] += f" (first round {self.first_round_seconds:,.1f})"
        if not self.billed:
            lines.append("  The seconds are what IBM would charge; this backend is not billed.")
        return "\n".join(lines)
