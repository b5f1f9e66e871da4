import tarfile
from pathlib import Path

import pytest

from spanwatch import load_site


def unpacked(folder, name):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return load_site(folder / name / "site.toml")


@pytest.fixture
def watching(tmp_path):
    """The port in its [mqtt] is no longer the test's own, so nothing here may connect."""
    return unpacked(tmp_path, "watching")


@pytest.fixture
def learning(tmp_path):
    return unpacked(tmp_path, "learning")
