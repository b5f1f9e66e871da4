"""The folder driver, on a real folder and ledger. Only its clock is played."""

import json
import os
import sqlite3
from contextlib import closing
from datetime import timedelta
from itertools import takewhile

import numpy as np
import pytest

from formats.samples import NAMES, START, joined, moments, noise, saved, table, write_npz
from spanwatch import InputError
from spanwatch.settings.recordings import FolderSettings
from spanwatch_drivers.folder import driver, ledger, logs, watcher
from spanwatch_drivers.formats import merging
from spanwatch_drivers.formats.series import Defaults
from spanwatch_drivers.protocol import Block, Idle, Notice, Reading

SAMPLES = noise(1200)


class Daemon:
    """Runs the driver as the daemon does, a second a round."""

    def __init__(self, root):
        self.folder, self.ledger = root / "incoming", root / "data" / "ledger.db"
        self.folder.mkdir()
        self.now_s, self.driver = 1000.0, None

    def monotonic(self):
        return self.now_s

    def sleep(self, seconds):
        self.now_s += seconds

    def start(self, after_utc=None, **defaults):
        """Whatever ran before is dropped where it stands, as by a kill."""
        if self.driver:
            self.driver.close()
        self.driver = FolderSettings(path=self.folder).open(NAMES, Defaults(**defaults), self.ledger)
        self.items = self.driver.blocks(after_utc)
        return self

    def run(self, seconds=8):
        return [item for _ in range(seconds) for item in takewhile(lambda item: item != Idle(), self.items)]

    def next_block(self):
        return next(item for item in self.items if isinstance(item, Block))


@pytest.fixture
def daemon(tmp_path, monkeypatch):
    daemon = Daemon(tmp_path)
    monkeypatch.setattr(driver, "time", daemon)
    monkeypatch.setattr(watcher, "time", daemon)
    yield daemon.start()
    daemon.driver.close()


