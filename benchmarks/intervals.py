"""Banana on ideal Aer: time, error and the coverage of 95% intervals."""

import numpy as np

from benchmarks.common import METHODS, banana, cold, duration, seconds, show
from qbloch import QiskitBlochClassifier, shot_study

SHOTS = (64, 1024, 16_384)
RUNS = 200


def run():
    print(f"\nError and coverage over {RUNS} runs of 300 patterns, by shots a pattern")
    header = ("Method", "All 5,300 rows", *(f"{n:,} shots" for n in SHOTS), "Near distance 0")
    show(header, map(_row, METHODS))


def _row(method):
    X, y = banana()
    model = QiskitBlochClassifier(method=method, rescale=False, random_state=0).fit(X, y)
    time = seconds(cold(lambda: model.estimate(X)))
    study = shot_study(model, X[:300], SHOTS, RUNS)
    cells = [f"{row.rmse:.4f}, {row.coverage:.1%}" for row in study.itertuples()]
    # Classes of one pattern each, and patterns right beside the first of them.
    near = X[0] + 0.01 * np.random.default_rng(0).normal(size=(50, 2))
    model.fit(X[:2], [0, 1])
    runs = (model.set_params(random_state=seed).estimate(near) for seed in range(RUNS))
    held = np.mean([run.covered[:, 0] for run in runs])
    return f"`{method}`", duration(time), *cells, f"{held:.1%}"
