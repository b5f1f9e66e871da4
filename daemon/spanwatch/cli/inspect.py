"""`spanwatch inspect`: what a recording holds."""

from pathlib import Path

import click

from spanwatch.cli.common import FILE, json_option, listed_names, print_json, print_table

SLOW_MB = 200  # a larger file takes seconds


@click.command("inspect")
@click.argument("file", type=FILE)
@click.option(
    "--channels",
    metavar="A,B",
    callback=listed_names,
    help="Only these channels. By default, the file's accelerations.",
)
@click.option("--rate", "rate_hz", type=float, metavar="HZ", help="The sampling rate. It overrides the file's own.")
@click.option("--variable", metavar="NAME", help="The array, group or sheet to read, in a file with several.")
@json_option
def command(file: Path, channels: list[str], rate_hz: float | None, variable: str | None, as_json: bool) -> None:
    """Show a recording's rate, start and channels."""
    from spanwatch_drivers.formats.opening import read_recording
    from spanwatch_drivers.formats.summary import summarise

    if file.is_file() and (size_mb := file.stat().st_size / 1e6) > SLOW_MB:
        click.echo(f"Reading all {size_mb:,.0f} MB of {file}…", err=True)
    with read_recording(file, channels=channels, rate_hz=rate_hz, variable=variable) as recording:
        summary = summarise(recording)
    if as_json:
        print_json(summary)
        return
    click.echo(f"{summary.format}: {summary.samples} samples at {summary.rate_hz:.7g} Hz, {summary.duration_s:g} s")
    zone_note = " (no zone)" if summary.start and not summary.start.tzinfo else ""
    start = summary.start.isoformat() + zone_note if summary.start else None
    click.echo(f"Start: {start or (f'unknown, since {summary.start_doubt}' if summary.start_doubt else 'not given')}")
    print_table(
        ["channel", "unit", "mean", "std", "missing"],
        [(one.name, one.unit or "?", f"{one.mean:.4g}", f"{one.std:.4g}", one.missing) for one in summary.channels],
    )
    if summary.left_out:
        click.echo(f"Also in the file: {', '.join(summary.left_out[:20])}{', …' if summary.left_out[20:] else ''}")
