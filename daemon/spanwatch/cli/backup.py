"""`spanwatch backup`."""

import sys
from pathlib import Path

import click

from spanwatch.cli.common import FILE, json_option, print_json, site_argument


@click.command("backup")
@site_argument
@click.argument("folder", metavar="FOLDER", type=FILE)
@click.option("--archive", "with_archive", is_flag=True, help="Copy the whole ring of raw data too.")
@click.option("--restore", "is_restore", is_flag=True, help="Put FOLDER back. Stop the daemon first.")
@json_option
def command(site_file: Path, folder: Path, with_archive: bool, is_restore: bool, as_json: bool) -> None:
    """Copy what the site needs to resume into a new FOLDER, or put it back.

    Backing up is safe while the daemon runs.
    """
    from spanwatch.alerts.wording import local_time
    from spanwatch.records.backup import back_up, restore, shares_a_disk
    from spanwatch.settings.site import load_site

    site = load_site(site_file)
    if not as_json and sys.stderr.isatty():
        click.echo("Copying and checking the files. On a slow disk, years of results take minutes.", err=True)
    manifest, former = restore(site, folder) if is_restore else (back_up(site, site_file, folder, with_archive), None)
    if as_json:
        print_json({"folder": folder, "made": manifest.made, "files": list(manifest.sha256), "former": former})
    elif is_restore:
        click.echo(f"{site.data_dir} is as it was at {local_time(site, manifest.made)}.")
        if former:
            click.echo(f"What it held is in {former}; delete that when all is well.")
    else:
        click.echo(f"Copied {len(manifest.sha256)} files to {folder}.")
        if not with_archive:
            click.echo("Most raw data is left out; --archive copies it too.")
        if shares_a_disk(site, folder):
            click.echo("The backup is on the same disk as the site's data, so it will not survive that disk's failure.")
