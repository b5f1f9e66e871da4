"""What real loggers do, played from simulated accelerations through the folder driver to verdicts and messages."""

import os
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import spanwatch
from drifting import LOSS, RATE_HZ, START, folder_site, log_rows, on_a_fast_clock, save
from loggers.roadside import HALF_HOUR, Roadside
from results.support import published, query
from spanwatch.status import site_status
from spanwatch.strict_json import iso_utc

NOON = START + timedelta(hours=12)
ROME, IN_ROME = ZoneInfo("Europe/Rome"), '[recordings]\ntimezone = "Europe/Rome"\nunit = "m/s2"\n'
AUTUMN, SPRING = datetime(2025, 10, 26, 1, tzinfo=UTC), datetime(2025, 3, 30, 1, tzinfo=UTC)  # the clocks change


def record(road, stamp, seconds=1800, logger="deck"):
    return save(road.site, logger, stamp, road.bridge.samples(stamp, seconds))


def as_text(site, samples, times):
    rows = (f"{time}," + ",".join(f"{value:.6f}" for value in row) for time, row in zip(times, samples, strict=True))
    return "\n".join([",".join(["time", *site.channel_names]), *rows, ""])


class Taped:
    """The bridge's motion from a minute before `START`, simulated once for two loggers."""

    def __init__(self, bridge, hours):
        self._start = START - timedelta(minutes=1)
        self._tape = bridge.samples(self._start, 3600 * hours + 120)

    def samples(self, stamp, seconds):
        return self._tape[round((stamp - self._start).total_seconds() * RATE_HZ) :][: seconds * RATE_HZ]


def test_two_loggers_late_and_drifting_raise_no_alarm_until_the_bridge_is_damaged(tmp_path, monkeypatch):
    """The south logger's files come 40 minutes after the north's. After the baseline, its clock is three weeks on."""
    with Roadside(tmp_path, monkeypatch, START, 0.5, LOSS.format(17 / 24)) as road:
        log, taped = road.site.folder.path / "weather.csv", Taped(road.bridge, hours=20)
        log.write_text("time,air_c\n")
        for number in range(40):
            stamp = START + number * HALF_HOUR
            road.run_until(stamp + HALF_HOUR)
            log.write_text(log.read_text() + log_rows(road.bridge, stamp, road.now))
            save(road.site, "north", stamp, taped.samples(stamp, 1800))
            road.run(10)
            if number:
                stamp -= HALF_HOUR
                age = stamp - START + timedelta(weeks=3 * (number > 26))
                save(road.site, "south", stamp, on_a_fast_clock(taped, stamp, 1800, 5e-6 * age.total_seconds(), 5))
            if number == 20:
                road.restart_driver()
            if number == 34:
                assert road.complaints() == []
        road.run(15)

        first_hour = [iso_utc(START), iso_utc(START + HALF_HOUR)]  # nothing had shown yet that there are two loggers
        assert road.states()[:34] == ["learning"] * 24 + ["normal"] * 10
        assert [verdict["window_start"] for verdict in road.revisions()] == first_hour
        assert road.column("select kind from alerts") == ["damage"]
        last = "window_start = (select max(window_start) from verdicts)"
        assert road.column(f"select region from stiffness where damage_probability > 0.5 and {last}") == [10, 11]
        assert "9.4" in road.column(f"select group_concat(faults) from channels where {last}")[0]
        assert None not in road.column("select temperatures ->> 'air_c' from deck_verdicts")
        assert len(list(road.site.folder.path.iterdir())) == 1 + 40 + 39


def test_ten_minutes_in_each_hour_give_a_steady_verdict_that_is_never_stale(tmp_path, monkeypatch):
    with Roadside(tmp_path, monkeypatch, NOON, 0.25) as road:
        stale = []
        for hour in range(18):
            stamp = NOON + timedelta(hours=hour)
            for minutes in (10, 40, 45, 50, 55, 60):
                road.run_until(stamp + timedelta(minutes=minutes))
                if minutes == 10:
                    record(road, stamp, 600)
                stale.append(hour > 3 and site_status(road.site, road.now).stale)

        shown = [verdict["state"] for verdict in published(road.site, "verdict") if verdict["current"]]
        assert shown == ["learning"] * 12 + ["normal"] * 6
        assert road.states()[1::2] == ["no_data"] * 17
        assert not any(stale)
        assert road.complaints() == road.revisions() == []

        road.run(4 * 60)
        assert site_status(road.site, road.now).stale
        assert road.column("select kind from alerts") == ["no_data"]


