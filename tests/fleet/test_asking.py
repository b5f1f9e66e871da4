"""What the hub asks of a site."""

from datetime import timedelta

import jsonschema
import pytest

from spanwatch.demo.fleet_sites import StandIn
from spanwatch.fleet import acts, asking
from spanwatch.fleet.asking import Asker
from spanwatch.messages import json_schema
from spanwatch.service.publishing.requests import LONGEST_RANGE, MOST_REQUESTS_A_MINUTE


def chatter(site, desk, count):
    return [message for _ in range(count) for message in site.health(desk.now)]


def ranges(requests):
    return [(request["first_seq"], request["last_seq"]) for request in requests]


def test_gaps_that_lie_close_are_asked_for_together_and_the_newest_first(desk, weir):
    said = chatter(weir, desk, 300)
    desk.hear([message for message in said if message.seq not in (7, 290, 291, 295)])
    assert desk.standing().missing_messages == 4

    assert ranges(desk.converse(weir)) == [(290, 295), (7, 7)]
    assert desk.rows("select * from missing_messages") == []


def test_a_new_hub_fetches_a_sites_past_in_growing_ranges(desk, weir):
    desk.hear(chatter(weir, desk, 1000)[-1:], retained=True)

    lengths = [last - first + 1 for first, last in ranges(desk.converse(weir))]

    assert (lengths[0], sum(lengths), len(lengths)) == (100, 999, 5)
    assert desk.standing().missing_messages == 0


def test_what_a_site_no_longer_has_is_given_up_only_after_it_has_answered(desk, weir):
    desk.hear(chatter(weir, desk, 5)[3:])
    for _ in range(10):  # the requests go astray
        assert len(desk.requests()) == 1
        assert desk.requests() == []
        desk.now += asking.LONGEST_PAUSE

    for _ in range(asking.ANSWERS_TO_GIVE_UP):
        assert len(desk.requests()) == 1
        desk.hear(weir.say("event", {"time": desk.now, "kind": "request_done", "message": "0 messages."}))
        desk.now += asking.LONGEST_PAUSE

    assert desk.requests() == []
    assert (desk.standing().missing_messages, desk.standing().lost_messages) == (0, 3)
    desk.hear(weir.outbox[:3])
    assert desk.standing().lost_messages == 0


@pytest.mark.parametrize("hub_is_new", [False, True])
def test_a_restored_database_lacks_nothing_below_its_backup(desk, weir, hub_is_new):
    backup = chatter(weir, desk, 250)
    later = chatter(weir, desk, 20)
    desk.hear([] if hub_is_new else backup[:10] + backup[11:] + later)
    restored = StandIn("weir")
    restored.outbox = list(backup)

    desk.hear(restored.alert(desk.now, "damage", "After the restore."))
    desk.converse(restored)

    assert desk.rows("select * from missing_messages") == []
    assert desk.column("select messages from sites") == [len(restored.outbox) + 20 * (not hub_is_new)]
    assert not desk.standing().alerts[0]["from_earlier_database"]


def test_a_site_is_asked_only_when_it_is_connected_and_quiet_or_never_is_and_within_its_limits(desk, weir, monkeypatch):
    desk.hear(weir.status(False), weir.say("health", {"time": desk.now, "seq": 10**9}))
    asker = Asker(desk.db, lambda _: False)
    assert asker.requests(desk.now) == []
    desk.hear(weir.status(True))
    monkeypatch.setattr(asking, "QUIET_S", 3600)
    asker.note_traffic(["weir"])
    assert asker.requests(desk.now) == []

    monkeypatch.setattr(asking, "LONGEST_BUSY_S", 0)
    desk.db.execute("update streams set messages = 1000000")
    desk.db.commit()
    asked = [request for hour in range(30) for _, request in asker.requests(desk.now + timedelta(hours=hour))]

    assert 0 < len(asked) < MOST_REQUESTS_A_MINUTE
    assert set(ranges(asked)) == {(10**9 - LONGEST_RANGE, 10**9 - 1)}


def test_an_acknowledgement_waits_for_the_site_and_an_old_site_gets_no_reason(desk, weir):
    desk.hear(weir.alert(desk.now, "damage", "Span 3."), weir.status(False))
    acts.acknowledge(desk.hub, "weir", 1, "control room", "crew sent")
    assert desk.requests() == []

    desk.hear(weir.status(True))
    assert desk.requests() == [("weir", {"action": "acknowledge", "alert": 1, "by": "control room"})]
    assert desk.requests() == []
    desk.now += 2 * acts.ASK_AGAIN_AFTER
    desk.hear(weir.layout())
    (request,) = desk.converse(weir)

    jsonschema.validate(request, json_schema("request"))
    assert request["why"] == "crew sent"
    assert desk.rows("select who, why, outcome from audit") == [("control room", "crew sent", "done")]
    assert desk.standing().unacknowledged == 0


@pytest.mark.parametrize("news", ["escalated", "replaced"])
def test_a_waiting_acknowledgement_silences_nothing_that_its_author_did_not_see(desk, weir, news):
    desk.hear(weir.alert(desk.start(), "changed", "Mild."))
    acts.acknowledge(desk.hub, "weir", 1, "control room", "known")

    if news == "escalated":
        desk.hear(weir.alert(desk.now, "damage", "Grave.", id=1, change="escalated", escalated=desk.now))
    else:
        desk.hear(StandIn("weir").alert(desk.now, "damage", "Another, with the same number."))

    assert desk.requests() == []
    assert desk.column("select outcome from audit") == ["dropped"]


def test_an_alert_of_a_replaced_database_is_closed_at_the_hub_alone(desk, weir):
    desk.hear(weir.alert(desk.start(), "damage", "Span 3."), StandIn("weir").window(desk.start(), "learning"))

    act = acts.acknowledge(desk.hub, "weir", 1, "control room", "repaired")

    assert (act["outcome"], "the damage alert of" in act["answer"]) == ("done", True)
    assert desk.requests() == []
    assert (desk.standing().concern, desk.standing().alerts) == ("learning", [])
