"""The [[probes]] tables."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from spanwatch.settings.hardware import host_and_port
from spanwatch.settings.section import Section, SitePath
from spanwatch_drivers.probes.lines import Line
from spanwatch_drivers.probes.wiring import ModbusProbe, Parity, Port, PrintedProbe, RegisterFormat, RegisterKind
from spanwatch_models.errors import InputError, needs_extra

MAX_PROBES = 64
MODBUS_PORT = 502
PORT_KEYS = {"device", "baud", "parity", "stop_bits"}
MODBUS_KEYS = {"device_id", "registers", "format", "temperature_offset_c"} | {
    f"{quantity}_{key}" for quantity in ("temperature", "humidity") for key in ("register", "scale")
}
KEYS = {
    "serial": PORT_KEYS | {"temperature_field", "humidity_field"},
    "modbus_rtu": PORT_KEYS | MODBUS_KEYS,
    "modbus_tcp": {"host"} | MODBUS_KEYS,
}
Register = Annotated[int, Field(ge=0, le=65_535)]


class ProbeSettings(Section):
    name: str = Field(min_length=1, max_length=200)
    kind: Literal["serial", "modbus_rtu", "modbus_tcp"]
    device: SitePath | None = None
    baud: int = Field(9600, ge=50, le=4_000_000)
    parity: Parity = "none"
    stop_bits: Literal[1, 2] = 1
    temperature_field: int | str | None = None
    humidity_field: int | str | None = None
    host: str | None = None
    device_id: int = Field(1, ge=0, le=255)
    registers: RegisterKind = "input"
    format: RegisterFormat = "int16"
    temperature_register: Register | None = None
    temperature_scale: float | None = Field(None, gt=0)
    temperature_offset_c: float = 0
    humidity_register: Register | None = None
    humidity_scale: float | None = Field(None, gt=0)

    @field_validator("temperature_field", "humidity_field", mode="before")
    @classmethod
    def _be_a_place_or_label(cls, field: object) -> object:
        if isinstance(field, str):
            field = int(field) if field.strip().isdecimal() else field.strip(" :=")
        if field is None or (type(field) is int and field > 0) or (isinstance(field, str) and field):
            return field
        raise ValueError('must be the number\'s place in the line, from 1, or its label, such as "T1"')

    @field_validator("host")
    @classmethod
    def _be_an_address(cls, host: str | None) -> str | None:
        if host is not None:
            host_and_port(host, MODBUS_PORT)
        return host

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if strays := sorted(self.model_fields_set - KEYS[self.kind] - {"name", "kind"}):
            raise ValueError(f'{strays[0]} means nothing to kind = "{self.kind}"; remove it')
        needed = {"device": 'such as "/dev/ttyUSB0"', "host": 'such as "192.168.1.20"'}
        needed["temperature_register"] = "from its manual, counting from 0"
        if "int" in self.format:
            needed["temperature_scale"] = "0.1 if 215 means 21.5 °C"
            needed |= {} if self.humidity_register is None else {"humidity_scale": "0.1 if 480 means 48 %"}
        for key, hint in needed.items():
            if key in KEYS[self.kind] and getattr(self, key) is None:
                raise ValueError(f"probe {self.name!r} needs {key} ({hint})")
        return self

    def place(self) -> Port | tuple[str, int]:
        if self.host is not None:
            return host_and_port(self.host, MODBUS_PORT)
        return Port(str(self.device), self.baud, self.parity, self.stop_bits)

    def modbus_probe(self) -> ModbusProbe:
        keys = self.model_dump(include={"name", *MODBUS_KEYS})
        keys.update(temperature_scale=self.temperature_scale or 1, humidity_scale=self.humidity_scale or 1)
        return ModbusProbe(**keys)


def check_probes(probes: Sequence[ProbeSettings], other_names: Sequence[str]) -> None:
    """`other_names` are those of the driver's own thermometers."""
    if len(probes) > MAX_PROBES:
        raise InputError(f"there are {len(probes)} [[probes]]; a site takes up to {MAX_PROBES}")
    names = [name.casefold() for name in (*other_names, *(probe.name for probe in probes))]
    first_on_device = {probe.device: probe for probe in reversed(probes)}
    for probe in probes:
        if names.count(probe.name.casefold()) > 1:
            raise InputError(f"several probes are named {probe.name!r}; give each its own name")
        first = first_on_device[probe.device]
        if probe.device and (first.kind, first.place()) != (probe.kind, probe.place()):
            raise InputError(
                f"probes {first.name!r} and {probe.name!r} share {probe.device}, "
                "so give them the same kind, baud, parity and stop_bits"
            )


def lines_of(probes: Sequence[ProbeSettings]) -> list[Line]:
    """Probes at one place share a line."""
    places = dict.fromkeys(probe.place() for probe in probes)
    return [_line(place, [probe for probe in probes if probe.place() == place]) for place in places]


def _line(place: Port | tuple[str, int], probes: Sequence[ProbeSettings]) -> Line:
    if isinstance(place, Port) and probes[0].kind == "serial":
        with needs_extra("probes", "A serial probe"):
            from spanwatch_drivers.probes.serial_line import SerialLine
        return SerialLine(place, [PrintedProbe(p.name, p.temperature_field, p.humidity_field) for p in probes])
    with needs_extra("probes", "A Modbus probe"):
        from spanwatch_drivers.probes.modbus import ModbusLine
    return ModbusLine(place, [probe.modbus_probe() for probe in probes])
