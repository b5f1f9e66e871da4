import errno
import shutil
from datetime import timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spanwatch
from service.harness import START, plain_site
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.ring import SPARED_WINDOWS, Ring
from spanwatch.service.archive.samples import DamagedPiece, SampleStore
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.archive.writer import Writer
from spanwatch.service.housekeeping import Housekeeping
from spanwatch.windows import Grid
from spanwatch_drivers.formats.temperatures import read_temperatures
from spanwatch_drivers.protocol import Block, Reading
from spanwatch_models.files import whole_file

MINUTE = timedelta(minutes=1)


def archive(folder, channels="ab"):
    folder = open_folder(folder)
    samples, temperatures = SampleStore(folder, list(channels), Grid(MINUTE)), TemperatureStore(folder)
    return samples, temperatures, Writer(samples, temperatures)


def block(start_s, count, rate_hz=10.0):
    """Each value is its sample's time, so that a sample in the wrong place shows."""
    times_s = start_s + np.arange(count) / rate_hz
    return Block(START + timedelta(seconds=start_s), rate_hz, np.column_stack([times_s, -times_s]))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    rate_hz=st.sampled_from([7.0, 30.0, 51200 / 31 / 16]),
    runs=st.lists(st.tuples(st.sampled_from([0, 0, 0, 0.37, 75]), st.integers(1, 3000)), min_size=1, max_size=6),
)
def test_every_sample_comes_back_once_at_its_time_and_in_one_window(tmp_path_factory, rate_hz, runs):
    samples, _, writer = archive(tmp_path_factory.mktemp("archive"))
    given_blocks, time_s = [], 0.0
    for gap_s, count in runs:
        given_blocks.append(block(time_s + gap_s, count, rate_hz))
        writer.add_block(given_blocks[-1])
        time_s += gap_s + count / rate_hz
    writer.flush()

    stored = [samples.read(piece) for piece in samples.waiting()]

    expected = np.concatenate([part.acceleration_m_s2 for part in given_blocks]).astype(np.float32)
    assert np.array_equal(np.concatenate([part.acceleration_m_s2 for part in stored]), expected)
    for part in stored:
        times_s = (part.start_utc - START).total_seconds() + np.arange(len(part.acceleration_m_s2)) / rate_hz
        assert part.acceleration_m_s2[:, 0] == pytest.approx(times_s, abs=0.06 / rate_hz)
        assert len(list(samples.grid.starts_in(part))) == 1


def test_a_minute_of_one_second_blocks_is_one_file_written_as_the_window_ends(tmp_path):
    samples, _, writer = archive(tmp_path)
    for second in range(61):
        writer.add_block(block(second, 10))

    assert [(piece.start_utc, piece.end_utc) for piece in samples.waiting()] == [(START, START + MINUTE)]


def test_a_block_given_again_is_stored_once_whatever_its_time_zone(tmp_path):
    samples, _, writer = archive(tmp_path)
    first = block(0, 600)
    writer.add_block(first)
    writer.add_block(Block(START.astimezone(timezone(timedelta(hours=2))), 10.0, first.acceleration_m_s2))

    assert [piece.start_utc for piece in samples.waiting()] == [START]


def test_a_piece_is_a_recording_that_describes_itself(tmp_path):
    samples, _, writer = archive(tmp_path)
    writer.add_block(block(30, 300))

    recording = spanwatch.read_recording(samples.waiting()[0].path)

    assert (recording.rate_hz, recording.channel_names, recording.start) == (10, ("a", "b"), START + MINUTE / 2)


def test_pieces_are_read_by_channel_name_after_the_site_changed(tmp_path):
    archive(tmp_path, "ab")[2].add_block(block(60, 600))
    samples = archive(tmp_path, "bca")[0]

    first_row = samples.read(samples.waiting()[0]).acceleration_m_s2[0]

    assert np.array_equal(first_row, [-60, np.nan, 60], equal_nan=True)


@pytest.mark.parametrize(
    "spoil", [lambda b: b[:2000] + bytes([b[2000] ^ 1]) + b[2001:], lambda b: b[:999], lambda b: b""]
)
def test_a_damaged_piece_is_never_taken_for_samples(tmp_path, spoil):
    samples, _, writer = archive(tmp_path)
    writer.add_block(block(0, 600))
    (piece,) = samples.waiting()
    piece.path.write_bytes(spoil(piece.path.read_bytes()))

    with pytest.raises(DamagedPiece):
        samples.read(piece)


@pytest.mark.parametrize("tail", [b"", b"\0" * 5000])
def test_the_whole_rows_before_a_tear_are_saved_and_nothing_after_a_flipped_bit(tmp_path, tail):
    samples, _, writer = archive(tmp_path)
    writer.add_block(block(0, 600))
    (piece,) = samples.waiting()
    whole, expected = piece.path.read_bytes(), block(0, 600).acceleration_m_s2.astype(np.float32)
    header_bytes = whole.index(expected[1:3].tobytes()) - 8

    for length in range(0, len(whole) - 30, 37):
        piece.path.write_bytes(whole[:length] + tail)
        saved, rows = samples.salvage(piece), min(600, (length - header_bytes) // 8)
        assert (saved is None) == (rows < 1)
        assert saved is None or (saved.rate_hz == 10 and np.array_equal(saved.acceleration_m_s2, expected[:rows]))

    piece.path.write_bytes(whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:])
    assert samples.salvage(piece) is None