def state(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_each_file_comes_once_late_ones_too_and_none_is_touched(daemon):
    write_npz(daemon.folder / "b.npz", SAMPLES[400:800], after_s=4)
    write_npz(daemon.folder / "2025" / "a.npz", SAMPLES[800:], after_s=8)
    before = state(daemon.folder)
    first = daemon.run()
    assert state(daemon.folder) == before

    write_npz(daemon.folder / "late.npz", SAMPLES[:400])
    os.utime(daemon.folder / "b.npz")
    late = daemon.start(first[-1].end_utc).run()

    assert joined(late + first) == pytest.approx(SAMPLES)
    assert daemon.start(first[-1].end_utc).run() == []


def test_a_file_is_left_alone_until_it_stops_growing(daemon, tmp_path):
    content = write_npz(tmp_path / "whole.npz", SAMPLES).read_bytes()
    for size in range(0, len(content), 5000):
        (daemon.folder / "a.npz").write_bytes(content[:size])
        assert daemon.run(3) == []
    (daemon.folder / "a.npz").write_bytes(content)

    assert joined(daemon.run()) == pytest.approx(SAMPLES)


def test_of_a_file_that_grows_again_only_the_new_rows_come(daemon):
    times = [time.isoformat() for time in moments(1200)]
    daemon.start(unit="m/s2")
    blocks = []
    for rows in (500, 1200):
        saved(daemon.folder, table(SAMPLES[:rows], times[:rows]))
        blocks += daemon.run()

    assert joined(blocks) == pytest.approx(SAMPLES)


def test_a_new_recording_under_an_old_name_is_new(daemon):
    blocks = []
    for first in (600, 0):
        write_npz(daemon.folder / "latest.npz", SAMPLES[first : first + 600], first / 100)
        os.utime(daemon.folder / "latest.npz", (first, first))
        blocks += daemon.run()

    assert joined(blocks[::-1]) == pytest.approx(SAMPLES)


@pytest.mark.parametrize("was_stored", [True, False])
@pytest.mark.parametrize("killed_at", range(1, 5))
def test_a_kill_at_any_block_neither_loses_nor_repeats(daemon, monkeypatch, killed_at, was_stored):
    monkeypatch.setattr(merging, "CHUNK_VALUES", 900)
    write_npz(daemon.folder / "a.npz", SAMPLES[:600])
    write_npz(daemon.folder / "b.npz", SAMPLES[600:], after_s=6)

    stored = [daemon.next_block() for _ in range(killed_at)][: killed_at - (not was_stored)]
    stored += daemon.start(stored[-1].end_utc if stored else None).run()

    assert joined(stored) == pytest.approx(SAMPLES)


def test_a_late_file_on_offer_at_a_kill_is_not_taken_for_stored(daemon):
    write_npz(daemon.folder / "late.npz", SAMPLES)
    newest = START + timedelta(days=1)
    daemon.start(newest).next_block()

    assert joined(daemon.start(newest).run()) == pytest.approx(SAMPLES)


def test_bad_files_are_reported_once_and_the_rest_go_on(daemon):
    saved(daemon.folder, "no zip", "broken.npz")
    flipped = write_npz(daemon.folder / "flipped.npz", SAMPLES, after_s=-60)
    flipped.write_bytes(flipped.read_bytes().replace(SAMPLES[900].tobytes(), bytes(24)))
    write_npz(daemon.folder / "good.npz", SAMPLES)

    (block,) = daemon.run()
    notices = daemon.run(300)  # until then, they might have been unfinished

    assert ["broken.npz" in notices[0].message, "flipped.npz" in notices[1].message] == [True, True]
    assert block.acceleration_m_s2 == pytest.approx(SAMPLES)
    assert daemon.start(block.end_utc).run() == []


def test_bare_arrays_come_once_the_settings_are_right_and_follow_on_after_a_restart(daemon):
    facts = {"rate_hz": 100, "channels": tuple(NAMES), "unit": "m/s2", "start": START}
    np.save(daemon.folder / "b.npy", SAMPLES[:500])
    (notice,) = daemon.run()
    blocks = daemon.start(**facts).run()
    np.save(daemon.folder / "a.npy", SAMPLES[500:])
    blocks += daemon.start(blocks[-1].end_utc, **facts).run()

    assert "channels in [recordings]" in notice.message
    assert [block.start_utc for block in blocks] == [START, START + timedelta(seconds=5)]
    assert joined(blocks) == pytest.approx(SAMPLES)


def test_a_file_waits_for_the_other_loggers_channels_but_not_for_ever(daemon):
    write_npz(daemon.folder / "north.npz", SAMPLES[:, :2], names=NAMES[:2])
    assert daemon.run(60) == []
    write_npz(daemon.folder / "south.npz", SAMPLES[:700, 2:], names=NAMES[2:])
    assert joined(daemon.run()) == pytest.approx(SAMPLES[:700])

    rest = joined(daemon.run(70))

    assert rest[:, :2] == pytest.approx(SAMPLES[700:, :2])
    assert np.isnan(rest[:, 2]).all()


def test_a_growing_temperature_log_gives_each_whole_row_once_and_before_the_samples(daemon, monkeypatch):
    monkeypatch.setattr(logs, "_CHUNK_CHARACTERS", 200)
    monkeypatch.setattr(driver, "PEEK_S", 0)
    rows = [f"{time:%FT%TZ},{row + 10}.25,{-row - 10}.75\n" for row, time in enumerate(moments(40, 1))]
    text = "time,air_c,deck_c\n" + "".join(rows)
    write_npz(daemon.folder / "a.npz", SAMPLES)
    items = []
    for size in [*range(100, len(text), 97), len(text)]:
        saved(daemon.folder, text[:size], "weather.csv")
        items += daemon.run(2) if size != 876 else daemon.start(START + timedelta(seconds=12)).run()
    readings = [item for item in items + daemon.run() if not isinstance(item, Block)]

    assert isinstance(items[0], Reading)
    assert [reading.temperature_c for reading in readings] == [
        t for row in range(40) for t in (row + 10.25, -row - 10.75)
    ]


def test_a_missing_folder_is_reported_once_and_waited_for(daemon):
    daemon.folder.rmdir()
    (notice,) = daemon.run()
    write_npz(daemon.folder / "a.npz", SAMPLES)

    assert isinstance(notice, Notice) and "incoming" in notice.message
    assert joined(daemon.run()) == pytest.approx(SAMPLES)


def test_a_quiet_folder_is_not_gone_through_every_second(daemon, monkeypatch):
    monkeypatch.setattr(watcher, "_RECENT_FILES", 3)
    for number in range(40):
        write_npz(daemon.folder / f"{number}.npz", SAMPLES[:10], number)
    assert len(daemon.run()) == 40
    looked_at, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **options: looked_at.append(path) or stat(path, **options))

    assert daemon.run(1) == []
    assert len(looked_at) == 1 + 3


def test_the_first_format_of_the_ledger_still_says_what_was_handed_over(daemon):
    old = write_npz(daemon.folder / "a.npz", SAMPLES[:600]).stat()
    entry = {"size": old.st_size, "modified_ns": old.st_mtime_ns, "digest": 1, "start_s": START.timestamp()}
    entry |= {"until_s": START.timestamp() + 6, "seen": 0, "offset": None, "complaint": None}
    daemon.ledger = daemon.ledger.with_name("first.db")
    with closing(sqlite3.connect(daemon.ledger)) as first, first:
        first.executescript(ledger._MIGRATIONS[0] + "pragma user_version = 1")
        first.execute("insert into files values (?, ?)", (b"a.npz", json.dumps(entry)))

    assert daemon.start().run() == []
    write_npz(daemon.folder / "a.npz", SAMPLES)
    assert joined(daemon.run()) == pytest.approx(SAMPLES[600:])


def test_later_files_wait_for_one_that_is_growing(daemon):
    write_npz(daemon.folder / "2.npz", SAMPLES[600:], after_s=6)
    for rows in range(100, 601, 100):
        write_npz(daemon.folder / "1.npz", SAMPLES[:rows])
        assert daemon.run(3) == []

    assert joined(daemon.run()) == pytest.approx(SAMPLES)


def test_a_newer_ledger_is_refused(daemon):
    with closing(sqlite3.connect(daemon.ledger)) as newer:
        newer.execute("pragma user_version = 99")

    with pytest.raises(InputError, match="newer spanwatch"):
        daemon.start()
