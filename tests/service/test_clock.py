"""Wrong clocks, from the hardware's stream to the verdicts. One channel's value is the true time of its sample."""

import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

from service.harness import query, states
from service.test_analyst import START, analysing
from spanwatch import load_site
from spanwatch.service import analyst as analyst_module
from spanwatch.service.archive import undated
from spanwatch.service.archive.reading import archived_blocks
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.archive.undated import LiveWriter, Undated
from spanwatch.service.sources import SOURCES, Source
from spanwatch.store.database import writing
from spanwatch_drivers.nidaq.stream import Stream
from spanwatch_drivers.protocol import Block, Reading

HARDWARE_HZ, RATE_HZ, WINDOW_S = 40, 5, 300
TO_1970_S = 17 - START.timestamp()


class Pier:
    def __init__(self, folder, monkeypatch):
        self.folder, self.true_s, self.error_s = folder, 0.0, 0.0
        pier = self

        class Clock(datetime):
            @classmethod
            def now(cls, zone):
                return datetime.fromtimestamp(pier.wall_s(), UTC)

        monkeypatch.setitem(SOURCES, "folder", Source(None, stall_s=60, is_live=True))
        monkeypatch.setattr(analyst_module, "datetime", Clock)
        monkeypatch.setattr(time, "time", self.wall_s)
        monkeypatch.setattr(time, "monotonic", lambda: 1000 + self.true_s)

    def wall_s(self):
        return START.timestamp() + self.true_s + self.error_s

    @contextmanager
    def running(self, drift=0.0):
        with analysing(self.folder) as (self.analyst, self.samples):
            self.temperatures, self.period_s = TemperatureStore(self.samples.folder.parent), 1 + drift
            self.writer = LiveWriter(self.samples, self.temperatures)
            self.stream = Stream(HARDWARE_HZ, RATE_HZ, 3, self.wall_s(), self.samples.last_sample_end())
            yield
            self.writer.flush()

    def play(self, seconds):
        for second in range(seconds):
            times_s = self.true_s + np.arange(HARDWARE_HZ) / HARDWARE_HZ * self.period_s
            self.true_s += self.period_s
            for item in self.stream.push(np.column_stack([times_s] * 3), self.wall_s()):
                if isinstance(item, Block):
                    self.writer.add_block(item)
            if second % 60 == 30:
                self.writer.add_reading(Reading(datetime.fromtimestamp(self.wall_s(), UTC), "air", self.true_s / 100))
            self.writer.flush_if_due()
            if second % 10 == 0 and self.analyst.has_work():
                self.analyst.catch_up()

    def stored(self):
        """Each archived sample's time stamp, and its true time."""
        blocks = list(archived_blocks(load_site(self.folder / "site.toml")))
        stamps_s = [
            (b.start_utc - START).total_seconds() + np.arange(len(b.acceleration_m_s2)) / RATE_HZ for b in blocks
        ]
        return np.concatenate(stamps_s), np.concatenate([block.acceleration_m_s2[:, 0] for block in blocks])

    def judged(self):
        """The windows' numbers, which must follow each other with none judged twice."""
        starts = query(self.folder, "select window_start from verdicts order by 1")
        numbers = [(datetime.fromisoformat(start) - START).total_seconds() / WINDOW_S for (start,) in starts]
        assert all(later - earlier == 1 for earlier, later in pairwise(numbers))
        assert query(self.folder, "select * from replaced_verdicts") == []
        assert query(self.folder, "select * from unused_data") == []
        return numbers


@pytest.fixture
def pier(tmp_path, monkeypatch):
    return Pier(tmp_path, monkeypatch)


def test_samples_taken_in_1970_get_their_true_time_when_the_clock_is_set(pier):
    pier.error_s = TO_1970_S
    with pier.running():
        pier.play(1000)
        assert (states(pier.folder), "1970-01-01" in pier.analyst.clock_problem()) == ([], True)
        assert "clock is not set" in query(pier.folder, "select message from alerts")[0][0]
    with pier.running():  # a restart of the daemon, and none of the computer
        pier.play(100)
        pier.error_s = 0
        pier.play(500)

    stamps_s, true_s = pier.stored()
    assert stamps_s == pytest.approx(true_s, abs=0.05)
    assert len(stamps_s) > 1570 * RATE_HZ
    assert pier.judged() == [0, 1, 2, 3, 4]
    readings = pier.temperatures.between(START, START + timedelta(hours=1))
    assert len(readings) >= 26
    assert [(r.time_utc - START).total_seconds() / 100 for r in readings] == pytest.approx(
        [r.temperature_c for r in readings]
    )


def test_what_a_boot_never_dated_is_set_apart_and_told_once(pier, monkeypatch):
    pier.error_s = TO_1970_S
    with pier.running():
        pier.play(100)
    monkeypatch.setattr(undated, "boot_id", lambda: "another-boot")
    pier.error_s = 0
    with pier.running():
        assert [Undated(pier.samples).give_up() for _ in range(2)] == [pytest.approx(93, abs=7), 0]
        pier.play(20)

    assert pier.stored()[1].min() > 100


def test_a_clock_from_before_the_last_week_of_results_counts_as_not_set(pier, monkeypatch):
    monkeypatch.setattr(undated, "LONGEST_WITHDRAWN", timedelta(seconds=WINDOW_S))
    with pier.running():
        pier.play(650)
    with writing(pier.folder / "data") as db:
        db.execute("update windows set state = 'normal'")
    pier.error_s = -40 * 86400
    with pier.running():
        pier.play(400)
        assert pier.analyst.clock_problem()
        pier.error_s = 0
        pier.play(300)

    stamps_s, true_s = pier.stored()
    assert stamps_s == pytest.approx(true_s, abs=0.05)
    assert pier.judged() == [0, 1, 2, 3]


@pytest.mark.parametrize("was_ahead_s", [420, -420, -3600])
def test_a_step_either_way_doubles_and_overwrites_nothing(pier, was_ahead_s):
    pier.error_s = was_ahead_s
    with pier.running():
        pier.play(700)
        pier.writer.flush()
        stamps_before_s, true_before_s = pier.stored()
        pier.error_s = 0
        pier.play(900)

    stamps_s, true_s = pier.stored()
    assert np.all(np.diff(stamps_s) > 0.9 / RATE_HZ)
    assert np.array_equal(true_s[: len(stamps_before_s)], true_before_s)
    assert stamps_s[true_s > 830] == pytest.approx(true_s[true_s > 830], abs=0.05)  # the driver takes two minutes
    assert pier.judged()[-1] == 4


@pytest.mark.parametrize("drift", [100e-6, -100e-6])
def test_a_drifting_sample_clock_leaves_no_gap_and_no_overlap(pier, drift):
    with pier.running(drift):
        pier.play(1300)

    stamps_s, true_s = pier.stored()
    assert np.diff(stamps_s) == pytest.approx(1 / RATE_HZ, abs=1e-4)
    assert stamps_s == pytest.approx(true_s, abs=0.1)  # unsteered, it would be 0.13 s
    assert pier.judged() == [0, 1, 2, 3]
