"""Each file is written by its format's own library, and must come back as it went in."""

import pickle
import tracemalloc
from datetime import timedelta

import h5py
import numpy as np
import pymseed
import pytest
import pyuff
import scipy.io
from nptdms import ChannelObject, TdmsWriter

from formats.samples import NAMES, RATE_HZ, START, G, noise, saved, table, write_npz
from spanwatch import InputError, read_recording
from spanwatch_drivers.formats.readers import lvm, matlab
from spanwatch_drivers.formats.readers import tdms as tdms_reader
from spanwatch_drivers.formats.series import Defaults
from spanwatch_drivers.formats.summary import summarise

SAMPLES = noise(2000)
NAIVE_START = START.replace(tzinfo=None)


def tdms(path, samples=SAMPLES):
    waveform = {"wf_increment": 1 / RATE_HZ, "wf_start_time": np.datetime64(NAIVE_START), "unit_string": "g"}
    with TdmsWriter(path) as writer:
        for part in np.array_split(samples, 4):
            weather = ChannelObject("weather", "air", np.arange(9000.0), {"wf_increment": 1.0, "unit_string": "C"})
            channels = [ChannelObject("raw", name, part[:, i] / G, waveform) for i, name in enumerate(NAMES)]
            writer.write_segment([weather, *channels])


def hdf5_matrix(path, samples=SAMPLES):
    with h5py.File(path, "w") as file:
        file.attrs.update(sampling_rate=RATE_HZ, start_time=START.isoformat())
        file.create_dataset("deck/data", data=samples.T * 100).attrs.update(channels=NAMES, units="gal")
        file["strain/data"] = noise(5000)


def hdf5_vectors(path):
    with h5py.File(path, "w") as file:
        file["time"] = START.timestamp() + np.arange(len(SAMPLES)) / RATE_HZ
        for name, values in zip(NAMES, SAMPLES.T, strict=True):
            file.create_dataset(f"{name}/values", data=values / G * 1000).attrs["unit"] = "mg"


def hdf5_table(path):
    times = START.timestamp() + np.arange(len(SAMPLES)) / RATE_HZ
    with h5py.File(path, "w") as file:
        file["log"] = np.rec.fromarrays([times, *SAMPLES.T], names=["timestamp", *NAMES])


def mat(path):
    record = {"acc": SAMPLES.T, "Fs": RATE_HZ, "channels": np.array(NAMES, dtype=object), "start": START.isoformat()}
    scipy.io.savemat(path, {"record": record, "positions": np.arange(3.0)})


