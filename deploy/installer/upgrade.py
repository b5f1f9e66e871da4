"""Puts a new release to work, and the old one back if a site that was watched is not watched as well as before."""

import json
import os
import re
import shutil
import signal
import time
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from machine import CHECKOUT, HUB, UNITS, Failure, Machine, call, link, say, unit_of

POLL_S = 5.0
PATIENCE = 4  # times the proving time, for a site to come right
NOT_THE_RELEASES = {"verdict", "alert", "probe", "certificate"}  # an older one may just not have told of these


class WentBack(Failure):
    pass


@dataclass
class Site:
    unit: str
    file: Path
    is_running: bool
    before: dict[str, Any] = field(default_factory=dict)  # its status
    last_sample: str = ""  # when the old release had stopped
    backup: Path | None = None


class Upgrade:
    def __init__(self, machine: Machine, release: Path, proving_s: float) -> None:
        self._machine, self._release, self._proving_s = machine, release, proving_s
        self._sites = _sites(machine)
        self._running = [site.unit for site in self._sites if site.is_running]

    def run(self) -> None:
        machine = self._machine
        try:
            for site in self._sites:
                site.before = self._status(site)
        except Failure as error:
            raise WentBack(f"{error}\nNothing was stopped or changed.") from error
        old = _old_release(machine)
        old_units = {path: path.read_bytes() if path.exists() else None for path in (machine.units / u for u in UNITS)}
        try:
            self._control("stop")
            self._back_up()
            activate(machine, self._release)
            self._control("start", "--no-block")
            self._prove()
        except BaseException as error:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_IGN)
            say(f"{str(error) or 'Interrupted.'}\nGoing back.")
            self._go_back(old, old_units)
            raise WentBack("Nothing was upgraded: the old version is in place again, with its data.") from error
        for unit in machine.running_units(HUB):
            machine.systemctl("restart", "--no-block", unit)
        self._tidy(old)

    def _back_up(self) -> None:
        for site in self._sites:
            site.last_sample = self._status(site)["health"].get("last_sample", "")
            if site.before["disk"]["database_bytes"]:
                folder = self._machine.backups / self._release.name
                folder.mkdir(parents=True, exist_ok=True)
                folder.chmod(0o700)
                if user := self._machine.user:
                    shutil.chown(folder, user, user)
                self._spanwatch("backup", site.file, backup := folder / Path(site.unit).stem)
                site.backup = backup
                say(f"Backed up {site.file} to {backup}.")

    def _prove(self) -> None:
        """A site that was not watched before cannot be worse off, and the upgrade may be its cure."""
        watched = [site for site in self._sites if site.is_running and site.before["daemon"] == "running"]
        say(f"Trying the new version for at least {self._proving_s:g} s." if watched else "No site was being watched.")
        began_s, processes = time.monotonic(), dict[str, str]()
        while watched:
            time.sleep(min(POLL_S, self._proving_s / 4))
            for site in watched:
                process = self._machine.property_of(site.unit, "MainPID")
                if process != processes.get(site.unit, process):
                    raise Failure(f"{site.unit} ended. {self._complaints(site)}")
                processes |= {site.unit: process} if process != "0" else {}
            if (tried_s := time.monotonic() - began_s) >= self._proving_s:
                complaints = [f"{site.unit}: {text}" for site in watched if (text := self._complaints(site))]
                if not complaints:
                    return
                if tried_s >= PATIENCE * self._proving_s:
                    raise Failure("\n".join(complaints))

    def _complaints(self, site: Site) -> str:
        """What is wrong now and was not before. A dead probe, or a link that is down, does not bar an upgrade."""
        now, before = self._status(site), site.before
        known = {problem["kind"] for problem in before["problems"]} - {"daemon"} | NOT_THE_RELEASES
        complaints = [problem["message"] for problem in now["problems"] if problem["kind"] not in known]
        if not complaints and not known & {"driver", "clock"} and before["health"]["driver"] != "folder":
            return "" if now["health"].get("last_sample", "") > site.last_sample else "It has stored no samples."
        return " ".join(complaints)

    def _go_back(self, old: Path, old_units: dict[Path, bytes | None]) -> None:
        machine, was_activated = self._machine, self._machine.program.resolve() != old.resolve()
        try:
            self._control("stop")
            for site in self._sites if was_activated else ():
                if site.backup and site.is_running:
                    self._spanwatch("backup", site.file, site.backup, "--restore")
        finally:
            link(machine.program, old)
            for path, content in old_units.items():
                path.write_bytes(content) if content else path.unlink(missing_ok=True)
            os.sync()
            machine.systemctl("daemon-reload")
            self._control("start", "--no-block")

    def _tidy(self, old: Path) -> None:
        """Two releases stay, and two backups."""
        unused = set(self._machine.releases.iterdir()) - {old, self._release}
        older = sorted(
            path for path in self._machine.backups.glob("????????T??????Z") if path.name != self._release.name
        )
        for folder in [*unused, *older[:-1]]:
            shutil.rmtree(folder, ignore_errors=True)

    def _control(self, *verb: str) -> None:
        if self._running:
            self._machine.systemctl(*verb, *self._running)

    def _status(self, site: Site) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(self._spanwatch("status", site.file, "--json"))
        return status

    def _spanwatch(self, *words: object) -> str:
        """The new release's, which reads the old one's data without changing it."""
        return call(self._release / "bin/spanwatch", *words, user=self._machine.user)


def activate(machine: Machine, release: Path) -> None:
    machine.units.mkdir(parents=True, exist_ok=True)
    for unit in UNITS:
        shutil.copyfile(CHECKOUT / "systemd" / unit, machine.units / unit)
    os.sync()  # a power cut must not leave the link to a release that is half on disk
    link(machine.program, release)
    link(machine.command, machine.program / "bin/spanwatch")
    machine.systemctl("daemon-reload")


def _old_release(machine: Machine) -> Path:
    """0.1.0 lay where the link now does. Its scripts name that path, so they work through the link."""
    if not machine.program.is_symlink():
        link(machine.program, machine.program.rename(machine.releases / "first"))
    return machine.program.readlink()


def _sites(machine: Machine) -> list[Site]:
    """Those that run, wherever a drop-in has put their files, and those that have run."""
    names = (name for name in machine.site_names() if _has_database(machine.site_file(name), machine.root))
    sites = {unit_of(name): Site(unit_of(name), machine.site_file(name), is_running=False) for name in names}
    for unit in machine.running_units("spanwatch.service", "spanwatch@*.service"):
        if not (found := re.search(r" run (.+?) ;", machine.property_of(unit, "ExecStart"))):
            raise Failure(f"{unit} does not start with `spanwatch run SITE`. Stop it, and upgrade then.")
        sites[unit] = Site(unit, Path(found[1]), is_running=True)
    return list(sites.values())


def _has_database(site_file: Path, root: Path) -> bool:
    with suppress(ValueError, KeyError):  # a file that is still being written
        data_dir = site_file.parent / tomllib.loads(site_file.read_text("utf-8-sig"))["site"].get("data_dir", "data")
        return data_dir.is_relative_to(root) and (data_dir / "spanwatch.db").exists()
    return False
