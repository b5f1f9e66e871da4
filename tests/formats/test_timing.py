"""The rate and the gaps that stamps reveal, against the clock that made them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from formats.samples import moments, noise, saved, table
from spanwatch import InputError, read_recording
from spanwatch_drivers.formats.series import Defaults
from spanwatch_drivers.formats.timing.timeline import Timeline, rate_of_increment

ROME = ZoneInfo("Europe/Rome")


def timing_of(stamps_s, chunk=7000):
    timeline = Timeline("elapsed")
    for first in range(0, len(stamps_s), chunk):
        timeline.add(stamps_s[first : first + chunk])
    return timeline.timing(None)


def slots_of(timing):
    return np.concatenate([slot + np.arange(n) for slot, n in zip(timing.first_slots, timing.counts, strict=True)])


@pytest.mark.parametrize("rate_hz", [15, 30, 51.2, 60, 100, 128, 200, 256, 300, 512, 640, 800, 960, 1024, 1651.6, 2048])
@pytest.mark.parametrize("resolution_s", [1e-6, 1e-3, 1e-2, 1])
def test_rounded_stamps_give_the_true_rate_and_no_gap(rate_hz, resolution_s):
    stamps_s = 1.7e9 + np.floor((0.4321 + np.arange(60_000) / rate_hz) / resolution_s) * resolution_s

    timing = timing_of(stamps_s)

    assert timing.rate_hz == pytest.approx(rate_hz, rel=1e-3 if resolution_s == 1 else 1e-6)
    assert np.array_equal(slots_of(timing), np.arange(60_000))


@pytest.mark.parametrize("seed", range(12))
def test_lost_rows_are_found_among_rounded_and_jittery_stamps(seed):
    rng = np.random.default_rng(seed)
    rate_hz = [100, 256, 128, 50][seed % 4]
    kept = rng.random(20_000) > [0.001, 0.02, 0.2][seed % 3]
    kept[0], kept[5000:5700] = True, False
    slots = np.flatnonzero(kept)
    jitter = rng.uniform(-0.1, 0.1, len(slots)) * (seed >= 6)

    timing = timing_of(((slots + jitter) / rate_hz).round(3))

    assert timing.rate_hz == pytest.approx(rate_hz, rel=2e-4)
    assert np.array_equal(slots_of(timing), slots)


@pytest.mark.parametrize("late_by", [0.05, 0.15, 0.3, 1, 3])
def test_stamps_taken_late_by_a_busy_computer_are_no_gaps(late_by):
    slots = np.r_[0:9000, 9500:30_000]
    delays = np.random.default_rng(1).exponential(late_by, len(slots))

    timing = timing_of(np.maximum.accumulate(slots + delays) / 200)

    assert timing.rate_hz == pytest.approx(200, rel=1e-5)
    assert np.array_equal(slots_of(timing), slots)


@pytest.mark.parametrize("burst", [8, 32, 100])
def test_rows_stamped_in_bursts_as_they_arrive_give_the_true_rate(burst):
    rows, rng = np.arange(32_000), np.random.default_rng(2)
    arrivals_s = (np.arange(32_000 // burst) + rng.uniform(0, 0.2, 32_000 // burst)) * burst / 200

    timing = timing_of(np.repeat(arrivals_s, burst) + rows % burst * 2e-5)

    assert timing.rate_hz == pytest.approx(200, rel=1e-4)
    assert np.array_equal(slots_of(timing), rows)


def lossy_stamps(rate_hz, resolution_s, jitter, lost_share):
    rng = np.random.default_rng(3)
    slots = np.flatnonzero(np.r_[True, rng.random(40_000) > lost_share])
    times_s = np.maximum.accumulate(slots + rng.uniform(-jitter, jitter, len(slots))) / rate_hz
    return slots, np.floor((times_s + 0.43217) / resolution_s) * resolution_s


@pytest.mark.parametrize("lost_share", [0.001, 0.005])
@pytest.mark.parametrize(
    ("rate_hz", "resolution_s", "jitter"), [(800, 1e-3, 0), (1024, 1e-3, 0), (128, 1e-2, 0), (100, 1e-6, 0.6)]
)
def test_lost_rows_are_found_among_stamps_as_coarse_as_the_period(rate_hz, resolution_s, jitter, lost_share):
    slots, stamps_s = lossy_stamps(rate_hz, resolution_s, jitter, lost_share)

    timing = timing_of(stamps_s, chunk=20_000)

    assert timing.rate_doubt is None
    assert timing.rate_hz == pytest.approx(rate_hz, rel=3e-5)
    assert np.mean(slots_of(timing) == slots) > 0.97  # a loss is placed to within a few rows


@pytest.mark.parametrize(("rate_hz", "resolution_s", "lost_share"), [(800, 1e-3, 0.1), (100, 1, 0.01)])
def test_losses_that_cannot_be_placed_are_refused_until_a_rate_is_given(tmp_path, rate_hz, resolution_s, lost_share):
    _, stamps_s = lossy_stamps(rate_hz, resolution_s, 0, lost_share)
    path = saved(tmp_path, table(noise(len(stamps_s), 1), [f"{stamp:.3f}" for stamp in stamps_s], "time [s],A1"))

    with pytest.raises(InputError, match=r"too coarse or jittery.*--rate"):
        read_recording(path, defaults=Defaults(rate_hz=rate_hz))
    assert read_recording(path, rate_hz=90).rate_hz == 90


def test_milliseconds_without_their_leading_zeros_are_refused(tmp_path):
    times = [f"10:00:{row // 125:02d}.{8 * row % 1000}" for row in range(3000)]

    with pytest.raises(InputError, match="step back"):
        read_recording(saved(tmp_path, table(noise(3000), times)))


def test_the_minutes_and_seconds_that_excel_saves_are_no_hours_and_minutes(tmp_path):
    times = [f"{9 + row // 600:02d}:{row // 10 % 60:02d}.{row % 10}" for row in range(1500)]

    assert read_recording(saved(tmp_path, table(noise(1500), times))).rate_hz == 10


def test_a_clock_that_is_a_little_off_is_not_rounded_away():
    assert timing_of((np.arange(100_000) / 100.004).round(3)).rate_hz == pytest.approx(100.004, rel=1e-6)


def test_a_row_written_twice_shifts_nothing():
    slots = np.r_[0:300, 299:1000]

    assert np.array_equal(slots_of(timing_of(slots / 100)), slots)


@pytest.mark.parametrize(
    ("increment_s", "rate_hz"),
    [
        (0.000977, 1024),
        (0.00333, 300),
        (0.004, 250),
        (0.003, 1 / 0.003),
        (0.00390625, 256),
        (0.0125, 80),
        (0.000605, 1 / 0.000605),
    ],
)
def test_a_rounded_increment_means_the_round_rate(increment_s, rate_hz):
    assert rate_of_increment(increment_s) == pytest.approx(rate_hz, rel=1e-12)


def local_record(folder, start_utc, minutes, spelling="%Y-%m-%d %H:%M:%S"):
    times = moments(minutes * 60, 1, start_utc)
    return saved(folder, table(noise(len(times)), [f"{time.astimezone(ROME):{spelling}}" for time in times]))


@pytest.mark.parametrize("start", [datetime(2025, 10, 26, 0, 50, tzinfo=UTC), datetime(2025, 3, 30, 0, 50, tzinfo=UTC)])
def test_a_record_runs_unbroken_through_a_change_of_daylight_saving(tmp_path, start):
    recording = read_recording(local_record(tmp_path, start, 20), defaults=Defaults(timezone=ROME))

    assert recording.start == start
    assert recording.read() == pytest.approx(noise(1200))


def test_a_record_within_the_repeated_hour_has_no_start(tmp_path):
    path = local_record(tmp_path, datetime(2025, 10, 26, 0, 10, tzinfo=UTC), 5)

    recording = read_recording(path, defaults=Defaults(timezone=ROME))

    assert recording.start is None
    assert "2025-10-26 02:10:00 occurs twice" in recording.start_doubt


def test_a_slashed_date_is_settled_by_midnight_or_a_setting_and_never_guessed(tmp_path):
    def start(first, spelling, **more):
        recording = read_recording(local_record(tmp_path, first, 2, spelling), defaults=Defaults(timezone=ROME, **more))
        return recording.start or recording.start_doubt

    noon, midnight = datetime(2024, 2, 1, 11, tzinfo=UTC), datetime(2024, 2, 1, 22, 59, tzinfo=UTC)
    for spelling, order in (("%d/%m/%Y %H:%M:%S", "day-first"), ("%m/%d/%Y %I:%M:%S %p", "month-first")):
        assert "is ambiguous" in start(noon, spelling)
        assert start(noon, spelling, date_order=order) == noon
        assert start(midnight, spelling) == midnight


def test_times_that_step_back_are_refused(tmp_path):
    times = [f"{row / 100:.2f}" for row in [*range(1000), *range(500)]]

    with pytest.raises(InputError, match="step back at data row 1001"):
        read_recording(saved(tmp_path, table(noise(1500), times)))
    with pytest.raises(InputError, match="oldest first"):
        read_recording(saved(tmp_path, table(noise(1000), times[999::-1])))
