"""Probes that are set aside, and the loss of every channel."""

import math
from datetime import timedelta

import numpy as np
import pytest

from field.fittings import bench_for, probe_table
from service.harness import RATE_HZ, START, plain_site, query, vibration, wired_site
from spanwatch.store import temperatures
from spanwatch.store.database import writing
from spanwatch.windows import assemble
from spanwatch_drivers.protocol import Block, ProbeReport, Reading

HOUR, MINUTE = timedelta(hours=1), timedelta(minutes=1)
POLLED = probe_table(name="air", kind="serial", device="never-opened")


def weather_c(hours):
    return round(10 + 4 * math.sin(hours / 24 * 2 * math.pi), 1)


def log_of(probe, degrees_c, first_hour, last_hour):
    hours = np.arange(first_hour, last_hour, 1 / 12)
    return [Reading(START + hour * HOUR, probe, degrees_c(hour)) for hour in hours]


@pytest.mark.parametrize(
    ("degrees_c", "hours", "is_used"),
    [
        (lambda hour: 7.3, 11, True),
        (lambda hour: 7.3, 13, False),
        (lambda hour: 7.0, 23, True),  # it may count in whole degrees
        (lambda hour: 7.0, 25, False),
        (lambda hour: weather_c(hour) if hour < 3 else 85, 3.9, True),
        (lambda hour: weather_c(hour) if hour < 3 else 85, 5, False),
        (lambda hour: weather_c(hour) + 40 * (round(12 * hour) % 7 == 0), 3, False),
        (lambda hour: 5 + 0.1 * (hour > 5), 16, True),
    ],
)
def test_a_stuck_absurd_or_leaping_probe_is_left_out_and_the_others_are_not(tmp_path, degrees_c, hours, is_used):
    end = START + hours * HOUR
    with writing(tmp_path) as db:
        temperatures.add_readings(db, log_of("air", weather_c, 0, hours) + log_of("deck", degrees_c, 0, hours))

        assert set(temperatures.temperatures_c(db, end - HOUR / 2, end)) == ({"air", "deck"} if is_used else {"air"})


def test_one_wild_reading_is_left_out_of_the_mean_and_days_of_fog_are_no_fault(tmp_path):
    with writing(tmp_path) as db:
        temperatures.add_readings(db, log_of("air", lambda hour: 60 if hour == 0.25 else 4, 0, 0.5))
        temperatures.add_values(db, temperatures.HUMIDITY, [(START - n * HOUR, "air", 100) for n in range(60)])

        assert temperatures.temperatures_c(db, START, START + HOUR / 2) == {"air": 4}
        assert temperatures.humidities_percent(db, START, START + HOUR / 2) == {"air": 100}


def judge(bench, hour, readings):
    start = START + hour * HOUR
    block = Block(start, RATE_HZ, vibration(300))
    verdict = bench.pipeline.process(assemble(start, bench.pipeline.grid, [block], readings)).verdict
    bench.wait()
    return set(verdict.temperatures_c)


def test_a_loggers_probes_are_reported_when_stuck_absurd_or_silent_and_cleared_when_sound(tmp_path):
    with bench_for(plain_site(tmp_path)) as bench:
        bench.lookout.hear(ProbeReport(START + 13 * HOUR, "absurd", problem="reads 85 °C"))
        logs = log_of("stuck", lambda hour: 3.5, 0, 14) + log_of("silent", weather_c, 0, 2)
        assert judge(bench, 13, logs + log_of("sound", weather_c, 0, 14)) == {"sound"}
        (message,) = bench.alerts("probe")
        assert all(words in message for words in ("absurd reads 85 °C", "silent has stopped", "stuck at 3.5 °C"))
        assert [probe["name"] for probe in bench.lookout.probes if not probe["problem"]] == ["sound"]

        names = {"stuck", "silent", "absurd", "sound"}
        assert judge(bench, 14, [reading for name in names for reading in log_of(name, weather_c, 14, 15)]) == names
        assert bench.alerts("probe") == []
        assert not any(probe["problem"] for probe in bench.lookout.probes)


def test_a_polled_probe_that_fails_is_shown_in_minutes_and_stays_under_alert_until_it_is_sound(tmp_path):
    with bench_for(plain_site(tmp_path, POLLED)) as bench:
        bench.lookout.hear(ProbeReport(START, "air", 4.5, 80))
        bench.wait()
        bench.lookout.hear(ProbeReport(START + MINUTE, "air", problem="does not answer"))
        bench.wait(60)
        assert bench.lookout.probes[0]["problem"] is None
        bench.wait(180)
        assert (bench.lookout.probes[0]["problem"], bench.alerts("probe")) == ("does not answer", [])
        bench.wait(720)
        assert "Probe air does not answer." in bench.alerts("probe")[0]
        assert bench.told == [("driver_notice", "Probe air does not answer.")]

        bench.restart()
        bench.wait()
        assert bench.alerts("probe")
        bench.lookout.hear(ProbeReport(START + HOUR, "air", 5, 78))
        bench.wait()
        assert bench.alerts("probe") == []
        assert query(tmp_path, "select probe, humidity_percent from humidities") == [("air", 80), ("air", 78)]


def record(bench, minute, samples):
    bench.record(Block(START + minute * MINUTE, RATE_HZ, samples))
    bench.wait(60)


@pytest.mark.parametrize("level", [0, 9.81, np.nan, None])
def test_losing_every_channel_alerts_within_three_minutes_and_closes_when_the_signal_stays(tmp_path, level):
    one_left = vibration(60) * [0, 1, 0]
    with bench_for(wired_site(tmp_path)) as bench:
        for minute in range(5):
            record(bench, minute, one_left)
        assert bench.alerts("signal_lost") == []

        for minute in range(5, 8):
            bench.wait(61) if level is None else record(bench, minute, np.full_like(one_left, level))
        assert len(bench.alerts("signal_lost")) == 1

        for minute in range(8, 18):
            assert bench.alerts("signal_lost")
            record(bench, minute, one_left)
        assert bench.alerts("signal_lost") == []


def test_a_long_file_whose_channels_all_go_flat_near_its_end_alerts(tmp_path):
    with bench_for(plain_site(tmp_path)) as bench:
        record(bench, 0, np.vstack([vibration(150), np.zeros((150 * 25, 3))]))

        assert "flat" in bench.alerts("signal_lost")[0]


@pytest.mark.parametrize(("table", "alerts"), [("", 0), ("[events]\nsilence_minutes = 10\n", 1)])
def test_the_pause_between_a_loggers_files_is_no_loss_unless_the_site_says_so(tmp_path, table, alerts):
    with bench_for(plain_site(tmp_path, table)) as bench:
        record(bench, 0, vibration(60))
        bench.wait(1800)

        assert len(bench.alerts("signal_lost")) == alerts
