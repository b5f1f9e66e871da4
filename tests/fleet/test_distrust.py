"""Payloads that no sound site sends."""

import copy
import json
import random

import jsonschema
import pytest

from fleet.support import fleet, fleet_json
from spanwatch.demo.fleet_sites import StandIn
from spanwatch.fleet import filing, intake, retention
from spanwatch.fleet.payloads import Refusal, parse
from spanwatch.messages import json_schema
from spanwatch.store.database import transaction

VERDICT = "spanwatch/weir/verdict"


def edited(old, new):
    return lambda text: text.replace(old, new, 1).encode()


@pytest.mark.parametrize(
    ("topic", "spoil", "cause"),
    [
        (VERDICT, lambda text: text[:-1].encode(), "malformed"),
        (VERDICT, lambda _: b"\xff\xfe", "malformed"),
        (VERDICT, lambda _: b"[]", "malformed"),
        (VERDICT, edited("{", '{"extra":' + "[" * 50_000 + "]" * 50_000 + ","), "malformed"),
        (VERDICT, edited('"seq":3', '"seq":' + "9" * 30), "malformed"),
        (VERDICT, edited('"seq":3', '"seq":true'), "malformed"),
        (VERDICT, edited('"novelty":', '"novelty":NaN,"was":'), "malformed"),
        (VERDICT, edited('"novelty":', '"novelty":1e999,"was":'), "malformed"),
        (VERDICT, edited('"window_start":', '"window_start":"2027-02-31T00:00:00Z","was":'), "malformed"),
        (VERDICT, edited('"window_start":', '"window_start":"9999-12-31T23:30:00Z","was":'), "malformed"),
        (VERDICT, edited("No change", "\\ud800"), "malformed"),
        (VERDICT, edited('"main"', '"' + "d" * 201 + '"'), "malformed"),
        (VERDICT, edited("verdict.v1", "verdict.v2"), "malformed"),
        (VERDICT, edited("{", "{" + " " * 2**20), "oversized"),
        ("spanwatch/weir/modes", str.encode, "malformed"),
        ("spanwatch/other/verdict", str.encode, "wrong_site"),
        ("spanwatch/weir/verdict/more", str.encode, "topic"),
        ("spanwatch/<b>/verdict", str.encode, "topic"),
        ("spanwatch", str.encode, "topic"),
    ],
)
def test_a_bad_message_is_counted_and_leaves_no_other_trace(desk, weir, topic, spoil, cause):
    *_, verdict = weir.window(desk.start())

    desk.hear_raw(topic, spoil(verdict.payload))

    assert desk.rows("select topic, cause from set_aside") == [(topic, cause)]
    assert desk.standings() == []
    desk.hear([verdict])
    assert desk.standing().state == "normal"


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def test_the_hub_accepts_nothing_that_the_published_schemas_refuse_and_stores_all_that_it_accepts(desk, weir):
    (
        weir.layout(),
        weir.health(desk.now),
        weir.window(desk.start()),
        weir.alert(desk.now, "damage", "x"),
        weir.shaking(desk.now, 1),
    )
    rng, outcomes = random.Random(0), set()
    for message in weir.outbox:
        name, sound = message.topic.rpartition("/")[2], json.loads(message.payload)
        reference = jsonschema.Draft202012Validator(json_schema(name) | {"then": {}})  # the hub needs none of those
        reference.validate(sound)
        for seq in range(1, 41):
            body = copy.deepcopy(sound) | {"seq": 100 * message.seq + seq}
            node, key = rng.choice(list(places(body)) if seq % 2 else [(body, key) for key in body])
            node[key] = rng.choice([None, True, -1, 0.5, 7, "x", [], {}, [1], {"a": {}}])
            if rng.random() < 0.2:
                del node[key]
            try:
                parse("weir", name, json.dumps(body).encode())
            except Refusal as refusal:
                assert refusal.cause == "wrong_site" or not reference.is_valid(body), (name, key)
                outcomes.add("refused")
            else:
                assert reference.is_valid(body), (name, key)
                desk.hear_raw(message.topic, body)
                outcomes.add("accepted")

    assert outcomes == {"accepted", "refused"}
    assert desk.rows("select detail from set_aside") == []
    assert fleet("list", desk.file).exit_code == fleet("quake", desk.file).exit_code == 0


