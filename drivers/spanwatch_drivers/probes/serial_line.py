"""A microcontroller that prints its readings as lines of text."""

import errno
import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import serial

from spanwatch_drivers.probes import printout
from spanwatch_drivers.probes.lines import failed, measured
from spanwatch_drivers.probes.wiring import Port, PrintedProbe
from spanwatch_drivers.protocol import DriverError, ProbeReport

LONGEST_LINE = 512
RECENT_S = 120  # a sketch may print each value on a line of its own
SILENT_S = 300  # opening the port again resets a board that hangs
BURST_S, SAME_PROBE_C = 5, 3  # lines that follow each other so fast, and differ by more, are of different things
MUDDLED = "prints several temperatures in turn; give each line its own label, and set temperature_field"
REMEDIES = {
    errno.ENOENT: "Check its cable, and its name in /dev/serial/by-id.",
    errno.EACCES: "Add this user to the group dialout.",
    errno.EAGAIN: "Another program holds it; close that.",
}


def open_port(port: Port, timeout_s: float) -> Any:
    try:
        return serial.Serial(port.device, timeout=timeout_s, write_timeout=timeout_s, exclusive=True, **port.options)
    except serial.SerialException as error:
        remedy = REMEDIES.get(error.errno, f"{os.strerror(error.errno) if error.errno else error}. Check device.")
        raise DriverError(f"{port.device} does not open. {remedy}") from error


class SerialLine:
    """The port stays open, since opening it resets an Arduino."""

    pause_s = 0.1

    def __init__(self, port: Port, probes: Sequence[PrintedProbe]) -> None:
        self.names = tuple(probe.name for probe in probes)
        self._port, self._probes = port, probes
        self._serial: Any = None
        self._unfinished, self._is_in_step = b"", False
        self._printed_s = -inf
        self._heard_s: dict[str, float] = {}
        self._last_c: dict[str, tuple[float, float]] = {}  # when, and what
        self._muddled_s: dict[str, float] = {}
        self._humidities: dict[str, tuple[float, float]] = {}  # when, and what

    def read(self) -> list[ProbeReport]:
        if self._serial is None:
            self._serial, self._unfinished, self._is_in_step = open_port(self._port, timeout_s=0.5), b"", False
            self._printed_s = time.monotonic()
        if lines := list(self._lines()):
            self._printed_s = time.monotonic()
        elif time.monotonic() - self._printed_s > SILENT_S:
            raise DriverError(f"{self._port.device} prints nothing. Check the board's power, and baud.")
        reports = [report for line in lines for probe in self._probes if (report := self._report(probe, line))]
        return self._unless_muddled(reports)

    def close(self) -> None:
        port, self._serial = self._serial, None
        if port is not None:
            port.close()

    def _lines(self) -> Iterator[str]:
        """Only whole ones: the tail of "21.5" would be read as 1.5."""
        *lines, self._unfinished = re.split(rb"[\r\n]", self._unfinished + self._serial.read(4096))
        for line in lines:
            if self._is_in_step and line.strip() and len(line) <= LONGEST_LINE:
                yield line.decode(errors="replace").strip()
            self._is_in_step = True
        if len(self._unfinished) > LONGEST_LINE:
            raise DriverError(f"{self._port.device} sends no lines of text. Check baud.")

    def _unless_muddled(self, reports: list[ProbeReport]) -> list[ProbeReport]:
        """A sketch that prints 21.5 and then 48 gives no sign of which is the temperature."""
        now_s = time.monotonic()
        for report in reports:
            if report.temperature_c is not None:
                last_s, last_c = self._last_c.get(report.probe, (-inf, 0))
                if now_s - last_s < BURST_S and abs(report.temperature_c - last_c) > SAME_PROBE_C:
                    self._muddled_s[report.probe] = now_s
                self._last_c[report.probe] = (now_s, report.temperature_c)
        muddled = {name for name, time_s in self._muddled_s.items() if now_s - time_s < RECENT_S}
        return [failed(report.probe, MUDDLED) if report.probe in muddled else report for report in reports]

    def _report(self, probe: PrintedProbe, line: str) -> ProbeReport | None:
        now_s = time.monotonic()
        if (humidity := printout.humidity_percent(line, probe.humidity_field)) is not None:
            self._humidities[probe.name] = (now_s, humidity)
        if (temperature_c := printout.temperature_c(line, probe.temperature_field)) is None:
            if now_s - self._heard_s.get(probe.name, -inf) < RECENT_S:
                return None
            return failed(probe.name, f"has no one temperature in {line[:80]!r}; check baud, or set temperature_field")
        self._heard_s[probe.name] = now_s
        humidity_s, humidity = self._humidities.get(probe.name, (-inf, None))
        if now_s - humidity_s < RECENT_S:
            return measured(probe.name, temperature_c, humidity)
        report = measured(probe.name, temperature_c)
        if probe.humidity_field is None or report.problem:
            return report
        return replace(report, problem=f"has no humidity in {line[:80]!r}; check humidity_field")
