"""A lab exercise in two parts. Predict each answer before you run it."""

import numpy as np
from sklearn.datasets import make_moons

from qbloch import QiskitBlochClassifier, swap_test

print("1. One class is mixed from its 100 patterns, or from just two states.")
print("   Can any measurement tell the two mixtures apart?\n")
X, y = make_moons(200, noise=0.15, random_state=0)
for ensemble in ("training", "spectral"):
    classifier = QiskitBlochClassifier(method="swap_test", ensemble=ensemble, shots=100_000)
    estimate = classifier.set_params(random_state=0).fit(X, y).estimate(X[:1])
    mixture = classifier.ensembles_[0]
    print(
        f"   {ensemble}: {len(mixture.weights):3} members, Bloch vector "
        f"{mixture.bloch_vector.round(3)}, distance {estimate.distances[0, 0]:.3f} "
        f"[{estimate.lower[0, 0]:.3f}, {estimate.upper[0, 0]:.3f}]"
    )
print("\n   No. They have one density matrix, and every outcome's chance depends on it alone.\n")

print("2. Between pure states the trace distance is sqrt(1 - F), for the overlap F.")
print("   Does the centroid with the larger overlap have the smaller distance?\n")
pattern = np.array([0, 0, -1])
for centroid in np.array([[0, 0, -0.5], [0.8, 0, -0.6]]):
    F = swap_test(pattern, centroid, shots=100_000, random_state=0).overlap
    P = swap_test(centroid, centroid, shots=100_000, random_state=1).overlap
    print(
        f"   centroid {centroid}: sqrt(1 - F) = {np.sqrt(1 - F):.3f}, sqrt((1 + P - 2F) / 2) = "
        f"{np.sqrt((1 + P - 2 * F) / 2):.3f}, exact {np.linalg.norm(pattern - centroid) / 2:.3f}"
    )

# A tight class inside a wide one: their purities P differ, and sqrt(1 - F) ignores that.
rng = np.random.default_rng(0)
X = np.concatenate([rng.normal(0.5, 0.4, (200, 2)), rng.normal(0, 1.5, (200, 2))])
estimate = classifier.fit(X, np.repeat([0, 1], 200)).estimate(X)
wrong = np.mean(estimate.overlaps.argmax(axis=1) != estimate.exact_labels)
print(f"\n   No. On two nested classes, the overlap alone changes {wrong:.1%} of the labels;")
print(f"   with the purity, shot noise changes {1 - estimate.agreement:.1%}.")
