"""A hub without its broker: what a site says goes straight to the intake, at a time of the test's choosing."""

import json
from datetime import UTC, datetime

from click.testing import CliRunner

from spanwatch.cli import main
from spanwatch.demo.fleet_sites import WINDOW
from spanwatch.fleet import register
from spanwatch.fleet.asking import Asker
from spanwatch.fleet.intake import Delivery, Intake
from spanwatch.fleet.outages import OutageBook
from spanwatch.fleet.schema import FLEET
from spanwatch.fleet.settings import load_hub
from spanwatch.fleet.standing import standings
from spanwatch.store import database
from spanwatch.strict_json import iso_utc, to_json
from spanwatch.windows import Grid

NO_BROKER = '[mqtt]\nhost = "127.0.0.1"\n'  # nothing connects to it


def present():
    return datetime.now(UTC).replace(microsecond=0)


def write_hub(folder, more="", mqtt=NO_BROKER):
    folder.mkdir(exist_ok=True)
    (folder / "hub.toml").write_text(f"{more}\n{mqtt}", encoding="utf-8")
    return folder / "hub.toml"


def fleet(*arguments):
    return CliRunner().invoke(main, ["fleet", *map(str, arguments)], catch_exceptions=False)


def fleet_json(*arguments):
    return json.loads(fleet(*arguments, "--json").stdout)


class Desk:
    def __init__(self, folder, more=""):
        self.file, self.now = write_hub(folder, more), present()
        self.hub = load_hub(self.file)
        self.db = database.connect(self.hub.data_dir, FLEET)
        self.db.execute("pragma synchronous = off")
        self.intake = Intake(self.db, self.hub)
        with database.transaction(self.db):
            register.follow_file(self.db, self.hub, iso_utc(self.now))
            database.set_fact(self.db, "pulse", {"time": iso_utc(self.now), "problem": None})

    def start(self, windows_ago=0):
        """Of the newest complete window, or of an earlier one."""
        return Grid(WINDOW).start_of(self.now) - (windows_ago + 1) * WINDOW

    def hear(self, *said, retained=False, at=None):
        batch = [Delivery(m.topic, m.payload.encode(), retained) for messages in said for m in messages]
        self.intake.take(batch, at or self.now)

    def hear_raw(self, topic, payload):
        self.intake.take(
            [Delivery(topic, payload if isinstance(payload, bytes) else json.dumps(payload).encode())], self.now
        )

    def requests(self):
        """What a hub would ask once all is quiet."""
        return Asker(self.db, lambda _: False).requests(self.now)

    def converse(self, site):
        """Ask and answer until there is nothing to ask for now. Returns the requests."""
        asked = []
        while requests := self.requests():
            asked += [request for _, request in requests]
            self.hear(*(site.answer(to_json(request)) for _, request in requests))
        return asked

    def review(self):
        with database.transaction(self.db):
            OutageBook(self.db, self.hub, self.now).review()

    def rows(self, sql):
        return self.db.execute(sql).fetchall()

    def column(self, sql):
        return [first for first, *_ in self.rows(sql)]

    def standings(self):
        return standings(self.db, self.now)

    def standing(self):
        (only,) = self.standings()
        return only
