"""Transmitters on Modbus, over RS-485 or TCP. They are only ever read."""

import logging
import socket
from collections.abc import Sequence
from typing import Any

from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.exceptions import ModbusIOException

from spanwatch_drivers.probes.lines import POLL_S, failed, measured
from spanwatch_drivers.probes.serial_line import open_port
from spanwatch_drivers.probes.wiring import ModbusProbe, Port
from spanwatch_drivers.protocol import DriverError, ProbeReport

TIMEOUT_S = 2.0


class _Refused(Exception):
    pass


class ModbusLine:
    """A bus, or a host and its port. Each probe gets a new connection, on which no late answer can be waiting."""

    pause_s = POLL_S

    def __init__(self, place: Port | tuple[str, int], probes: Sequence[ModbusProbe]) -> None:
        self.names = tuple(probe.name for probe in probes)
        self._place, self._probes = place, probes
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # it would repeat each minute what is reported

    def read(self) -> list[ProbeReport]:
        return [self._report(probe) for probe in self._probes]

    def close(self) -> None:
        pass

    def _report(self, probe: ModbusProbe) -> ProbeReport:
        with self._connect() as client:
            try:
                degrees_c = _value(client, probe, probe.temperature_register) * probe.temperature_scale
                humidity = None
                if probe.humidity_register is not None:
                    humidity = round(_value(client, probe, probe.humidity_register) * probe.humidity_scale, 4)
            except ModbusIOException:
                keys = "device_id, baud and parity" if isinstance(self._place, Port) else "device_id"
                return failed(probe.name, f"does not answer; check its power, its wires and its {keys}")
            except _Refused as refusal:
                return failed(probe.name, str(refusal))
        return measured(probe.name, round(degrees_c + probe.temperature_offset_c, 4), humidity)

    def _connect(self) -> Any:
        """pymodbus would only log why a connection fails, so it is handed an open one."""
        client: Any
        if isinstance(self._place, Port):
            client = ModbusSerialClient(self._place.device, baudrate=self._place.baud, timeout=TIMEOUT_S, retries=1)
            client.socket = open_port(self._place, TIMEOUT_S)
            return client
        host, port = self._place
        client = ModbusTcpClient(host, port=port, timeout=TIMEOUT_S, retries=1)
        try:
            client.socket = socket.create_connection(self._place, TIMEOUT_S)
        except OSError as error:
            cause = error.strerror or error
            raise DriverError(f"{host}:{port} is out of reach ({cause}). Check its power, cable and host.") from error
        return client


def _value(client: Any, probe: ModbusProbe, register: int) -> float:
    read = client.read_input_registers if probe.registers == "input" else client.read_holding_registers
    kind = client.DATATYPE[probe.format.removesuffix("_swapped").upper()]
    count = kind.value[1]
    answer = read(register, count=count, device_id=probe.device_id)
    if answer.isError() or len(answer.registers) != count:
        raise _Refused(
            f"refuses {probe.registers} register {register} (Modbus exception {answer.exception_code}); check "
            "device_id and registers, and count from 0: a manual's 30001 or 40001 is register 0"
        )
    word_order = "little" if probe.format.endswith("_swapped") else "big"
    return float(client.convert_from_registers(answer.registers, kind, word_order))
