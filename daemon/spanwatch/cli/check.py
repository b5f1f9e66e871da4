"""`spanwatch check`."""

from pathlib import Path

import click

from spanwatch.cli.common import json_option, print_json, progress_bar, site_argument


@click.command("check")
@site_argument
@click.option(
    "--seconds",
    type=float,
    default=300,
    show_default=True,
    help="How long to listen to live hardware, up to 1800. Modes need minutes.",
)
@json_option
def command(site_file: Path, seconds: float, as_json: bool) -> None:
    """Say what works at a site and what to fix. Exits with 1 if anything is to be fixed."""
    from spanwatch.commissioning.checking import check_site

    with progress_bar() as progress:
        checks = check_site(site_file, seconds, progress)
    to_fix, warnings = (sum(check.state == state for check in checks) for state in ("fix", "warning"))
    if as_json:
        print_json({"ready": not to_fix, "checks": checks})
    else:
        width = max(len(check.part) for check in checks)
        for check in checks:
            click.echo(f"{'FIX' if check.state == 'fix' else check.state:7}  {check.part:{width}}  {check.message}")
        click.echo(f"\nTo fix: {to_fix or 'nothing'}. Warnings: {warnings or 'none'}.")
    if to_fix:
        raise SystemExit(1)
