"""The simulated sample bridge with its surrogate, and the documents held against what it really gives."""

import json
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from pydantic import ValidationError

from results.support import LENGTH, MQTT, answer, at, check_schema, published, query
from spanwatch.analysis.summary import Analysis
from spanwatch.demo.sample import write_sample_site
from spanwatch.messages import TOPICS, json_schema
from spanwatch.pipeline import Pipeline
from spanwatch.service.publishing.requests import REQUEST
from spanwatch.settings.alerts import AlertSettings
from spanwatch.settings.site import load_site
from spanwatch.store.database import reading
from spanwatch.windows import Window

DOCS = Path(__file__).parents[2] / "docs"
QUERIES = re.findall(r"```sql\n(.*?)```", (DOCS / "database.md").read_text(), re.S)
# Root may write anywhere, so it becomes a user who may not.
READER = """
import json, os, sqlite3, sys
if os.getuid() == 0:
    os.setuid(65534)
assert not os.access(os.path.dirname(sys.argv[1]), os.W_OK)
connection = sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True)
print(json.dumps([connection.execute(sql).fetchall() for sql in sys.argv[2:]]))
"""


def read_as_a_stranger(data_dir, queries):
    with ExitStack() as undo:
        for path in [data_dir, *data_dir.iterdir()]:
            undo.callback(path.chmod, path.stat().st_mode)
            path.chmod(0o555)
        command = [sys.executable, "-c", READER, str(data_dir / "spanwatch.db"), *queries]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@pytest.fixture(scope="module")
def played():
    """The site after three windows and an alert, and the sample queries' answers while its pipeline ran."""
    with tempfile.TemporaryDirectory() as scratch:  # pytest's own folders are closed to other users
        Path(scratch).chmod(0o755)
        site_file, _ = write_sample_site(Path(scratch))
        site_file.write_text(site_file.read_text() + MQTT)
        site = load_site(site_file)
        bridge = site.simulation.simulate(site, at(0))
        with Pipeline(site) as pipeline:
            for index in range(3):
                samples, readings = bridge.samples(at(index), LENGTH.seconds), bridge.readings(at(index), at(index + 1))
                pipeline.process(Window(at(index), at(index + 1), bridge.rate_hz, samples, tuple(readings)))
            pipeline.driver_keeps_failing("The chassis does not answer.")
            while_live = read_as_a_stranger(site.data_dir, QUERIES)
        yield site, while_live, read_as_a_stranger(site.data_dir, QUERIES)


def test_a_read_only_user_can_run_the_sample_queries_on_a_live_and_a_stopped_database(played):
    _, while_live, when_stopped = played

    assert len(QUERIES) == 6
    assert all(rows and rows[0][0] is not None for rows in while_live)
    assert when_stopped == while_live


def test_a_provisional_posterior_is_stored_and_published_by_the_third_window(played):
    site, *_ = played

    posterior = published(site, "posterior")[-1]

    columns = "region, mean, p05, p25, p50, p75, p95, damage_probability"
    stored = query(site, f"select {columns} from stiffness where window_start = ?", posterior["window_start"])
    assert [tuple(region.values()) for region in posterior["regions"]] == stored
    assert [row[0] for row in stored] == list(range(1, 21))
    assert posterior["provisional"]
    assert [row[4] for row in stored] == pytest.approx([1] * 20, abs=0.03)  # nothing was damaged
    assert {len(sha256) for (sha256,) in query(site, "select surrogate from deck_verdicts")} == {64}


def test_the_baseline_can_be_shown_while_it_is_learned(played):
    (deck,) = answer("baseline", "show", played[0].data_dir.parent / "site.toml")["decks"]

    assert (deck["report"]["complete"], deck["report"]["windows"], deck["history"]) == (False, 3, [])


def test_the_manual_lists_exactly_the_databases_views_with_all_their_columns(tmp_path):
    sections = dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^##)", (DOCS / "database.md").read_text(), re.S | re.M))
    sql = """select view.name, column.name from sqlite_master view, pragma_table_info(view.name) column
             where view.type = 'view'"""
    with reading(tmp_path) as db:
        columns = set(db.execute(sql))
    tabled = {
        (view, name)
        for view, text in sections.items()
        for cell in re.findall(r"^\| ([^|]*)", text, re.M)
        for name in re.findall(r"`(\w+)`", cell)
    }

    assert set(sections) == {view for view, _ in columns}
    assert {(view, name) for view, name in columns if f"`{name}`" not in sections[view]} == set()
    assert tabled <= columns


@pytest.mark.parametrize("topic", TOPICS)
def test_each_topic_has_a_schema_that_its_documented_examples_fit(topic):
    section = (DOCS / "mqtt.md").read_text().split(f"\n## `{topic}`")[1].split("\n## ")[0]
    examples = [json.loads(text) for text in re.findall(r"```json\n(.*?)```", section, re.S)]

    Draft202012Validator.check_schema(json_schema(topic))
    assert examples
    for example in examples:
        check_schema(topic, example)


@pytest.mark.parametrize(
    "request_",
    [
        {"action": "resend", "first_seq": 1, "last_seq": 9},
        {"action": "resend", "first_seq": 0, "last_seq": 9},
        {"action": "resend", "first_seq": "1", "last_seq": 9},
        {"action": "resend", "first_seq": 1},
        {"action": "acknowledge", "alert": 1},
        {"action": "acknowledge", "alert": 1, "by": "control room"},
        {"action": "acknowledge", "alert": 1, "by": "two\nlines"},
        {"action": "acknowledge", "alert": 1, "until": 2},
        {"action": "reset"},
    ],
)
def test_the_request_schema_accepts_what_the_daemon_accepts(request_):
    try:
        is_heard = bool(REQUEST.validate_json(json.dumps(request_)))
    except ValidationError:
        is_heard = False

    assert Draft202012Validator(json_schema("request")).is_valid(request_) == is_heard


def test_every_alert_setting_and_summary_field_is_documented():
    names = {"alerts.md": AlertSettings.model_fields, "analyse.md": [f.name for f in fields(Analysis)]}

    assert [n for page, listed in names.items() for n in listed if f"`{n}`" not in (DOCS / page).read_text()] == []
