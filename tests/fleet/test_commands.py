"""The commands, the metrics, the files in deploy/, and the docs."""

import csv
import json
import re
import subprocess
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from fleet.support import fleet, fleet_json, write_hub
from service.harness import CHECKOUT, SPANWATCH
from spanwatch.cli.fleet import VIEWS
from spanwatch.demo.fleet_sites import StandIn
from spanwatch.fleet.metrics import exposition
from spanwatch.fleet.payloads import CAUSES
from spanwatch.fleet.settings import ExpectedSite, HubSettings, load_hub
from spanwatch.fleet.standing import CONCERNS
from spanwatch.store.database import set_fact, transaction


def test_the_worst_come_first_and_damage_outranks_silence_however_old(open_desk):
    desk = open_desk('[[sites]]\nid = "never"')
    for state in ("normal", "learning", "sensor_fault", "changed", "damage"):
        desk.hear(StandIn(state).window(desk.start(), state))
    for name, state in (("old-damage", "damage"), ("old-normal", "normal")):
        desk.hear(StandIn(name).window(desk.start(100), state), at=desk.start(99))
    frost = StandIn("unanswered")  # a frost hides the damage from its verdict, but the alert stands
    desk.hear(frost.alert(desk.now, "damage", "Span 3."), frost.window(desk.start(), "unfamiliar"))
    old = StandIn("old-release")
    desk.hear(old.window(desk.start()), old.say("health", {"time": desk.now, "analysis": "The disk is full."}))
    desk.hear(StandIn("behind").window(desk.start(10)))

    assert [(site["site"], site["concern"]) for site in fleet_json("list", desk.file)["sites"]] == [
        *[(name, "damage") for name in ("unanswered", "damage", "old-damage")],
        *[("changed", "changed"), ("old-normal", "silent"), ("never", "silent"), ("behind", "stale")],
        *[
            ("sensor_fault", "sensor_fault"),
            ("old-release", "equipment"),
            ("learning", "learning"),
            ("normal", "normal"),
        ],
    ]
    assert "Nothing heard for" in fleet("list", desk.file, "old-damage").stdout


def test_after_an_earthquake_changed_bridges_come_first_then_mute_ones_then_the_most_shaken(desk):
    quake, sites = desk.now - timedelta(hours=2), {name: StandIn(name) for name in "abcdefghi"}
    desk.hear(sites["a"].shaking(quake, 0.4), sites["a"].shaking(quake + timedelta(hours=1), 0.1))
    desk.hear(sites["b"].shaking(quake + timedelta(seconds=20), 3.0, stage="ended", outcome=None, modes=[]))
    desk.hear(sites["c"].shaking(quake, 1.0, change=-0.04))
    desk.hear(sites["d"].status(True), at=quake - timedelta(minutes=9))
    desk.hear(sites["i"].health(quake - timedelta(minutes=9)), sites["i"].status(False))  # from the broker's queue
    desk.hear(sites["e"].shaking(quake + timedelta(seconds=30), 0.7, likely="impact"))
    desk.hear(sites["f"].shaking(quake + timedelta(minutes=30), 9.0, likely="impact"))  # a lorry
    desk.hear(sites["g"].shaking(quake - timedelta(days=30), 5.0))
    desk.hear(sites["h"].status(True), at=quake - timedelta(days=1))

    ranked = fleet_json("quake", desk.file)["bridges"]

    assert [(site["site"], site["finding"], site["peak_m_s2"], site["shocks"]) for site in ranked] == [
        ("c", "fallen", 1.0, 1),
        ("d", "silent", None, 0),
        ("i", "silent", None, 0),
        ("b", "pending", 3.0, 1),
        ("e", "unchanged", 0.7, 1),
        ("a", "unchanged", 0.4, 2),
    ]
    assert "fell by up to 4.0 %" in fleet("quake", desk.file).stdout
    earlier = fleet_json("quake", desk.file, "--until", (quake - timedelta(days=20)).date())
    assert [site["site"] for site in earlier["bridges"]] == ["g"]


