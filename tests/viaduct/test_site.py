"""A viaduct through the pipeline and its database, declared rightly or entered as continuous."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from spanwatch.pipeline import Pipeline
from spanwatch.settings.simulation import SimulationSettings
from spanwatch.settings.site import load_site
from spanwatch.windows import Window
from viaduct_life import AUTUMN, GIRDER, RATE_HZ, advice_on, built_site, random_bridge, site_text

HALF_A_DAY = "[acquisition]\nwindow_minutes = 60\n[baseline]\ndays = 0.5"
BENDING_ONLY = GIRDER.partition("torsion")[0]


def unbuilt(path, **options):
    path.write_text(site_text(**options))
    return load_site(path)


def play(site, truth, numbers, *script):
    bridge = SimulationSettings(rate_hz=RATE_HZ, script=script).simulate(truth, AUTUMN)
    step = site.acquisition.window
    with Pipeline(site, live=False) as pipeline:
        starts = (AUTUMN + number * step for number in numbers)
        return [pipeline.process(Window(t, t + step, RATE_HZ, bridge.samples(t, 300))).verdict for t in starts]


def query(site, sql):
    with closing(sqlite3.connect(site.data_dir / "spanwatch.db")) as db:
        return db.execute(sql).fetchall()


def test_one_acquisition_gives_each_deck_its_verdict_across_a_restart(tmp_path):
    site = built_site(tmp_path, site_text((30,) * 4, layout="one", tables=HALF_A_DAY).rpartition("[[channels]]")[0])
    calm = play(site, site, range(15))[-1]
    assert calm.state == "normal" and calm.reason.endswith("Spans with no sensor are not watched: 4.")

    last = play(site, site, range(15, 22), {"kind": "loss", "loss": 0.1, "spans": [3]})[-1]

    assert [deck.assessment.state for deck in last.decks] == ["normal", "normal", "changed"]
    assert "Span 3: 5." in last.reason and "than its neighbours" in last.reason
    assert query(site, "select kind, deck from alerts") == [("changed", "span-3")]
    assert query(site, "select distinct region from stiffness where deck = 'span-2'") == [(5,), (6,), (7,), (8,)]


def test_the_daemon_notices_undeclared_joints_and_then_places_nothing(tmp_path):
    options = {"spans_m": (26, 30, 26), "top_hz": 10, "tables": HALF_A_DAY, "girder": BENDING_ONLY}
    site, truth = built_site(tmp_path, site_text(joints="[]", **options)), unbuilt(tmp_path / "true.toml", **options)

    verdicts = play(site, truth, range(19), {"kind": "loss", "loss": 0.4, "regions": [6], "start_days": 0.55})

    assert verdicts[3].state == "learning"
    assert all('Set `joints = "all"`' in verdict.reason for verdict in verdicts[3:])
    assert verdicts[-1].state == "changed"
    assert not any("quarter" in verdict.reason or verdict.decks[0].region_rows for verdict in verdicts[3:])


@pytest.mark.parametrize(
    ("true", "told", "remedy"),
    [('"all"', "[]", 'Set `joints = "all"`'), ("[2, 4]", "[]", "Set `joints = [2, 4]`")],
)
def test_a_few_minutes_say_which_joints_to_declare(tmp_path, true, told, remedy):
    truth, site = unbuilt(tmp_path / "true.toml", joints=true), unbuilt(tmp_path / "told.toml", joints=told)
    assert remedy in advice_on(truth, site, seed=12, seconds=180)


@pytest.mark.parametrize("seed", [*range(7), 29])
def test_a_continuous_bridge_is_never_accused(tmp_path, seed):
    _, site = random_bridge(np.random.default_rng(seed), tmp_path)
    assert advice_on(site, site, seed, noise_m_s2_per_root_hz=3e-5 if seed % 2 else 2e-4) == ""


def test_spans_that_stiff_piers_hold_apart_are_not_accused(tmp_path):
    site = unbuilt(tmp_path / "site.toml", joints="[]", girder=GIRDER + "support_rotation_nm_per_rad = 2e11")
    assert advice_on(site, site, seed=12) == ""
