import pytest

from fleet.support import Desk
from service.conftest import _outside_systemd, broker, subscribe  # noqa: F401
from spanwatch.demo.fleet_sites import StandIn


@pytest.fixture
def open_desk(tmp_path):
    desks = []

    def add(more=""):
        desks.append(Desk(tmp_path / f"hub{len(desks)}", more))
        return desks[-1]

    yield add
    for desk in desks:
        desk.db.close()


@pytest.fixture
def desk(open_desk):
    return open_desk()


@pytest.fixture
def weir():
    return StandIn("weir")
