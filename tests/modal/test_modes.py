import numpy as np
import pytest
from scipy import signal

from modal.records import DECK, RATE_HZ, TOP_HZ, Structure, times_s
from spanwatch import identify
from spanwatch_models.modal import close_modes, complexity
from spanwatch_models.modal.covariance import _weighted_gram
from spanwatch_models.shapes import mac, mac_matrix, real_shape

LOW_RATE_HZ = 32  # makes many records cheap


def found_in(samples, **options):
    return identify(samples, RATE_HZ, TOP_HZ, **options)


def test_a_clean_record_gives_its_modes_and_nothing_else():
    samples = DECK.record(900)
    untouched = samples.copy()

    found = found_in(samples)

    assert DECK.is_all_of(found, min_mac=0.995)
    assert [mode.frequency_hz for mode in found.modes] == pytest.approx(DECK.frequencies_hz, rel=0.003)
    assert [mode.damping_ratio for mode in found.modes] == pytest.approx(DECK.damping_ratios, rel=0.25)
    assert all(mode.mpc > 0.98 and mode.mpd_deg < 5 for mode in found.modes)
    assert not found.faults and not found.harmonics
    assert found.duration_s == pytest.approx(900)
    assert found.channel_rms == pytest.approx(samples.std(axis=0), rel=0.04)
    assert np.array_equal(samples, untouched)


