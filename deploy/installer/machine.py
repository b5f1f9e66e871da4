"""Where things go on the computer, and the programs that the installer calls there."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]  # or the bundle
USER = "spanwatch"
UNITS = ("spanwatch.service", "spanwatch@.service")
HUB = "spanwatch-fleet.service"  # it runs the same program


class Failure(Exception):
    """Its message is for the person who runs the installer."""


def say(text: str) -> None:
    with suppress(OSError):  # an upgrade goes on when its terminal is gone
        print(text, file=sys.stderr, flush=True)


def call(*command: object, user: str | None = None, **environment: str) -> str:
    """Its output. It runs in a session of its own, so that a terminal that hangs up does not end it."""
    as_user = {"user": user, "group": user, "extra_groups": [], "umask": 0o027, "cwd": "/"} if user else {}
    words = list(map(str, command))
    try:
        done = subprocess.run(
            words, capture_output=True, text=True, env=os.environ | environment, start_new_session=True, **as_user
        )
    except OSError as error:
        raise Failure(f"{words[0]}: {error.strerror}.") from error
    if done.returncode:
        raise Failure(f"`{' '.join(words)}` failed:\n{(done.stderr or done.stdout).strip()[-2000:]}")
    return done.stdout


@dataclass(frozen=True)
class Machine:
    root: Path
    systemctl_program: str | None

    @property
    def is_real(self) -> bool:
        return self.root == Path("/")

    @property
    def user(self) -> str | None:
        return USER if self.is_real else None

    @property
    def program(self) -> Path:
        """A link to the release in use."""
        return self.root / "opt/spanwatch"

    @property
    def releases(self) -> Path:
        return self.root / "opt/spanwatch-releases"

    @property
    def command(self) -> Path:
        return self.root / "usr/local/bin/spanwatch"

    @property
    def units(self) -> Path:
        return self.root / "etc/systemd/system"

    @property
    def backups(self) -> Path:
        return self.root / "var/backups/spanwatch"

    def site_file(self, name: str = "") -> Path:
        return self.root / "etc/spanwatch" / name / "site.toml"

    def data_dir(self, name: str = "") -> Path:
        return self.root / (f"var/lib/spanwatch-sites/{name}" if name else "var/lib/spanwatch")

    def site_names(self) -> list[str]:
        """The plain unit's site has none."""
        named = sorted(path.parent.name for path in self.site_file().parent.glob("*/site.toml"))
        return ["", *named] if self.site_file().exists() else named

    def systemctl(self, *words: str) -> str:
        return call(self.systemctl_program, *words) if self.systemctl_program else ""

    def running_units(self, *patterns: str) -> list[str]:
        """Those that systemd keeps starting again count too."""
        listed = self.systemctl("list-units", "--plain", "--no-legend", "--state=active,activating", *patterns)
        return [line.split()[0] for line in listed.splitlines() if line.strip()]

    def property_of(self, unit: str, name: str) -> str:
        return self.systemctl("show", "--value", f"--property={name}", unit).strip()


def unit_of(site_name: str) -> str:
    return f"spanwatch@{site_name}.service" if site_name else "spanwatch.service"


def link(path: Path, target: Path) -> None:
    """In one step, whatever was there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(path)
