"""The methods paragraph of an estimate."""

from typing import Any

from qbloch.exact.centroids import NORMALIZED
from qbloch.execution.runner import DRAWN
from qbloch.experiment.spec import Spec

_METRICS = {
    "trace": "trace distance",
    "hilbert_schmidt": "Hilbert–Schmidt distance",
    "bures": "Bures distance",
    NORMALIZED: "normalised trace distance",
}


def paragraph(spec: Spec, provenance: dict[str, Any], rounds: int, total_shots: int) -> str:
    """What was measured, what was computed classically, and what departs from the paper."""
    settings, rule = provenance["settings"], spec.protocol.rule
    where = f"{provenance['backend']} ({provenance['source']}"
    if spec.lanes > 1:
        where += f"; {spec.lanes} lanes side by side"
        where += ", simulated without crosstalk" if provenance["source"] == DRAWN else ""
    sentences = [
        f"{len(spec.X):,} pattern(s) were prepared by RY/RZ rotations and classified among "
        f"{len(spec.classes)} classes by the {_METRICS[rule.metric]}, on {where}).",
        f"Measured: {_measured(spec, settings)}, with at most {settings['shots']:,} shots a "
        f"pattern and {total_shots:,} in all, in {rounds} round(s).",
        f"Computed classically: {', '.join(_classical(spec, settings))}.",
    ]
    if spec.mitigate:
        sentences.append(
            "Calibration circuits in the same jobs and on the same qubits removed offset and loss "
            "of contrast, and their uncertainty is part of the intervals. Each test's shots were "
            "shared among 12 common rotations of its two directions."
        )
    elif not provenance["noiseless"]:
        sentences.append("Device noise was not mitigated, and the intervals do not cover its bias.")
    looks = f", corrected for {len(spec.shots)} looks" if len(spec.shots) > 1 else ""
    sentences.append(
        f"Intervals and decisions are at {100 * spec.confidence:g}% confidence{looks}."
    )
    if provenance.get("stopped"):
        sentences.append(f"The run stopped at {provenance['stopped']}, before its last round.")
    departures = "; ".join(_departures(spec, provenance)) or "none in the decision rule"
    sentences.append(f"Departures from Sergioli et al. (arXiv:1603.00173): {departures}.")
    return " ".join(sentences)


def _measured(spec: Spec, settings: dict[str, Any]) -> str:
    method, protocol = settings["method"], spec.protocol
    if settings["copies"] > 1:
        return "X, Y and Z of one copy of each pattern (tomography)"
    if method == "directed":
        purpose = "the distances" if protocol.measures_distances else "its label"
        return f"each pattern alone, along the axes that decide {purpose} (directed method)"
    members = "its training patterns" if protocol.draws_members else "its two eigenstates"
    ensemble = f"each class's ensemble, a classical mixture of {members}"
    if settings["centroid"] == "classical":
        ensemble = "the pure state of each class's mean"
    if method == "tomography":
        return f"X, Y and Z (tomography) of each pattern and of {ensemble}"
    purity = ", and that ensemble's purity" if protocol.class_tests else ""
    test = "swap test" if method == "swap_test" else "Bell test"
    return f"by {test}, the overlap of each pattern with {ensemble}{purity}"


def _classical(spec: Spec, settings: dict[str, Any]) -> list[str]:
    parts = ["the rotation angles"]
    if settings["copies"] > 1:
        parts.append(
            "the overlaps of the measured state with the training patterns, and the purities"
        )
    elif settings["method"] == "directed":
        parts.append("the centroids and their purities, which never enter a circuit")
    else:
        parts.append("the members and weights of the centroids")
    if spec.X.shape[1] > 2:
        parts.append("the lengths of the triples")
    if settings["centroid"] == "classical":
        parts.append("the normalising factors")
    return [*parts, "and the step from outcomes to distances"]


def _departures(spec: Spec, provenance: dict[str, Any]) -> list[str]:
    settings = provenance["settings"]
    candidates = {
        "each feature was standardised": provenance.get("data", {}).get("standardized"),
        "the data were centred and divided by one factor": settings["rescale"],
        "Bloch vectors were cut into triples, one qubit each": spec.X.shape[1] > 2,
        "the Bures distance replaces the trace distance": settings["metric"] == "bures",
        f"{settings['copies']} copies of each state make it a kernel method": settings["copies"]
        > 1,
    }
    return [text for text, applies in candidates.items() if applies]
