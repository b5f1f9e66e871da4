"""`spanwatch report`: its period, and what it concludes."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from long_record import Spell
from results.support import answer, run
from spanwatch.store.database import writing
from web.sites import ARCH, NO_MODEL, VIADUCT, filled_site

END = datetime(2026, 4, 3, tzinfo=UTC)


@pytest.fixture(scope="module")
def spring(tmp_path_factory):
    """From 30 March for four days in Madrid: a loss on the first that goes again, and an outage on the last."""
    folder, text = tmp_path_factory.mktemp("spring"), ARCH.replace("[site]", '[site]\ntimezone = "Europe/Madrid"')
    spells = [Spell("damage", 10, 14, loss=0.1), Spell("no_data", 168, 192)]
    filled_site(folder, text, 4 * 48, spells, END - timedelta(hours=2))
    return folder / "site.toml"


def report(site_file, tmp_path, *options):
    summary = answer("report", site_file, "--out", tmp_path / "report.html", *options)
    return summary, (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_period_that_ends_well_still_tells_of_its_alarm(spring, tmp_path):
    summary, text = report(spring, tmp_path, "--from", "30.3.2026", "--until", "2026-03-31")

    assert (summary["start"], summary["end"]) == ("2026-03-29T22:00:00Z", "2026-03-31T22:00:00Z")
    assert (summary["state"], summary["stale"], summary["alerts"]) == ("normal", False, 1)
    assert summary["states"] == {"damage": 4, "normal": 92}
    assert "last on 30 Mar 2026 06:30 CEST: North arch rib: 10 % less stiff" in text


def test_a_quiet_period_tells_of_damage_that_has_come_since(tmp_path):
    filled_site(tmp_path, ARCH, 8, [Spell("damage", 5, 8, loss=0.1)], END)

    summary, text = report(tmp_path / "site.toml", tmp_path, "--until", "2026-04-02 22:00")

    assert (summary["state"], summary["alerts"]) == ("normal", 0)
    assert ("Since the period" in text, "10 % less stiff" in text) == (True, True)


def test_a_period_that_ends_with_no_data_is_not_green(spring, tmp_path):
    summary, text = report(spring, tmp_path)

    assert (summary["state"], summary["stale"], summary["availability"]) == ("normal", True, 7 / 8)
    assert 'class="verdict stale"' in text
    assert "12.0 h from 2 Apr 2026 12:00 CEST" in text
    assert [words for words in ("March 2026", "100.0 %", "April 2026", "75.0 %") if words not in text] == []


def test_a_period_with_no_data_claims_nothing(spring, tmp_path):
    summary, text = report(spring, tmp_path, "--from", "2026-04-02 13:00")

    assert (summary["state"], summary["availability"]) == (None, 0)
    assert "Nothing can be said of the bridge" in text
    assert "has no data" in run("report", spring, "--from", "2026-04-02 13:00", "--out", tmp_path / "r.html").output


def test_the_silence_of_a_daemon_counts_against_the_availability(tmp_path):
    site, _ = filled_site(tmp_path, NO_MODEL, 96, end=datetime.now(UTC) - timedelta(days=2))
    with writing(site.data_dir) as db:
        db.execute("update windows set live = 1")

    summary, _ = report(tmp_path / "site.toml", tmp_path)

    assert (summary["stale"], summary["availability"]) == (True, pytest.approx(0.5, abs=0.01))


def test_each_deck_counts_in_the_availability_and_one_with_an_alarm_is_shown_first(tmp_path):
    filled_site(tmp_path, VIADUCT, 10, [Spell("no_data", 0, 10, deck=0), Spell("changed", 1, 2, deck=3)], END)

    summary, text = report(tmp_path / "site.toml", tmp_path)

    assert (summary["state"], summary["availability"]) == ("no_data", 0.8)
    assert re.findall(r"Control chart of span-(\d)", text) == list("41235")


def test_the_default_file_is_named_after_the_site_and_the_last_day(spring, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert "last verdict, of 2 Apr 2026 11:30 CEST, is normal" in run("report", spring).output
    assert [path.name for path in tmp_path.iterdir()] == ["weir-2026-04-02.html"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--from", "soon"], "--from: 'soon' is not one certain time"),
        (["--from", "2026-04-02", "--until", "2026-04-01"], "must be later than --from"),
        (["--until", "2020-01-01"], "has verdicts from 30 Mar 2026"),
        (["--out", "report.pdf"], "end its name in .html"),
    ],
)
def test_bad_options_are_named_and_nothing_is_written(spring, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)

    done = run("report", spring, *options)

    assert (done.exit_code, words in done.output) == (2, True), done.output
    assert list(tmp_path.iterdir()) == []
