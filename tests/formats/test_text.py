"""One record, saved as loggers and spreadsheets do, gives one result."""

import json
from datetime import timedelta, timezone

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

from formats.samples import NAMES, RATE_HZ, START, G, moments, noise, saved, table
from spanwatch import InputError, read_recording
from spanwatch.cli import main
from spanwatch_drivers.formats import delimited
from spanwatch_drivers.formats.series import Defaults

SAMPLES = noise()
PLAIN = table(SAMPLES)
BODY = PLAIN.partition("\n")[2]
UNTIMED = [None] * len(SAMPLES)


def european(text):
    return text.replace(",", ";").replace(".", ",")


def stamped(spelling, header="time,A1,A2,A3", separator=","):
    return table(SAMPLES, [spelling(time) for time in moments(len(SAMPLES))], header, separator)


FORMS = {
    "plain": PLAIN,
    "no final line break": PLAIN.rstrip(),
    "Windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "semicolons": european(PLAIN),
    "tabs, one trailing": PLAIN.replace(",", "\t").replace("\n", "\t\n"),
    "aligned by blanks": "Time (s)   A1   A2   A3\n" + BODY.replace(",", "   "),
    "blanks and decimal commas": european(PLAIN).replace(";", " "),
    "quoted decimal commas": '"' + european(PLAIN).replace(";", '","').replace("\n", '"\n"')[:-1],
    "blanks after commas": PLAIN.replace(",", ", "),
    "a separator line": "sep=;\n" + european(PLAIN),
    "a title": "Ponte sul Tevere, north side\nSensors,3\n\n" + PLAIN,
    "a padded title": "Report,,,\nDate,2025-10-14,,\nOperator,none,,\n,,,\n" + PLAIN,
    "a row of units": "time,A1,A2,A3\ns,m/s²,m/s^2,[m/s2]\n" + BODY,
    "Campbell's four rows": '"TOA5","deck","CR6","1","os","p","2","fast"\n"TIMESTAMP","A1","A2","A3"\n'
    '"TS","m/s2","m/s2","m/s2"\n"","Smp","Smp","Smp"\n' + BODY,
    "numpy's comments": "# made by a script\n# time A1 A2 A3\n" + BODY.replace(",", " "),
    "empty rows and a footer": PLAIN + "\n,,,\nMean,0.1,0.2,0.3\nEnd of data\n",
    "two exports joined": table(SAMPLES[:200]) + "time,A1,A2,A3\n" + "".join(BODY.splitlines(True)[200:]),
    "milliseconds": table(SAMPLES, [str(10 * row) for row in range(400)], "time_ms,A1,A2,A3"),
    "a row number first": table(SAMPLES, [f"{row},{row / 100}" for row in range(400)], ",t,A1,A2,A3"),
    "an unknown word for time": PLAIN.replace("time", "aika"),
    "a time of day over midnight": stamped(lambda time: f"{time + timedelta(hours=14.5, seconds=-2):%H:%M:%S.%f}"),
    "a rate in the title": table(SAMPLES, UNTIMED, "Sample rate: 100 Hz\nA1,A2,A3"),
    "an interval in the title": european(table(SAMPLES, UNTIMED, "Delta t [ms],10.0\nA1,A2,A3")),
    "a row per property": "Channel,A1,A2,A3\nUnit,m/s2,m/s2,m/s2\nGain,10,11,12\nSerial,k1,k2,k3\n" + BODY,
    "catman's row of starts": "time,A1,A2,A3\ns,m/s2,m/s2,m/s2\n" + ",".join(["14.10.25 09:30:00"] * 4) + "\n" + BODY,
    "units in the cells": table(SAMPLES, number="{:.4f} m/s²".format),
    "a true minus sign": PLAIN.replace("-", "−"),
}
DATED_FORMS = {
    "ISO": stamped(lambda time: time.isoformat()),
    "an offset": stamped(lambda time: time.astimezone(timezone(timedelta(hours=5.5))).isoformat(" ")),
    "an offset in the heading": stamped(lambda t: f"{t + timedelta(hours=2):%F %T.%f}", "Time (UTC+2),A1,A2,A3"),
    "dotted": stamped(lambda time: f"{time:%d.%m.%y %H:%M:%S,%f}", "Zeit;A1;A2;A3", ";"),
    "American": stamped(lambda time: f"{time:%m/%d/%Y %I:%M:%S.%f %p}"),
    "a month's name": stamped(lambda time: f"{time:%d-%b-%Y %H:%M:%S.%f}"),
    "date and time apart": stamped(lambda time: f"{time:%d/%m/%Y,%H:%M:%S.%f}", "Date,Time,A1,A2,A3"),
    "blanks only": stamped(lambda time: f"{time:%F %T.%f}", "time A1 A2 A3", " "),
    "no leading zeros": stamped(lambda time: f"2025/10/14 9:30:{time.second + time.microsecond / 1e6:.2f}"),
    "minutes and elapsed time": stamped(lambda t: f"{t:%F %H:%M},{(t - START).total_seconds()}", "date,t,A1,A2,A3"),
    "Unix seconds": stamped(lambda time: f"{time.timestamp():.3f}"),
    "Unix nanoseconds": stamped(lambda time: f"{round(time.timestamp() * 1000)}000000"),
    "Excel's day numbers": stamped(lambda time: f"{time.timestamp() / 86400 + 25569:.10f}"),
    "a column for each part": stamped(lambda t: f"2025,10,14,9,30,{t:%S.%f}", "year,month,day,hh,mm,ss,A1,A2,A3"),
    "a labelled header": ";Start_time, 2025-10-14, 09:30:00.000\n;Headers, " + PLAIN + ";shutdown\n",
    "a start in the title": "Start time: 2025-10-14 09:30:00\n" + PLAIN,
}


