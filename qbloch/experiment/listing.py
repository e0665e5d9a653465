"""The remote runs that are recorded on this computer."""

from typing import Any

import pandas as pd

from qbloch.execution.journal import Journal
from qbloch.experiment.record import Record

_COLUMNS = [
    "id",
    "state",
    "started",
    "backend",
    "method",
    "patterns",
    "jobs",
    "qpu_seconds",
    "path",
]


def list_runs(prefix: str = "") -> pd.DataFrame:
    """One row for each recorded run, oldest first. It needs no account and no connection.

    ``state`` is finished, unfinished, ended (cancelled, or found too noisy) or unreadable.
    ``path`` is for :meth:`Run.load`. A ``prefix`` keeps to the ids that start with it.
    """
    journal = Journal()
    rows = [
        {"id": run_id, "path": str(journal.record(run_id)), **_facts(journal, run_id)}
        for run_id in journal.ids(prefix)
    ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"patterns": "Int64", "jobs": "Int64"})


def _facts(journal: Journal, run_id: str) -> dict[str, Any]:
    try:
        record = Record.load(journal.record(run_id))
    except ValueError:
        return {"state": "unreadable"}
    open_state = "ended" if record.ended else "unfinished"
    return {
        "state": "finished" if journal.result(run_id).exists() else open_state,
        "started": record.provenance["time"],
        "backend": record.provenance["backend"],
        "method": record.provenance["settings"]["method"],
        "patterns": len(record.spec.X),
        "jobs": len(record.job_ids),
        "qpu_seconds": sum(record.prices.values(), 0.0),
    }
