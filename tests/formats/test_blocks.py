"""Files and folders as a site sees them."""

from datetime import timedelta

import numpy as np
import pytest
from pydantic import ValidationError

from formats.samples import NAMES, START, G, joined, moments, noise, saved, table, write_npz
from spanwatch import InputError
from spanwatch.settings.recordings import RecordingSettings
from spanwatch_drivers.formats.catalogue import Shelf, catalogue, files_in
from spanwatch_drivers.formats.merging import blocks_and_sources
from spanwatch_drivers.formats.series import Defaults

SAMPLES = noise(1200)


def recording_blocks(paths, names, defaults=None):
    defaults = defaults or Defaults()
    with Shelf(names, defaults) as shelf:
        stretches = [
            one for extent in catalogue(files_in(paths), names, defaults)[0] for one in shelf.stretches(extent)
        ]
        return [block for block, _ in blocks_and_sources(stretches, len(names))]


def after(seconds):
    return START + timedelta(seconds=seconds)


def test_a_folder_comes_in_time_order_and_the_sites_order_whatever_else_lies_there(tmp_path):
    write_npz(tmp_path / "z.npz", SAMPLES[:400, ::-1], names=["a3", " A 2", "a1"])
    write_npz(tmp_path / "day 2" / "a.npz", SAMPLES[800:], after_s=86400)
    times = [time.isoformat() for time in moments(400, start=after(4))]
    saved(tmp_path, table(SAMPLES[400:800] * 100, times, "time,A1 [gal],A2 [gal],A3 [gal]"))
    saved(tmp_path, "time,air_c\n01/02/2024 10:00,3\n01/02/2024 09:00,4\n", "temperature.csv")
    saved(tmp_path, "name,position\nA1,6\nA2,14\n", "sensors.csv")
    (tmp_path / "firmware.dat").write_bytes(np.random.default_rng(0).bytes(5000))
    saved(tmp_path, "when,what\n1,2,3,4\n5,6,7,8\n", "events.log")
    for name in ("notes.txt", "photo.jpg", "._z.npz", "next.npz.part"):
        saved(tmp_path, "Visited on Monday, 3 sensors checked.\n", name)

    blocks = list(recording_blocks([tmp_path], NAMES))

    assert [block.start_utc for block in blocks] == [START, after(4), after(86400)]
    assert joined(blocks) == pytest.approx(SAMPLES)


def test_files_of_one_channel_each_are_merged_and_a_missing_stretch_is_a_gap(tmp_path):
    write_npz(tmp_path / "a1.npz", SAMPLES[:, :1], names=["A1"])
    write_npz(tmp_path / "a2.npz", SAMPLES[300:, 1], after_s=3, names=["A2"])
    for first in (0, 500):
        write_npz(tmp_path / f"a3-{first}.npz", SAMPLES[first : first + 500, 2:], first / 100, ["A3"])
    expected = SAMPLES.copy()
    expected[:300, 1] = expected[1000:, 2] = np.nan

    assert joined(recording_blocks([tmp_path], NAMES)) == pytest.approx(expected, nan_ok=True)


def test_overlapping_files_give_each_sample_once(tmp_path):
    for name, first, stop in (("a", 0, 700), ("copy", 0, 700), ("b", 500, 1200)):
        write_npz(tmp_path / f"{name}.npz", SAMPLES[first:stop], first / 100)

    assert joined(recording_blocks([tmp_path], NAMES)) == pytest.approx(SAMPLES)


@pytest.mark.parametrize(("rate_hz", "delay_s"), [(100, 0.004), (256, 0.0), (100.01, -0.003)])
def test_another_loggers_samples_are_brought_onto_the_same_instants(tmp_path, rate_hz, delay_s):
    def motion(times_s):
        return np.sin(2 * np.pi * 9.7 * times_s)[:, None]

    own_s = delay_s + np.arange(int(20 * rate_hz)) / rate_hz
    too_fast_for_100_hz = np.sin(2 * np.pi * 95 * own_s)[:, None] * (rate_hz > 200)
    write_npz(tmp_path / "one.npz", motion(np.arange(2000) / 100), names=["A1"])
    write_npz(tmp_path / "two.npz", motion(own_s) + too_fast_for_100_hz, delay_s, ["A2"], rate_hz)

    blocks = list(recording_blocks([tmp_path], NAMES[:2]))

    assert blocks[0].rate_hz == 100
    assert joined(blocks)[20:1980, 1] == pytest.approx(joined(blocks)[20:1980, 0], abs=2e-3)


