"""Kills, a full disk, corrupt files and a bad broker, put to the real daemon one after another.

Run it with: python benchmarks/faults.py [--kills 200] [--only NAME] (it needs mosquitto, and `unshare`, with which it
mounts a small file system that no other process sees). After each fault no stored result may be lost or changed,
every window must have one verdict, and a subscriber must have them all. It prints what `status` said meanwhile.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from service import harness
from service.harness import daemon, problems, query, recorder_of, states, status_of, wait_for

RESULTS = "select * from verdicts left join stiffness using (window_start)"
BROKER = "persistence true\nmax_queued_messages 0\nacl_file acl\nlog_dest none"
ALLOW = "topic readwrite spanwatch/#\n"
ARCHIVE = "min_free_gigabytes = 0\nmax_gigabytes = 0.02\nkeep_gigabytes = 0.01\n"


class Trial:
    def __init__(self, folder: Path, kills: int) -> None:
        self.folder, self.data, self.kills, self.stored = folder, folder / "data", kills, set()
        self.broker = harness.Mosquitto(folder / "broker")
        (self.broker.folder / "acl").write_text(ALLOW)
        self.subscriber = harness.Subscriber(self.broker.start(BROKER).port)
        self.data.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=150m", "small", self.data], check=True)
        self.site_file = harness.simulated_site(folder, more=self.broker.table("keepalive_seconds = 5"))
        text = self.site_file.read_text().replace("days = 7", "days = 1")
        self.site_file.write_text(text.replace("min_free_gigabytes = 0\n", ARCHIVE))

    def close(self) -> None:
        self.subscriber.close()
        self.broker.stop()
        subprocess.run(["umount", "--lazy", self.data], check=True)

    def go_on(self, windows: int = 2) -> None:
        wanted = len(states(self.folder)) + windows
        wait_for(lambda: len(states(self.folder)) >= wanted)
        self.stored |= set(query(self.folder, RESULTS))

    def shown(self, kind: str, words: str = "") -> str:
        return wait_for(lambda: words in (said := problems(self.folder, kind)) and said)

    def verify(self) -> int:
        """Returns the number of windows."""
        with daemon(self.site_file) as process:
            self.go_on()
            starts = [start for (start,) in query(self.folder, "select window_start from verdicts order by 1")]
            wait_for(lambda: set(starts) <= {verdict["window_start"] for verdict in self.subscriber.on("verdict")})
            process.terminate()
            assert process.wait() == 0
        steps = {datetime.fromisoformat(later) - datetime.fromisoformat(earlier) for earlier, later in pairwise(starts)}
        assert steps == {timedelta(minutes=10)}, "a window was skipped or doubled"
        assert self.stored <= set(query(self.folder, RESULTS)), "a stored result was lost or changed"
        assert query(self.folder, "pragma integrity_check") == [("ok",)]
        return len(starts)


def kills(trial: Trial) -> str:
    """One in five comes during the start. The others hit the whole group, the daemon alone, or first its recorder."""
    rng, start_up_s, judged = random.Random(0), 1.0, len(states(trial.folder))
    for count in range(trial.kills):
        print(f"Kill {count + 1} of {trial.kills}", file=sys.stderr)
        began_s = time.monotonic()
        with daemon(trial.site_file) as process:
            if (fate := rng.randrange(5)) == 0:
                time.sleep(rng.uniform(0, start_up_s))
                continue
            trial.go_on(1)
            start_up_s = time.monotonic() - began_s
            time.sleep(rng.uniform(0, 0.3))
            recorder = recorder_of(process.pid)
            if fate == 1 and recorder:
                os.kill(recorder, signal.SIGKILL)
            if fate <= 2:
                process.kill()
                process.wait()
    assert "no_data" not in states(trial.folder)[judged:], "samples were lost"
    return trial.shown("daemon")


def full_disk(trial: Trial) -> str:
    """Another program takes every byte that comes free, also through a restart."""

    def fill() -> bool:
        with suppress(OSError), (trial.data / "filler").open("ab", buffering=0) as file:
            while file.write(bytes(65536)):
                pass
        return True

    with daemon(trial.site_file):
        trial.go_on()
        wait_for(lambda: fill() and "disk" in {alert["kind"] for alert in trial.subscriber.on("alert")})
        said = fill() and trial.shown("disk")
        wait_for(lambda: fill() and problems(trial.folder, "daemon"))
    with daemon(trial.site_file):
        time.sleep(5)
    (trial.data / "filler").unlink()
    return said


def corrupt_archive(trial: Trial) -> str:
    queue = trial.data / "archive/samples/waiting"
    with daemon(trial.site_file) as process:
        wait_for(lambda: len(list(queue.glob("*.npz"))) >= 3)
        os.killpg(process.pid, signal.SIGSTOP)
    *_, flipped, torn = sorted(queue.glob("*.npz"))
    flipped.write_bytes(flipped.read_bytes()[:5000] + b"rot" + flipped.read_bytes()[5003:])
    torn.write_bytes(torn.read_bytes()[:-20_000])
    with daemon(trial.site_file):
        trial.go_on(5)
        return trial.shown("archive")


def corrupt_surrogate(trial: Trial) -> str:
    with daemon(trial.site_file):
        trial.go_on()
    with (trial.data / "surrogate.onnx").open("r+b") as file:
        file.seek(10_000)
        file.write(b"rot")
    with daemon(trial.site_file):
        trial.go_on()
        return trial.shown("surrogate")


def broker_denies(trial: Trial) -> str:
    with daemon(trial.site_file):
        trial.go_on()
        (trial.broker.folder / "acl").write_text(ALLOW + "topic deny spanwatch/+/verdict\n")
        trial.broker.process.send_signal(signal.SIGHUP)
        said = trial.shown("broker", "denies")
    (trial.broker.folder / "acl").write_text(ALLOW)
    trial.broker.process.send_signal(signal.SIGHUP)
    return said


def broker_stalls(trial: Trial) -> str:
    with daemon(trial.site_file):
        trial.go_on()
        trial.broker.process.send_signal(signal.SIGSTOP)
        said = trial.shown("broker", "not connected")
        trial.broker.process.send_signal(signal.SIGCONT)
        wait_for(lambda: not problems(trial.folder, "broker"))
    return said


def broker_forgets(trial: Trial) -> str:
    """The subscriber's session goes with the broker's memory, so it asks for what it has missed."""

    def reconnection() -> str:
        return " ".join(
            e["message"] for e in status_of(trial.folder).recent_events if e["kind"] == "broker_reconnected"
        )

    with daemon(trial.site_file):
        trial.go_on()
        trial.subscriber.close()
        trial.broker.stop()
        (trial.broker.folder / "mosquitto.db").unlink()
        trial.shown("broker", "not connected")
        trial.broker.start(BROKER)
        wait_for(lambda: not problems(trial.folder, "broker"))
        trial.go_on()
        heard, trial.subscriber = trial.subscriber, harness.Subscriber(trial.broker.port)
        trial.subscriber.messages += heard.messages
        request = f'{{"action": "resend", "first_seq": {max(heard.seqs())}, "last_seq": {max(heard.seqs()) + 5000}}}'
        trial.subscriber.client.publish(f"spanwatch/{status_of(trial.folder).site}/request", request, qos=1)
        wait_for(lambda: trial.subscriber.events("request_done"))
        return wait_for(reconnection)


FAULTS = [kills, full_disk, corrupt_archive, corrupt_surrogate, broker_denies, broker_stalls, broker_forgets]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=[fault.__name__ for fault in FAULTS])
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv, "--inside"])
    with TemporaryDirectory() as scratch:
        trial = Trial(Path(scratch), options.kills)
        try:
            for fault in FAULTS:
                if not options.only or fault.__name__ in options.only:
                    said = fault(trial)
                    print(f"ok {fault.__name__}, {trial.verify()} windows so far. Status: {said}", flush=True)
        finally:
            trial.close()