@pytest.mark.parametrize("form", [*FORMS, *DATED_FORMS])
def test_every_form_gives_the_same_record(tmp_path, monkeypatch, form):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 5000)

    recording = read_recording(saved(tmp_path, (FORMS | DATED_FORMS)[form]), defaults=Defaults(timezone=START.tzinfo))
    recording.close()

    assert (recording.rate_hz, recording.channel_names) == (RATE_HZ, tuple(NAMES))
    assert recording.start == (START if form in DATED_FORMS else None)
    assert recording.read() == pytest.approx(SAMPLES)


@pytest.mark.parametrize(
    ("header", "spelling", "start"),
    [
        ("timestamp,year,month,day", lambda t: f"{t.timestamp():.2f},{t:%Y,%m,%d}", START),
        ("year,month,day,hour,timestamp", lambda t: f"{t:%Y,%m,%d,%H},{t.timestamp():.2f}", START),
        ("year,month,day,hh,mm,ss,time_s", lambda t: f"{t:%Y,%m,%d,%H,%M,%S},{(t - START).total_seconds()}", START),
        ("year,month,day,time", lambda t: f"{t:%Y,%m,%d},{(t - START).total_seconds()}", None),
    ],
)
def test_a_finer_clock_counts_before_the_parts_of_a_date(tmp_path, header, spelling, start):
    path = saved(tmp_path, stamped(spelling, f"{header},A1,A2,A3"))

    with read_recording(path, channels=NAMES, defaults=Defaults(timezone=START.tzinfo)) as recording:
        assert (recording.rate_hz, recording.start) == (RATE_HZ, start)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_units_in_headings_become_m_s2_in_any_encoding(tmp_path, encoding):
    text = table(SAMPLES, header="t [s],Süd [m/s²],Mitte (µg),Nord_gal")

    recording = read_recording(saved(tmp_path, text, encoding=encoding), channels=["süd", "MITTE", "Nord"])

    assert recording.read() == pytest.approx(SAMPLES * [1, 1e-6 * G, 0.01])


def test_a_sensors_letter_is_no_unit(tmp_path):
    recording = read_recording(saved(tmp_path, table(SAMPLES, header="time,pier_a,pier_b,pier_g")))

    assert [channel.unit for channel in recording.channels] == [None] * 3


def test_a_table_with_no_header_or_one_column_is_read(tmp_path):
    one_column = "A1\n" + "".join(f"{value:.4f}\n".replace(".", ",") for value in SAMPLES[:, 0])

    assert read_recording(saved(tmp_path, BODY)).read() == pytest.approx(SAMPLES)
    assert read_recording(saved(tmp_path, one_column), rate_hz=100).read() == pytest.approx(SAMPLES[:, :1])


