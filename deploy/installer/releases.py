"""A release is a virtual environment of its own. It is made in full before anything that runs is touched."""

import os
import shutil
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from machine import CHECKOUT, UNITS, Failure, Machine, call, say

EXTRAS_FILE = "extras.txt"  # among a bundle's wheels
GLIBC_TAGS = ("manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 37)))  # up to Debian 12's
INSTALLED_EXTRAS = r"""
import re
from importlib.metadata import distributions, requires

plain = lambda name: re.sub(r"[-_.]+", "-", name).lower()
have, complete = {plain(package.name) for package in distributions()}, {}
for line in requires("spanwatch") or []:
    if found := re.match(r"([\w.-]+).*extra == .([\w-]+)", line):
        complete[found[2]] = complete.get(found[2], True) and plain(found[1]) in have
print(*(extra for extra in complete if complete[extra] and extra not in ("all", "test", "bench")))
"""


def make_release(machine: Machine, source: str, extras: set[str]) -> Path:
    """It has the extras of the one in use as well."""
    kept = set[str]()
    if (python := machine.program / "bin/python").exists():
        try:
            kept = set(call(python, "-I", "-c", INSTALLED_EXTRAS).split())
        except Failure:  # as after an upgrade of the system's Python, which this installation is to cure
            say("The installed release does not run, so its extras are unknown. Name them with --extras.")
    release = machine.releases / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    release.mkdir()
    try:
        if wheel := _wheel_in(Path(source)):
            bundled = Path(source, EXTRAS_FILE)
            wanted = _with_extras(wheel, extras, [*kept, *(bundled.read_text().split() if bundled.exists() else [])])
            pip = _new_pip(release)
            call(pip, "--isolated", "install", "--no-index", "--find-links", source, wanted, PIP_CONFIG_FILE=os.devnull)
        else:
            pip = _new_pip(release)
            with TemporaryDirectory() as scratch:
                call(pip, "install", _with_extras(_build(pip, source, Path(scratch)), extras, kept))
    except BaseException:
        shutil.rmtree(release, ignore_errors=True)
        raise
    return release


def make_bundle(folder: Path, source: str, extras: set[str], target: str | None, python_version: str | None) -> None:
    """All that a computer with no network needs: the wheels, the units and this installer."""
    if folder.exists():
        raise Failure(f"{folder} exists already. Give a new folder.")
    options = [f"--platform={tag}_{target}" for tag in GLIBC_TAGS] if target else []
    options += [f"--python-version={python_version}"] if python_version else []
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        pip, draft = _new_pip(Path(scratch, "tools")), Path(scratch, "bundle")
        wanted = _with_extras(_build(pip, source, Path(scratch)), extras)
        call(pip, "download", "--only-binary=:all:", "--dest", draft / "wheels", *options, wanted)
        (draft / "wheels" / EXTRAS_FILE).write_text(" ".join(sorted(extras)))
        installer = (path.relative_to(CHECKOUT) for path in Path(__file__).resolve().parent.glob("*.py"))
        for name in ("deploy/install.sh", *installer, *(f"systemd/{unit}" for unit in UNITS)):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, draft / name)
        draft.rename(folder)


def version_of(release: Path) -> str:
    return call(release / "bin/spanwatch", "--version").split()[-1]


def _new_pip(folder: Path) -> Path:
    call(sys.executable, "-m", "venv", folder)
    return folder / "bin/pip"


def _build(pip: Path, source: str, folder: Path) -> Path:
    call(pip, "wheel", "--no-deps", "--wheel-dir", folder, source)
    if wheel := _wheel_in(folder):
        return wheel
    raise Failure(f"{source} is not spanwatch. Give its checkout, wheel or git+ URL.")


def _wheel_in(folder: Path) -> Path | None:
    wheels = sorted(folder.glob("spanwatch-*.whl"))
    if len(wheels) > 1:
        raise Failure(f"{folder} holds {len(wheels)} wheels of spanwatch. Leave only the one to install.")
    return wheels[0] if wheels else None


def _with_extras(wheel: Path, asked: set[str], kept: Iterable[str] = ()) -> str:
    """pip passes over a misspelt extra, which would be missed only at the bridge."""
    package = next(iter(distributions(path=[str(wheel)])), None)
    if package is None:
        raise Failure(f"{wheel} is damaged. Copy it again.")
    offered = package.metadata.get_all("Provides-Extra") or []
    if unknown := sorted(asked - set(offered)):
        raise Failure(f"There is no extra {unknown[0]!r}. Choose among {', '.join(offered)}.")
    extras = asked | set(kept)
    return f"{wheel}[{','.join(sorted(extras))}]" if extras else str(wheel)
