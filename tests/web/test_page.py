"""What the server answers, with no browser."""

import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import spanwatch
from long_record import Spell
from results.support import run
from service.harness import SPANWATCH
from spanwatch import messages
from spanwatch.store.database import database_path, writing
from spanwatch.store.health import write_health
from spanwatch.store.outbox import enqueue
from spanwatch.strict_json import iso_utc
from spanwatch.web.bridge import Bridge, DeckPlan, bridge_of
from spanwatch.web.dashboard import site_app
from spanwatch.web.figures.axes import fitted_axis
from spanwatch.web.figures.shapes import mode_shape, real_shape
from spanwatch.web.figures.stiffness import drawing
from spanwatch.web.page import TABS
from spanwatch.web.period import Period
from spanwatch.web.samples import welch
from spanwatch.web.site_source import site_source
from spanwatch.web.thinning import History
from stored.conftest import unpacked
from web.sites import ARCH, NO_MODEL, SAMPLE, VIADUCT, fetch, filled_site

START = datetime(2000, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)


def get(site, query="", **options):
    return site_app(site, ["bridge.example.org"]).test_client().get(f"/?{query}", **options)


def tone(site):
    return re.search(r'class="verdict (\w+)"', get(site).text)[1]


@pytest.fixture(scope="module")
def weir(tmp_path_factory):
    return filled_site(tmp_path_factory.mktemp("weir"), NO_MODEL, 20)[0]


@pytest.mark.parametrize(("age_h", "expected"), [(0, "normal"), (2, "stale"), (-2, "stale")])
def test_a_normal_verdict_is_green_only_while_it_is_current(tmp_path, age_h, expected):
    site, _ = filled_site(tmp_path, NO_MODEL, 3, end=datetime.now(UTC) - age_h * HOUR)

    assert tone(site) == expected


def test_a_fresh_verdict_is_not_green_once_the_daemon_has_stopped(tmp_path):
    site, _ = filled_site(tmp_path, NO_MODEL, 3)
    with writing(site.data_dir) as db:
        write_health(db, {"driver_state": "stopped"}, datetime.now(UTC))

    assert tone(site) == "stale"
    assert "not being watched" in get(site).text


def test_old_damage_stays_red_and_says_that_it_is_old(tmp_path):
    site, _ = filled_site(tmp_path, ARCH, 3, [Spell("damage", 0, 3, loss=0.1)], end=datetime.now(UTC) - 72 * HOUR)

    assert tone(site) == "damage"
    assert "No verdict for 3 days" in get(site).text


def test_an_open_alert_about_the_structure_is_never_under_a_green_verdict(tmp_path):
    site, _ = filled_site(tmp_path, NO_MODEL, 3, [Spell("changed", 0, 1)])
    assert tone(site) == "normal"
    with writing(site.data_dir) as db:
        db.execute("update alert_records set kind = 'shaking', closed = null")

    assert tone(site) == "warning"


def test_what_the_first_release_stored_is_shown_and_left_as_it_is(tmp_path):
    site = unpacked(tmp_path, "watching")
    before = database_path(site.data_dir).read_bytes()

    assert {get(site, f"tab={tab}").status_code for tab in TABS} == {200}
    assert "Mode 1" in spanwatch.write_report(site, tmp_path / "old.html", START).path.read_text(encoding="utf-8")
    assert database_path(site.data_dir).read_bytes() == before


