import pytest

from spanwatch import Surrogate
from surrogate.bridges import report_of, write_site


@pytest.fixture(scope="session")
def built_site(tmp_path_factory):
    """A three-span site with its surrogate. Tests only read it."""
    site = write_site(tmp_path_factory.mktemp("built"))
    report_of("build", site)
    return site


@pytest.fixture(scope="session")
def built(built_site):
    return Surrogate.load(built_site.parent / "data/surrogate.onnx")


@pytest.fixture
def short_training(monkeypatch):
    """A sixth of the steps, which is plenty for the tests' small bridges."""
    from spanwatch_models.surrogate import descent

    minimise = descent.minimise
    monkeypatch.setattr(descent, "minimise", lambda *given: minimise(*given[:4], given[4] // 6, given[5]))
