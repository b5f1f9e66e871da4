import os
import struct
from contextlib import closing

import pytest

from field.fittings import arduino, modbus_rtu, modbus_tcp, probe_table, terminal, transmitter
from service.harness import free_port, plain_site, wait_for
from spanwatch.settings.probes import ProbeSettings, lines_of
from spanwatch.settings.site import load_site
from spanwatch_drivers.probes import lines, modbus, printout, serial_line
from spanwatch_drivers.probes.lines import listening
from spanwatch_models.errors import InputError

TENTHS = {"temperature_register": 0, "temperature_scale": 0.1}


def first_reports(*probes, until=lambda report: True):
    heard = {}
    with listening(
        lines_of([ProbeSettings(**probe) for probe in probes]), lambda r: until(r) and heard.update({r.probe: r})
    ):
        wait_for(lambda: len(heard) == len(probes))
    return [heard[probe["name"]] for probe in probes]


@pytest.mark.parametrize(
    ("line", "fields", "expected"),
    [
        ("-3.25", (None, None), (-3.25, None)),
        ("21.5 °C", (None, None), (21.5, None)),
        ("Humidity: 48.00%  Temperature: 21.50°C 70.70°F  Heat index: 20.96°C", (None, None), (21.5, 48)),
        ("T=21,5;RH=48", (None, None), (21.5, 48)),
        ('{"temp_c": -1.5, "humidity": 93}', (None, None), (-1.5, 93)),
        ("Temperature (°C): 7.5", (None, None), (7.5, None)),
        ("Temp: 50 F", (None, None), (10, None)),
        ("T1=4.5 T2=6.25 H=80", ("t2", None), (6.25, 80)),
        ("1042,48.0,21.5", (3, 2), (21.5, 48)),
        ("21,5;48,0", (1, 2), (21.5, 48)),
        ("21.5,48", (None, None), (None, None)),
        ("T1=4.5 T2=6.25", (None, None), (None, None)),
        ("Sensor 1 ready", (1, None), (None, None)),
        ("Starting in 3", (None, None), (None, None)),
        ("48 %", (None, None), (None, None)),
        ("V=12.1", (None, None), (None, None)),
        ("12.1 V", (None, None), (None, None)),
        ("H 48", (None, None), (None, 48)),
        ("50 °F", (None, None), (10, None)),
        ("7.5 degC", (None, None), (7.5, None)),
        ("7.5 Celsius", (None, None), (7.5, None)),
        ("Temp: 50 degrees Fahrenheit", (None, None), (10, None)),
        ("T=50℉", (None, None), (10, None)),
        ("−3.5 80", (1, 2), (-3.5, 80)),
        ("-.5,80", (1, 2), (-0.5, 80)),
    ],
)
def test_what_sketches_print_is_read_and_what_is_ambiguous_is_not(line, fields, expected):
    assert (printout.temperature_c(line, fields[0]), printout.humidity_percent(line, fields[1])) == expected


def test_two_probes_share_an_arduino_that_prints_each_value_on_its_own_line():
    with arduino("Humidity: 71\r\nair: -2.5\r\ndeck: 1.25\r\n") as device:
        port = {"kind": "serial", "device": device}
        air, deck = first_reports(
            {"name": "air", "temperature_field": "air", "humidity_field": "Humidity:", **port},
            {"name": "deck", "temperature_field": "deck", **port},
            until=lambda report: not report.problem,
        )

    assert (air.temperature_c, air.humidity_percent, deck.temperature_c) == (-2.5, 71, 1.25)


def test_a_line_that_was_begun_before_the_port_opened_or_is_unfinished_gives_no_reading():
    with (
        terminal() as (device, far),
        closing(lines_of([ProbeSettings(name="air", kind="serial", device=device)])[0]) as line,
    ):
        line.read()
        os.write(far, b"1.5\r\n21.5\r\n2")

        assert [report.temperature_c for report in wait_for(line.read)] == [21.5]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("T: -127.00\n", "reads -127 °C"),
        ("T: nan\n", "reads nan"),
        ("21.5,48\n", "temperature_field"),
        ("\x80" * 300, "baud"),
    ],
)
def test_an_absurd_or_unreadable_printout_is_named(text, problem):
    with arduino(text) as device:
        (report,) = first_reports({"name": "air", "kind": "serial", "device": device})

    assert report.temperature_c is None
    assert problem in report.problem


@pytest.mark.parametrize(
    ("text", "expected"),
    [(b"21.5\n48.0\n", [None] * 2), (b"T: 21.5\n42\n", [None] * 2), (b"21.5\n-127\n21.6\n", [21.5, None, 21.6])],
)
def test_lines_that_give_different_temperatures_in_turn_are_not_guessed_at(text, expected):
    with (
        terminal() as (device, far),
        closing(lines_of([ProbeSettings(name="air", kind="serial", device=device)])[0]) as line,
    ):
        line.read()
        os.write(far, b"\n" + text)

        assert [report.temperature_c for report in wait_for(line.read)] == expected


