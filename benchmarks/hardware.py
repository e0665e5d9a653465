"""Rehearsals of all 5,300 Banana labels on FakeFez, priced by IBM's usage formula."""

import time

import numpy as np
from qiskit_ibm_runtime.fake_provider import FakeFez

from benchmarks.common import METHODS, banana, cold, duration, show
from qbloch import QiskitBlochClassifier

RUNS = 5
SETTINGS = [
    ("directed", True, 1600, True),
    ("directed", True, 1600, False),
    ("directed", True, 8192, True),
    ("directed", True, 8192, False),
    ("directed", False, 8192, False),
    *((method, adaptive, 8192, False) for method in METHODS[:3] for adaptive in (True, False)),
]


def run():
    device = FakeFez()
    header = ("Method", "Adaptive", "`shots`", "`rescale`", "Agreement", "Jobs", "QPU seconds")
    print(f"\nMeans of {RUNS} runs, mitigated")
    show((*header, "First rehearsal"), (_rehearse(device, *each) for each in SETTINGS))
    header = ("Method", "Lanes", "Executions", "With `lanes=1`", "Ratio")
    show(header, (_lanes(device, method) for method in METHODS))


def _rehearse(device, method, adaptive, shots, rescale):
    X, y = banana()
    settings = {"method": method, "adaptive": adaptive, "shots": shots, "rescale": rescale}
    model = QiskitBlochClassifier(device, **settings).fit(X, y)
    start = time.perf_counter()
    cold(lambda: model.estimate(X, distances=False))()
    took = time.perf_counter() - start
    runs = [model.set_params(random_state=s).estimate(X, distances=False) for s in range(RUNS)]
    agreement, jobs, cost = np.mean([(r.agreement, len(r.job_ids), r.qpu_seconds) for r in runs], 0)
    named = f"`{method}`", "yes" if adaptive else "no", f"{shots:,}", rescale
    return *named, f"{agreement:.1%}", f"{jobs:.0f}", f"{cost:.1f}", duration(took)


def _lanes(device, method):
    X, y = banana()
    model = QiskitBlochClassifier(device, method=method, rescale=False).fit(X, y)
    many, one = (model.set_params(lanes=n).plan(X, distances=False) for n in ("auto", 1))
    counts = f"{many.executions:,}", f"{one.executions:,}"
    return f"`{method}`", many.lanes, *counts, f"{one.executions / many.executions:.0f}×"