@pytest.mark.parametrize("tear", [b"2024-03-01T00:01:00.000000+00:00,1", b"\0" * 40, b"\xff\xfe,\n"])
def test_a_torn_line_of_temperatures_is_dropped_and_the_log_goes_on(tmp_path, tear):
    temperatures = archive(tmp_path)[1]
    first, second, third = (Reading(START + minute * MINUTE, "air", 12.5) for minute in (0, 2, 3))
    temperatures.add([first])
    log = temperatures.path(START.date())
    log.write_bytes(log.read_bytes() + tear)
    assert temperatures.between(START, START + 9 * MINUTE) == [first]

    temperatures.add([second])
    inode = log.stat().st_ino
    temperatures.add([second, third])

    assert read_temperatures(log) == [first, second, third]
    assert log.stat().st_ino == inode  # appended, which spares the card


def test_a_log_of_temperatures_on_a_bad_sector_is_begun_anew(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    temperatures, reading = archive(tmp_path)[1], Reading(START, "air", 12.5)
    with monkeypatch.context() as card:
        card.setattr("pathlib.Path.read_text", fail)
        assert temperatures.between(START, START + MINUTE) == []
        temperatures.add([reading])

    assert temperatures.between(START, START + MINUTE) == [reading]


def test_a_failed_write_leaves_what_was_there(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"before")

    with pytest.raises(OSError, match="No space") as caught, whole_file(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    assert caught.value.filename == str(path)
    assert path.read_bytes() == b"before"
    assert list(tmp_path.iterdir()) == [path]


def test_a_newer_archive_is_refused(tmp_path):
    (open_folder(tmp_path) / "format").write_text("2\n")

    with pytest.raises(spanwatch.InputError, match=r"format '2'.*Upgrade"):
        open_folder(tmp_path)


def test_recording_resumes_after_the_last_sample_analysed_or_not(tmp_path):
    samples, _, writer = archive(tmp_path)
    assert samples.last_sample_end() is None
    writer.add_block(block(0, 1200))
    samples.retire(samples.waiting()[1:])

    assert samples.last_sample_end() == START + 2 * MINUTE


def test_temperatures_are_logs_that_analyse_reads_with_one_reading_a_minute(tmp_path):
    _, temperatures, writer = archive(tmp_path)
    kept = [Reading(START, "air_c", 4.5), Reading(START + MINUTE, "deck, north", -1.25)]
    for reading in [kept[0], Reading(START + MINUTE / 2, "air_c", 9), Reading(START + MINUTE, "air_c", -999), kept[1]]:
        writer.add_reading(reading)
        writer.flush()

    assert temperatures.between(START - 60 * MINUTE, START + 2 * MINUTE) == kept
    assert read_temperatures(temperatures.path(START.date())) == kept


def filled(folder, windows, analysed):
    """A window a day, of about 6 kB each."""
    samples, temperatures, writer = archive(folder)
    for day in range(windows):
        writer.add_reading(Reading(START + timedelta(days=day), "air", 5))
        writer.add_block(block(day * 86400, 600))
    samples.retire(samples.waiting()[:analysed])
    return samples, temperatures


def ring_of(folder, samples, temperatures, **settings):
    site = spanwatch.load_site(plain_site(folder))
    return Ring(site.model_copy(update={"archive": site.archive.model_copy(update=settings)}), samples, temperatures)


def days_kept(samples):
    return sorted(int(path.name[6:8]) for path in samples.folder.rglob("*.npz"))


def test_the_oldest_analysed_samples_make_way_and_other_files_stay(tmp_path):
    samples, temperatures = filled(tmp_path, 10, analysed=9)
    notes = samples.days()[0] / "notes.txt"
    notes.write_text("mine")
    ring = ring_of(tmp_path, samples, temperatures, max_gigabytes=20e-6)

    assert ring.trim(may_drop_waiting=True) == []
    assert days_kept(samples) == [8, 9, 10]
    assert notes.exists()
    assert not temperatures.path(START.date()).exists()


def test_days_beyond_the_age_go_unless_the_clock_is_in_doubt(tmp_path):
    samples, temperatures = filled(tmp_path, 10, analysed=10)
    ring, judged_until = ring_of(tmp_path, samples, temperatures, max_days=3), START + timedelta(days=9, minutes=1)
    housekeeping = Housekeeping(ring, events=None, is_live=True)

    housekeeping.note_clock_step(9 * 86400)
    housekeeping.trim_if_due(judged_until)
    assert days_kept(samples) == list(range(1, 11))

    ring.trim(may_drop_waiting=True, judged_until=judged_until)
    assert days_kept(samples) == [7, 8, 9, 10]


def test_samples_dated_after_every_verdict_make_way_before_true_ones(tmp_path):
    samples, temperatures = filled(tmp_path, 10, analysed=10)
    ring = ring_of(tmp_path, samples, temperatures, max_gigabytes=20e-6)

    ring.trim(may_drop_waiting=False, judged_until=START + timedelta(days=2, minutes=1))

    assert days_kept(samples) == [1, 2, 3]
    assert temperatures.path(START.date()).exists()


def test_a_filling_disk_takes_samples_before_the_cap_does(tmp_path, monkeypatch):
    samples, temperatures = filled(tmp_path, 10, analysed=10)
    usage = shutil.disk_usage(tmp_path)._replace(free=500_000_000 - 10_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)

    ring_of(tmp_path, samples, temperatures, min_free_gigabytes=0.5).trim(may_drop_waiting=True)

    assert days_kept(samples) == list(range(3, 11))


def test_unanalysed_samples_go_last_only_for_live_sources_and_are_reported(tmp_path):
    samples, temperatures = filled(tmp_path, 10, analysed=2)
    ring = ring_of(tmp_path, samples, temperatures, max_gigabytes=1e-9)

    assert ring.trim(may_drop_waiting=False) == []
    assert days_kept(samples) == list(range(3, 11))
    assert [piece.start_utc.day for piece in ring.trim(may_drop_waiting=True)] == [3, 4, 5, 6]
    assert len(days_kept(samples)) == SPARED_WINDOWS