def mat_73(path):
    """As MATLAB lays it out: a user block, transposed arrays, character codes and a cell array of references."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def put(name, data, kind):
            file.create_dataset(name, data=data).attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        def codes(text):
            return np.array([[ord(letter)] for letter in text], dtype=np.uint16)

        put("acc", SAMPLES.T, "double")
        put("fs", [[RATE_HZ]], "double")
        put("start", codes(START.isoformat()), "char")
        references = [[put(f"#refs#/{name}", codes(name), "char")] for name in NAMES]
        put("channels", np.array(references, dtype=h5py.ref_dtype), "cell")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def uff(path, binary=0, function_type=1):
    for node, (name, values) in enumerate(zip(NAMES, SAMPLES.T, strict=True), start=1):
        record = pyuff.prepare_58(
            binary=binary, func_type=function_type, rsp_ent_name=name, rsp_node=node, rsp_dir=3, ref_node=0, ref_dir=0,
            id3="14-Oct-25 09:30:00", data=values / G, x=np.arange(len(values)) / RATE_HZ, abscissa_spacing=1,
            abscissa_spec_data_type=17, ordinate_spec_data_type=12, orddenom_spec_data_type=0,
            ordinate_axis_units_lab="g",
        )  # fmt: skip
        pyuff.UFF(str(path)).write_sets(record, mode="add")


def lvm_text(parts, x_column=True, own_times=False):
    """`parts` are (first sample, samples). No library writes LVM; this follows files that LabVIEW wrote."""
    text = "LabVIEW Measurement\t\nSeparator\tTab\nDecimal_Separator\t,\n"
    text += f"X_Columns\t{'One' if x_column else 'No'}\n***End_of_Header***\t\n"
    for first, samples in parts:
        offset = 0 if own_times else first
        time = START + timedelta(seconds=(first - offset) / RATE_HZ)
        facts = {"Samples": len(samples), "Date": f"{time:%Y/%m/%d}", "Time": f"{time:%H:%M:%S,%f}"}
        facts |= {"Y_Unit_Label": "m/s^2", "X_Dimension": "Time", "X0": offset / RATE_HZ, "Delta_X": 1 / RATE_HZ}
        text += "\t\nChannels\t3\t\t\t\n" + "".join(key + f"\t{value}" * 3 + "\t\n" for key, value in facts.items())
        times = [f"{(offset + row) / RATE_HZ:.6f}" if x_column else " " for row in range(len(samples))]
        text += "***End_of_Header***\t\t\t\t\n" + table(samples, times, "X_Value\tA1\tA2\tA3\tComment", "\t")
    return text.replace(".", ",").replace("\n \t", "\n\t")


def miniseed(path, parts, version=2):
    traces = pymseed.MS3TraceList()
    for first, counts in parts:
        for code, values in zip("ENZ", counts.T, strict=True):
            start_s = START.timestamp() + first / RATE_HZ
            traces.add_data(f"FDSN:XX_DECK__H_N_{code}", values.tolist(), "i", RATE_HZ, starttime_seconds=start_s)
    traces.to_file(path, max_record_length=512, format_version=version)
    return path


WRITERS = {
    "plain.npz": lambda path: write_npz(path, SAMPLES),
    "compressed.npz": lambda path: write_npz(path, SAMPLES, save=np.savez_compressed),
    "channels_first.npz": lambda path: write_npz(path, np.ascontiguousarray(SAMPLES.T)),
    "fortran.npz": lambda path: write_npz(path, np.asfortranarray(SAMPLES / G), unit="g"),
    "record.tdms": tdms,
    "matrix.h5": hdf5_matrix,
    "vectors.hdf5": hdf5_vectors,
    "table.h5": hdf5_table,
    "struct.mat": mat,
    "v73.mat": mat_73,
    "text.uff": uff,
    "binary.unv": lambda path: uff(path, binary=1),
    "record.lvm": lambda path: path.write_text(lvm_text([(0, SAMPLES[:700]), (700, SAMPLES[700:])])),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_back_its_rate_start_names_and_accelerations(tmp_path, name):
    WRITERS[name](tmp_path / name)

    with read_recording(tmp_path / name, defaults=Defaults(timezone=START.tzinfo)) as recording:
        assert (recording.rate_hz, recording.start, recording.channel_names) == (RATE_HZ, START, tuple(NAMES))
        assert recording.read() == pytest.approx(SAMPLES, abs=1e-6)
        recording.close()
        assert recording.read(650, 760) == pytest.approx(SAMPLES[650:760], abs=1e-6)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "record.lvm"])
def test_a_truncated_file_is_refused_as_such(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])

    with pytest.raises(InputError, match=f"{name}: the file is truncated"):
        read_recording(path).read()


def test_an_npy_takes_its_facts_from_the_defaults(tmp_path):
    np.save(tmp_path / "bare.npy", SAMPLES.T)

    with pytest.raises(InputError, match=r"bare\.npy: its sampling rate is unknown.*--rate"):
        read_recording(tmp_path / "bare.npy")
    recording = read_recording(tmp_path / "bare.npy", defaults=Defaults(rate_hz=50, channels=("x", "y", "z"), unit="g"))

    assert (recording.rate_hz, recording.channel_names) == (50, ("x", "y", "z"))
    assert recording.read() == pytest.approx(SAMPLES * G)


def test_an_arrays_time_column_gives_the_rate_and_is_no_channel(tmp_path):
    np.save(tmp_path / "timed.npy", np.column_stack([np.arange(2000) / 256, SAMPLES]))

    recording = read_recording(tmp_path / "timed.npy")

    assert recording.rate_hz == 256
    assert recording.read() == pytest.approx(SAMPLES)


def test_names_in_an_npz_are_names_and_notes_beside_them_do_no_harm(tmp_path):
    names = ["deck_v", "pier_g", "acc[0]"]

    recording = read_recording(write_npz(tmp_path / "a.npz", SAMPLES, names=names, notes={"weather": "fine"}))

    assert recording.channel_names == tuple(names)
    assert recording.read() == pytest.approx(SAMPLES)


def test_nothing_is_unpickled(tmp_path):
    write_npz(tmp_path / "objects.npz", SAMPLES, names=np.array(NAMES, dtype=object))
    path = saved(tmp_path, lvm_text([(0, SAMPLES)]), "record.lvm")
    (tmp_path / "record.lvm.pkl").write_bytes(pickle.dumps({"other": "data"}))

    assert read_recording(path).read() == pytest.approx(SAMPLES)
    with pytest.raises(InputError, match="Python objects"):
        read_recording(tmp_path / "objects.npz")


def test_spectra_are_refused(tmp_path):
    uff(tmp_path / "psd.uff", function_type=9)
    scipy.io.savemat(tmp_path / "fft.mat", {"spectrum": np.fft.rfft(SAMPLES, axis=0), "fs": RATE_HZ})
    saved(tmp_path, table(SAMPLES, header="Frequency (Hz),A1,A2,A3"), "psd.csv")

    for name in ("psd.uff", "fft.mat", "psd.csv"):
        with pytest.raises(InputError, match="holds a spectrum"):
            read_recording(tmp_path / name)


def test_equal_arrays_are_not_chosen_between(tmp_path):
    scipy.io.savemat(tmp_path / "two.mat", {"ry": SAMPLES, "rz": 2 * SAMPLES, "t": np.arange(2000) / 15})

    with pytest.raises(InputError, match=r"ry, rz.*--variable"):
        read_recording(tmp_path / "two.mat")
    recording = read_recording(tmp_path / "two.mat", variable="rz")

    assert recording.rate_hz == 15
    assert recording.read() == pytest.approx(2 * SAMPLES)


@pytest.mark.parametrize("version", [2, 3])
def test_miniseed_keeps_its_gap_and_takes_a_scale(tmp_path, version):
    counts = (SAMPLES * 1e4).round().astype(int)
    path = miniseed(tmp_path / "XX.DECK.2025.287", [(1200, counts[1200:]), (0, counts[:1000])], version)
    expected = SAMPLES.copy()
    expected[1000:1200] = np.nan

    recording = read_recording(path, defaults=Defaults(scale_m_s2=1e-4))

    assert (recording.rate_hz, recording.start, recording.channel_names[2]) == (RATE_HZ, START, "XX.DECK..HNZ")
    assert np.concatenate([chunk for _, chunk in recording.chunks(333)]) == pytest.approx(expected, nan_ok=True)
    assert read_recording(path, channels=["hnz"]).read(0, 1000)[:, 0] == pytest.approx(counts[:1000, 2])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="truncated"):
        read_recording(path)


@pytest.mark.parametrize(("x_column", "own_times"), [(True, False), (False, False), (False, True), (True, True)])
def test_lvm_segments_lie_at_their_own_times(tmp_path, monkeypatch, x_column, own_times):
    monkeypatch.setattr(lvm, "BATCH_ROWS", 250)
    text = lvm_text([(0, SAMPLES[:500]), (800, SAMPLES[800:])], x_column, own_times)
    expected = SAMPLES.copy()
    expected[500:800] = np.nan

    recording = read_recording(saved(tmp_path, text, "record.lvm"))

    assert [channel.unit for channel in recording.channels] == ["m/s^2"] * 3
    assert recording.read() == pytest.approx(expected, nan_ok=True)
    with pytest.raises(InputError, match="truncated"):
        read_recording(saved(tmp_path, text[:-12], "cut.lvm"))


@pytest.mark.parametrize("name", ["long.npz", "channels_first.npz", "long.h5"])
def test_a_long_file_is_read_in_a_small_share_of_its_size(tmp_path, name):
    samples = np.tile(SAMPLES, (1000, 1))
    if name.endswith("h5"):
        hdf5_matrix(tmp_path / name, samples)
    else:
        write_npz(tmp_path / name, samples if name == "long.npz" else np.ascontiguousarray(samples.T))

    tracemalloc.start()
    total = sum(chunk.sum(axis=0) for _, chunk in read_recording(tmp_path / name).chunks(50_000))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert total == pytest.approx(samples.sum(axis=0))
    assert peak_bytes < samples.nbytes / 2


def test_the_summary_is_in_the_files_unit_and_counts_gaps(tmp_path):
    samples = noise(800_000) + 1e6 / 3
    samples[100:350, 1] = np.nan

    summary = summarise(read_recording(write_npz(tmp_path / "record.npz", samples, unit="g")))

    assert [channel.std for channel in summary.channels] == pytest.approx(np.nanstd(samples, axis=0), rel=1e-6)
    assert [channel.missing for channel in summary.channels] == [0, 250, 0]


@pytest.mark.parametrize(("name", "remedy"), [("day.uff", "export it as TDMS"), ("day.xlsx", "save it as CSV")])
def test_a_huge_file_that_can_only_be_loaded_whole_is_refused_unread(tmp_path, name, remedy):
    with (tmp_path / name).open("wb") as file:
        file.truncate(2**30 + 1)

    with pytest.raises(InputError, match=f"loaded whole.*{remedy}"):
        read_recording(tmp_path / name)


def test_a_compressed_mat_file_is_judged_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(matlab, "MAX_WHOLE_BYTES", 2**20)
    scipy.io.savemat(tmp_path / "day.mat", {"fs": 100, "acc": np.zeros((2**17, 2))}, do_compression=True)

    with pytest.raises(InputError, match=r"holds 2 MB.*-v7.3"):
        read_recording(tmp_path / "day.mat")


@pytest.mark.parametrize("long_segment_bytes", [100, 2**27])
def test_an_interleaved_tdms_file_is_read_in_any_order(tmp_path, monkeypatch, long_segment_bytes):
    monkeypatch.setattr(tdms_reader, "_LONG_SEGMENT_BYTES", long_segment_bytes)
    path, content = tmp_path / "record.tdms", b""
    for part in np.array_split(SAMPLES, 20):
        with TdmsWriter(path) as writer:
            writer.write_segment([ChannelObject("deck", name, part[:, i]) for i, name in enumerate(NAMES)])
        segment = bytearray(path.read_bytes())
        segment[4] |= 0x20  # the library reads interleaved segments, but writes none
        content += segment[: -part.nbytes] + part.tobytes()
    path.write_bytes(content)

    with read_recording(path, rate_hz=RATE_HZ) as recording:
        for first, stop in [(950, 1250), (1240, 2000), (0, 1), (100, 200), (1999, 2000), (0, 2000)]:
            assert np.array_equal(recording.read(first, stop), SAMPLES[first:stop])
