"""A site file as people type and save it is read right, or refused with its line and the cause."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

from spanwatch import InputError, load_site
from spanwatch.demo.sample import shipped
from spanwatch.settings.fingerprints import settings_hash
from spanwatch.settings.script import KINDS

SITE = '[site]\nid = "weir"\n'
CHANNEL = '[[channels]]\nname = "A1"\n'
SAMPLE = shipped("site.toml").decode()
SAMPLE += '\n[[simulation.script]]\nkind = "frost"\n\n[[simulation.script]]\nkind = "loss"\nspans = [2]\nloss = 0.25\n'


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "site.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_site(tmp_path / "site.toml")

    return load


@pytest.fixture
def refusal(load, tmp_path):
    def refusal(content):
        with pytest.raises(InputError) as error:
            load(content)
        assert str(error.value).startswith(str(tmp_path / "site.toml"))
        assert "s3cr3t" not in str(error.value)
        return str(error.value)

    return refusal


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.replace("\n", "\r"),
        SAMPLE.replace('"simulated"', '"Simulated"').replace('"vertical"', '"VERTICAL "').replace("frost", "Frost"),
        SAMPLE.replace("20.0, 27.5, 27.5, 27.5, 20.0", "20,27.5,27.5, 27.5, 20"),
    ],
    ids=["from Windows", "from an old Mac", "letter case", "uneven spaces"],
)
def test_another_spelling_gives_the_same_site(load, content):
    assert load(content) == load(SAMPLE)


@pytest.mark.parametrize(
    ("right", "typed", "told"),
    [
        ('"mendez-nunez"  ', "“weir”", "curly quotes"),
        ('"mendez-nunez"  ', "weir", "text goes in quotes"),
        ('"mendez-nunez"  ', '"Méndez Núñez"', "site.id: must be up to 64 unaccented letters"),
        ('"mendez-nunez"  ', '"weir\\n"', "site.id: must be"),
        ('"data"', '"data', "a closing quote is missing"),
        ("20.0, 27.5, 27.5", "20.0 27.5, 27.5", "lacks a comma"),
        ('"data"', r'"C:\Users\data"', "write paths with /"),
        ('"data"', r'"logger\new"', "site.data_dir: is written as on Windows"),
        ('"data"', "'C:/data'", "site.data_dir: is written as on Windows"),
        ('"data"', '"~no-such-user/data"', "site.data_dir: ~no-such-user is nobody's home"),
        ('# timezone = "Europe/Madrid"', 'timezone = "Madrid"', 'is no time zone; write one like "Europe/Madrid"'),
        ("20.0, 27.5, 27.5, 27.5, 20.0", "20, 27,5, 27,5, 27,5, 20", "spans_m seems to have decimal commas"),
        ("[20.0, 27.5, 27.5, 27.5, 20.0]", "20, 27.5, 20", "write a list in square brackets"),
        ("0.87", "0,87", "a number has a decimal point"),
        ("0.87", '"0,87"', "bridge.inertia_vertical_m4: must be a number like 27.5"),
        ("0.87", ".87", "write numbers like 0.5"),
        ("0.87", "", "the value is missing"),
        ("3.5e10", "35 GPa", "write a bare number"),
        ("3.5e10", "35", "bridge.youngs_modulus_pa: "),
        ("area_m2 = 8", "area_m2 =\u00a08", "no-break"),
        ("area_m2 = 8", "area_m2: 8", "write key = value"),
        ("area_m2 = 8", "area m2 = 8", "a key has no spaces"),
        ("area_m2 = 8", "poisson_ratio = 0.3", "given twice"),
        ("area_m2 = 8", "Area_m2 = 8", "bridge: unknown key 'Area_m2'; the nearest known one is 'area_m2'"),
        ("[baseline]", "[Baseline]", "the nearest known one is 'baseline'"),
        ("[baseline]", "[bridge]", "this table is given twice"),
        ("days = 7", "days = 90", "baseline.days: must be at most 60"),
        ("# port = 8642", "port = 8642", "'port' belongs under the heading [dashboard] or [mqtt]"),
        ("speed = 900", "start = 01/04/2026", "write a date like 2026-04-01"),
        ("speed = 900", "start = 20260401", "simulation.start: must be a date"),
        ("speed = 900", "start = 2026-04-01T08:00:00", "needs its offset"),
        ("# tls = true", "tls = True", "in small letters"),
        ("# tls = true", "password = s3cr3t", "text goes in quotes"),
        ('name = "A7"', "name = 7", "channels[7].name: must be text in quotes"),
        ("spans = [2]", "spans = 2", "simulation.script[2].spans: must be a list"),
        ("loss = 0.25", "loss = 10", "simulation.script[2].loss: must be at most 0.99"),
    ],
)
def test_a_slip_is_named_with_its_line(refusal, right, typed, told):
    line = SAMPLE[: SAMPLE.index(right)].count("\n") + 1

    message = refusal(SAMPLE.replace(right, typed, 1))

    assert f"site.toml, line {line}: " in message
    assert told in message


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("", "channels: is missing"),
        (SITE.encode("utf-16"), "line 1: it is not UTF-8"),
        (SITE.encode("utf-16-le"), "line 1: it is in UTF-16"),
        ((SITE + 'name = "Núñez"').encode("cp1252"), "line 3: it is not UTF-8"),
        (SITE + '[channels]\nname = "A1"', "line 3: channels: must be a list"),
        ('channels = ["A1"]\n' + SITE, "line 1: channels[1]: must be a table"),
        (SITE + CHANNEL + "[baseline]\ndays = true", "baseline: days must be a number"),
        (SITE + CHANNEL + CHANNEL.lower(), "2 [[channels]] are named 'a1'"),
        (SITE + CHANNEL + '[[decks]]\nid = "north"', "channel 'A1': deck must be the id of one of the [[decks]]"),
        (SITE + CHANNEL + '[mqtt]\nhost = "127.0.0.1"\npassword = "s3cr3t"', "'password_file'"),
        (SITE + CHANNEL * 257, "channels: has 257 entries, and the limit is 256"),
        ("a = " + "[" * 5000, "nested too deep"),
        ("a = " + "9" * 5000, "a number is too long"),
        ("#" * 1_000_001, "is over 1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_file_is_refused_with_the_cause(refusal, content, told):
    assert told in refusal(content)


def test_a_folder_is_not_taken_for_its_site_file(tmp_path):
    with pytest.raises(InputError, match=r"is a folder. Give the site file, such as .*site.toml"):
        load_site(tmp_path)


def test_a_deck_that_is_not_there_is_named(load):
    with pytest.raises(InputError, match=r"no deck 'east'.*: main"):
        load(SITE + CHANNEL).deck("east")


def test_a_site_is_whole_in_a_child_process_that_has_built_no_validator(load):
    child = """
import pickle, sys
from spanwatch.settings.fingerprints import settings_hash
from spanwatch.strict_json import to_json
site = pickle.load(sys.stdin.buffer)
print(settings_hash(site), to_json(site.channels[0]))
"""
    site = load(SAMPLE)

    printed = subprocess.check_output([sys.executable, "-c", child], input=pickle.dumps(site)).decode()

    assert printed.split() == [settings_hash(site), site.channels[0].model_dump_json()]


def test_the_manual_has_every_kind_of_scripted_event_and_its_keys():
    page = (Path(__file__).parents[1] / "docs" / "simulator.md").read_text(encoding="utf-8")

    assert {*KINDS, *(key for event in KINDS.values() for key in event.model_fields)} <= {*re.findall(r"`(\w+)", page)}