def test_a_flood_of_rubbish_takes_bounded_space_and_hides_no_other_sites(desk):
    desk.hear_raw("spanwatch/weir/health", b"one slip")
    desk.intake.take([intake.Delivery("spanwatch/noisy/health", b"x" * 5000)] * 1500, desk.now)

    assert desk.rows("select site, count(*), max(length(beginning)) from set_aside group by 1") == [
        ("noisy", intake.KEPT_REFUSALS_OF_A_SITE, intake.KEPT_CHARACTERS),
        ("weir", 1, 8),
    ]
    desk.intake.take([intake.Delivery(f"spanwatch/s{i}/health", b"x") for i in range(1200)], desk.now)
    report = fleet_json("set-aside", desk.file)
    assert (report["counts"], len(report["messages"])) == ({"malformed": 2701}, intake.KEPT_REFUSALS)


def test_a_site_past_its_rate_is_set_aside_and_the_others_are_not(open_desk, weir):
    desk = open_desk("[hub]\nsite_megabytes_an_hour = 0.01\nmax_sites = 2")

    desk.hear(
        *(weir.health(desk.now) for _ in range(30)), StandIn("calm").health(desk.now), StandIn("third").health(desk.now)
    )

    assert desk.rows("select site, messages, set_aside from sites") == [("calm", 1, 0), ("weir", 12, 18)]
    assert fleet_json("set-aside", desk.file)["counts"] == {"rate": 18, "too_many": 1}


def test_a_long_past_that_uses_up_the_rate_holds_back_no_alert_and_no_verdict(open_desk, weir):
    desk = open_desk("[hub]\nsite_megabytes_an_hour = 0.02")
    desk.hear(*(weir.window(desk.start(ago)) for ago in range(12, 0, -1)))

    desk.hear(weir.window(desk.start(), "damage"), weir.alert(desk.now, "damage", "Span 3."))

    assert desk.intake.allowance.is_spent("weir")
    assert (desk.standing().state, desk.standing().link, desk.standing().unacknowledged) == ("damage", "current", 1)


def test_streams_gaps_and_alerts_without_end_are_bounded(desk, weir, monkeypatch):
    monkeypatch.setattr(retention, "MOST_GAPS", 5)
    monkeypatch.setattr(filing, "MOST_OPEN_ALERTS", 3)
    desk.hear(*(StandIn("weir").health(desk.now) for _ in range(150)))
    desk.hear([weir.alert(desk.now, "disk", "Full.")[0] for _ in range(40)][::2])

    with transaction(desk.db):
        retention.tidy(desk.db, desk.hub, desk.now)

    assert desk.column("select count(*) from streams") == [retention.MOST_STREAMS]
    assert desk.column("select last_seq from missing_messages") == [30, 32, 34, 36, 38]
    assert len(desk.standing().alerts) == 3


def test_a_message_that_breaks_the_intake_costs_only_itself(desk, weir):
    desk.db.executescript(
        "create trigger fault before insert on verdict_records when new.reason = 'Fatal.' "
        "begin select raise(abort, 'a fault of ours'); end"
    )

    desk.hear(weir.window(desk.start(2)), weir.window(desk.start(1), reason="Fatal."), weir.window(desk.start()))

    assert desk.column("select cause from set_aside") == ["failed"]
    assert desk.rows("select messages, repeats from sites") == [(8, 0)]
    assert desk.rows("select first_seq, last_seq from missing_messages") == [(6, 6)]


def test_a_sites_text_cannot_steer_the_terminal(desk, weir):
    text = "[red]x[/red]\x1b]0;title\x07\x9b2J\r\nnormal \u202e{0} %s"
    desk.hear(weir.layout(text), weir.window(desk.start(), "damage", text), weir.alert(desk.now, "damage", "!" + text))
    desk.hear_raw("spanwatch/weir/\x1b[2J", text.encode())

    listed, refused = fleet("list", desk.file).stdout, fleet("set-aside", desk.file).stdout

    assert listed.count("[red]x[/red]") == 3
    assert len(listed.splitlines()) == 4
    assert all(line.isprintable() for line in (listed + refused).split("\n"))