def test_a_long_gap_costs_nothing(tmp_path):
    times = [time.isoformat() for time in moments(600) + moments(600, start=after(3e7))]

    blocks = list(recording_blocks([saved(tmp_path, table(SAMPLES, times))], NAMES, Defaults(unit="m/s2")))

    assert [block.start_utc for block in blocks] == [START, after(3e7)]
    assert joined(blocks) == pytest.approx(SAMPLES)


def test_bare_arrays_follow_one_another_from_the_declared_start(tmp_path):
    np.save(tmp_path / "part2.npy", SAMPLES[:500])
    np.save(tmp_path / "part10.npy", SAMPLES[500:])
    settings = RecordingSettings(rate_hz=100, channels=NAMES, unit="g", start="2025-10-14T11:30", timezone="+02:00")

    blocks = list(recording_blocks([tmp_path], NAMES, settings.defaults()))

    assert [block.start_utc for block in blocks] == [START, after(5)]
    assert joined(blocks) == pytest.approx(SAMPLES * G)


def test_a_files_name_can_give_its_start_and_volts_take_a_scale_each(tmp_path):
    path = saved(tmp_path, table(SAMPLES, header="time,A1 [V],A2 [V],A3 [g]"), "deck_20251014_113000.csv")
    settings = RecordingSettings(timezone="Europe/Rome", scale_m_s2={"a1": 2, "A2": -3})

    (block,) = recording_blocks([path], NAMES, settings.defaults())

    assert block.start_utc == START
    assert block.acceleration_m_s2 == pytest.approx(SAMPLES * [2, -3, G])


@pytest.mark.parametrize(
    ("header", "stamp", "cause"),
    [
        ("time,A1,A2,A3", "%FT%T.%fZ", "'A1' has no unit"),
        ("time,A1 [g],A2 [V],A3 [g]", "%FT%T.%fZ", "'A2' is in V.*scale_m_s2"),
        ("time,A1 [g],A2 [g],A3 [g]", "%F %T.%f", "no offset from UTC"),
        ("time,A1 [g],A2 [g],A3 [g]", "01/02/2024 %T.%fZ", "is ambiguous"),
        ("time,A1 [g],A2 [g],A3 [g]", "%S.%f", "does not say when it starts.*four digits.*without gaps"),
        ("time,B1,B2,B3", "%FT%T.%fZ", "none of the site's channels"),
        ("time,A1 [g],A1 [g],A3 [g]", "%FT%T.%fZ", "2 of its channels are called 'A1'"),
        ("", "%FT%T.%fZ", "3 columns have no names"),
    ],
)
def test_a_site_guesses_nothing(tmp_path, header, stamp, cause):
    saved(tmp_path, table(SAMPLES, [f"{time:{stamp}}" for time in moments(1200)], header))

    with pytest.raises(InputError, match=f"record.csv: .*{cause}"):
        recording_blocks([tmp_path], NAMES)


def test_a_broken_recording_is_refused_before_the_first_block(tmp_path):
    write_npz(tmp_path / "a.npz", SAMPLES)
    path = write_npz(tmp_path / "b.npz", SAMPLES, after_s=12)
    path.write_bytes(path.read_bytes()[:5000])

    with pytest.raises(InputError, match=r"b\.npz: the file is truncated"):
        recording_blocks([tmp_path], NAMES)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"timezone": "Rome"}, "no time zone"),
        ({"start": "2025-10-14T11:30"}, "no offset"),
        ({"unit": "V"}, "give scale_m_s2"),
        ({"scale_m_s2": {"A1": 0}}, "cannot be 0"),
        ({"channels": ["A1", "a1"]}, "a name twice"),
    ],
)
def test_wrong_settings_are_refused(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        RecordingSettings(**keys)
