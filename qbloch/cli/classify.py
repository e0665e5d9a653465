"""``qbloch classify``."""

from typing import Annotated

import typer

from qbloch.cli import options as o
from qbloch.cli.estimators import exact_classifier, measured_classifier, open_backend
from qbloch.cli.output import check_outputs, say


def classify(
    context: typer.Context,
    train: o.Train,
    label: o.Label,
    test: o.Test = None,
    feature: o.Feature = None,
    drop: o.Drop = None,
    decimal: o.Decimal = None,
    test_size: o.TestSize = 0.25,
    standardize: o.Standardize = False,
    centroid: o.Centroid = "quantum",
    metric: o.Metric = None,
    copies: o.Copies = "1",
    rescale: o.Rescale = True,
    backend: o.Backend = "aer",
    method: o.Method = "tomography",
    ensemble: o.Ensemble = "spectral",
    shots: o.Shots = 8192,
    confidence: o.Confidence = 0.95,
    adaptive: o.Adaptive = False,
    mitigate: o.Mitigate = None,
    lanes: o.Lanes = "auto",
    max_qpu_seconds: o.MaxQpuSeconds = 60.0,
    labels_only: o.LabelsOnly = False,
    seed: o.Seed = None,
    n_jobs: o.NJobs = None,
    output: o.Output = None,
    save: o.Save = None,
    figure: o.Figure = None,
    dry_run: Annotated[bool, o.result("Print the plan, and run nothing.", "--dry-run")] = False,
    as_json: o.Json = False,
) -> None:
    """Classify the rows of a CSV file, exactly or on a backend."""
    from qbloch.cli import data, report

    check_outputs(output, save, figure=figure, inputs=(train, test))
    exact = backend.strip().lower() == "exact"
    if exact and save:
        raise ValueError("--save keeps a backend's counts, and exact has none. Use --output.")
    known, unknown = data.training_and_test(context.params)
    if figure and len(known.features) != 2 and (exact or labels_only):
        raise ValueError("--figure needs measured distances, or a file with two features.")
    estimate, facts = None, report.about_data(known, unknown, standardize)
    if exact:
        _note_unused(context)
        classifier = exact_classifier(context.params).fit(known.X, known.y)
        if dry_run:
            return report.show_plan(None, as_json)
        table = report.exact_table(classifier, unknown.X)
    else:
        classifier = measured_classifier(context.params, open_backend(backend))
        classifier.fit(known.X, known.y)
        if dry_run:
            return report.show_plan(classifier.plan(unknown.X, not labels_only), as_json)
        estimate = classifier.estimate(unknown.X, not labels_only)
        estimate.provenance["data"] = {"features": known.features, "standardized": standardize}
        table = estimate.to_frame()
        if save:
            estimate.save(save)
    facts |= report.about_result(classifier, estimate, table, unknown)
    report.write(output, table, unknown, held_out=test is None)
    if figure:
        report.draw(figure, classifier, estimate, unknown, standardize)
    return report.show(facts, table, as_json, with_rows=output is None)


def _note_unused(context: typer.Context) -> None:
    unused = [
        option.opts[0]
        for option in context.command.params
        if getattr(option, "rich_help_panel", None) == "Measurement"
        and option.name not in ("backend", "seed")
        and context.params[str(option.name)] != option.default
    ]
    if unused:
        say(f"Note: the exact path measures nothing, and ignores {', '.join(unused)}.", aside=True)
