"""`spanwatch identify`: the modes of a recording."""

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spanwatch.cli.common import FILE, json_option, listed_names, print_json, print_table, progress_bar
from spanwatch.pictures import check_picture
from spanwatch_models.errors import InputError
from spanwatch_models.files import whole_file
from spanwatch_models.progress import silent

if TYPE_CHECKING:
    from spanwatch.survey import Survey, SurveyedWindow
    from spanwatch_drivers.formats.recording import Recording
    from spanwatch_models.modal.results import Identification, Mode

MAX_FAULTS_IN_A_MESSAGE = 5


@click.command("identify")
@click.argument("file", type=FILE)
@click.option("--rate", "rate_hz", type=float, metavar="HZ", help="The sampling rate, if the file has none.")
@click.option("--max-frequency", "top_hz", type=float, metavar="HZ", help="Seek modes up to here [0.4 x the rate].")
@click.option("--variable", metavar="NAME", help="The array, group or sheet to read, in a file with several.")
@click.option(
    "--channels",
    metavar="A,B",
    callback=listed_names,
    help="Only these channels. By default, the file's accelerations.",
)
@click.option("--plot", type=FILE, metavar="PNG", help="Draw the stabilisation diagram into this file.")
@click.option("--window-minutes", type=float, metavar="N", help="A longer file is analysed in windows [30].")
@json_option
@click.option("--lag", "lag_s", type=float, metavar="S", help="Longest lag of the covariances [from the data].")
@click.option("--min-order", type=int, metavar="N", help="Lowest model order [from the data].")
@click.option("--max-order", type=int, metavar="N", help="Highest model order [from the data].")
@click.option("--frequency-tolerance", type=float, metavar="SHARE", help="A stable pole's change between orders.")
@click.option("--damping-tolerance", type=float, metavar="SHARE", help="The same, of its damping.")
@click.option("--mac-tolerance", type=float, metavar="SHARE", help="The same, of its shape, as 1 - MAC.")
@click.option("--max-damping-ratio", type=float, metavar="SHARE", help="Drop poles damped more than this [0.1].")
@click.option("--min-mpc", type=float, metavar="SHARE", help="Drop poles of lower modal phase collinearity.")
@click.option("--max-mpd", "max_mpd_deg", type=float, metavar="DEG", help="Drop poles of higher mean phase deviation.")
@click.option("--cluster-distance", type=float, metavar="SHARE", help="Cluster hierarchically, with this cut-off.")
@click.option("--min-cluster-size", type=int, metavar="N", help="Poles that a mode needs [half the orders].")
def command(
    file: Path,
    rate_hz: float | None,
    top_hz: float | None,
    variable: str | None,
    channels: list[str],
    plot: Path | None,
    window_minutes: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find a recording's modes, harmonics and faulty channels.

    Nothing needs tuning. The options from --lag on are for repeating a published analysis; a SHARE of 0.01 is 1 %.
    """
    from spanwatch_drivers.formats.opening import read_recording

    if file.is_dir():
        raise InputError(f"{file} is a folder. Give one recording, or use `spanwatch analyse` for a folder of them.")
    if plot:
        check_picture(plot)
    if window_minutes is not None and not 0.1 <= window_minutes <= 1440:
        raise InputError(f"--window-minutes is {window_minutes:g}; give a number from 0.1 to 1440.")
    with read_recording(file, channels=channels, rate_hz=rate_hz, variable=variable) as recording:
        result = _survey(recording, top_hz, window_minutes and 60 * window_minutes, options)
        if plot:
            _draw(plot, recording, result.richest_window, top_hz, options)
    if as_json:
        print_json(_report(recording, result))
    else:
        _print_report(recording, result)
        if (top_hz or 0) > 1.01 * result.summary.max_frequency_hz:
            click.echo(f"The sampling rate, or the logger's filter, does not allow a search up to {top_hz:g} Hz.")


def _survey(recording: "Recording", top_hz: float | None, window_s: float | None, options: dict[str, Any]) -> "Survey":
    from spanwatch.survey import WINDOW_S, survey
    from spanwatch_models.modal.results import TooLittleSignal

    try:
        with progress_bar() if recording.duration_s > 2 * WINDOW_S else nullcontext(silent) as progress:
            return survey(recording, top_hz, window_s=window_s, progress=progress, **options)
    except TooLittleSignal as error:
        faults = error.faults[:MAX_FAULTS_IN_A_MESSAGE]
        causes = "".join(f" {recording.channel_names[fault.channel]} {fault.cause}." for fault in faults)
        raise InputError(f"{recording.path}: {error}{causes}") from error


def _draw(
    path: Path, recording: "Recording", window: "SurveyedWindow", top_hz: float | None, options: dict[str, Any]
) -> None:
    from spanwatch_models.modal.identification import identify
    from spanwatch_models.modal.plot import draw_diagram

    rate_hz, title = recording.rate_hz, recording.path.name
    if window.stop - window.first < recording.sample_count:
        title += f", minutes {window.first / rate_hz / 60:.0f} to {window.stop / rate_hz / 60:.0f}"
    found = identify(recording.read(window.first, window.stop), rate_hz, top_hz, diagram=True, **options)
    with whole_file(path) as file:
        file.write(draw_diagram(found, title, path.suffix[1:].lower()))


def _report(recording: "Recording", result: "Survey") -> dict[str, Any]:
    names, rate_hz = recording.channel_names, recording.rate_hz
    return {
        "rate_hz": rate_hz,
        "max_frequency_hz": result.summary.max_frequency_hz,
        "channels": names,
        **_findings(result.summary, names),
        "windows": [{"start_s": one.first / rate_hz, **_findings(one.found, names)} for one in result.windows],
    }


def _findings(found: "Identification", names: tuple[str, ...]) -> dict[str, Any]:
    return {
        "duration_s": found.duration_s,
        "modes": [_mode_fields(mode) for mode in found.modes],
        "harmonics": found.harmonics,
        "faults": [asdict(fault) | {"channel": names[fault.channel]} for fault in found.faults],
    }


def _mode_fields(mode: "Mode") -> dict[str, Any]:
    fields = asdict(mode)
    shape = fields.pop("shape")
    return fields | {"shape_real": shape.real, "shape_imag": shape.imag}


def _print_report(recording: "Recording", result: "Survey") -> None:
    found, count = result.summary, len(result.windows)
    click.echo(
        f"{len(found.modes) or 'No'} {'mode' if len(found.modes) == 1 else 'modes'} up to {found.max_frequency_hz:g} Hz"
        f" in {found.duration_s:g} s of signal{f' (the medians of {count} windows)' if count > 1 else ''}"
    )
    rows = [
        (
            number,
            f"{mode.frequency_hz:.4f} ± {mode.frequency_std_hz:.4f}",
            f"{100 * mode.damping_ratio:.2f} ± {100 * mode.damping_std:.2f}",
            f"{mode.mpc:.2f}",
            f"{mode.mpd_deg:.1f}",
        )
        for number, mode in enumerate(found.modes, 1)
    ]
    if rows:
        print_table(["mode", "frequency (Hz)", "damping (%)", "MPC", "MPD (°)"], rows)
    if found.harmonics:
        click.echo(f"Harmonics, not modes: {', '.join(f'{one.frequency_hz:.3f}' for one in found.harmonics)} Hz")
    for fault in found.faults:
        outcome = "left out" if fault.excluded else "still analysed"
        click.echo(f"Channel {recording.channel_names[fault.channel]} {fault.cause}: {outcome}")
