from datetime import date

import pandas as pd
import pytest

import histories as sim
import spanwatch
from results.support import answer, run
from spanwatch.history.table import read_history

OPTIONS = ("--baseline-until", "2026-07-19", "--frequencies", "f1_hz,f2_hz", "--temperatures", "air_c")


@pytest.fixture(scope="module")
def frame():
    """Daily rows from 10 June 2026, with a fall on 30 July."""
    table = sim.as_frame(sim.shifted(sim.daily(sim.simulate(0, 80, sim.spread_modes(2), 160)), 50, -2))
    return table.assign(time=pd.to_datetime(table.time))


@pytest.fixture
def path(frame, tmp_path):
    frame.to_csv(tmp_path / "history.csv", index=False)
    return tmp_path / "history.csv"


def verdicts(path, *options):
    return [(row["time"], row["state"]) for row in answer("history", path, *OPTIONS, *options)["rows"]]


def refusal(path, *options):
    """Columns that `options` name replace the usual ones."""
    usual = (*OPTIONS[:2], *OPTIONS[4:]) if "--frequencies" in options else OPTIONS
    done = run("history", path, *usual, *options)
    assert done.exit_code == 2
    return " ".join(done.output.split())


def test_the_baseline_includes_its_date_and_every_row_has_a_verdict(path):
    found = dict(verdicts(path))

    assert len(found) == 80
    assert [found[f"2026-{day}T00:00:00Z"] for day in ("07-19", "07-20", "08-02")] == ["learning", "normal", "changed"]


def european(frame, path):
    text = frame.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y").replace("air_c", "Air_C [°C]")
    path.write_text("Export of bridge 7\n\n" + text, encoding="cp1252")


def in_fahrenheit(frame, path):
    frame = frame.assign(air_c=1.8 * frame.air_c + 32).rename(columns={"air_c": "air_c (°F)", "f1_hz": "F1 Hz"})
    frame.to_csv(path, index=False, date_format="%m/%d/%Y")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", european),
        ("a.csv", in_fahrenheit),
        ("a.xlsx", lambda frame, path: frame.to_excel(path, startrow=2)),
        ("a.csv", lambda frame, path: pd.concat([frame[30:], frame[:40]])[::-1].to_csv(path, index=False)),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_verdicts(frame, path, name, save):
    save(frame, path.with_name(name))

    assert verdicts(path.with_name(name)) == verdicts(path)


def test_blanks_zeros_and_markers_are_no_data_and_a_typing_error_is_noted(frame, path):
    odd = frame.astype({"f1_hz": object, "f2_hz": object})
    odd.loc[42:45, "f1_hz"], odd.loc[42:45, "f2_hz"] = ["", 0, -9999, "1.5o"], ["n/a", -1, 9999, ""]
    odd.to_csv(path, index=False)

    found = answer("history", path, *OPTIONS)

    assert [row["state"] for row in found["rows"][41:47]] == ["normal", *["no_data"] * 4, "normal"]
    assert "'1.5o'" in found["notes"][0]


def test_a_date_that_reads_two_ways_is_refused_until_the_order_is_given(frame, path):
    times = pd.date_range("2026-07-01", periods=80, freq="3h")
    frame.assign(time=times).to_csv(path, index=False, date_format="%d/%m/%Y %H:%M")

    assert "'01/07/2026 00:00' is ambiguous" in refusal(path)
    assert "--date-order" in refusal(path)
    assert verdicts(path, "--date-order", "day-first")[-1][0] == "2026-07-10T21:00:00Z"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--baseline-until", "07/08/2026"), "--baseline-until: the date '07/08/2026' is ambiguous"),
        (("--baseline-until", "2026-02-30"), "is no date"),
        (("--baseline-until", "2026-06-12"), "Its rows run from 10 Jun 2026 to 28 Aug 2026"),
        (("--frequencies", "f3_hz"), "it has no column 'f3_hz'"),
        (("--frequencies", "f1_hz,F1_hz"), "named twice"),
        (("--frequencies", ""), "--frequencies A,B. Choose among its headings, such as: f1_hz, f2_hz, air_c."),
        (("--out", "verdicts.xlsx"), "ends in .csv"),
        (("--retrofit", "2026-08-05", "2026-08-01"), "end before they begin"),
        (("--retrofit", "2026-07-01", "2026-08-01"), "within the baseline"),
        (("--plot", "chart.gif"), "give --plot"),
    ],
)
def test_bad_options_are_refused_with_their_cause(path, options, cause):
    assert cause in refusal(path, *options)


