"""``qbloch demo``."""

import qbloch
from qbloch.cli import options as o
from qbloch.cli.output import say


def demo(shots: o.Shots = 8192, seed: o.Seed = 0) -> None:
    """Classify Iris on Aer by swap test and by tomography, beside the exact result."""
    from sklearn.datasets import load_iris

    from qbloch.cli.data import hold_out

    iris = load_iris()
    X, y = iris.data, iris.target_names[iris.target]
    train, test = hold_out(y, 1 / 3, 0)
    test = test.reshape(3, -1).T.ravel()  # the classes in turn, so that the first rows show all
    estimates = [
        qbloch.QiskitBlochClassifier(method=method, shots=shots, random_state=seed)
        .fit(X[train], y[train])
        .estimate(X[test])
        for method in ("swap_test", "tomography")
    ]
    say(f"Iris: {len(train)} flowers to train and {len(test)} to classify, {shots:,} shots each.")
    for estimate in estimates:
        error = ((estimate.distances - estimate.exact) ** 2).mean() ** 0.5
        say(f"\n{estimate}")
        say(
            f"Distance error {error:.4f} (root mean square); agreement {estimate.agreement:.1%}; "
            f"accuracy {estimate.score(y[test]):.1%}, and on the exact path "
            f"{(estimate.exact_labels == y[test]).mean():.1%}."
        )
