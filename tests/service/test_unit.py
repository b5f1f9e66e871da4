import subprocess

import pytest

from service.harness import CHECKOUT, SPANWATCH

PLAIN, TEMPLATE = ((CHECKOUT / "systemd" / name).read_text() for name in ("spanwatch.service", "spanwatch@.service"))


@pytest.fixture(params=["spanwatch.service", "spanwatch@east.service"])
def unit(tmp_path, request):
    """systemd-analyze wants the program to exist."""
    text = TEMPLATE if "@" in request.param else PLAIN
    (tmp_path / request.param).write_text(text.replace("/opt/spanwatch/bin/spanwatch", SPANWATCH))
    return tmp_path / request.param


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


def settings(text):
    return {line for line in text.splitlines() if not line.startswith("#")}


def test_systemd_accepts_the_unit_and_would_notice_a_misspelt_key(unit):
    verified = analyze("verify", "--recursive-errors=no", unit)
    assert verified.returncode == 0, verified.stderr

    unit.write_text(unit.read_text().replace("WatchdogSec", "WatchdogSecs"))
    assert analyze("verify", "--recursive-errors=no", unit).returncode != 0


def test_the_unit_has_an_exposure_of_at_most_two(unit):
    rated = analyze("security", "--offline=true", "--threshold=20", unit)

    assert rated.returncode == 0, rated.stdout


def test_the_template_differs_only_in_where_its_site_lies():
    assert {line.partition("=")[0] for line in settings(PLAIN) ^ settings(TEMPLATE)} == {
        "Description",
        "ExecStart",
        "StateDirectory",
    }


def test_the_unit_is_watched_restarted_and_shuts_out_neither_serial_lines_nor_readers():
    keys = {line.partition("=")[0] for line in settings(PLAIN)}

    assert {"Type=notify", "Restart=always", "User=spanwatch", "SupplementaryGroups=dialout"} <= settings(PLAIN)
    assert ("WatchdogSec" in keys, "ORT_DISABLE_TELEMETRY=1" in PLAIN) == (True, True)
    assert not keys & {"PrivateDevices", "ProtectClock", "DevicePolicy", "DeviceAllow", "DynamicUser"}
