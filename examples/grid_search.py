"""Tune a pipeline on the exact path, which is free, and then measure only the winner."""

from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from qbloch import BlochClassifier, QiskitBlochClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)

pipeline = Pipeline([("scale", StandardScaler()), ("qc", BlochClassifier())])
grid = {"qc__copies": [1, 4, 16], "qc__metric": ["hilbert_schmidt", "bures"]}
search = GridSearchCV(pipeline, grid).fit(X_train, y_train)
print(f"Best: {search.best_params_}; exact accuracy {search.score(X_test, y_test):.1%}")

# The measured classifier fits in the same place, and can be searched in the same way.
winner = search.best_estimator_["qc"].get_params()
pipeline.set_params(qc=QiskitBlochClassifier(random_state=0, **winner))
shots = GridSearchCV(pipeline, {"qc__shots": [32, 256, 2048]}).fit(X_train, y_train)
results = shots.cv_results_
for count, score in zip(results["param_qc__shots"], results["mean_test_score"], strict=True):
    print(f"{count:5} shots: {score:.1%} in cross-validation")
print(f"Measured accuracy {shots.score(X_test, y_test):.1%}")