def test_two_sites_shaken_within_a_minute_felt_an_earthquake_whatever_they_guessed(desk, weir):
    shock = desk.now - timedelta(hours=2)
    desk.hear(*(weir.shaking(shock + timedelta(seconds=s), 1.0, likely="impact") for s in (0, 10)))
    desk.hear(StandIn("later").shaking(shock + timedelta(minutes=5), 1.0, likely="impact"))
    assert fleet_json("quake", desk.file)["bridges"] == []

    desk.hear(StandIn("near").shaking(shock + timedelta(seconds=50), 2.0, likely="impact"))

    assert [site["site"] for site in fleet_json("quake", desk.file)["bridges"]] == ["near", "weir"]


def test_a_shock_that_is_dated_ahead_is_ranked_but_hides_no_real_one(desk, weir):
    desk.hear(StandIn("ahead").shaking(desk.now + timedelta(days=8), 1.0))
    alone = fleet_json("quake", desk.file)["bridges"]
    desk.hear(weir.shaking(desk.now, 1.0))

    assert [site["site"] for site in alone + fleet_json("quake", desk.file)["bridges"]] == ["ahead", "weir"]


def test_an_acknowledgement_says_so_if_no_hub_runs_to_pass_it_on(desk, weir):
    desk.hear(weir.alert(desk.now, "damage", "Span 3.", deck="span-2"))
    with transaction(desk.db):
        set_fact(desk.db, "pulse", {"time": desk.now, "problem": "The hub is not running."})

    assert "The hub is not running." in fleet("ack", desk.file, "weir", 1, "--reason", "seen", "--wait", 0).stdout
    assert "Alert 1 (damage, deck span-2," in fleet("list", desk.file).stdout


def test_a_sites_refusal_is_reported_and_so_is_its_not_answering(desk, weir):
    desk.hear(weir.alert(desk.now, "damage", "Span 3."), weir.status(False))

    waiting = fleet("ack", desk.file, "weir", 1, "--reason", "seen", "--wait", 0.01)
    assert (waiting.exit_code, waiting.stderr) == (1, "Waiting up to 0.01 s for weir to answer.\n")
    assert re.search("has not answered.*disconnected", waiting.stdout)
    desk.hear(weir.status(True))
    desk.requests()
    desk.hear(
        weir.say("event", {"time": desk.now, "kind": "request_refused", "message": "It needs allow_acknowledge."})
    )

    assert desk.rows("select outcome, answer from audit") == [("refused", "It needs allow_acknowledge.")]
    assert desk.standing().unacknowledged == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["list", "Weir"], "the nearest is 'weir'"),
        (["ack", "weir", "2", "--reason", "x"], "its open ones are 1"),
        (["ack", "weir", "first", "--reason", "x"], "the alert's number"),
        (["ack", "weir", "silent", "--reason", "x"], "no open alert for the silence"),
        (["ack", "weir", "1", "--reason", " "], "--reason must say something"),
        (["ack", "weir", "1", "--reason", "橋" * 400], "at most 500 bytes"),
        (["export", "verdicts", "out.xlsx"], "ends in .csv"),
        (["export", "verdicts", "-", "--from", "soon"], "--from"),
        (["quake", "--from", "2027-02-01", "--until", "2027-01-01"], "must be later than --from"),
    ],
)
def test_a_mistaken_command_names_the_remedy_and_changes_nothing(desk, weir, arguments, words):
    desk.hear(weir.alert(desk.now, "damage", "Span 3."))

    result = fleet(arguments[0], desk.file, *arguments[1:])

    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr
    assert desk.rows("select * from audit") == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[hub]\nsilent_minute = 5", "nearest known one is 'silent_minutes'"),
        ('[[sites]]\nid = "a"\n[[sites]]\nid = "a"', "list each site once"),
        ("[alerts]\nclose_hours = 1", "belongs in a site's file"),
        ('[site]\nid = "a"\n[[channels]]\nname = "A1"', "this is a site's file"),
    ],
)
def test_a_mistaken_hub_file_is_refused(tmp_path, text, words):
    result = fleet("list", write_hub(tmp_path, text))

    assert (result.exit_code, words in result.stderr) == (2, True)


