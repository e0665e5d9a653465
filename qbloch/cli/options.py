"""Options that several commands share. Their names are the estimator's, but for ``--seed``."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _panel(title: str) -> Any:
    return lambda text, *names, **more: typer.Option(
        *names, help=text, rich_help_panel=title, **more
    )


_data, _model, _measurement = map(_panel, ("Data", "Model", "Measurement"))
result = _panel("Results")

BACKEND_HELP = "aer, a fake device such as fake_fez, an IBM device such as ibm_fez, or least_busy"
METHOD_HELP = "tomography, swap_test, bell_test or directed"
SWEEP_SHOTS = "256,1024,4096,16384"

Train = Annotated[Path, typer.Argument(help="A CSV file with a header and a label column.")]
Test = Annotated[
    Path | None, typer.Argument(help="Rows to classify. Without it, a part of TRAIN is held out.")
]
Label = Annotated[str, _data("The column with the classes.", metavar="COLUMN")]
Feature = Annotated[
    list[str] | None, _data("Use only this column; repeat for more.", metavar="COLUMN")
]
Drop = Annotated[
    list[str] | None, _data("Leave this column out; repeat for more.", metavar="COLUMN")
]
Decimal = Annotated[
    Literal[".", ","] | None, _data("The decimal mark, where the numbers do not show it.")
]
TestSize = Annotated[float, _data("The share of each class to hold out.", metavar="SHARE")]
Standardize = Annotated[bool, _data("Give each feature mean 0 and variance 1.")]

Centroid = Annotated[str, _model("quantum (the QC) or classical (the NMC).", metavar="NAME")]
Metric = Annotated[str | None, _model("trace, hilbert_schmidt, bures or auto.", metavar="NAME")]
Copies = Annotated[str, _model("Copies of each state, or auto.", metavar="N")]
Rescale = Annotated[bool, _model("Centre the data and divide them by one factor.")]

Backend = Annotated[str, _measurement(f"exact, {BACKEND_HELP}.", metavar="NAME")]
Backends = Annotated[
    list[str] | None,
    _measurement(f"One or more of {BACKEND_HELP}.", metavar="A,B", show_default="aer"),
]
Method = Annotated[str, _measurement(f"{METHOD_HELP}.", metavar="NAME")]
Methods = Annotated[
    list[str] | None,
    _measurement(
        f"One or more of {METHOD_HELP}. Default: all; with copies, the first.", metavar="A,B"
    ),
]
Ensemble = Annotated[str, _measurement("spectral or training.", metavar="NAME")]
Shots = Annotated[int, _measurement("The budget of one pattern.", metavar="N")]
ShotList = Annotated[
    list[str] | None,
    _measurement("The budgets of one pattern to try.", metavar="N,M", show_default=SWEEP_SHOTS),
]
Repeats = Annotated[int, _measurement("Runs of each setting.", metavar="N")]
Confidence = Annotated[float, _measurement("Of intervals and decisions.", metavar="LEVEL")]
Adaptive = Annotated[bool, _measurement("Stop with each pattern once it is decided.")]
Mitigate = Annotated[
    bool | None, _measurement("Calibrate away device noise. Default: unless there is none.")
]
Lanes = Annotated[str, _measurement("The most tests side by side, or auto.", metavar="N")]
MaxQpuSeconds = Annotated[float, _measurement("The most to spend on IBM Quantum.", metavar="S")]
LabelsOnly = Annotated[bool, _measurement("Measure only what labels need.")]
Seed = Annotated[
    int | None,
    _measurement("Seeds the simulation, and any random choice of rows.", metavar="N", min=0),
]
NJobs = Annotated[int | None, _measurement("Local workers; -1 is all cores.", metavar="N")]

Output = Annotated[Path | None, result("Write a CSV file.", "--output", "-o", metavar="FILE")]
Save = Annotated[Path | None, result("Keep the whole estimate, with its counts.", metavar="FILE")]
Figure = Annotated[Path | None, result("Draw a figure: .png, .pdf or .svg.", metavar="FILE")]
Json = Annotated[bool, result("Print JSON instead of text.", "--json")]
