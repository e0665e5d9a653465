"""Plots draw the right things in the right places."""

import io

import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from qbloch import BlochClassifier, QiskitBlochClassifier, shot_study
from qbloch.plotting import plot_distances, plot_regions, plot_sphere, plot_study
from tests.support import blobs

X, y = blobs(classes=3)


def axes(projection=None):
    return Figure().add_subplot(projection=projection)


def segments(ax):
    lines = [each for each in ax.collections if isinstance(each, LineCollection)]
    return [segment for each in lines for segment in each.get_segments()]


@pytest.mark.parametrize("settings", [{}, {"centroid": "classical"}, {"copies": 8}], ids=str)
def test_the_boundary_is_where_the_two_nearest_classes_tie(settings):
    classifier, ax = BlochClassifier(**settings).fit(X, y), axes()
    assert plot_regions(classifier, X, y, ax=ax) is ax
    nearest = np.sort(classifier.distances(np.concatenate(segments(ax))), axis=1)
    assert np.quantile(nearest[:, 1] - nearest[:, 0], 0.95) < 1e-3


def test_the_surface_on_the_sphere_is_equally_far_from_both_centroids():
    classifier = BlochClassifier().fit(*blobs())
    ax = plot_sphere(classifier, X, ax=axes("3d"))
    curves = [np.array(line.get_data_3d()).T for line in ax.lines if line.get_color() == "k"]
    a, b = (np.linalg.norm(np.concatenate(curves) - c, axis=1) for c in classifier.centroids_)
    assert np.nanmax(np.abs(a - b)) < 1e-3


def test_regions_cost_no_shots(device, server):
    classifier = QiskitBlochClassifier(device).fit(X, y)
    plot_regions(classifier, X, ax=axes())
    plot_sphere(classifier, X, y, ax=axes("3d"))
    assert server.posts == 0


def test_distances_are_drawn_with_their_intervals():
    estimate = QiskitBlochClassifier().fit(X, y).estimate(X)
    ax = plot_distances(estimate, ax=axes())
    assert_allclose(ax.lines[1].get_xydata().T, [estimate.exact[:, 1], estimate.distances[:, 1]])
    bounds = np.array(segments(ax))[..., 1].T
    assert_allclose(bounds, [estimate.lower.T.ravel(), estimate.upper.T.ravel()])


def test_a_study_is_drawn_with_its_prediction():
    study = shot_study(QiskitBlochClassifier().fit(X, y), X, [64, 256], 2)
    predicted, measured = plot_study(study, ax=axes()).lines
    assert_allclose(predicted.get_ydata(), study["predicted_rmse"])
    assert_allclose(measured.get_xydata(), study[["shots", "rmse"]])


def test_labels_are_shown_as_typed():
    labels = np.array([r"$\oops$", "_hidden", "a"])
    ax = plot_regions(BlochClassifier().fit(X, labels[y]), X, ax=axes())
    ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == labels.tolist()


@pytest.mark.parametrize("plot", [plot_regions, plot_sphere])
def test_one_pattern_and_classes_that_tie(plot, folder):
    classifier = BlochClassifier().fit(np.ones((4, 2)), [0, 0, 1, 1])
    ax = plot(classifier, X[:1])
    ax.figure.savefig(io.BytesIO())
    assert not segments(ax)


def test_what_cannot_be_drawn():
    classifier, wide = BlochClassifier().fit(X, y), blobs(4)
    labels_only = QiskitBlochClassifier(method="directed").fit(X, y).estimate(X, False)
    for call, cause in [
        (lambda: plot_regions(BlochClassifier().fit(*wide), wide[0]), "these have 4"),
        (lambda: plot_regions(classifier, X, y + 1), "label 3"),
        (lambda: plot_sphere(classifier, X, ax=axes()), "projection='3d'"),
        (lambda: plot_distances(labels_only), "distances=True"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
