"""Stores what a release writes, for later releases to open. Run it once, with that release installed:

    python tests/stored/make_fixtures.py

`watching` is a daemon's folder: a complete baseline, an acknowledged alert, an outbox that is partly sent, an archive
and a folder ledger. `learning` is what `analyse` leaves after a reset, with half of a window unfinished.
"""

import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from beam import SITE, at, record

from spanwatch import load_site
from spanwatch.store.database import reading, value
from spanwatch.store.outbox import Outbox

SPANWATCH = [sys.executable, "-c", "from spanwatch.cli import main; main()"]


def spanwatch(*arguments):
    subprocess.run([*SPANWATCH, *map(str, arguments)], check=True)


def temperature_log(path):
    path.write_text("time,air_c\n" + "".join(f"{at(i).isoformat()},{8 + i % 3 / 10}\n" for i in range(60)))
    return path


def run_daemon(site_file, windows):
    with subprocess.Popen([*SPANWATCH, "run", site_file]) as daemon:
        judged = 0
        while judged < windows and daemon.poll() is None:
            time.sleep(1)
            with reading(site_file.parent / "data") as db:
                judged = value(db, "select count(*) from verdicts")
        daemon.terminate()


def make_watching(folder, port):
    site_file = folder / "site.toml"
    site_file.write_text(f'{SITE}[mqtt]\nhost = "127.0.0.1"\nport = {port}\n')
    spanwatch("model", "build", site_file)
    for index in range(32):
        record(folder / "incoming", index, scale=1 if index < 24 else 0.93)
    temperature_log(folder / "incoming" / "temperatures.csv")
    run_daemon(site_file, 32)
    spanwatch("alerts", "ack", site_file, 1, "--by", "control room")
    with Outbox(load_site(site_file)) as outbox:
        outbox.mark_sent(range(1, 41))
        outbox.add_event("test", "An event of the old release.")
    for piece in sorted((folder / "data" / "archive" / "samples").glob("2*/*.npz"))[:-1]:  # as the ring would
        piece.unlink()


def make_learning(folder, surrogate):
    site_file = folder / "site.toml"
    site_file.write_text(SITE)
    (folder / "data").mkdir()
    shutil.copy(surrogate, folder / "data")
    log = temperature_log(folder / "temperatures.csv")
    spanwatch("analyse", site_file, *(record(folder / "incoming", i) for i in range(20)), "--temperature", log)
    spanwatch("baseline", "reset", site_file, "--by", "site office", "--reason", "new bearings")
    half = record(folder / "incoming", 34, rows=slice(0, 3750))
    spanwatch("analyse", site_file, *(record(folder / "incoming", i) for i in range(20, 34)), half)


def pack(work, names):
    def without_owner(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return None if member.name.endswith(".reserve") else member

    with tarfile.open(Path(__file__).with_name(f"{version('spanwatch')}.tar.xz"), "w:xz") as archive:
        for path in (f"{name}/{part}" for name in names for part in ("site.toml", "data")):
            archive.add(work / path, path, filter=without_owner)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="spanwatch-") as name, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # a broker that is down
        work = Path(name)
        for part in ("watching", "learning"):
            (work / part).mkdir()
        make_watching(work / "watching", deaf.getsockname()[1])
        make_learning(work / "learning", work / "watching" / "data" / "surrogate.onnx")
        pack(work, ["watching", "learning"])
