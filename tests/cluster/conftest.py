import signal
from contextlib import closing

import pytest

from tests.cluster.machines import Counter, Team


@pytest.fixture
def team(rig, postgres):
    """Machines that share a ledger. `rig` is the first."""
    yield (team := Team(rig, postgres.database()))
    for process in team.processes:
        process.send_signal(signal.SIGKILL)
        process.communicate()


@pytest.fixture
def cluster(team, temporal):
    team.use(temporal.address)
    return team


@pytest.fixture
def world():
    with closing(Counter()) as counter:
        yield counter
