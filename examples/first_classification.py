"""Classify two moons on Aer, and see the same classifier in the plane and on the sphere."""

import matplotlib.pyplot as plt
from qiskit_aer import AerSimulator
from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split

from qbloch import QiskitBlochClassifier
from qbloch.plotting import plot_distances, plot_regions, plot_sphere

X, y = make_moons(400, noise=0.15, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)

classifier = QiskitBlochClassifier(AerSimulator(), method="swap_test", random_state=0)
estimate = classifier.fit(X_train, y_train).estimate(X_test)
print(estimate)
print(f"\nAccuracy: {estimate.score(y_test):.1%}\n")
print(estimate.describe())
print(classifier.circuits(X_test[:1])[0].draw())

figure = plt.figure(figsize=(12.5, 3.9), layout="constrained")
plot_regions(classifier, X_test, y_test, ax=figure.add_subplot(131))
plot_sphere(classifier, X_test, y_test, ax=figure.add_subplot(132, projection="3d"), legend=False)
plot_distances(estimate, ax=figure.add_subplot(133))
figure.savefig("first_classification.png", dpi=110)
