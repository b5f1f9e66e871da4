"""Temperature logs, and the tables that finite-element programs export."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from formats.samples import START, saved
from spanwatch import InputError
from spanwatch_drivers.formats.delimited import Delimited
from spanwatch_drivers.formats.series import Defaults
from spanwatch_drivers.formats.tables import read_table
from spanwatch_drivers.formats.temperatures import read_temperatures

ROME = ZoneInfo("Europe/Rome")
IN_ROME = Defaults(timezone=ROME)
HOUR = timedelta(hours=1)


def facts(readings):
    return [(reading.time_utc, reading.probe, round(reading.temperature_c, 6)) for reading in readings]


@pytest.mark.parametrize(
    "text",
    [
        "time,air\n2025-10-14T09:30:00Z,-5.5\n2025-10-14T10:30:00Z,10\n",
        "Station 4\n\nZeit;air (°C);\n14.10.2025 11:30;-5,5\n14.10.2025 12:30;10\n;\n",
        "Date,Time,air [°F],Humidity [%]\n10/14/2025,11:30 AM,22.1,80\n10/14/2025,12:30 PM,50,70\n",
        "timestamp\tair\n\tK\n1760434200\t267.65\n1760437800\t283.15\n",
        "time,air\n2025-10-14 12:30,10 °C\n2025-10-14 11:30,−5.5 °C\n2025-10-14 11:30,−5.5 °C\n",
        "time,air,rh\n2025-10-14 11:30,-5.5,3\n2025-10-14 11:40,-9999,3\n2025-10-14 11:50,,3\n2025-10-14 12:30,10,3",
        "time,sensor,value\n2025-10-14 11:30,air,-5.5\n2025-10-14 12:30,air,10\n",
        "time,location,value\n2025-10-14 11:30,air,-5.5\n2025-10-14 12:30,Air ,10\n",
        "Year,Month,Day,Hour,Min,air（°F）\n2025,10,14,11,30,22.1\n2025,10,14,12,30,50\n",
        "timestamp,year,month,day,hour,air\n1760434200,2025,10,14,9,-5.5\n1760437800,2025,10,14,10,10\n",
        "YYYY;MM;DD;Time;air\n2025;10;14;11:30;-5,5\n2025;10;14;12:30;10\n",
        "time,air\n2025-10-14 11:30:00,-5.5\n2025-10-14 12:30:00,10\n",
    ],
)
def test_a_log_gives_the_same_readings_however_it_is_saved(tmp_path, text):
    readings = read_temperatures(saved(tmp_path, text), IN_ROME)

    assert facts(readings) == [(START, "air", -5.5), (START + HOUR, "air", 10)]


def test_a_log_of_one_row_and_several_probes_is_read(tmp_path):
    readings = read_temperatures(saved(tmp_path, "time,air_c,web (S),windward_s\n2025-10-14T09:30:00Z,1,2,3\n"))

    assert facts(readings) == [(START, "air_c", 1), (START, "web (S)", 2), (START, "windward_s", 3)]


def test_the_number_of_a_sensor_names_it_and_is_no_temperature(tmp_path):
    text = "time,sensor_id,value\n2025-10-14T09:30:00Z,1,5.5\n2025-10-14T09:30:00Z,2,7\n"

    assert facts(read_temperatures(saved(tmp_path, text))) == [(START, "1", 5.5), (START, "2", 7)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_register_keeps_its_spellings_however_far_down(tmp_path, encoding):
    text = "# name,id\n" + "Weir,007\n" * 9000 + "Brücke – Süd,None\n"

    frame = read_table(saved(tmp_path, text, encoding=encoding), verbatim=True)

    assert frame.iloc[[0, -1]].to_numpy().tolist() == [["Weir", "007"], ["Brücke – Süd", "None"]]


@pytest.mark.parametrize("step_minutes", [10, 60, -10])
def test_order_settles_the_hour_that_occurs_twice(tmp_path, step_minutes):
    middle = datetime(2025, 10, 26, 1, tzinfo=UTC)
    times = [middle + timedelta(minutes=step_minutes * row) for row in range(-12, 12)]
    text = "time,air_c\n" + "".join(f"{time.astimezone(ROME):%F %H:%M},{row}\n" for row, time in enumerate(times))

    readings = read_temperatures(saved(tmp_path, text), IN_ROME)

    assert facts(readings) == sorted((time, "air_c", row) for row, time in enumerate(times))


def test_days_in_a_row_settle_the_order_of_a_date(tmp_path):
    text = "time,air_c\n01/02/2024 12:00,1\n01/03/2024 12:00,2\n"

    days = [reading.time_utc.day for reading in read_temperatures(saved(tmp_path, text), Defaults(timezone=UTC))]
    declared = read_temperatures(saved(tmp_path, text), Defaults(timezone=UTC, date_order="day-first"))

    assert days == [2, 3]
    assert [reading.time_utc.month for reading in declared] == [2, 3]


@pytest.mark.parametrize(
    ("rows", "zone", "cause"),
    [
        ("2025-10-14 11:30,1", None, "no offset from UTC"),
        ("01/02/2024 11:30,1\n01/02/2024 12:30,2", ROME, "'01/02/2024 11:30' is ambiguous"),
        ("2025-03-30 00:30,1\n2025-03-30 02:30,2\n2025-03-30 04:30,3", ROME, "02:30:00 occurs twice or never"),
        ("0,1\n60,2", ROME, "no column of dates"),
        ("2025-10-14 11:30,283.1", ROME, "cannot be °C"),
    ],
)
def test_a_doubtful_log_is_refused_with_the_cause(tmp_path, rows, zone, cause):
    with pytest.raises(InputError, match=f"record.csv: .*{cause}"):
        read_temperatures(saved(tmp_path, f"time,air\n{rows}\n"), Defaults(timezone=zone))


EXPORT = [
    ["TABLE:  Modal Periods And Frequencies"],
    ["OutputCase", "StepType", "StepNum", "Period", "Frequency"],
    ["Text", "Text", "Unitless", "Sec", "Cyc/sec"],
    ["Modal 1", "Mode", 1, 0.25, 4.0],
    ["Modal 1", "Mode", 2, 0.0008, 1250.5],
]


def check_export(frame):
    assert list(frame) == EXPORT[1]
    assert frame.to_numpy().tolist() == EXPORT[3:]
    assert frame.attrs["units"]["Frequency"] == "Cyc/sec"
    assert "Modal Periods" in frame.attrs["title"][0]


@pytest.mark.parametrize(
    ("separator", "mark", "large"), [(",", ".", '"1,250.5"'), (";", ",", "1.250,5"), ("\t", ",", "1 250,5")]
)
def test_an_export_with_a_title_and_units_is_a_plain_table(tmp_path, separator, mark, large):
    text = "".join(separator.join(str(cell).replace(".", mark) for cell in row) + "\n" for row in EXPORT)

    check_export(read_table(saved(tmp_path, text.replace(f"1250{mark}5", large))))


def test_a_workbooks_sheets_are_read_by_name_or_size(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Program", "Version"], ["SAP2000", 24]):
        workbook.active.append(row)
    sheet = workbook.create_sheet("Modes")
    for row in EXPORT:
        sheet.append(row)
    path = tmp_path / "export.xlsx"
    workbook.save(path)

    check_export(read_table(path))
    assert Delimited(path, sheet="sheet").layout.headings == ("Program", "Version")
    with pytest.raises(InputError, match=r"no sheet 'Joints'.*Sheet, Modes"):
        Delimited(path, sheet="Joints")


def test_a_heading_over_two_columns_is_told_apart_by_their_units(tmp_path):
    text = "EIGENVALUE ANALYSIS\nMode No,Frequency,,Period\n,(rad/sec),(cycle/sec),(sec)\n1,12.57,2.0,0.5\n"

    assert read_table(saved(tmp_path, text))["Frequency (cycle/sec)"].tolist() == [2]


def test_numbers_can_head_columns_but_no_heading_can_head_two(tmp_path):
    frame = read_table(saved(tmp_path, "run,mode,101,102,103\n1,1,0.5,0.6,0.7\n1,2,0.1,0.2,0.3\n"))

    assert frame["102"].tolist() == [0.6, 0.2]
    with pytest.raises(InputError, match="two of its columns are called 'a1'"):
        read_table(saved(tmp_path, "run,A1,a1\n1,2,3\n"))


@pytest.mark.parametrize(
    "text",
    [
        "```csv\nspan,hz\nA,1.5\nB,2.5\n```",
        "| span | hz |\n|---|---|\n| A | 1.5 |\n| B | 2.5 |\n",
        "Modes:\n```\n| span | hz |\n|:--|--:|\n| A | 1.5 |\n| B | 2.5 |\n```\n",
    ],
)
def test_the_fences_and_rules_of_markdown_are_no_rows(tmp_path, text):
    assert read_table(saved(tmp_path, text)).to_dict("list") == {"span": ["A", "B"], "hz": [1.5, 2.5]}


def test_first_rows_that_hold_no_number_are_rows_and_no_title(tmp_path):
    frame = read_table(saved(tmp_path, "name,kind,hz\nA,,\nB,bending,\nC,torsion,2\nD,lateral,3\nE,bending,4\n"))

    assert frame["name"].tolist() == list("ABCDE")
