import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

from modal.records import DECK, RATE_HZ, TOP_HZ, times_s
from spanwatch import read_recording
from spanwatch.cli import main
from spanwatch.survey import survey
from spanwatch_models.shapes import mac

NAMES = [f"A{number}" for number in range(1, 9)]


def run(*arguments):
    return CliRunner().invoke(main, ["identify", *map(str, arguments)])


def save(path, samples):
    np.savez(path, samples=samples, rate_hz=RATE_HZ, channels=NAMES, start="2026-03-01T00:00:00Z")
    return path


@pytest.fixture
def file(tmp_path):
    samples = DECK.record(400)
    samples += 0.005 * np.sin(2 * np.pi * 3.1 * times_s(samples))[:, None]
    samples[:, 2] = 0
    return save(tmp_path / "deck $x^$.npz", samples)


def test_json_holds_modes_harmonics_and_faults_by_name(file):
    report = json.loads(run(file, "--max-frequency", TOP_HZ, "--json").stdout)

    assert [mode["frequency_hz"] for mode in report["modes"]] == pytest.approx(DECK.frequencies_hz, rel=0.01)
    shape = np.array(report["modes"][0]["shape_real"]) + 1j * np.array(report["modes"][0]["shape_imag"])
    assert mac(shape, DECK.shapes[0] * (np.arange(8) != 2)) > 0.99
    assert report["harmonics"] == [{"frequency_hz": pytest.approx(3.1, abs=1e-3)}]
    assert [(fault["channel"], fault["kind"]) for fault in report["faults"]] == [("A3", "dead")]


def test_the_table_and_the_diagram(file, tmp_path):
    done = run(file, "--max-frequency", 5.5, "--channels", "A1,A2,A3,A4", "--plot", tmp_path / "diagram.png")

    assert "3 modes up to 5.5 Hz" in done.stdout
    assert "Channel A3 gives a constant value: left out" in done.stdout
    red, _, blue = imread(tmp_path / "diagram.png")[150:600, :, :3].T
    assert np.sum(blue - red > 0.6) > 300  # the poles of the modes


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--max-frequency", "-1"], "above 0"),
        (["--min-mpc", "60"], "0.01 is 1 %"),
        (["--plot", "no/such/folder/diagram.png"], "existing folder"),
        (["--window-minutes", "0"], "--window-minutes"),
        (["--channels", "A3"], "A3 gives a constant value"),
    ],
)
def test_bad_input_exits_with_2_and_the_cause(file, arguments, words):
    done = run(file, *arguments)
    assert done.exit_code == 2
    assert words in done.stderr


def test_too_many_channels_are_refused_with_the_remedy(tmp_path):
    np.save(tmp_path / "wide.npy", np.zeros((1000, 257)))

    result = run(tmp_path / "wide.npy", "--rate", 100)

    assert result.exit_code == 2
    assert "257 channels" in result.output and "--channels" in result.output


def test_a_folder_is_pointed_to_analyse(tmp_path):
    assert "spanwatch analyse" in run(tmp_path).stderr


def test_a_long_file_is_summed_up_over_its_windows(tmp_path):
    warming = [replace(DECK, frequencies_hz=DECK.frequencies_hz * factor) for factor in np.linspace(1.02, 0.98, 5)]
    windows = [deck.record(300, seed) for seed, deck in enumerate(warming)]
    windows[1][:, 4] = 0
    file = save(tmp_path / "long.npz", np.vstack([*windows, np.full_like(windows[0], np.nan)]))

    report = json.loads(run(file, "--max-frequency", TOP_HZ, "--window-minutes", 5, "--json").stdout)

    assert [window["start_s"] for window in report["windows"]] == [0, 300, 600, 900, 1200]
    assert [mode["frequency_hz"] for mode in report["modes"]] == pytest.approx(DECK.frequencies_hz, rel=0.005)
    assert all(mac(np.array([mode["shape_real"] for mode in report["modes"]]), DECK.shapes) > 0.995)
    (dead,) = [fault for fault in report["faults"] if fault["kind"] == "dead"]
    assert dead["channel"] == "A5" and "1 of 6 windows" in dead["cause"]


def test_a_long_file_needs_the_memory_of_one_window(tmp_path):
    def peak_bytes(windows):
        with read_recording(save(tmp_path / f"{windows}.npz", np.tile(DECK.record(300), (windows, 1)))) as recording:
            tracemalloc.start()
            try:
                assert DECK.is_all_of(survey(recording, TOP_HZ, window_s=300).summary, min_mac=0.95)
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    assert peak_bytes(8) < 1.3 * peak_bytes(2)
