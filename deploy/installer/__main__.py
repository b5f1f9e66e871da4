"""Installs, upgrades or removes spanwatch as a systemd service. Site files and data are always kept."""

import argparse
import fcntl
import json
import os
import pwd
import re
import shutil
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from machine import CHECKOUT, HUB, UNITS, USER, Failure, Machine, call, say, unit_of
from releases import make_bundle, make_release, version_of
from upgrade import Upgrade, WentBack, activate


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="deploy/install.sh", description=__doc__)
    source = CHECKOUT if (CHECKOUT / "pyproject.toml").exists() else CHECKOUT / "wheels"
    add, add_job = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("source", nargs="?", default=str(source), help="a checkout, a wheel, a git+ URL, or a folder of all the wheels")
    add("--extras", default="", help="optional parts, such as ni,probes; an upgrade keeps those it finds")
    add_job("--site", metavar="NAME", default="", help="add a site for the unit spanwatch@NAME")
    add_job("--remove", action="store_true", help="stop the services, and delete the program and its units")
    add_job("--bundle", metavar="DIR", type=Path, help="install nothing, but fill DIR for a computer with no network")
    add("--machine", choices=["x86_64", "aarch64"], help="of that computer, if it is not like this one")
    add("--python-version", metavar="3.N", help="of that computer")
    add("--prove", metavar="SECONDS", type=float, default=90, help="how long an upgrade must run well (90)")
    add("--root", metavar="DIR", help="put everything under DIR, add no user and leave systemd alone")
    options = parser.parse_args()
    if not options.source.startswith("git+"):
        options.source = str(Path(options.source).resolve())
        if not (options.remove or Path(options.source).exists()):
            parser.error(f"{options.source} does not exist")
    if not re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9_.-]{0,63})?", options.site):
        parser.error("--site takes up to 64 letters, digits, '-', '_' and '.'")
    if options.root == "" or not options.prove > 0:
        parser.error("--root needs a folder, and --prove a time above 0")
    if (options.machine or options.python_version) and not options.bundle:
        parser.error("--machine and --python-version go with --bundle")
    options.extras = set(options.extras.replace(",", " ").lower().split())
    return options


def machine_at(root: str | None) -> Machine:
    if root and Path(root).resolve() != Path("/"):
        return Machine(Path(root).resolve(), os.environ.get("SYSTEMCTL"))
    if os.geteuid():
        raise Failure("Run this with sudo, or try it out with --root DIR.")
    if Path(sys.executable).resolve().parts[1] in ("root", "home"):
        raise Failure("The service cannot see a Python in a home folder. Set PYTHON=/usr/bin/python3.")
    return Machine(Path("/"), os.environ.get("SYSTEMCTL", "systemctl"))


def install(machine: Machine, options: argparse.Namespace) -> None:
    is_new = not machine.program.exists()
    if is_new or options.extras or not options.site:
        say(f"Installing from {options.source}. Its packages take a few minutes to fetch and unpack.")
        release = make_release(machine, options.source, options.extras)
        try:
            add_user(machine)
            activate(machine, release) if is_new else Upgrade(machine, release, options.prove).run()
        except WentBack:
            shutil.rmtree(release)
            raise
        print(f"Installed spanwatch {version_of(release)} in {machine.program}.")
    if options.site or not machine.site_names():
        add_site(machine, options.site)


def add_user(machine: Machine) -> None:
    if machine.is_real and USER not in {entry.pw_name for entry in pwd.getpwall()}:
        call("useradd", "--system", "--user-group", "--home-dir", machine.data_dir(), "--shell=/usr/sbin/nologin", USER)
    if machine.is_real:  # the unit gives the daemon this group, but `check` runs outside the unit
        call("usermod", "--append", "--groups", "dialout", USER)


def add_site(machine: Machine, name: str) -> None:
    """The sample, with no driver chosen: simulated results must not get into a real bridge's database."""
    site_file, data_dir = machine.site_file(name), machine.data_dir(name)
    if not (machine.units / UNITS[bool(name)]).exists():
        raise Failure("The installed version knows only one site. Upgrade first, by running this without --site.")
    if site_file.exists():
        raise Failure(f"{site_file} exists already.")
    with TemporaryDirectory() as scratch:
        call(machine.program / "bin/spanwatch", "init", scratch)
        text = Path(scratch, "site.toml").read_text("utf-8").replace("\ndriver = ", "\n# driver = ")
    text = text.replace('data_dir = "data"', f"data_dir = {json.dumps(str(data_dir), ensure_ascii=False)}")
    data_dir.mkdir(0o750, parents=True, exist_ok=True)
    if machine.user:
        shutil.chown(data_dir, machine.user, machine.user)
    site_file.parent.mkdir(parents=True, exist_ok=True)
    site_file.write_text(re.sub(r'\nid = ".*?"', f'\nid = "{name}"', text, count=1) if name else text, "utf-8")
    print(
        f"  1. Describe the bridge, its channels and the driver in {site_file}.\n"
        f"  2. Put its surrogate at {data_dir}/surrogate.onnx (spanwatch model build makes it, on any computer).\n"
        f"  3. sudo -u {USER} spanwatch check {site_file}\n"
        f"  4. sudo systemctl enable --now {unit_of(name).removesuffix('.service')}"
    )


def remove(machine: Machine) -> None:
    enabled = (path.name for path in machine.units.glob("*.wants/spanwatch*.service"))
    for unit in sorted({*enabled, *machine.running_units("spanwatch.service", "spanwatch@*.service", HUB)}):
        machine.systemctl("disable", "--now", unit)
    for path in (machine.command, *(machine.units / unit for unit in UNITS)):
        path.unlink(missing_ok=True)
    for folder in (machine.program, machine.releases):
        folder.unlink() if folder.is_symlink() else shutil.rmtree(folder, ignore_errors=True)
    machine.systemctl("daemon-reload")
    print(f"Removed spanwatch. The site files in {machine.site_file().parent}, their data and the backups are kept.")


def be_the_only_installer(machine: Machine) -> None:
    machine.releases.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(machine.releases, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Failure("Another installer is at work. Wait for it.") from None


def main() -> int:
    options = parse()
    os.umask(0o022)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a link that drops must not leave an upgrade half done
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if options.bundle:
            say(f"Bundling {options.source}. Its packages take a few minutes to fetch.")
            make_bundle(options.bundle, options.source, options.extras, options.machine, options.python_version)
            print(f"Copy {options.bundle} to the computer, and run there: sudo {options.bundle.name}/deploy/install.sh")
            return 0
        machine = machine_at(options.root)
        be_the_only_installer(machine)
        remove(machine) if options.remove else install(machine, options)
    except (Failure, OSError, KeyboardInterrupt) as error:
        say(f"install.sh: {str(error) or 'Interrupted.'}")
        return 1 if isinstance(error, WentBack) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