def test_a_row_for_each_mode_is_refused_and_not_judged_as_one_mode(frame, path):
    frame.melt(["time", "air_c"], value_name="hz").to_csv(path, index=False)

    assert "a column for each mode" in refusal(path, "--frequencies", "hz")


def test_columns_may_be_named_one_by_one_and_one_that_is_no_frequency_is_left_out(frame, path):
    frame.assign(damping=[0.8, 1.1, 1.5, 2.0] * 20).to_csv(path, index=False)

    found = answer("history", path, *OPTIONS[:4], "--frequencies", "damping")

    assert [mode["name"] for mode in found["modes"]] == ["f1_hz", "f2_hz"]
    assert found["notes"][0].startswith("damping is left out: it scatters")
    assert "give --temperatures" in found["notes"][1]
    assert "damping is left out" in refusal(path, "--frequencies", "damping")


def test_the_table_is_never_written_over(path):
    before = path.read_bytes()

    assert "named twice" in refusal(path, "--out", path)
    assert path.read_bytes() == before


def test_the_summary_the_chart_and_the_saved_table_agree_with_python(path, tmp_path):
    works = "2026-07-28", "2026-07-31"

    done = run(
        "history", path, *OPTIONS, "--retrofit", *works, "--plot", tmp_path / "a.svg", "--out", tmp_path / "a.csv"
    )
    history = spanwatch.judge_history(path, date(2026, 7, 19), ["f1_hz", "f2_hz"], ["air_c"], retrofits=[works])

    assert "Works of 2026-07-28 to 2026-07-31: f1_hz -" in done.output
    assert "Latest, 2026-08-28: normal" in done.output
    assert "<svg" in (tmp_path / "a.svg").read_text()
    assert list(pd.read_csv(tmp_path / "a.csv").state) == list(history.to_frame().state)


def test_works_with_no_end_in_sight_may_end_in_the_year_9999(path):
    assert verdicts(path, "--retrofit", "2026-07-25", "9999-12-31")[-1][1] == "learning"


def test_a_long_table_with_a_column_for_each_part_of_the_date_keeps_every_hour(tmp_path):
    times = pd.date_range("2026-01-01", periods=9000, freq="h")
    parts = {part: getattr(times, part) for part in ("year", "month", "day", "hour")}
    pd.DataFrame(parts | {"f1": 2.1}).to_csv(tmp_path / "parts.csv", index=False)

    assert read_history(tmp_path / "parts.csv", ["f1"]).times_s.tolist() == [time.timestamp() for time in times]


def test_stamps_as_in_file_names_are_read(frame, path, tmp_path):
    frame.assign(time=frame.time.dt.strftime("%Y%m%d_%H%M%S")).to_csv(tmp_path / "named.csv", index=False)

    assert verdicts(tmp_path / "named.csv") == verdicts(path)


def test_patterns_says_when_the_test_ends_before_the_table_begins(path, tmp_path):
    (tmp_path / "scenarios.csv").write_text("mode,D1\n1,-1\n2,-2\n")

    done = run("patterns", path, "--scenarios", tmp_path / "scenarios.csv", *OPTIONS[2:], "--test-until", "2020-01-01")

    assert done.exit_code == 2 and "a later --test-until" in " ".join(done.output.split())


@pytest.mark.parametrize("stamp", ["0001-01-01", "9999-12-31"])
def test_a_placeholder_for_a_date_is_refused(path, stamp):
    path.write_text(path.read_text().replace("2026-08-01", stamp))

    assert f"'{stamp}' cannot be read as a time" in refusal(path)


@pytest.mark.parametrize(("rows", "blank"), [(3, "no data"), (450, "-")])
def test_a_table_that_begins_without_frequencies_keeps_its_rows_and_its_decimal_point(tmp_path, rows, blank):
    times = pd.date_range("2026-01-01", periods=500, freq="h")
    table = pd.DataFrame({"time": times, "f1": 2.924, "f2": 4.101})
    table.loc[: rows - 1, ["f1", "f2"]] = None
    table.to_csv(tmp_path / "late.csv", index=False, na_rep=blank)

    found = read_history(tmp_path / "late.csv", ["f1", "f2"])

    assert len(found.times_s) == 500
    assert found.frequencies_hz[rows:].tolist() == [[2.924, 4.101]] * (500 - rows)