def test_every_view_is_exported_by_site_and_text_never_becomes_a_formula(desk, weir, tmp_path):
    desk.hear(weir.layout("@name"), weir.window(desk.start(1)), weir.window(desk.start(), "damage", "=1+1"))
    desk.hear(StandIn("other").window(desk.start()))

    def exported(view, *options):
        assert fleet("export", desk.file, view, tmp_path / "out.csv", *options).exit_code == 0
        return list(csv.reader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()))

    assert all("site" in exported(view)[0] for view in VIEWS)
    assert [row[1] for row in exported("sites")] == ["name", "other", "'@name"]
    (_, row) = exported("verdicts", "--site", "weir", "--from", desk.start().isoformat())
    assert (row[0], row[2], row[3]) == ("weir", "damage", "'=1+1")


def test_the_metrics_hold_no_text_of_a_sites_and_all_that_the_recipes_use(desk, weir):
    desk.hear(weir.status(True), weir.layout('"} 1\nforged 1'), weir.window(desk.start(), "damage", "forged"))
    desk.hear(weir.alert(desk.now, "damage", "forged"), weir.outbox[:1])
    desk.hear_raw("spanwatch/weir/health", b"forged")

    text = exposition(desk.db, desk.now).decode()

    samples = {
        (s.name, *s.labels.values()): s.value for family in text_string_to_metric_families(text) for s in family.samples
    }
    assert "forged" not in text
    assert samples["spanwatch_fleet_sites", "damage"] == samples["spanwatch_fleet_site_current", "weir"] == 1
    assert samples["spanwatch_fleet_site_unacknowledged_alerts", "weir"] == 1
    assert samples["spanwatch_fleet_set_aside_total", "malformed"] == samples["spanwatch_fleet_repeats_total",] == 1
    assert samples["spanwatch_fleet_messages_total",] == 5
    recipes = CHECKOUT / "deploy" / "grafana"
    used = json.dumps(json.loads((recipes / "fleet.json").read_text())) + (recipes / "rules.yml").read_text()
    names = {name for name, *_ in samples}
    assert set() < set(re.findall(r"spanwatch_fleet_\w+", used)) <= names
    assert [name for name in names if f"`{name.removeprefix('spanwatch_fleet_')}`" not in docs()] == []


def docs():
    return (CHECKOUT / "docs" / "fleet.md").read_text(encoding="utf-8")


def test_the_docs_list_every_view_with_exactly_its_columns(desk):
    table = re.findall(r"^\| `(\w+)` \| (.+?) \|", docs().partition("| View |")[2].partition("\n\n")[0], re.MULTILINE)
    public = set(desk.column("select name from sqlite_master where type = 'view'")) - {"site_times"}

    assert public == set(VIEWS)
    assert {view: {"site", *re.findall(r"`(\w+)`", columns)} for view, columns in table} == {
        view: set(desk.column(f"select name from pragma_table_info('{view}')")) for view in public
    }


def test_the_docs_name_every_key_condition_and_cause():
    names = (*HubSettings.model_fields, *ExpectedSite.model_fields, *CONCERNS, *CAUSES)

    assert [name for name in names if f"`{name}`" not in docs()] == []


def test_the_unit_is_sound_and_confined_and_the_sample_file_verifies_its_broker(tmp_path):
    unit = tmp_path / "spanwatch-fleet.service"
    unit.write_text((CHECKOUT / "systemd" / unit.name).read_text().replace("/opt/spanwatch/bin/spanwatch", SPANWATCH))

    for arguments in (["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=20"]):
        result = subprocess.run(["systemd-analyze", *arguments, unit], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    assert load_hub(CHECKOUT / "deploy" / "fleet" / "hub.toml").mqtt.uses_tls