@pytest.mark.parametrize("traffic", [0, 5])
def test_95_percent_intervals_cover_the_true_frequency_and_damping_that_often(traffic):
    errors = [
        (
            (mode.frequency_hz - DECK.frequencies_hz[i]) / mode.frequency_std_hz,
            (mode.damping_ratio - DECK.damping_ratios[i]) / mode.damping_std,
        )
        for seed in range(40)
        for i, mode in DECK.match(identify(DECK.record(400, seed, traffic=traffic, rate_hz=LOW_RATE_HZ), LOW_RATE_HZ))
    ]

    assert len(errors) >= 0.99 * 40 * 7
    assert np.mean(np.abs(errors) < 1.96, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_lorries_do_not_cost_the_precision_of_the_time_between_them():
    def error(traffic):
        records = [DECK.record(600, seed, traffic=traffic, noise=1e-4) for seed in range(6)]
        return np.mean(
            [abs(m.frequency_hz - DECK.frequencies_hz[i]) for r in records for i, m in DECK.match(found_in(r))]
        )

    assert error(traffic=6) < 1.6 * error(traffic=0)  # with equal weights it is about 2.5 times


@pytest.mark.parametrize("shape", [(2000, 1), (6000, 3), (60_000, 1), (30_000, 10), (4000, 40)])
@pytest.mark.parametrize("kind", ["white", "red", "bursts"])
def test_noise_has_no_modes_harmonics_or_faults(shape, kind):
    for seed in range(3):
        noise = np.random.default_rng(seed).standard_normal(shape)
        if kind == "red":
            noise = signal.lfilter([1], [1, -0.95], noise, axis=0)
        if kind == "bursts":
            noise *= 1 + 8 * np.sin(times_s(noise)[:, None] / 9) ** 40
        found = found_in(noise)
        assert (found.modes, found.harmonics, found.faults) == ((), (), ())


def test_modes_far_below_the_top_frequency_get_a_longer_lag():
    long_span = Structure.of([0.14, 0.21, 0.27, 0.4, 0.62, 1.1, 2.3, 5.2, 9.0], 0.008, channels=3)
    assert long_span.is_all_of(found_in(long_span.record(1800)), min_mac=0.95)


def test_no_top_frequency_is_needed():
    found = identify(DECK.record(300, rate_hz=500), 500)
    assert DECK.is_all_of(found, min_mac=0.95)
    assert found.max_frequency_hz == 200


def test_one_channel_is_enough():
    found = found_in(Structure.of([3.0, 7.0], 0.01, channels=1).record(600)[:, 0])
    assert [mode.frequency_hz for mode in found.modes] == pytest.approx([3, 7], rel=0.005)


def test_a_free_decay_gives_its_frequency_and_damping():
    time_s = np.arange(3000) / RATE_HZ
    decay = np.exp(-0.005 * 2 * np.pi * 4 * time_s) * np.sin(2 * np.pi * 4 * time_s)

    (mode,) = found_in(np.outer(decay, [1, -0.5]) + np.random.default_rng(0).normal(0, 0.01, (3000, 2))).modes

    assert (mode.frequency_hz, mode.damping_ratio) == pytest.approx((4, 0.005), rel=0.02)


def test_unmixing_improves_the_shapes_of_modes_a_fifth_of_a_percent_apart(monkeypatch):
    pair = Structure.of([3.0, 5.0, 5.01, 8.0], 0.014, channels=6)
    records = [pair.record(900, seed) for seed in range(16)]

    def error():
        shapes = [real_shape(np.array([mode.shape for mode in found_in(record).modes])) for record in records]
        return np.mean([1 - mac_matrix(pair.shapes[1:3], found).max(axis=1) for found in shapes])

    unmixed = error()
    monkeypatch.setattr(close_modes, "MIXED", np.inf)
    assert unmixed < 0.8 * error()


def test_an_anti_alias_filter_below_the_top_frequency_adds_no_modes():
    deck = Structure.of([2.4, 3.7, 6.1, 7.6], 0.015, channels=4)
    elliptic = signal.ellip(8, 0.1, 80, 10, fs=RATE_HZ, output="sos")
    assert deck.is_all_of(found_in(signal.sosfilt(elliptic, deck.record(900), axis=0)))


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_the_unit_of_the_record_changes_nothing(scale):
    samples = DECK.record(200)
    for mode, scaled in zip(found_in(samples).modes, found_in(samples * scale).modes, strict=True):
        assert scaled.frequency_hz == pytest.approx(mode.frequency_hz, rel=1e-4)
        assert mac(mode.shape, scaled.shape) > 0.9999


def test_a_duplicated_channel_is_harmless():
    twice = Structure(DECK.frequencies_hz, DECK.damping_ratios, DECK.shapes[:, [*range(8), 0]])
    assert twice.is_all_of(found_in(DECK.record(600)[:, [*range(8), 0]]))


def test_mpc_and_mpd_of_known_shapes():
    fanned = np.exp(1j * np.radians([40, 60, 220, 240]))  # 10° on either side of one line
    assert complexity.mpc(np.array([1, -2, 3]) * np.exp(0.7j)) == pytest.approx(1)
    assert complexity.mpc(np.array([1, 1j, -1, -1j])) == pytest.approx(0)
    assert complexity.mpc(fanned) == pytest.approx(np.cos(np.radians(20)) ** 2)
    assert complexity.mpd_deg(fanned) == pytest.approx(10)


def test_the_fast_covariances_equal_their_definition():
    rng, span = np.random.default_rng(0), 9
    series = rng.standard_normal((3, 1000), np.float32)
    weights = np.pad(np.repeat(rng.choice([0, 0.25, 1], 49), 20), (5, 15)).astype(np.float32)
    windows = np.array([series[:, start : start + span].T for start in range(1000 - span)], float)

    expected = np.einsum("t,tia,tjb->iajb", weights[:-span], windows, windows)

    assert _weighted_gram(series, weights, span) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("notch", [signal.iirnotch(50, 30, 200), signal.butter(4, [58, 62], "bandstop", fs=200)])
def test_a_filter_against_mains_hum_gives_no_modes(notch):
    samples = signal.lfilter(*notch, DECK.record(300, rate_hz=200), axis=0)
    assert DECK.is_all_of(identify(samples, 200))


def test_a_gain_that_drifts_within_the_record_repeats_no_mode():
    samples = DECK.record(900, noise=3e-4)
    samples[:, 3] *= np.linspace(0.9, 1.1, len(samples))
    assert DECK.is_all_of(found_in(samples))


def test_very_many_channels_lose_no_low_mode_and_bias_no_damping():
    dense = Structure.of([2.1, 3.4, 5.2, 7.9, 10.6], 0.01, channels=200)
    samples = np.diff(dense.record(180, noise=0), axis=0)
    found = found_in(samples / samples.std() + 0.05 * np.random.default_rng(0).standard_normal(samples.shape))
    assert dense.is_all_of(found)
    assert all(abs(mode.damping_ratio - 0.01) < 3.5 * mode.damping_std for mode in found.modes)
