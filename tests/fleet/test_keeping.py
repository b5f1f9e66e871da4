"""What the hub keeps, whatever the order in which it comes."""

import json
import random
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from fleet.support import fleet
from spanwatch.demo.fleet_sites import MODES, WINDOW, StandIn
from spanwatch.fleet import retention
from spanwatch.store.database import transaction
from spanwatch.store.outbox import Message
from spanwatch.strict_json import iso_utc
from stored.conftest import unpacked

VIEWS = ("verdicts", "replaced_verdicts", "deck_verdicts", "shapes", "stiffness", "channels", "alerts", "health")


def contents(desk):
    tables = {view: sorted(map(repr, desk.rows(f"select * from {view}"))) for view in VIEWS}
    return tables | {"sites": desk.rows("select site, name, window_start, state, reason, messages from sites")}


@pytest.mark.parametrize("seed", range(5))
def test_any_order_with_any_repeats_gives_the_same_database(open_desk, weir, seed):
    orderly, shuffled, rng = open_desk(), open_desk(), random.Random(seed)
    now = shuffled.now = orderly.now
    weir.layout("Old name"), weir.layout("Weir"), weir.health(now - WINDOW), weir.health(now)
    for ago in (3, 2, 1, 0):
        weir.window(orderly.start(ago), "no_data" if ago == 2 else "normal")
    weir.window(orderly.start(2), "damage", "Judged again.", {3: 0.1})
    weir.alert(now, "changed", "Changed."), weir.alert(now, "damage", "Worse.", id=1, change="escalated")
    weir.shaking(now, 1.0, stage="shaking", outcome=None), weir.shaking(now, 2.0)
    mess = weir.outbox + rng.choices(weir.outbox, k=15)
    rng.shuffle(mess)

    orderly.hear(weir.outbox)
    shuffled.hear(mess)

    assert contents(shuffled) == contents(orderly)
    assert shuffled.rows("select name, state, messages, repeats from sites") == [
        ("Weir", "normal", len(weir.outbox), 15)
    ]
    assert shuffled.column("select state from verdicts") == ["normal", "damage", "normal", "normal"]
    assert shuffled.column("select state from replaced_verdicts") == ["no_data"]
    assert shuffled.column("select count(*) from frequencies") == [4 * MODES]
    assert shuffled.rows("select kind, message from alerts") == [("damage", "Worse.")]
    assert shuffled.rows("select peak_m_s2, outcome from events") == [(2.0, "unchanged")]
    assert shuffled.rows("select * from missing_messages") == []


@pytest.mark.parametrize("step", [1, -1])
def test_a_window_judged_again_without_a_posterior_keeps_no_old_stiffness(desk, weir, step):
    first = weir.window(desk.start(), "damage", losses={3: 0.2})
    modes, _, verdict = weir.window(desk.start(), "no_data")

    desk.hear([*first, modes, verdict][::step])

    assert desk.rows("select * from stiffness") == []
    assert desk.standing().state == "no_data"


def test_a_replaced_database_counts_from_one_again_and_loses_nothing(desk, weir):
    desk.hear(weir.window(desk.start(2)), weir.window(desk.start(1), "damage"))
    desk.hear(weir.alert(desk.start(1), "damage", "Span 3 is less stiff."))
    anew = StandIn("weir")

    desk.hear(anew.window(desk.start(1), "learning"), anew.window(desk.start(), "learning"))
    desk.hear(anew.alert(desk.start(), "sensor_fault", "A7 is dead."))
    desk.hear(weir.outbox, retained=True)

    assert desk.column("select state from verdicts") == ["normal", "learning", "learning"]
    assert desk.column("select state from replaced_verdicts") == ["damage"]
    standing = desk.standing()
    assert (standing.state, standing.concern) == ("learning", "damage")
    assert [(a["id"], a["kind"], a["from_earlier_database"]) for a in standing.alerts] == [
        (1, "damage", True),
        (1, "sensor_fault", False),
    ]


def test_a_backlog_is_not_current_until_its_last_windows_are_in(desk, weir):
    desk.hear(weir.status(True), weir.health(desk.now), weir.window(desk.start(12)))

    assert (desk.standing().concern, desk.standing().state) == ("stale", "normal")
    assert desk.standing().age_s >= 6 * 3600
    assert desk.column("select is_current from sites") == [0]

    desk.hear(weir.window(desk.start()), weir.window(desk.start(11), "damage"))

    assert desk.standing().concern == "normal"
    assert desk.column("select is_current from sites") == [1]


