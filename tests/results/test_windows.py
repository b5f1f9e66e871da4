from datetime import timedelta, timezone
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from results.support import START
from spanwatch.coverage import Coverage
from spanwatch.windows import Grid, assemble
from spanwatch_drivers.protocol import Block

MINUTE = Grid(timedelta(minutes=1))


def block(start_s, samples, rate_hz=10.0):
    return Block(START + timedelta(seconds=start_s), rate_hz, np.asarray(samples, float).reshape(len(samples), -1))


def test_the_grid_counts_from_utc_midnight_in_any_zone():
    kathmandu = (START + timedelta(minutes=44)).astimezone(timezone(timedelta(hours=5, minutes=45)))

    assert Grid(timedelta(minutes=30)).start_of(kathmandu) == START + timedelta(minutes=30)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    rate_hz=st.sampled_from([3.0, 10.0, 51200 / 31 / 128, 25.6]),
    first=st.integers(0, 900),
    cuts=st.sets(st.integers(1, 2999), max_size=8),
)
def test_however_a_record_is_split_each_sample_lands_once_in_its_own_window(rate_hz, first, cuts):
    numbers = np.arange(first, first + 3000)
    blocks = [block(numbers[a] / rate_hz, numbers[a:b], rate_hz) for a, b in pairwise([0, *sorted(cuts), 3000])]

    windows = [assemble(start, MINUTE, blocks) for start in sorted({s for b in blocks for s in MINUTE.starts_in(b)})]

    assert np.array_equal(np.concatenate([window.samples[:, 0] for window in windows]), numbers)
    for window in windows:
        seconds = window.samples[:, 0] / rate_hz - (window.start_utc - START).total_seconds()
        assert seconds[0] == pytest.approx(window.offset_s, abs=1e-5)
        assert seconds[0] > -0.06 / rate_hz and seconds[-1] < 60


def test_a_gap_stays_a_gap_and_the_empty_ends_are_trimmed():
    window = assemble(START, MINUTE, [block(10, np.ones(100)), block(30, np.ones(100))])

    assert window.offset_s == 10
    assert np.array_equal(np.isnan(window.samples[:, 0]), np.repeat([False, True, False], 100))
    assert Coverage.of(window).spans_s == ((10, 20), (30, 40))


def test_blocks_that_each_hold_some_channels_are_merged():
    left, right = np.tile([1, np.nan], (600, 1)), np.tile([np.nan, 2], (600, 1))

    assert np.all(assemble(START, MINUTE, [block(0, left), block(0, right)]).samples == [1, 2])


def test_a_change_of_rate_within_a_window_keeps_the_signal_and_its_time():
    def signal(seconds):
        return 9.81 + np.sin(2 * np.pi * seconds)

    blocks = [block(0, signal(np.arange(800) / 20), 20.0), block(40, signal(40 + np.arange(1000) / 50), 50.0)]

    window = assemble(START, MINUTE, blocks)

    assert window.rate_hz == 20
    assert window.samples[:, 0] == pytest.approx(signal(np.arange(1200) / 20), abs=0.1)


def test_a_window_with_no_samples_is_empty():
    window = assemble(START, MINUTE, [block(60, np.ones(10))])

    assert window.samples.size == 0
    assert Coverage.of(window).seconds == 0


def test_only_samples_that_a_verdict_has_not_seen_count_as_new():
    def coverage(start_s, samples):
        return Coverage.of(assemble(START, MINUTE, [block(start_s, samples)]))

    judged = Coverage.from_json(coverage(0, np.arange(300)).to_json())

    assert coverage(0, np.arange(300)).seconds_unseen_by(judged) == 0
    assert coverage(10, np.arange(100, 200)).seconds_unseen_by(judged) == 0
    assert coverage(20, np.arange(200, 500)).seconds_unseen_by(judged) == 20
    assert coverage(0, -np.arange(300)).seconds_unseen_by(judged) == 30
