import shutil
from importlib.resources import files

import pytest

from campaign import Campaign, perturbed
from spanwatch.settings.site import BaselineSettings, load_site


@pytest.fixture(scope="session")
def sample_site(tmp_path_factory):
    """The sample bridge with a baseline of three days."""
    folder, sample = tmp_path_factory.mktemp("sample"), files("spanwatch.demo")
    (folder / "data").mkdir()
    shutil.copy(sample / "surrogate.onnx", folder / "data")
    (folder / "site.toml").write_text((sample / "site.toml").read_text().replace("days = 7", "days = 3"))
    return load_site(folder / "site.toml")


@pytest.fixture(scope="session")
def learned(sample_site):
    return Campaign.after_baseline(sample_site, seed=11, observe=perturbed)


@pytest.fixture
def campaign(learned):
    """A simulated bridge whose baseline is just complete."""
    return learned.branch()


def ten_minutes_measured(bridge, start_utc, identification):
    return identification.identify(bridge.samples(start_utc, 600), bridge.rate_hz)


@pytest.fixture(scope="session")
def learned_from_samples(sample_site):
    site = sample_site.model_copy(update={"baseline": BaselineSettings(days=1)})
    return Campaign.after_baseline(site, seed=21, observe=ten_minutes_measured, rate_hz=32)


@pytest.fixture
def shaken(learned_from_samples):
    """A bridge that is watched through raw accelerations, with a baseline of one day."""
    return learned_from_samples.branch()
