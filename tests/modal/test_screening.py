import numpy as np
import pytest
from scipy import ndimage

from modal.records import DECK, NOISE_M_S2, RATE_HZ, TOP_HZ, Structure, times_s
from spanwatch import InputError, identify
from spanwatch_models.modal.results import TooLittleSignal

SAMPLES = DECK.record(900, traffic=3)
TIME_S = times_s(SAMPLES)
NOISE = np.random.default_rng(7).standard_normal(len(SAMPLES))
INDEX = np.arange(len(SAMPLES))

# name: (what becomes of the channel, the fault, whether it is left out)
FAULTS = {
    "zero": (lambda x: 0 * x, "dead", True),
    "faint noise": (lambda x: 0.3 + 1e-4 * NOISE, "dead", True),
    "faint noise and hum": (lambda x: 1e-5 * NOISE + 1e-5 * np.sin(2 * np.pi * 10.02 * TIME_S), "dead", True),
    "last bit flickers": (lambda x: 1e-5 * np.round(0.4 * NOISE), "dead", True),
    "loud noise": (lambda x: 0.05 * NOISE, "dead", True),
    "stuck a while": (lambda x: np.where((TIME_S > 300) & (TIME_S < 400), x[30_000], x), "stuck", False),
    "stuck for good": (lambda x: np.where(TIME_S > 200, 0.02, x), "stuck", True),
    "marker at the start": (lambda x: np.where(TIME_S < 100, -1e6, x), "stuck", False),
    "peaks clipped": (lambda x: x.clip(-np.sort(x)[-30], np.sort(x)[-30]), "clipped", False),
    "clipped hard": (lambda x: x.clip(-x.std(), x.std()), "clipped", True),
    "a spike": (lambda x: x + 20 * (INDEX == 4321), "spiky", False),
    "many spikes": (lambda x: x + 2 * (NOISE > 2.6), "spiky", False),
    "overflow marker": (lambda x: np.where(INDEX // 4 == 1000, 9.9e37, x), "spiky", False),
    "one NaN": (lambda x: np.where(INDEX == 777, np.nan, x), "gapped", False),
    "infinity": (lambda x: np.where(INDEX == 777, np.inf, x), "gapped", False),
    "long gap": (lambda x: np.where((TIME_S > 300) & (TIME_S < 500), np.nan, x), "gapped", False),
    "mostly gap": (lambda x: np.where(TIME_S > 100, np.nan, x), "gapped", True),
    "half the samples lost": (lambda x: np.where(NOISE > 0, np.nan, x), "gapped", True),
    "no data": (lambda x: x * np.nan, "gapped", True),
    "gravity": (lambda x: x + 9.81, "offset", False),
    "jump": (lambda x: x + 0.5 * (TIME_S > 432.1), "offset", False),
    "mm/s²": (lambda x: x * 1000, "wrong_unit", True),
    "g": (lambda x: x / 9.81, "wrong_unit", True),
    "g applied twice": (lambda x: x * 9.81, "wrong_unit", True),
}


def found_in(samples):
    return identify(samples, RATE_HZ, TOP_HZ)


@pytest.mark.parametrize(("spoil", "kind", "excluded"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named_and_the_modes_are_still_right(spoil, kind, excluded):
    samples = SAMPLES.copy()
    samples[:, 3] = spoil(samples[:, 3])

    found = found_in(samples)

    assert [(fault.channel, fault.kind, fault.excluded) for fault in found.faults] == [(3, kind, excluded)]
    assert DECK.is_all_of(found)
    assert all((mode.shape[3] == 0) == excluded for mode in found.modes)


HEALTHY = {
    "heavy lorries on a quiet night": lambda: DECK.record(900, traffic=100, noise=1e-4),
    "a sensor near a support": lambda: DECK.with_channel(3, 0.03).record(900),
    "a sensor on a support": lambda: DECK.with_channel(3, 0).record(900),
    "a sensor near a support, no noise": lambda: DECK.with_channel(3, 0.1).record(900, noise=0),
    "quiet lateral channels": lambda: DECK.with_channel(slice(3, 8), 0.01).record(900),
    "coarse quantisation": lambda: np.round(SAMPLES / 0.01) * 0.01,
    "below one bit between lorries": lambda: np.round(DECK.record(900, traffic=50, noise=1e-5) / 0.005).astype("i2"),
    "gravity and drift everywhere": lambda: SAMPLES + np.linspace(-9.8, 9.8, 8) + 1e-4 * TIME_S[:, None],
    "sensors of two grades": lambda: SAMPLES + 3 * NOISE_M_S2 * np.outer(NOISE, np.arange(8) == 2),
}


@pytest.mark.parametrize("make", HEALTHY.values(), ids=HEALTHY)
def test_a_healthy_record_has_no_fault(make):
    assert found_in(make()).faults == ()


def test_complex_modes_are_not_taken_for_a_clock_fault():
    from scipy.signal import hilbert

    for seed in range(5):
        other = Structure.of(DECK.frequencies_hz, DECK.damping_ratios, channels=8, seed=seed + 1)
        assert found_in(DECK.record(600) + 0.3 * hilbert(other.record(600, noise=0), axis=0).imag).faults == ()


@pytest.mark.parametrize(
    ("channels", "offset_s", "drift", "words"),
    [
        ([5, 6, 7], 0.01, 0, "ms ahead of"),
        ([2], -0.3, 0, "ms behind"),
        ([0, 1, 2], 18, 0, "18.000 s ahead of"),
        ([5, 6, 7], 0, 50e-6, "gains 50 ppm"),
        ([5, 6, 7], 1, -200e-6, "loses 200 ppm"),
    ],
)
def test_a_logger_with_another_clock_is_named_and_realigned(channels, offset_s, drift, words):
    samples = SAMPLES.copy()
    for channel in channels:
        shown = (TIME_S - offset_s - drift * TIME_S) * RATE_HZ
        samples[:, channel] = ndimage.map_coordinates(samples[:, channel], [shown], order=5, mode="reflect")

    found = found_in(samples)

    assert [(fault.channel, fault.kind) for fault in found.faults] == [(channel, "clock") for channel in channels]
    assert words in found.faults[0].cause
    assert DECK.is_all_of(found, min_mac=0.99)


def test_a_clock_that_will_soon_be_too_far_out_is_told_apart():
    samples = SAMPLES.copy()
    samples[:, 5:] = np.roll(samples[:, 5:], round(0.07 * len(samples)), axis=0)

    assert [fault.kind for fault in found_in(samples).faults] == ["far_clock"] * 3


@pytest.mark.parametrize(
    "missing", [TIME_S > 180, (TIME_S > 60) & (TIME_S < 760), TIME_S % 10 < 6, NOISE > 1.3], ids=range(4)
)
def test_gaps_in_every_channel_do_not_bias_the_damping(missing):
    found = found_in(np.where(missing[:, None], np.nan, SAMPLES))

    assert DECK.is_all_of(found, min_mac=0.95)
    assert np.mean([mode.damping_ratio for mode in found.modes] / DECK.damping_ratios) == pytest.approx(1, abs=0.12)
    assert not any(fault.excluded for fault in found.faults)


def test_the_duration_leaves_out_the_gaps():
    assert found_in(np.where(TIME_S[:, None] >= 180, np.nan, SAMPLES)).duration_s == pytest.approx(180)


@pytest.mark.parametrize("samples", [SAMPLES[:0], SAMPLES[:300], np.where(TIME_S[:, None] > 2, np.nan, SAMPLES)])
def test_too_little_signal_is_refused(samples):
    with pytest.raises(TooLittleSignal, match="8 s are needed"):
        found_in(samples)


def test_a_record_of_dead_channels_names_them():
    with pytest.raises(TooLittleSignal) as caught:
        found_in(np.ones((5000, 2)))
    assert [(fault.channel, fault.kind) for fault in caught.value.faults] == [(0, "dead"), (1, "dead")]


@pytest.mark.filterwarnings("error")
def test_any_mix_of_faults_gives_finite_modes_or_a_clear_refusal():
    spoilers, analysed = [spoil for spoil, _, _ in FAULTS.values()], 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        samples = SAMPLES[:, : rng.integers(1, 6)].copy()
        for channel in rng.integers(samples.shape[1], size=4):
            with np.errstate(all="ignore"):
                samples[:, channel] = spoilers[rng.integers(len(spoilers))](samples[:, channel])
        try:
            found = found_in(samples[: int(10 ** rng.uniform(3, 5))])
        except InputError:
            continue
        analysed += 1
        assert all(np.isfinite([mode.frequency_std_hz, mode.mpd_deg, *mode.shape]).all() for mode in found.modes)
    assert analysed > 30


def test_a_channel_that_comes_back_from_a_gap_stuck_is_named():
    samples = SAMPLES.copy()
    samples[20_000:21_000, 2], samples[21_000:40_000, 2] = np.nan, 0.004
    found = identify(samples, RATE_HZ, TOP_HZ)
    assert {(fault.channel, fault.kind) for fault in found.faults} == {(2, "gapped"), (2, "stuck")}
    assert DECK.is_all_of(found)


def test_the_silence_before_the_first_train_is_no_stuck_sensor():
    since_s = (TIME_S - 50) % 200
    counts = np.round(3000 * SAMPLES * np.exp(-since_s / 10)[:, None])
    assert not identify(counts, RATE_HZ, TOP_HZ).faults
