from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

from spanwatch_drivers.nidaq.clock import SampleClock
from spanwatch_drivers.nidaq.stream import Stream
from spanwatch_drivers.protocol import Block, Idle, Notice

START_S = 1_800_000_000.003  # hardware does not start on a tick


def filtered(samples, cuts, hardware_rate_hz=3200):
    stream = Stream(hardware_rate_hz, 100, samples.shape[1], START_S, None)
    items = [
        item
        for first, last in pairwise([0, *cuts, len(samples)])
        for item in stream.push(samples[first:last], START_S + last / hardware_rate_hz)
    ]
    return np.concatenate([item.acceleration_m_s2 for item in items if isinstance(item, Block)])


def play(seconds, clock_error_s, timebase_error=0.0, after_utc=None):
    """A ramp whose value is the true time of each sample, read at 100 Hz and delivered at 20 Hz."""
    stream, items = Stream(100, 20, 1, START_S, after_utc), []
    for second in range(seconds):
        true_s = (second + np.arange(101) / 100) / (1 + timebase_error)
        items += stream.push(true_s[:-1, None], START_S + true_s[-1] + clock_error_s(second))
    blocks = [item for item in items if isinstance(item, Block)]
    gaps_s = [(after.start_utc - before.end_utc).total_seconds() for before, after in pairwise(blocks)]
    return items, blocks, [gap for gap in gaps_s if gap]


def stamp_error_s(block):
    return block.start_utc.timestamp() - START_S - block.acceleration_m_s2[0, 0]


@pytest.mark.parametrize("hardware_rate_hz", [3200, 51200 / 31, 200])
def test_the_filter_is_flat_to_40_hz_and_stops_100_db_from_50_hz(hardware_rate_hz):
    passed_hz, stopped_hz = np.linspace(0, 40, 41), np.r_[50:53:0.1, np.linspace(53, hardware_rate_hz / 2, 50)]
    phases = 2 * np.pi * np.outer(np.arange(2 * hardware_rate_hz) / hardware_rate_hz, np.r_[passed_hz, stopped_hz])

    gains = np.hypot(*(filtered(wave(phases), [], hardware_rate_hz) for wave in (np.sin, np.cos)))

    assert np.abs(gains[:, :41] - 1).max() < 2e-5
    assert gains[:, 41:].max() < 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_cutting_the_stream_anywhere_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(16_010, 2))

    pieces = filtered(samples, np.sort(rng.integers(len(samples), size=20)))

    np.testing.assert_allclose(pieces, filtered(samples, []), atol=1e-4)


@pytest.mark.parametrize("timebase_error", [-50e-6, 50e-6])
def test_a_day_of_timebase_error_and_late_reads_neither_drifts_nor_steps(timebase_error):
    clock, rate_hz = SampleClock(3200, START_S), 3200 * (1 + timebase_error)
    delays_s = np.random.default_rng(0).exponential(0.05, 86_400)

    steps = [clock.observe(3200 * n, START_S + 3200 * n / rate_hz + late) for n, late in enumerate(delays_s, 1)]

    end = 3200 * len(delays_s)
    assert not any(steps)
    assert clock.time_s(end) - START_S == pytest.approx(end / rate_hz, abs=0.06)  # left alone, 4.3 s
    assert clock.time_s(2 * end) - clock.time_s(end) == pytest.approx(end / rate_hz, rel=5e-6)


@pytest.mark.parametrize("timebase_error", [-150e-6, 150e-6])
def test_steering_leaves_no_gap_and_repeats_no_sample(timebase_error):
    _, blocks, gaps_s = play(600, lambda second: 0, timebase_error)

    assert gaps_s == []
    assert np.diff(np.concatenate([block.acceleration_m_s2[:, 0] for block in blocks])) == pytest.approx(0.05, 1e-3)


@pytest.mark.parametrize("stall", [0, 130])
def test_a_backlog_as_long_as_the_buffer_keeps_its_own_time(stall):
    _, blocks, gaps_s = play(200, lambda second: max(stall + 59 - second, 0) if second >= stall else 0)

    assert gaps_s == []
    assert max(abs(stamp_error_s(block)) for block in blocks) < 0.02


@pytest.mark.parametrize(("step_s", "followed_within_s"), [(30, 121), (3600, 2)])
def test_a_clock_set_forward_is_followed_after_a_gap(step_s, followed_within_s):
    items, blocks, gaps_s = play(10 + followed_within_s, lambda second: step_s * (second >= 10))

    assert gaps_s == [pytest.approx(step_s, abs=0.1)]
    assert stamp_error_s(blocks[-1]) == pytest.approx(step_s, abs=0.01)
    assert [f"+{step_s}.0 s" in item.message for item in items if isinstance(item, Notice)] == [True]


def test_a_clock_set_back_never_gives_a_time_twice():
    items, blocks, gaps_s = play(60, lambda second: -30 * (second >= 10))

    assert gaps_s == [pytest.approx(0.05)]
    assert stamp_error_s(blocks[-1]) == pytest.approx(-30, abs=0.01)
    assert sum(isinstance(item, Notice) for item in items) == 2


def test_a_clock_behind_the_archive_says_so_and_waits():
    stored_utc = datetime.fromtimestamp(START_S + 20, UTC)

    items, blocks, _ = play(30, lambda second: 0, after_utc=stored_utc)

    assert "behind the last stored sample" in items[0].message
    assert items[1] == Idle()
    assert blocks[0].start_utc > stored_utc


def test_a_clock_that_was_years_ahead_does_not_stop_the_recording_once_it_is_right():
    stored_utc = datetime.fromtimestamp(START_S + 1e9, UTC)
    items, blocks, gaps_s = play(30, lambda second: 0, after_utc=stored_utc)
    assert "Check that clock" in items[0].message
    assert (len(blocks) > 25, gaps_s) == (True, [])

    _, blocks, _ = play(30, lambda second: -3e7 * (second >= 10))
    assert stamp_error_s(blocks[-1]) == pytest.approx(-3e7, abs=0.1)


def test_samples_under_an_unset_clock_are_passed_on_and_none_overlaps_the_archive_once_it_is_set():
    stored_utc = datetime.fromtimestamp(START_S + 20, UTC)

    _, blocks, _ = play(30, lambda second: -1.7e9 * (second < 10), after_utc=stored_utc)

    undated = [block for block in blocks if block.start_utc.year < 2000]
    assert len(undated) >= 8
    assert stored_utc < blocks[len(undated)].start_utc < stored_utc + timedelta(seconds=0.2)