def test_a_board_that_hangs_is_reset_by_opening_its_port_again(monkeypatch):
    monkeypatch.setattr(lines, "RETRY_S", 0.01)
    monkeypatch.setattr(serial_line, "SILENT_S", 0)
    opened, open_port = [], serial_line.open_port
    monkeypatch.setattr(serial_line, "open_port", lambda port, timeout_s: opened.append(port) or open_port(port, 0.01))
    heard = []
    with (
        terminal() as (device, _),
        listening(lines_of([ProbeSettings(name="air", kind="serial", device=device)]), heard.append),
    ):
        wait_for(lambda: len(opened) > 1)

    assert "prints nothing" in heard[0].problem


def test_an_unplugged_arduino_is_reported_and_read_again_when_it_is_back(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "RETRY_S", 0.01)
    link, heard = tmp_path / "by-id", []
    with listening(lines_of([ProbeSettings(name="air", kind="serial", device=link)]), heard.append):
        wait_for(lambda: heard)
        with arduino("8.5\n") as device:
            link.symlink_to(device)
            wait_for(lambda: heard[-1].temperature_c == 8.5)

    assert "cannot be read" in heard[0].problem


@pytest.mark.parametrize("server", [modbus_tcp, modbus_rtu])
def test_transmitters_on_one_bus_give_their_values_and_a_wrong_one_spoils_no_other(server, monkeypatch):
    monkeypatch.setattr(modbus, "TIMEOUT_S", 20)
    high, low = struct.unpack(">HH", struct.pack(">f", 12.5))
    with server(transmitter(1, 0x10000 - 53, 917), transmitter(7, high, low, high, 6250)) as place:
        air, wrong, *decks = first_reports(
            {"name": "air", "humidity_register": 1, "humidity_scale": 0.1, **TENTHS, **place},
            {"name": "wrong", **TENTHS, "temperature_register": 40001, **place},
            {"name": "a", "device_id": 7, "temperature_register": 0, "format": "float32", **place},
            {"name": "b", "device_id": 7, "temperature_register": 1, "format": "float32_swapped", **place},
            {"name": "c", "device_id": 7, "temperature_register": 3, "temperature_scale": 0.01, **place}
            | {"temperature_offset_c": -50, "format": "uint16", "registers": "holding"},
        )

    assert (air.temperature_c, air.humidity_percent, air.problem) == (-5.3, 91.7, None)
    assert "count from 0" in wrong.problem
    assert [deck.temperature_c for deck in decks] == [12.5] * 3


def test_a_silent_bus_and_an_absent_host_are_named(monkeypatch):
    monkeypatch.setattr(modbus, "TIMEOUT_S", 0.05)
    with terminal() as (device, _):
        silent, absent = first_reports(
            {"name": "a", "kind": "modbus_rtu", "device": device, **TENTHS},
            {"name": "b", "kind": "modbus_tcp", "host": f"127.0.0.1:{free_port()}", **TENTHS},
        )

    assert "does not answer" in silent.problem
    assert "out of reach" in absent.problem


def test_a_wrong_humidity_does_not_cost_the_temperature():
    report = lines.measured("air", 20, 655)

    assert (report.temperature_c, report.humidity_percent, lines.measured("air", 5, 101).humidity_percent) == (
        20,
        None,
        100,
    )
    assert "655 %" in report.problem


@pytest.mark.parametrize(
    ("probes", "message"),
    [
        ([{"kind": "serial"}], "needs device"),
        ([{"kind": "modbus_tcp", "host": "h", "temperature_register": 1}], "needs temperature_scale"),
        ([{"kind": "modbus_tcp", "host": "h", "humidity_register": 1, **TENTHS}], "needs humidity_scale"),
        ([{"kind": "modbus_tcp", "host": "tcp://h", **TENTHS}], r"probes\[1\].host: must be"),
        ([{"kind": "serial", "device": "d", "device_id": 2}], "device_id means nothing"),
        ([{"kind": "serial", "device": "d", "temperature_field": 0}], "from 1"),
        ([{"kind": "serial", "device": "d"}, {"kind": "serial", "device": "e", "name": "P0"}], "its own name"),
        ([{"kind": "serial", "device": "d"}, {"kind": "serial", "device": "d", "baud": 300}], "share"),
    ],
)
def test_impossible_probes_are_refused_with_the_key(tmp_path, probes, message):
    tables = "".join(probe_table(**{"name": f"p{index}"} | probe) for index, probe in enumerate(probes))

    with pytest.raises(InputError, match=message):
        load_site(plain_site(tmp_path, tables))