def test_retained_messages_and_a_last_will_are_no_sign_of_life(desk, weir):
    said = weir.status(True), weir.window(desk.start())
    desk.hear(*said)
    desk.now += timedelta(minutes=61)

    desk.hear(*said, retained=True)
    desk.hear(weir.status(False))

    assert (desk.standing().link, desk.standing().online) == ("silent", False)


def test_a_window_from_a_wrong_clock_is_not_current_and_gives_way(desk, weir):
    desk.hear(weir.window(desk.start(1)), weir.window(desk.start() + timedelta(days=900), "learning"))
    assert (desk.standing().link, desk.standing().concern, desk.standing().age_s) == ("clock", "stale", None)

    desk.hear(weir.window(desk.start(5), replaces="no_data"))  # it may be the hub's clock that is wrong
    assert desk.standing().link == "clock"

    desk.hear(weir.window(desk.start()))

    assert (desk.standing().link, desk.standing().window_start) == ("current", iso_utc(desk.start()))
    assert desk.column("select state from replaced_verdicts") == ["learning"]
    assert desk.column("select count(distinct window_start) from frequencies") == [3]


def test_a_site_without_a_layout_shows_its_window_by_its_verdicts(desk, weir):
    end = desk.now - timedelta(hours=3)
    desk.hear(*(weir.window(end - timedelta(hours=4 * ago)) for ago in (3, 2, 1)))

    assert (desk.standing().link, desk.standing().age_s) == ("current", 3 * 3600)


def test_the_messages_of_release_0_1_0_give_the_sites_own_views(desk, tmp_path):
    site = unpacked(tmp_path, "watching")
    with closing(sqlite3.connect(site.data_dir / "spanwatch.db")) as db:
        sent = db.execute("select seq, topic, payload from outbox").fetchall()
        desk.hear([Message(seq, f"spanwatch/{site.site.id}/{name}", payload, False) for seq, name, payload in sent])
        windows = {json.loads(payload).get("window_start") for _, _, payload in sent}

        assert desk.rows("select * from set_aside") == []
        for view in ("verdicts", "frequencies", "stiffness"):
            own = db.execute(f"select * from {view}")
            columns = ", ".join(column[0] for column in own.description)
            expected = {row for row in own if row[0] in windows}
            assert expected
            assert set(desk.rows(f"select {columns} from {view}")) == expected


def test_old_windows_are_forgotten_but_not_alerts_nor_a_silent_sites_last_days(open_desk, weir):
    desk, mute = open_desk("[hub]\nkeep_days = 1"), StandIn("mute")
    desk.hear(weir.alert(desk.start(60), "damage", "Old."), *(weir.window(desk.start(ago)) for ago in (60, 47, 0)))
    desk.hear(mute.window(desk.start(500)))

    with transaction(desk.db):
        retention.tidy(desk.db, desk.hub, desk.now)

    for view in ("verdicts", "deck_verdicts", "frequencies", "stiffness", "channels"):
        kept = desk.rows(f"select site, count(distinct window_start) from {view} group by 1")
        assert kept == [("mute", 1), ("weir", 2)]
    assert desk.column("select message from alerts") == ["Old."]


def test_a_newer_database_is_refused_untouched(desk):
    with transaction(desk.db):
        desk.db.execute("insert into _sqlite_migrations (migration_set, name) values ('spanwatch_fleet', '9999_later')")
    before = (desk.hub.data_dir / "fleet.db").read_bytes()

    for arguments in (["list", desk.file], ["retire", desk.file, "weir", "--reason", "gone"]):
        result = fleet(*arguments)
        assert (result.exit_code, "newer spanwatch" in result.stderr) == (2, True)
    assert (desk.hub.data_dir / "fleet.db").read_bytes() == before


def test_an_alert_that_a_restored_database_finds_again_is_not_doubled(desk, weir):
    desk.hear(weir.alert(desk.start(1), "shaking", "It shook."), weir.alert(desk.start(), "damage", "Span 3."))

    desk.hear(StandIn("weir").alert(desk.start(), "damage", "Span 3."))

    found = [(alert["id"], alert["kind"], alert["from_earlier_database"]) for alert in desk.standing().alerts]
    assert found == [(1, "damage", False), (1, "shaking", True)]


def test_a_site_that_has_caught_up_has_no_equipment_fault_from_its_last_health(desk, weir):
    late = {"kind": "verdict", "message": "The newest verdict is out of date."}

    desk.hear(weir.say("health", {"time": desk.now, "problems": [late]}), weir.window(desk.start()))

    assert (desk.standing().concern, desk.standing().problems) == ("normal", [])
