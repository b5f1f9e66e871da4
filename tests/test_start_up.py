"""`--help` and `status` answer at once, because they load nothing heavy."""

import subprocess
import sys

from spanwatch.demo.sample import write_sample_site

NUMERICAL = {"numpy", "scipy", "pandas", "onnxruntime", "jax", "rich", "flask", "paho", "apprise"}
EVERY_HELP = """
import click
from spanwatch.cli import main

def show_help(command):
    context = click.Context(command)
    command.get_help(context)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        show_help(command.get_command(context, name))

show_help(main)
"""
STATUS = "from spanwatch.cli import main\nmain(standalone_mode=False)"


def loaded_by(script, *arguments):
    program = f"{script}\nimport sys\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).splitlines()[-1].split())


def test_no_commands_help_loads_the_settings_or_the_mathematics():
    loaded = loaded_by(EVERY_HELP)

    assert "spanwatch.cli.status" in loaded
    assert loaded & {*NUMERICAL, "pydantic"} == set()


def test_status_does_not_load_the_mathematics(tmp_path):
    site_file, _ = write_sample_site(tmp_path)

    loaded = loaded_by(STATUS, "status", site_file, "--json")

    assert "spanwatch.status" in loaded
    assert loaded & NUMERICAL == set()