@pytest.mark.parametrize(("logger", "first_state"), [("deck", "no_data"), ("south", "learning")])
def test_a_file_six_hours_late_is_published_as_a_revision(tmp_path, monkeypatch, logger, first_state):
    late = NOON + HALF_HOUR
    with Roadside(tmp_path, monkeypatch, NOON) as road:
        for stamp in (NOON + number * HALF_HOUR for number in (0, 1, 2, 7, 12)):
            road.run_until(stamp + HALF_HOUR)
            if (stamp, logger) != (late, "deck"):
                record(road, stamp, logger="north" if stamp == late else "deck")
        road.run_until(late + HALF_HOUR + timedelta(hours=6))
        record(road, late, logger=logger)
        road.run(20)

        (revision,) = road.revisions()
        assert (revision["window_start"], revision["replaces"]) == (iso_utc(late), first_state)
        assert (revision["state"], revision["current"]) == ("learning", False)
        assert road.column("select state from replaced_verdicts") == [first_state]
        assert road.column(f"select sum(used) from channels where window_start = '{iso_utc(late)}'") == [10]
        assert road.complaints() == []


def minutes_to_verdict(road):
    return road.column(
        "select round(1440 * (julianday(judged) - julianday(window_start))) from windows where state != 'no_data'"
    )


def test_a_logger_that_has_finished_its_turn_is_not_awaited(tmp_path, monkeypatch):
    """Two minutes in each hour on one logger, and four on the other. The first hour cannot show that."""
    with Roadside(tmp_path, monkeypatch, NOON) as road:
        for stamp in (NOON + timedelta(hours=hour) for hour in range(3)):
            road.run_until(stamp + timedelta(minutes=5))
            record(road, stamp, 240, "north")
            record(road, stamp, 120, "south")
        road.run(45)

        assert [verdict["window_start"] for verdict in road.revisions()] == [iso_utc(NOON)]
        assert len(waits := minutes_to_verdict(road)[1:]) == 2 and max(waits) < 60


def test_channels_that_a_logger_leaves_out_of_its_files_are_not_awaited(tmp_path, monkeypatch):
    with Roadside(tmp_path, monkeypatch, NOON + HALF_HOUR) as road:
        for number, logger in enumerate(["deck", "north"]):
            record(road, NOON + number * HALF_HOUR, logger=logger)
            road.run(30)

        assert len(waits := minutes_to_verdict(road)) == 2 and max(waits) <= 45


def test_a_dead_logger_holds_the_other_up_once_and_is_named(tmp_path, monkeypatch):
    with Roadside(tmp_path, monkeypatch, NOON) as road:
        for number in range(10):
            road.run_until(NOON + (number + 1) * HALF_HOUR)
            for logger in ("north", "south")[: 2 if number < 2 else 1]:
                record(road, NOON + number * HALF_HOUR, logger=logger)
        road.run(15)

        assert len(road.states()) == 10
        assert road.column("select kind from alerts") == ["sensor_fault"]


@pytest.mark.parametrize("suffix", [".npz", ".csv"])
def test_a_file_that_grows_by_fits_and_starts_gets_one_whole_verdict(tmp_path, monkeypatch, suffix):
    with Roadside(tmp_path, monkeypatch, NOON + HALF_HOUR, more=IN_ROME) as road:
        samples = road.bridge.samples(NOON + HALF_HOUR, 1800)
        path = save(road.site, "deck", road.now, samples)
        times = road.now.timestamp() + np.arange(len(samples)) / RATE_HZ
        content = path.read_bytes() if suffix == ".npz" else as_text(road.site, samples, times.round(2)).encode()
        path.unlink()
        road.run(30)
        for size in [0, 20, *np.linspace(0, len(content), 5).astype(int)[1:]]:
            path.with_suffix(suffix).write_bytes(content[:size])
            road.run(1, step_s=20)

        assert road.states() == ["learning"]
        assert road.complaints() == road.revisions() == []
        assert road.column("select coverage ->> 0 from windows") == ["[[0.0,1800.0]]"]


def test_identical_overlaps_are_ignored_and_differing_ones_reported_once(tmp_path, monkeypatch):
    with Roadside(tmp_path, monkeypatch, NOON + 2 * HALF_HOUR) as road:
        samples = road.bridge.samples(NOON, 3600)
        save(road.site, "deck", NOON, samples[: 2400 * RATE_HZ])
        road.run(10)
        save(road.site, "copy", NOON, samples[: 600 * RATE_HZ].round(5))
        save(road.site, "deck", NOON + timedelta(minutes=25), samples[1500 * RATE_HZ :])
        road.run(10)
        assert road.states() == ["learning"] * 2
        assert road.complaints() == road.revisions() == []

        wrong = save(road.site, "wrong", NOON + timedelta(minutes=5), samples[-120 * RATE_HZ :])
        road.run(10)
        road.restart_driver()
        road.run(10)
        (notice,) = road.notices
        assert f"T120000.npz and {wrong} hold different samples for the same 120 s from 2026-04-01T12:05:00Z" in notice

        save(road.site, "wrong", NOON + timedelta(minutes=5), -samples[-120 * RATE_HZ :])
        road.run(10)
        assert len(road.notices) == 2

    analysis = spanwatch.analyse(folder_site(tmp_path / "again", 7), road.site.folder.path)
    assert [wrong.name in message for message in analysis.overlaps] == [True, True]  # with the original and the copy


