"""Wall time and peak memory of every command and public function, each in a process of its own.

Run: python benchmarks/timings.py [AREA...] [--only TEXT]. The inputs are kept in benchmarks/output/timings/.
"""

import argparse
import compileall
import json
import os
import re
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import get_args

import psutil

from timed import Case, Size

OUTPUT = Path(__file__).parent / "output" / "timings"
AREAS = ("site", "daemon", "verdicts", "records", "views", "files", "analyse", "model", "tables")
POLL_S = 0.05


def watch_memory(pid: int, peaks_kb: dict[int, int], ended: threading.Event) -> None:
    """The kernel's own high-water mark of each process, as `ru_maxrss` would include this script's."""
    while not ended.wait(POLL_S if len(peaks_kb) > 1 else POLL_S / 5):
        with suppress(psutil.Error, OSError, IndexError):
            parent = psutil.Process(pid)
            for process in [parent, *parent.children(recursive=True)]:
                peaks_kb[process.pid] = int(
                    Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
                )


def measure(case: Case) -> dict[str, float]:
    peaks_kb: dict[int, int] = {}
    ended = threading.Event()
    with tempfile.TemporaryFile("w+") as printed:
        began_s = time.perf_counter()
        process = subprocess.Popen(case.arguments, stdin=subprocess.DEVNULL, stdout=printed, stderr=printed)
        threading.Thread(target=watch_memory, args=(process.pid, peaks_kb, ended)).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - began_s
        ended.set()
        printed.seek(0)
        text = printed.read()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != case.exit_code:
        raise SystemExit(f"{case.name}, {case.given}: exit code {process.returncode}\n{text[-2000:]}")
    if case.times_itself:
        wall_s = float(text.rpartition("\nseconds ")[2].split()[0])
    return {"wall_s": wall_s, "cpu_s": usage.ru_utime + usage.ru_stime, "peak_mb": sum(peaks_kb.values()) / 1e3}


def cell(row: dict | None) -> str:
    if row is None:
        return ""
    wall_s = row["wall_s"]
    shown = f"{wall_s * 1e3:.2g} ms" if wall_s < 0.01 else f"{wall_s:#.2g} s" if wall_s < 9.95 else f"{wall_s:.0f} s"
    return f"{row['given']}: **{shown}**, {row['peak_mb']:,.0f} MB"


def label(name: str) -> str:
    """A command or a function is set as code, and its qualifier is not."""
    return name if name[0].isupper() and " " in name else re.sub(r"^(.*?)(?=,| \(|$)", r"`\1`", name, count=1)


def table(rows: list[dict]) -> str:
    by_name: dict[str, dict[str, dict]] = {}
    for row in rows:
        by_name.setdefault(row["name"], {})[row["size"]] = row
    lines = ["| | Small | Large | Ten times the usual |", "|---|---|---|---|"]
    for name in sorted(by_name, key=lambda name: name.endswith("()")):
        lines.append(f"| {label(name)} | {' | '.join(cell(by_name[name].get(size)) for size in get_args(Size))} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=", ".join(AREAS))
    parser.add_argument("--only", default="", help="cases with this text in their name and size")
    options = parser.parse_args()
    for folder in ("daemon", "drivers", "models"):  # as pip does for a wheel
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)
    for area in options.areas or AREAS:
        (OUTPUT / area).mkdir(parents=True, exist_ok=True)
        rows = []
        for case in import_module(f"timed.{area}").cases(OUTPUT / area):
            if options.only in f"{case.name} {case.size}":
                rows.append({"name": case.name, "size": case.size, "given": case.given, **measure(case)})
                print(f"{case.name:20} {case.size:8} {cell(rows[-1])}, {rows[-1]['cpu_s']:.1f} s of CPU", flush=True)
        if not options.only:
            (OUTPUT / f"{area}.json").write_text(json.dumps(rows, indent=1))
    if not options.only:
        saved = [path for area in AREAS if (path := OUTPUT / f"{area}.json").exists()]
        print(table([row for path in saved for row in json.loads(path.read_text())]))


if __name__ == "__main__":
    main()
