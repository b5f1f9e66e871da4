"""The `spanwatch` command. A command's module loads only when it is asked for."""

import atexit
import gc
import os
from importlib import import_module
from typing import Any

import click

from spanwatch_models.errors import InputError


class BadInput(click.ClickException):
    exit_code = 2


class LazyGroup(click.Group):
    """Finds command NAME as `command` in the module `<prefix>NAME`."""

    def __init__(self, *arguments: Any, prefix: str, names: list[str], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.prefix, self.names = prefix, names

    def list_commands(self, ctx: click.Context) -> list[str]:
        return self.names

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(self.prefix + cmd_name).command if cmd_name in self.names else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInput(str(error)) from error
        except OSError as error:
            if error.filename is None:
                raise
            raise BadInput(f"{error.filename}: {error.strerror}.") from error


COMMANDS = [
    *("demo", "init", "check", "run", "status", "dashboard", "report", "explain", "alerts", "baseline", "sensor"),
    *("works", "export", "backup", "fleet", "analyse", "inspect", "identify", "history", "patterns", "model", "triage"),
]


@click.group(cls=LazyGroup, prefix="spanwatch.cli.", names=COMMANDS)
@click.version_option(package_name="spanwatch")
def main() -> None:
    """Watch a bridge through its vibrations: has it changed, where, and by how much?"""
    atexit.register(gc.freeze)  # the last collection of garbage would be a fifth of a short command
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # more only spin, on the cores of the recorder or the workers
