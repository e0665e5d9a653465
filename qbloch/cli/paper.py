"""``qbloch paper``."""

import socket
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from qbloch.cli import options as o
from qbloch.cli.estimators import measured_classifier, open_backend
from qbloch.cli.output import check_outputs, say, say_table

if TYPE_CHECKING:
    from qbloch.paper.datasets import Data

_DOWNLOAD_SECONDS = 10


def paper(
    context: typer.Context,
    banana: Annotated[
        Path | None, typer.Option(help="Banana as CSV. Default: from OpenML.", metavar="FILE")
    ] = None,
    draws: Annotated[
        int, typer.Option(help="Of the two random sets; 0 for none.", metavar="N", min=0)
    ] = 400,
    backend: Annotated[
        str | None, typer.Option(help=f"Also run the QC on {o.BACKEND_HELP}.", metavar="NAME")
    ] = None,
    method: o.Method = "tomography",
    shots: o.Shots = 8192,
    adaptive: o.Adaptive = False,
    max_qpu_seconds: o.MaxQpuSeconds = 60.0,
    seed: o.Seed = 0,
    output: Annotated[
        Path, o.result("The folder for figures and tables.", "--output", "-o", metavar="FOLDER")
    ] = Path("figures"),
    form: Annotated[Literal["png", "pdf", "svg"], o.result("Of the figures.", "--format")] = "png",
) -> None:
    """Reproduce the paper's Tables 1 to 4 and Figures 1 to 5."""
    from qbloch.paper import error_range, figure, figures, table, tables
    from qbloch.plotting.style import save
    from qbloch.tables import write_csv

    measured = None
    if backend and backend.lower() != "exact":
        measured = measured_classifier(context.params, open_backend(backend))
    sets = {n: _banana(banana) if n == 3 else tables.load(n, seed) for n in tables.NAMES}
    output.mkdir(parents=True, exist_ok=True)
    check_outputs(*(output / f"table{n}.csv" for n in sets), inputs=[banana])
    for number, data in sets.items():
        title = f"Table {number}: {tables.NAMES[number]}"
        if data is None:
            say(f"{title} is left out. Connect to OpenML (data set 1460), or give --banana FILE.\n")
            continue
        result = table(number, data, measured=measured)
        say(
            title
            + f" (our draw has seed {seed}; the paper's is another)" * (number in tables.RANDOM)
        )
        say_table(result, index=True)
        write_csv(output / f"table{number}.csv", result)
        if draws and number in tables.RANDOM:
            say(f"\nThe error E over {draws:,} draws")
            say_table(error_range(number, draws, seed), index=True)
        say()
    drawn = [number for number, source in figures.TABLE_OF.items() if sets[source] is not None]
    for number in drawn:
        save(figure(number, sets[figures.TABLE_OF[number]]), output / f"figure{number}.{form}")
    say("The oracle needs the true labels: it is an upper bound, not a classifier.")
    say(f"Figures {', '.join(map(str, drawn))} and the tables are in {output}.")


def _banana(path: Path | None) -> "Data | None":
    """None if OpenML cannot be reached. scikit-learn's download has no time limit of its own."""
    from qbloch.paper import banana

    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_DOWNLOAD_SECONDS)
    try:
        return banana(path)
    except ConnectionError:
        return None
    finally:
        socket.setdefaulttimeout(before)
