"""Measured against exact distances, and error against shots."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from qbloch.plotting import style

if TYPE_CHECKING:
    import pandas as pd

    from qbloch.experiment.estimate import Estimate

_MOST_INTERVALS = 600


def plot_distances(estimate: "Estimate", *, ax: Axes | None = None) -> Axes:
    """Draw measured distances, with their intervals, against the exact ones.

    Of a large estimate, about 600 distances are drawn. The title counts them all.
    """
    exact, lower, upper = estimate.exact, estimate.lower, estimate.upper
    if np.isnan(estimate.distances).all():
        raise ValueError("This estimate holds labels only. Measure it with distances=True.")
    ax = style.axes(ax)
    rows = style.some_rows(len(estimate), max(_MOST_INTERVALS // len(estimate.classes), 1))
    for k in range(len(estimate.classes)):
        x, colour = exact[rows, k], style.colour(k)
        ax.vlines(x, lower[rows, k], upper[rows, k], colors=[colour], linewidths=0.7, alpha=0.5)
        ax.plot(x, estimate.distances[rows, k], style.marker(k), color=colour, markersize=2.5)
    middle = float(exact.mean())
    diagonal = ax.axline((middle, middle), slope=1, color="k", linewidth=0.8, zorder=0)
    held = estimate.covered.mean()
    ax.set(xlabel="Exact distance", ylabel="Measured distance")
    ax.set_title(
        f"{100 * estimate.confidence:g}% intervals hold {held:.1%} of the exact distances",
        fontsize="medium",
    )
    entries = [(handle, f"to {label}") for handle, label in style.class_keys(estimate.classes)]
    style.legend(ax, [*entries, (diagonal, "measured = exact")], loc="upper left")
    return ax


def plot_study(study: "pd.DataFrame", *, ax: Axes | None = None) -> Axes:
    """Draw the error of a :func:`qbloch.shot_study` against shots, with the predicted line."""
    if missing := {"backend", "method", "shots", "rmse", "predicted_rmse"} - set(study.columns):
        raise ValueError(f"This is no table of shot_study: it lacks {', '.join(sorted(missing))}.")
    if study["rmse"].isna().all():
        raise ValueError("This study holds labels only. Run it with distances=True.")
    ax, entries = style.axes(ax), []
    several = study["backend"].nunique() > 1
    for k, ((backend, method), rows) in enumerate(study.groupby(["backend", "method"], sort=False)):
        rows, colour = rows.sort_values("shots"), style.colour(k)
        ax.loglog(rows["shots"], rows["predicted_rmse"], color=colour, linewidth=1)
        ax.loglog(rows["shots"], rows["rmse"], style.marker(k), color=colour, fillstyle="none")
        name = f"{method} on {backend}" if several else str(method)
        entries.append((style.key(k, fillstyle="none"), name))
    ax.set(xlabel="Shots a pattern", ylabel="Root-mean-square distance error")
    ax.grid(linewidth=0.4, alpha=0.5)
    style.legend(ax, [*entries, (style.key(linestyle="-", linewidth=1), "predicted")])
    return ax
