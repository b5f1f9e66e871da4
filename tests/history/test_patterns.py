import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import histories as sim
from patterns import FREQUENCIES_HZ, SCENARIOS, SHIFTS_PERCENT, history
from results import support
from results.processing import process
from results.support import answer, query, run, vibration, window, write_site
from spanwatch.patterns.scenarios import read_scenarios
from spanwatch.patterns.training import try_patterns
from spanwatch_models.errors import InputError
from spanwatch_models.patterns.lvq import Classifier


@pytest.fixture(scope="module")
def table():
    whole = history(0, 0.0012, 0.1)
    return whole.before(sim.on_day(whole, 90))


def scenarios_from(text, tmp_path, columns=()):
    (tmp_path / "scenarios.csv").write_text(text, encoding="utf-8")
    return read_scenarios(tmp_path / "scenarios.csv", columns)


def test_lvq_comes_near_the_best_that_theory_allows_for_two_gaussians():
    covariance, rng = np.array([[1, 0.9], [0.9, 1]]) * 1e-6, np.random.default_rng(0)
    shifts, healthy = np.array([[0, 0], [-1e-3, 0]]), rng.multivariate_normal([0, 0], covariance, 8000)
    best = norm.cdf(np.sqrt(shifts[1] @ np.linalg.solve(covariance, shifts[1])) / 2)

    confusion = Classifier.train(healthy[:4000], shifts, covariance).confusion(healthy[4000:], shifts)

    assert np.diag(confusion).mean() == pytest.approx(best, abs=0.015)


def test_a_days_mean_tells_apart_the_scenarios_that_single_rows_confuse(table):
    found = try_patterns(table, SCENARIOS, sim.on_day(table, 60))

    assert 0.5 < found.single.confusion[0, 0] < 0.8
    assert np.diag(found.pooled.confusion).min() > 0.95


@pytest.mark.parametrize(
    ("percent", "said"),
    [
        *((8 * np.array(shifts), f"scenario is {name}, at ") for name, shifts in SHIFTS_PERCENT.items()),
        (-8 * np.array(SHIFTS_PERCENT["D4"]), "None of the damage scenarios"),
        (-2, "None of the damage scenarios"),
        (-2 * (np.arange(12) % 2 == 0), "None of the damage scenarios"),
    ],
)
def test_a_change_of_any_size_is_named_by_its_pattern_or_not_at_all(table, percent, said):
    changed = sim.shifted(table.before(sim.on_day(table, 36)), 32, percent)

    assert said in sim.judged(changed, 30, scenarios=SCENARIOS).reasons[-1]


@pytest.mark.parametrize(
    "text",
    [
        "mode,Arch,Deck\n1,0,-0.5\n2,-1,0\n",
        "Mode;Frequency;Arch [%];Deck [%]\nLateral 1;1;0,000;−0,500\nVertical 1;2;−1,000;0,000\n",
        "Mode\tFrequency\tArch\tDeck\n\t\t∆Freq (%)\t∆Freq (%)\nLateral 1\t1\t0.0\t−0.5\nVertical 1\t2\t−1.0\t0.0\n",
        "mode,frequency_hz,Arch,Deck\n1,0.8,0%,-0.5%\n2,1.1,-1%,0%\n",
        "mode,intact,Arch,Deck\n1,2.0,2.0,1.99\n2,4.0,3.96,4.0\n",
        "Mode,Arch,Deck\nMode 2,-1,0\nMode 1,0,-0.5\n",
        "Arch,Deck,mode,Remarks\n0,-0.5,1,checked\n-1,0,2,\n",
        "column,Arch,Deck\nf_b,-1,0\nF_A,0,-0.5\n",
    ],
)
def test_tables_of_scenarios_as_people_write_them_mean_the_same(text, tmp_path):
    found, _ = scenarios_from(text, tmp_path, ["f_a", "f_b"]).among(np.array([1, 2]))

    assert (found.names, found.modes) == (("Arch", "Deck"), (1, 2))
    assert np.exp(found.shifts) == pytest.approx(np.array([[1, 0.99], [0.995, 1]]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mode,D1\n1,0.998\n2,0.999\n", "may be frequencies, factors or losses"),
        ("mode,D1,D2\n1,-1,\n2,0,-1\n", "'D2' needs a number in every row"),
        ("mode,D1,D2\n1,-1,0\n2,0,0\n", "'D2' must shift some mode"),
        ("mode,D1\n1,-0.0019\n2,-0.003\n", "may be fractions"),
        ("mode,D1\n1,-1\n1,0\n", "each row's mode once"),
        ("mode,D1\n1,-1\n3,0\n", "it has a mode 3"),
    ],
)
def test_a_doubtful_table_of_scenarios_is_refused(text, cause, tmp_path):
    with pytest.raises(InputError, match=rf"scenarios\.csv: .*{cause}"):
        scenarios_from(text, tmp_path, ["f_a", "f_b"])


