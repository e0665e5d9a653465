import os

import numpy as np
import pytest

from tests.support import BANANA

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(autouse=True)
def runs_folder(tmp_path, monkeypatch):
    """Keeps recorded runs out of the user's own folder."""
    monkeypatch.setenv("QBLOCH_RUNS", str(tmp_path / "runs"))
    return tmp_path / "runs"


@pytest.fixture(scope="session")
def banana():
    if not BANANA.exists():
        pytest.skip("Banana is not in ../shared/data; it is OpenML's data set 1460.")
    table = np.loadtxt(BANANA, delimiter=",", skiprows=1)
    return table[:, :2], table[:, 2].astype(int)


@pytest.fixture(scope="session")
def fakes():
    """Fake devices by name. Each is loaded once, and must not be changed or run."""
    from functools import cache

    from qiskit_ibm_runtime import fake_provider

    return cache(lambda name: getattr(fake_provider, name)())


@pytest.fixture
def stand_in(tmp_path, monkeypatch, fakes):
    """Starts a stand-in for IBM Quantum that offers a fake device's data."""
    from qbloch.execution import ibm
    from qbloch.experiment import remote
    from tests.support.ibm import StandIn

    monkeypatch.setattr(ibm, "RETRY_SECONDS", (0.01,) * 3)
    monkeypatch.setattr(remote, "POLL_SECONDS", (0.01, 0.02))
    (tmp_path / "credentials").touch()
    servers = []

    def start(name="FakeManilaV2"):
        servers.append(StandIn(fakes(name)))
        for variable, value in servers[-1].environment(tmp_path / "credentials").items():
            monkeypatch.setenv(variable, value)
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def server(stand_in):
    return stand_in()


@pytest.fixture
def device(server):
    from tests.support.ibm import connect

    return connect().least_busy()
