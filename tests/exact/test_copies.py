"""Copies, and their choice by leave-one-out."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score, train_test_split

from qbloch import BlochClassifier, exact
from qbloch.exact import selection
from qbloch.exact.copies import Members
from tests.support import blobs, reference

DISTANCES = {
    "hilbert_schmidt": lambda rho, sigma: np.linalg.norm(rho - sigma) / np.sqrt(2),
    "bures": lambda rho, sigma: np.sqrt(2 - 2 * np.sqrt(np.trace(rho @ sigma).real)),
}


@pytest.mark.parametrize("metric", DISTANCES)
@pytest.mark.parametrize("copies", [1, 2, 3, 4])
def test_distances_equal_those_of_kronecker_powers(metric, copies):
    X, y = blobs(classes=3, each=6)
    weights = np.random.default_rng(0).random(len(y))
    classifier = BlochClassifier(copies=copies, metric=metric, rescale=False).fit(X, y, weights)
    expected = reference.distance_table(X, y, X, DISTANCES[metric], copies, weights)
    assert_allclose(classifier.distances(X), expected, rtol=0, atol=1e-12)


def test_tiles_equal_the_whole_kernel_matrix():
    X, y = blobs(5, each=1300)
    r = exact.to_sphere(X)
    kernel = ((1 + r @ r.T) / 2) ** 37
    overlaps = np.column_stack([kernel[:, y == k].mean(axis=1) for k in (0, 1)])
    purities = np.array([overlaps[y == k, k].mean() for k in (0, 1)])
    ours = BlochClassifier(copies=37, rescale=False).fit(X, y).distances(X)
    assert_allclose(ours**2, (1 + purities) / 2 - overlaps, atol=1e-12)
    members = Members.group(r, y, None)
    order = np.argsort(y, kind="stable")
    others = overlaps - np.eye(2)[y] / 1300
    assert_allclose(selection.sums_over_others(members, [37])[0], others[order], atol=1e-12)


def test_overlaps_that_underflow_still_rank_the_classes():
    X, y = blobs(each=10)
    queries = 50 * np.random.default_rng(0).normal(size=(40, 2))
    logs = 4096 * np.log((1 + exact.to_sphere(queries) @ exact.to_sphere(X / 10).T) / 2)
    expected = np.argmax([logsumexp(logs[:, y == k], axis=1) for k in (0, 1)], axis=0)
    classifier = BlochClassifier(copies=4096, metric="bures", rescale=False).fit(X / 10, y)
    assert logs.max() < -800 and len(set(expected)) == 2
    assert_array_equal(classifier.predict(queries), expected)


@pytest.mark.parametrize("metric", DISTANCES)
def test_closed_form_leave_one_out_equals_refitting(metric):
    X, y = blobs(classes=3, each=7)
    X, y = X[np.argsort(y)], np.sort(y)
    weights = 0.5 + np.random.default_rng(0).random(len(y))
    members = Members.group(exact.to_sphere(X), y, weights)
    sums = selection.sums_over_others(members, [2, 8])[1]
    scores = selection.leave_one_out(members, np.bincount(y, weights), sums, 8, metric).scores
    for i in range(len(y)):
        rest = np.arange(len(y)) != i
        refitted = BlochClassifier(copies=8, metric=metric, rescale=False)
        d = refitted.fit(X[rest], y[rest], weights[rest]).distances(X[[i]])[0]
        assert_allclose(scores[i], 2 * np.log(1 - d**2 / 2) if metric == "bures" else 0.5 - d**2)


def test_auto_exposes_its_choice():
    X, y = make_moons(300, noise=0.15, random_state=0)
    auto = BlochClassifier(copies="auto", metric="auto").fit(X, y)
    named = BlochClassifier(copies=auto.copies_, metric=auto.metric_).fit(X, y)
    assert auto.copies_ > 1 and auto.score(X, y) > 0.97
    assert_array_equal(auto.distances(X), named.distances(X))
    assert BlochClassifier(metric="auto").fit(X, y).metric_ in ("trace", "bures")


def test_auto_on_banana(banana):
    scores = cross_val_score(BlochClassifier(copies="auto", metric="auto"), *banana, cv=5)
    assert 1 - scores.mean() <= 0.11


@pytest.mark.parametrize("metric", DISTANCES)
@pytest.mark.parametrize("copies", [1, 2, 16, 128, 1024])
@pytest.mark.parametrize("data", ["moons", "digits"])
def test_probabilities_are_sensible_at_every_number_of_copies(data, copies, metric):
    both = (
        make_moons(600, noise=0.3, random_state=0)
        if data == "moons"
        else load_digits(return_X_y=True)
    )
    X, new, y, truth = train_test_split(*both, random_state=0)
    classifier = BlochClassifier(copies=copies, metric=metric).fit(X, y)
    chances = classifier.predict_proba(new)
    assert_array_equal(chances.argmax(axis=1), classifier.predict(new))
    assert log_loss(truth, chances) <= np.log(chances.shape[1]) + 0.05
    assert abs(chances.max(axis=1).mean() - classifier.score(new, truth)) < 0.2


def test_no_full_kernel_matrix_is_held():
    X, y = blobs(each=3000)
    tracemalloc.start()
    BlochClassifier(copies=128).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2 * 8 / 50
