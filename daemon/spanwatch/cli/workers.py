"""The options of the commands that share out their work."""

import click

workers_option = click.option(
    "--workers", type=click.IntRange(1, 4096), help="How many work at once.  [default: every core]"
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster: tcp://HOST:8786.")