def test_a_scenario_called_f_is_not_taken_for_the_frequencies(tmp_path):
    assert scenarios_from("mode,f_hz,E,F\n1,0.8,0,-1\n2,1.1,-1,0\n", tmp_path).names == ("E", "F")


def test_the_commands_take_a_table_and_draw_its_picture(table, tmp_path, monkeypatch):
    monkeypatch.setattr("spanwatch.patterns.plot.POINTS", 50)
    source, scenarios = tmp_path / "history.csv", tmp_path / "scenarios.csv"
    damaged = sim.shifted(table.before(sim.on_day(table, 22)), 18, 5 * np.array(SHIFTS_PERCENT["D2"]))
    sim.as_frame(damaged).to_csv(source, index=False)
    pd.DataFrame({"mode": range(1, 13), "hz": FREQUENCIES_HZ} | SHIFTS_PERCENT).to_csv(scenarios, index=False)
    columns = "--frequencies", ",".join(table.modes), "--temperatures", "air_c"

    found = answer("patterns", source, "--scenarios", scenarios, *columns, "--test-until", "2026-09-30")
    shown = run("patterns", source, "--scenarios", scenarios, *columns, "--plot", tmp_path / "a.svg").output
    judged = answer("history", source, "--patterns", scenarios, *columns, "--baseline-until", "2026-09-28")

    assert (found["classes"], found["latest"]) == (["intact", "D1", "D2", "D3", "D4"], "intact")
    assert np.diag(found["pooled"]["confusion"]).min() > 0.8
    assert "tested on 2026-09-24 to 2026-10-01" in shown and "a change from 1 Oct 2026" in shown
    assert "is most like: D2" in shown
    assert "t-SNE" in (tmp_path / "a.svg").read_text()
    assert "The likeliest damage scenario is D2" in judged["changes"][0]["reason"]


def test_a_site_names_the_pattern_of_its_change_and_trains_on_its_healthy_windows(tmp_path, monkeypatch):
    (tmp_path / "scenarios.csv").write_text("mode,Hanger,Arch\n1,0,-2\n2,-3,0\n3,-3,-1\n")
    site = write_site(tmp_path, '[patterns]\nscenarios = "scenarios.csv"\n', days=0.5)
    process(site, *map(window, range(130)))
    monkeypatch.setattr(support, "FREQUENCIES_HZ", np.array(support.FREQUENCIES_HZ) * [1, 0.91, 0.91])
    process(site, *(window(index, vibration(index)) for index in range(130, 138)))

    ((state, reason),) = query(site, "select state, reason from verdicts order by window_start desc limit 1")
    found = answer("patterns", tmp_path / "site.toml")

    assert state == "changed"
    assert "The likeliest damage scenario is Hanger, at 3." in reason
    assert found["tested"][1] < "2026-03-04T19"  # the windows of the alarm are not taken for healthy
    assert np.diag(found["pooled"]["confusion"]).min() == 1
