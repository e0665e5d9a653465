"""qbloch beside its peers. Run ``python -m benchmarks`` in the project's folder."""
