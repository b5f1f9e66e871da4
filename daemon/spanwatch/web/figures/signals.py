"""The stabilisation diagram, and each channel's spectrum and level."""

from collections.abc import Mapping, Sequence

import numpy as np

from spanwatch.web.figures.axes import Axis, exact_axis, fitted_axis, log_axis
from spanwatch.web.figures.chart import Chart
from spanwatch.web.moment import by
from spanwatch.web.samples import Spectrum
from spanwatch.web.thinning import History
from spanwatch_models.modal.results import Identification

RANGE_DB = 60
MM = 1000
LABEL_WIDTH = 0.013  # of the diagram's width


def stabilisation(found: Identification) -> Chart:
    """The poles by model order, over the singular values of the cross-spectra."""
    assert found.diagram is not None
    diagram, top_hz = found.diagram, found.max_frequency_hz
    top_order = 1.04 * diagram.pole_order.max(initial=10)
    across = exact_axis(0, top_hz, "Frequency (Hz)", most_ticks=10)
    chart = Chart("Stabilisation diagram", across, exact_axis(0, top_order, "Model order"))
    levels = np.log10(np.maximum(diagram.singular_values / diagram.singular_values.max(), 10 ** (-RANGE_DB / 10)))
    for rank, level in enumerate(0.97 * top_order * (1 - levels.T / min(levels.min(), -1))):
        chart.line("trace faint" if rank else "trace grey", zip(diagram.frequency_hz, level, strict=True))
    modes_hz, tones_hz = [mode.frequency_hz for mode in found.modes], [tone.frequency_hz for tone in found.harmonics]
    for style, places_hz in (("support", modes_hz), ("limit", tones_hz)):
        for place_hz in places_hz:
            chart.upright(style, place_hz)
    poles = np.column_stack([diagram.pole_frequency_hz, diagram.pole_order])
    for style, chosen in (("dot grey", ~diagram.pole_is_mode), ("dot pole", diagram.pole_is_mode)):
        chart.dots(style, poles[chosen & (diagram.pole_frequency_hz <= top_hz)].tolist())
    place = -1.0
    for hz in sorted(modes_hz + tones_hz):
        place = max(across.place(hz), place + LABEL_WIDTH)
        chart.note(place * top_hz, top_order, f"{hz:#.4g}", "upright minor")
    return chart


def spectrum_charts(spectra: Mapping[str, Spectrum], modes_hz: Sequence[float]) -> dict[str, Chart]:
    """On one scale, so that a weak or noisy channel stands out."""
    levels_db = {name: 10 * np.log10(np.maximum(spectrum.density, 1e-30)) for name, spectrum in spectra.items()}
    ends_db = [float(end) for level in levels_db.values() for end in (level.min(), level.max())]
    scale, charts = fitted_axis(ends_db, 20, "Spectrum (dB)", most_ticks=4), {}
    for name, spectrum in spectra.items():
        top_hz = float(spectrum.frequency_hz[-1] + spectrum.frequency_hz[0] / 2)
        charts[name] = chart = Chart(f"Spectrum of {name}", exact_axis(0, top_hz, "Hz"), scale)
        for mode_hz in modes_hz:
            chart.upright("support", min(mode_hz, top_hz))
        chart.line("trace", zip(spectrum.frequency_hz.tolist(), levels_db[name].tolist(), strict=True))
    return charts


def level_charts(history: History, time: Axis, deck: str, channels: int) -> dict[object, Chart]:
    """Each channel's RMS through time, on one scale. A window with a fault is marked at the foot."""
    starts = history.sample(channels)
    rows = history.source.in_windows("channels", "channel, rms_m_s2, fault", starts, "deck = :deck", deck=deck)
    levels = [MM * row["rms_m_s2"] for row in rows if (row["rms_m_s2"] or 0) > 0] or [1]
    scale, charts = log_axis(max(min(levels), 1e-9), min(max(levels), 1e9), "RMS (mm/s²)"), {}
    for name, own in by("channel", rows).items():
        charts[name] = chart = Chart(f"Level of {name} through time", time, scale, is_timed=True)
        timed = [(history.period.middle_s(row["window_start"]), row) for row in own]
        chart.dots("dot main", ((at_s, MM * row["rms_m_s2"]) for at_s, row in timed if row["rms_m_s2"]))
        chart.dots("dot alarm", ((at_s, scale.low) for at_s, row in timed if row["fault"]))
    return charts
