"""Whole commands, start-up included."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import blobs, duration, seconds, show
from qbloch.tables import write_csv

FILES = {"small.csv": (200, 4, 3), "usual.csv": (5000, 8, 3), "wide.csv": (50_000, 64, 10)}
MILLION = "classify million.csv million.csv --label y --backend exact --output out.csv"
COMMANDS = (
    "--help",
    "demo",
    "classify small.csv --label y --backend exact",
    "classify small.csv --label y",
    "classify usual.csv --label y --output out.csv",
    "classify usual.csv --label y --backend fake_fez --output out.csv",
    "classify wide.csv --label y --output out.csv",
    "sweep usual.csv --label y --figure out.png",
    "compare small.csv --label y",
    "compare usual.csv --label y",
    MILLION,
)
READ_AND_WRITE = """
import pandas as pd
train, test = pd.read_csv("million.csv"), pd.read_csv("million.csv")
columns = {f"distance{i}": test[f"x{i % 2}"] for i in range(6)}
pd.DataFrame({"predicted": test["y"], "decided": True, **columns}).to_csv("out.csv", index=False)
"""


def run():
    with TemporaryDirectory() as folder:
        for name, shape in {**FILES, "million.csv": (10**6, 2, 2)}.items():
            X, y = blobs(*shape, seed=5)
            columns = {f"x{i}": np.ascontiguousarray(x) for i, x in enumerate(X.T)}
            write_csv(Path(folder, name), {**columns, "y": y})

        def time(*arguments):
            command = [sys.executable, *arguments]
            return seconds(
                lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True), 3
            )

        print("\nRows, features and classes:", FILES)
        times = {command: time("-m", "qbloch", *command.split()) for command in COMMANDS}
        show(("Command", "Time"), ((f"`qbloch {c}`", duration(t)) for c, t in times.items()))
        plain = time("-c", READ_AND_WRITE)
        print(
            f"\npandas reads and writes the last one's files in {duration(plain)}, "
            f"{plain / times[MILLION]:.1f} times as long."
        )
