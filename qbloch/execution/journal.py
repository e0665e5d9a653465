"""The folder in which every remote run is recorded, before it is sent and after each step."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from filelock import BaseFileLock, FileLock
from platformdirs import user_data_path

FOLDER_VARIABLE = "QBLOCH_RUNS"


def default_folder() -> Path:
    """``$QBLOCH_RUNS``, or ``runs`` in the user's data folder for qbloch."""
    given = os.environ.get(FOLDER_VARIABLE)
    return Path(given).expanduser().resolve() if given else user_data_path("qbloch") / "runs"


@dataclass(frozen=True)
class Journal:
    """A run's id is the digest of the call that started it, a hyphen, and a random part."""

    folder: Path = field(default_factory=default_folder)

    def record(self, run_id: str) -> Path:
        """The file with the run's state."""
        return self.folder / f"{run_id}.run.npz"

    def result(self, run_id: str) -> Path:
        """The file with the run's estimate. The run is finished once this exists."""
        return self.folder / f"{run_id}.estimate.npz"

    def ids(self, digest: str = "") -> list[str]:
        """Recorded runs whose ids start like this, oldest first."""
        paths = sorted(self.folder.glob("*.run.npz"), key=lambda path: path.stat().st_mtime)
        return [p.name.removesuffix(".run.npz") for p in paths if p.name.startswith(digest)]

    def lock(self, run_id: str) -> BaseFileLock:
        """The lock for all runs of one call. The system frees it if its holder dies."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.folder / f"{run_id.partition('-')[0]}.lock")