def local_files(site, bridge, change, kind):
    """(true start, name, a function that writes it) for two minutes of each half hour around a change of the clocks."""
    taken = set()
    for stamp in (change + number * HALF_HOUR for number in range(-3, 3)):
        samples, name = bridge.samples(stamp, 120), f"deck_{stamp.astimezone(ROME):%Y%m%d_%H%M%S}"
        name += " (1)" * (name in taken and kind != "overwritten")
        taken.add(name)
        times = (
            f"{(stamp + timedelta(seconds=row / RATE_HZ)).astimezone(ROME):%F %T.%f}" for row in range(len(samples))
        )
        if kind == "stamped":
            yield stamp, lambda: (site.folder.path / f"{name}.csv").write_text(as_text(site, samples, times))  # noqa: B023
        else:
            facts = {"samples": samples, "rate_hz": RATE_HZ, "channels": site.channel_names}
            yield stamp, lambda: np.savez(site.folder.path / f"{name}.npz", **facts)  # noqa: B023


def assert_each_in_its_window(site, bridge, change):
    """A window is told by how hard the traffic shook the deck, and by its temperature."""
    stamps = [change + number * HALF_HOUR for number in range(-3, 3)]
    found = query(site, "select window_start, rms_m_s2 from channels where channel = 'A1' order by 1")
    assert [start for start, _ in found] == list(map(iso_utc, stamps))
    true = [spanwatch.identify(bridge.samples(stamp, 120), RATE_HZ, 10).channel_rms[0] for stamp in stamps]
    assert [rms for _, rms in found] == pytest.approx(true, rel=0.002)
    degrees_c = query(site, "select temperatures ->> 'air_c' from deck_verdicts order by window_start")
    assert degrees_c == [(number,) for number in range(6)]


def local_log_row(stamp, number):
    return f"{stamp.astimezone(ROME):%d.%m.%Y %H:%M},{number}\n"


@pytest.mark.parametrize(
    ("change", "kind"), [(AUTUMN, "stamped"), (AUTUMN, "named"), (AUTUMN, "overwritten"), (SPRING, "stamped")]
)
def test_the_daemon_reads_local_times_through_daylight_saving(tmp_path, monkeypatch, change, kind):
    with Roadside(tmp_path, monkeypatch, change - 3 * HALF_HOUR, more=IN_ROME) as road:
        log = road.site.folder.path / "air_temp.csv"
        log.write_text("time,air_c\n")
        for number, (stamp, write) in enumerate(local_files(road.site, road.bridge, change, kind)):
            road.run_until(stamp + timedelta(minutes=2))
            log.write_text(log.read_text() + local_log_row(stamp, number))
            write()
        road.run(60)

        assert_each_in_its_window(road.site, road.bridge, change)
        assert road.complaints() == []


@pytest.mark.parametrize("change", [AUTUMN, SPRING])
def test_analyse_reads_local_times_through_daylight_saving(tmp_path, change):
    site = folder_site(tmp_path, 7, IN_ROME)
    bridge, rows = site.simulation.simulate(site, change - 3 * HALF_HOUR), ["time,air_c\n"]
    for number, (stamp, write) in enumerate(local_files(site, bridge, change, "named")):
        write()
        rows.append(local_log_row(stamp, number))
    (tmp_path / "air.csv").write_text("".join(rows))

    assert spanwatch.analyse(site, site.folder.path, tmp_path / "air.csv").overlaps == []
    assert_each_in_its_window(site, bridge, change)


def test_a_lone_file_of_the_repeated_hour_is_placed_by_when_it_was_written_or_refused(tmp_path):
    site = folder_site(tmp_path, 7, IN_ROME)
    path = site.folder.path / "deck_20251026_020000.npz"
    samples = site.simulation.simulate(site, AUTUMN).samples(AUTUMN, 120)
    np.savez(path, samples=samples, rate_hz=RATE_HZ, channels=site.channel_names)

    with pytest.raises(spanwatch.InputError, match="02:00:00 occurs twice"):
        spanwatch.analyse(site, path)
    os.utime(path, (AUTUMN.timestamp() + 125,) * 2)
    assert spanwatch.analyse(site, path).last["window_start"] == iso_utc(AUTUMN)
