"""Simulated damage through the daemon to a subscriber: the main paper's four scenarios (§4.2.5)."""

import shutil

import pytest

from service.harness import daemon_thread
from spanwatch.demo.sample import write_sample_site

LONGEST_S = 1800
# The script, the damaged regions, and the range of their stiffness. A crack's region keeps at least the crack's own.
SCENARIOS = {
    "1": ('kind = "loss"\nregions = [10, 11]\nloss = 0.15', {10, 11}, (0.80, 0.90)),
    "2": ('kind = "loss"\nregions = [4, 5]\nloss = 0.15', {4, 5}, (0.80, 0.90)),
    "3": ('kind = "crack"\nfrom_m = 26.875\nto_m = 29.375\nloss = 0.7', {6}, (0.30, 0.90)),
    "4": ('kind = "crack"\nfrom_m = 56.3125\nto_m = 59.3125\nloss = 0.7', {10}, (0.30, 0.90)),
}


def play(folder, sample, until_days, more=""):
    simulation = f"speed = 1e6\nrate_hz = 40\nstart = 2024-05-06\nduration_days = {until_days}\n"
    text = sample.replace("days = 7", "days = 1").replace("speed = 900", simulation)
    (folder / "site.toml").write_text(f"{text}\n[archive]\nmin_free_gigabytes = 0\n{more}")
    with daemon_thread(folder / "site.toml") as running:
        running.result(LONGEST_S)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """A folder with a day's baseline, and the sample's text."""
    folder = tmp_path_factory.mktemp("learned")
    sample = write_sample_site(folder)[0].read_text()
    play(folder, sample, until_days=1.125)
    return folder, sample


@pytest.mark.parametrize("number", SCENARIOS)
def test_the_papers_scenario_reaches_a_subscriber_in_the_right_regions(tmp_path, learned, broker, subscribe, number):
    script, regions, (lowest, highest) = SCENARIOS[number]
    folder, table, subscriber = shutil.copytree(learned[0], tmp_path / "site"), broker.start().table(), subscribe()

    play(folder, learned[1], 1.375, f"{table}[[simulation.script]]\nstart_days = 1.125\n{script}")
    subscriber.wait_for_goodbye()

    damaged = [row for row in subscriber.on("posterior")[-1]["regions"] if row["damage_probability"] > 0.5]
    assert {row["region"] for row in damaged} == regions
    assert all(lowest < row["p50"] < highest for row in damaged)
    assert subscriber.on("verdict")[-1]["state"] == "damage"
    assert subscriber.on("alert")[0]["kind"] == "damage"