def test_a_workbook_is_read_like_text(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the test"])
    sheet = workbook.create_sheet("Data")
    for row in [["time", *NAMES], *([t.replace(tzinfo=None), *v] for t, v in zip(moments(400), SAMPLES, strict=True))]:
        sheet.append(row)
    workbook.save(tmp_path / "record.xlsx")

    recording = read_recording(tmp_path / "record.xlsx")

    assert (recording.rate_hz, recording.start) == (RATE_HZ, START.replace(tzinfo=None))
    assert recording.read() == pytest.approx(SAMPLES)


def test_missing_rows_empty_cells_and_markers_stay_gaps(tmp_path):
    rows = [line.split(",") for line in PLAIN.splitlines()]
    expected = SAMPLES.copy()
    for row, cell in enumerate(["", "NaN", "-9999", "-1000000.0", "9.9e37", "OVER", "#N/A", "inf", "-77"]):
        rows[1 + 3 * row][2], expected[3 * row, 1] = cell, np.nan
    del rows[201:251], rows[101]
    expected[200:250] = expected[100] = np.nan
    path = saved(tmp_path, "".join(",".join(row) + "\n" for row in rows))

    assert read_recording(path, defaults=Defaults(no_data=(-77,))).read() == pytest.approx(expected, nan_ok=True)


def test_an_empty_row_is_a_gap_where_there_are_no_times(tmp_path):
    lines = table(SAMPLES, UNTIMED, "A1,A2,A3").splitlines(True)
    lines[101] = ",,\n"
    expected = SAMPLES.copy()
    expected[100] = np.nan

    recording = read_recording(saved(tmp_path, "".join(lines) + ",,\n\n"), rate_hz=100)

    assert recording.read() == pytest.approx(expected, nan_ok=True)


def test_an_honest_count_of_minus_9999_is_kept(tmp_path):
    counts = (SAMPLES * 1e5).round()
    counts[7, 0] = -9999

    assert read_recording(saved(tmp_path, table(counts))).read() == pytest.approx(counts)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("time,A1\n", "no column of numbers"),
        (PLAIN[:-12], "truncated"),
        (table(SAMPLES, number="{:.4e}".format)[:-6], "truncated"),
        (table(SAMPLES, UNTIMED, "A1,A2,A3"), "rate is unknown"),
        (table(SAMPLES, [str(10 * row) for row in range(400)]), "rate is unknown"),
        (PLAIN.replace(".", ","), "more cells than"),
        ("A1\tA2\n" + "1,234\t5,678\n" * 50, "'1,234' is ambiguous"),
        (DATED_FORMS["ISO"].replace("10-14T09:30:01.5", "10-44T09:30:01.5"), "cannot be read as a time"),
        ("time,sensor,value\n" + "".join(f"{i // 2 / 100},A{i % 2},0.1\n" for i in range(99)), "a row per sensor"),
        ("1," * 200_000, "a line is longer"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"record.csv: .*{cause}"):
        read_recording(saved(tmp_path, text)).read()


def test_inspect_reports_in_the_files_unit(tmp_path):
    path = saved(tmp_path, table(SAMPLES, header="time,A1 [g],A2 [g],[red]A3 [g]"))

    report = json.loads(CliRunner().invoke(main, ["inspect", str(path), "--channels", "a2", "--json"]).stdout)
    in_words = CliRunner().invoke(main, ["inspect", str(path)]).stdout
    refused = CliRunner().invoke(main, ["inspect", str(path), "--channels", "B7"])

    assert (report["rate_hz"], report["samples"], report["channels"][0]["unit"]) == (100, 400, "g")
    assert [channel["std"] for channel in report["channels"]] == pytest.approx([SAMPLES[:, 1].std()])
    assert "400 samples at 100 Hz" in in_words and "[red]A3" in in_words
    assert refused.exit_code == 2 and "no channel 'B7'" in refused.stderr


@pytest.mark.parametrize(
    ("title", "rate_hz"),
    [
        ("Sampling rate: 1,000 Hz", 1000),
        ("Sampling rate: 2 048 Hz", 2048),
        ("Sampling rate: 100.000 Hz", 100),
        ("Sample rate: 1.024 kS/s", 1024),
        ("Baud rate: 9600\nRate: 125", 125),
        ("Rate: 5\nSample rate: 125 Hz", 125),
    ],
)
def test_the_rate_in_a_title_is_read_whole_and_is_the_sampling_rate(tmp_path, title, rate_hz):
    assert read_recording(saved(tmp_path, table(SAMPLES, UNTIMED, f"{title}\nA1,A2,A3"))).rate_hz == rate_hz


def test_counters_and_temperatures_are_left_out_unless_asked_for(tmp_path):
    path = saved(tmp_path, table(noise(400, 5), header="time,A1,pier_c,air [°C],fileid,Temperature"))

    recording = read_recording(path)

    assert (recording.channel_names, recording.left_out) == (("A1", "pier_c"), ("air", "fileid", "Temperature"))
    assert read_recording(path, channels="air").channel_names == ("air",)


def test_an_axis_called_f_is_no_time(tmp_path):
    with pytest.raises(InputError, match="spectrum"):
        read_recording(saved(tmp_path, table(SAMPLES, header="f,A1,A2,A3")))