def test_thinning_hides_no_alarm_however_short_or_near_a_larger_one(tmp_path):
    rng = np.random.default_rng(1)
    brief = [Spell("damage", n, n + 1, region=1 + n % 2, loss=0.03) for n in rng.choice(4000, 25, False).tolist()]
    spells = [Spell("damage", 2000, 4000, region=3, loss=0.4), *brief, Spell("changed", 7, 8)]
    site, starts = filled_site(tmp_path, ARCH, 4000, spells, modes=1)

    with site_source(site, datetime.now(UTC)) as source:
        history = History(source, Period.covering(starts[0], starts[-1] + HOUR / 2, HOUR / 2))
        states = {(row["column"], row["state"]) for row in history.states}
        losses = {(row["column"], row["region"]) for row in history.losses}
        peaks = {row["column"]: row["high"] for row in history.novelty("main")}
        sampled = history.sample(1000)

    width = history.columns[0].windows
    assert width > 10
    assert {(spell.first // width, spell.state) for spell in spells} <= states
    assert {(spell.first // width, spell.region) for spell in brief} <= losses
    assert peaks[7 // width] > 1
    assert iso_utc(starts[7]) in sampled


def test_the_sampled_windows_do_not_keep_to_one_hour_of_the_day(tmp_path):
    site, starts = filled_site(tmp_path, NO_MODEL, 48 * 60, modes=1)

    with site_source(site, datetime.now(UTC)) as source:
        period = Period.covering(starts[0], starts[-1] + HOUR / 2, HOUR / 2)
        daily = History(source, period).one_in_each(period.columns(60))

    assert len({start[11:13] for start in daily.values()}) >= 20


def test_a_deck_with_no_data_does_not_blank_the_others(tmp_path):
    site, _ = filled_site(tmp_path, VIADUCT, 10, [Spell("no_data", 0, 10, deck=0)])

    assert "Mode 4" in get(site, "tab=frequencies&deck=span-2").text


def test_a_viaduct_is_drawn_to_scale_with_its_unwatched_span(tmp_path):
    site, _ = filled_site(tmp_path, VIADUCT, 0)

    with site_source(site, datetime.now(UTC)) as source:
        drawn = drawing(bridge_of(source), None)

    assert 137.5 * np.array(drawn.supports) == pytest.approx([0, 20, 47.5, 75, 102.5, 122.5, 137.5], abs=1e-3)
    assert sorted(137.5 * mark.place for mark in drawn.sensors) == pytest.approx([c.position_m for c in site.channels])
    assert [deck.style for deck in drawn.decks] == 5 * ["watched"] + ["unwatched"]
    assert [tick.label for tick in drawn.numbers] == list("12345")


def test_a_long_bridge_has_every_span_numbered_and_no_length_written_over_its_piers():
    drawn = drawing(Bridge(decks=[DeckPlan(id="main", spans_m=[30] * 19 + [90])]), None)

    assert [tick.label for tick in drawn.numbers] == [str(number) for number in range(1, 21)]
    assert [tick.label for tick in drawn.lengths] == ["90 m"]


def test_a_faulty_channel_is_listed_first(tmp_path):
    site, _ = filled_site(tmp_path, NO_MODEL, 1)
    with writing(site.data_dir) as db:
        db.execute("update channel_windows set faults = ? where channel = 'A3'", ['[{"cause": "is clipped"}]'])

    assert re.findall(r"<h3>(A\d)", get(site, "tab=channels").text) == ["A3", "A1", "A2"]


def test_listed_decks_are_laid_end_to_end(tmp_path):
    girder = SAMPLE[SAMPLE.index("[bridge]") : SAMPLE.index("[identification]")].replace("[bridge]", "[decks.bridge]")
    decks = "".join(
        f'[[decks]]\nid = "{n}"\n{girder}[[channels]]\nname = "{n}1"\ndeck = "{n}"\nposition_m = 5\n' for n in "ab"
    )
    site, _ = filled_site(tmp_path, '[site]\nid = "two"\n' + decks, 2)

    with site_source(site, datetime.now(UTC)) as source:
        bridge = bridge_of(source)

    assert [deck.channels[0].position_m for deck in bridge.decks] == [5, 127.5]
    assert "b: Span 1, first quarter" in get(site).text


def test_a_moment_with_no_offset_is_in_the_sites_zone(tmp_path):
    text = NO_MODEL.replace("[site]", '[site]\ntimezone = "Asia/Tokyo"')
    site, _ = filled_site(tmp_path, text, 48, [Spell("changed", 2, 3)], end=datetime(2026, 3, 2, tzinfo=UTC))

    for typed in ("2026-03-01T10:10", "2026-03-01T01:00Z"):
        assert re.search(r'id="then".*1 Mar 2026 10:00 JST.*Changed', get(site, f"at={typed}").text)


@pytest.mark.parametrize("query", ["at=1900-01-01", "at=8999-01-01", "from=1900-01-01&to=8999-01-01", "to=2040-01-01"])
def test_any_period_or_moment_gives_a_page(weir, query):
    assert {get(weir, f"{query}&tab={tab}").status_code for tab in TABS} == {200}


@pytest.mark.parametrize(
    "query", ["at=noon", "at=0001-01-01", "tab=../base", "deck=<b>", "period=7", "from=2027-01-02&to=2027-01-01"]
)
def test_a_bad_address_is_explained(weir, query):
    answer = get(weir, query)

    assert answer.status_code == 400
    assert "<b>" not in answer.text


@pytest.mark.parametrize(
    ("host", "status"),
    {
        "localhost:8642": 200,
        "127.0.0.1": 200,
        "[::1]:8642": 200,
        "Bridge.Example.org:80": 200,
        "other.example.org": 400,
        "127.0.0.1.example.org": 400,
        "[": 400,
    }.items(),
)
def test_it_answers_only_to_its_own_names(weir, host, status):
    assert get(weir, environ_overrides={"HTTP_HOST": host}).status_code == status


def test_it_only_reads(weir, tmp_path):
    empty, _ = filled_site(tmp_path, NO_MODEL, 0)
    before = database_path(weir.data_dir).read_bytes()

    assert {get(site, f"tab={tab}").status_code for site in (weir, empty) for tab in TABS} == {200}
    assert site_app(weir).test_client().post("/").status_code == 405
    assert database_path(weir.data_dir).read_bytes() == before
    assert not empty.data_dir.exists()


def test_a_damaged_database_is_named(tmp_path):
    site, _ = filled_site(tmp_path, NO_MODEL, 2)
    database_path(site.data_dir).write_bytes(b"no database" * 500)

    answer = get(site)

    assert (answer.status_code, "Restore it from a backup" in answer.text) == (503, True)


def test_the_command_serves_the_page_and_metrics_on_loopback_and_stops_cleanly(weir):
    command = [SPANWATCH, "dashboard", weir.data_dir.parent / "site.toml", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            page, metrics = (fetch(address + path) for path in ("", "metrics"))
        finally:
            server.terminate()

        assert (server.wait(), server.stderr.read()) == (0, "")
    assert "No change since the baseline" in page
    assert "spanwatch_" in metrics


def test_the_page_starts_without_any_heavy_package():
    heavy = "{'pandas', 'matplotlib', 'scipy', 'onnxruntime'}"
    code = f"import sys, spanwatch.web.dashboard; print({heavy} & set(sys.modules))"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_host_with_a_port_is_refused(tmp_path):
    (tmp_path / "site.toml").write_text(NO_MODEL + '[dashboard]\nhost = "localhost:80"\n')

    done = run("status", tmp_path / "site.toml")

    assert (done.exit_code, "dashboard.host: give a name or an address alone" in done.output) == (2, True)


def test_a_spectrum_is_that_of_scipy_and_outlives_a_gap():
    noise = np.random.default_rng(0).normal(size=60_000)
    frequency_hz, density = signal.welch(noise, 50, nperseg=2000)

    whole = welch(noise, 50, 10)
    noise[10_000:20_000] = np.nan

    assert whole.frequency_hz == pytest.approx(frequency_hz[1:401])
    assert whole.density == pytest.approx(density[1:401])
    assert welch(noise, 50, 10).density.mean() == pytest.approx(2 / 50, rel=0.05)
    assert welch(np.zeros(60_000), 50, 10) is None


def test_a_shape_is_drawn_whatever_its_phase_and_with_a_sensor_on_a_support():
    turned = np.array([0.5, -1, 0.25]) * np.exp(1.3j)
    mode = {"shape_real": str(turned.real.tolist()), "shape_imag": str(turned.imag.tolist())}
    deck = DeckPlan(id="a", spans_m=[10], channels=[{"name": "", "position_m": m} for m in (0, 5, 5)])

    assert real_shape(mode) == pytest.approx([-0.5, 1, -0.25])
    assert mode_shape(deck, mode).curves["axis"].endswith(" 1000 0")


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.lists(st.floats(-1e30, 1e30), max_size=4))
def test_an_axis_holds_every_value_and_its_labels_differ(values):
    axis = fitted_axis(values, 0)

    assert all(0 <= axis.place(value) <= 1 for value in values)
    assert 1 <= len({tick.label for tick in axis.ticks}) == len(axis.ticks) <= 7


def test_a_span_that_changed_as_a_whole_is_marked_and_never_called_unchanged(tmp_path):
    site, _ = filled_site(tmp_path, VIADUCT, 4, [Spell("changed", 2, 4, deck=1)])

    text = get(site).text

    assert re.findall(r'class="region (\w+)"', text) == 4 * ["loss0"] + 4 * ["unplaced"] + 12 * ["loss0"]
    assert '<path class="cell unplaced" d="M500.0 200.0 1000.0 200.0' in text  # the later half, from the fifth row
    assert ("The change of span-2 cannot be placed" in text, "No part shows a change" in text) == (True, False)


def test_a_hubs_routine_requests_are_no_events_of_the_bridge(tmp_path):
    site, starts = filled_site(tmp_path, NO_MODEL, 2)
    with writing(site.data_dir) as db:
        for kind in ("request_done", "gap"):
            enqueue(db, site, "event", messages.event(kind, f"Words of {kind}.", starts[0]))

    assert re.findall(r"Words of (\w+)", get(site, "tab=events").text) == ["gap"]
