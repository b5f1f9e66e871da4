#!/usr/bin/env -S python3 -S
"""Stands in for systemctl under the folder $ROOT. It really starts what the installed units name, and restarts none."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(os.environ["ROOT"])
UNITS, RUN = ROOT / "etc/systemd/system", ROOT / "run"


def command_of(unit):
    instance = unit.removesuffix(".service").partition("@")[2]
    text = (UNITS / re.sub(r"@.*\.", "@.", unit)).read_text()
    words = re.search(r"^ExecStart=(.*)", text, re.MULTILINE)[1].replace("%i", instance).split()
    return [f"{ROOT}{word}" if word.startswith("/") else word for word in words]


def process_of(unit):
    with suppress(OSError):
        process = int((RUN / f"{unit}.pid").read_text())
        return 0 if "\nState:\tZ" in Path(f"/proc/{process}/status").read_text() else process
    return 0


def start(unit):
    RUN.mkdir(exist_ok=True)
    with (RUN / f"{unit}.log").open("a") as log:
        process = subprocess.Popen(command_of(unit), stdout=log, stderr=log, start_new_session=True)
    (RUN / f"{unit}.pid").write_text(str(process.pid))


def stop(unit):
    if process := process_of(unit):
        os.kill(process, signal.SIGTERM)
    while process_of(unit):
        time.sleep(0.05)
    (RUN / f"{unit}.pid").unlink(missing_ok=True)


def main(verb, *words):
    units = [word for word in words if not word.startswith("-")]
    if verb == "list-units":
        for path in RUN.glob("*.pid"):
            if any(fnmatch(path.stem, pattern) for pattern in units):
                print(f"{path.stem} loaded active running spanwatch")
    elif verb == "show" and "--property=MainPID" in words:
        print(process_of(units[0]))
    elif verb == "show":
        command = command_of(units[0])
        print(f"{{ path={command[0]} ; argv[]={' '.join(command)} ; ignore_errors=no ; pid=0 }}")
    else:
        for unit in units:
            {"start": start, "stop": stop, "disable": stop}[verb](unit)


if __name__ == "__main__":
    main(*sys.argv[1:])
