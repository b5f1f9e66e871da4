"""What the commands share by which a person acts on a site's record."""

import getpass
import os

import click


class ActsGroup(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0].endswith(".toml"):
            ctx.fail(f"Put one of these before the site file: {', '.join(self.commands)}.")
        return super().resolve_command(ctx, args)


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


by_option = click.option("--by", metavar="NAME", default=_user, help="Who does this.  [default: your login]")
reason_option = click.option("--reason", metavar="TEXT", default="", help="Why, for the record.")
