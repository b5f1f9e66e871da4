import csv
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from spanwatch.cli import main
from spanwatch.triage.sample import compliance

NAMES = ["<b>Mill</b> Lane", "=1+1", "Weak"]


def triage(*arguments, code=0):
    result = CliRunner().invoke(main, ["triage", *map(str, arguments)])
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def portfolio(tmp_path):
    columns = {"span": 20, "depth": 1.4, "strength": [2.8, None, 1.1], "load": 1.6, "spare": None, "stirrups": "Yes"}
    pd.DataFrame({"name": NAMES} | columns).to_csv(tmp_path / "portfolio.csv", index=False)
    return tmp_path / "portfolio.csv"


def test_the_sample_goes_through_every_command_and_stays_marked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("spanwatch_models.triage.training.STEPS", 1000)
    triage("sample", ".")
    targets = "--targets", "eta_bending", "--targets", "eta_shear"
    triage("train", "analyses.csv", *targets, "--out", "model", "--plot", "curve.png")
    triage("plan", "model", "--runs", 20, "--out", "plan.csv")

    shear = json.loads(triage("calibration", "model", "--json").stdout)["factors"]["eta_shear"]
    assert shear["calibrated"]["rows"] == 120
    assert shear["calibrated"]["critical_mape"] < 0.02
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert "No basis for real decisions" in triage("assess", "model", "portfolio.csv").stdout
    assert "web_mm (" in triage("explain", "model", "portfolio.csv").stdout
    assert pd.DataFrame(compliance(pd.read_csv("plan.csv"))).min(axis=1).between(0.6, 1.4).all()
    assert "exists already" in triage("plan", "model", "--out", "plan.csv", code=2).stderr
    assert "exists already" in triage("sample", ".", code=2).stderr


def test_assessing_and_explaining_need_no_training_extra(model_file, portfolio):
    blocked = "import sys; sys.modules.update(dict.fromkeys(['jax', 'optax', 'onnx', 'matplotlib', 'sklearn']))"
    command = [sys.executable, "-c", f"{blocked}; from spanwatch.cli import main; main()", "triage", "explain"]

    done = subprocess.run([*command, model_file, portfolio, "--json"], capture_output=True, check=True)

    rows = json.loads(done.stdout)["rows"]
    assert [(row["class"], row["rank"]) for row in rows] == [("green", 3), ("orange", 2), ("red", 1)]
    assert rows[1]["next_input"] == "strength"
    assert rows[0]["factors"]["bending"]["mean"] == pytest.approx(18 * 1.4 / 20 * 2.8 / 1.6, rel=0.01)


def test_the_page_and_the_table_rank_the_bridges_and_keep_their_names_as_text(model_file, portfolio, tmp_path):
    triage("assess", model_file, portfolio, "--html", tmp_path / "page.html", "--out", tmp_path / "ranked.csv")

    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        rows = [row.locator("td").all_inner_texts() for row in page.locator("#bridges tbody tr").all()]
        bar, mean = (page.locator(css).first.bounding_box() for css in (".triage-bar", ".triage-bar b"))
        assert "green does not mean safe" in page.inner_text("main")
        assert page.locator(".badge, .normal, .damage").count() == 0
    assert len(requests) == 1
    assert 2.5 * (mean["x"] + 2 - bar["x"]) / bar["width"] == pytest.approx(18 * 1.4 / 20 * 1.1 / 1.6, abs=0.03)
    assert [row[1] for row in rows] == NAMES[::-1]
    assert rows[1][-1].startswith("strength")
    ranked = csv.DictReader((tmp_path / "ranked.csv").read_text().splitlines())
    assert [row["id"] for row in ranked] == ["Weak", "'=1+1", NAMES[0]]


def test_a_result_never_replaces_the_table(model_file, portfolio):
    before = portfolio.read_bytes()

    assert "named twice" in triage("assess", model_file, portfolio, "--out", portfolio, code=2).stderr
    assert "not a triage model" in triage("assess", portfolio, model_file, code=2).stderr
    assert portfolio.read_bytes() == before


def test_a_folder_is_no_file_to_write(model_file, portfolio):
    assert "Is a directory" in triage("assess", model_file, portfolio, "--html", ".", code=2).stderr


def test_a_workbooks_name_is_not_given_to_a_csv_file(model_file, portfolio):
    assert "ends in .csv" in triage("assess", model_file, portfolio, "--out", "ranked.xlsx", code=2).stderr
