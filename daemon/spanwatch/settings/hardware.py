"""The [nidaqmx] table, and the wiring of each channel."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from spanwatch.settings.section import Section
from spanwatch_drivers.nidaq.wiring import (
    FLAT_SHARE,
    GRAVITY_M_S2,
    Accelerometer,
    Coupling,
    InputMode,
    Rig,
    RtdCurve,
    SensorKind,
    Thermometer,
    module_of,
)
from spanwatch_drivers.probes.lines import Line
from spanwatch_drivers.protocol import Driver
from spanwatch_models.errors import InputError, needs_extra

if TYPE_CHECKING:
    from spanwatch.settings.site import ChannelSettings

GRPC_PORT = 31763
HARDWARE_FACTS = {
    "terminal": 'such as "cDAQ1Mod1/ai0"',
    "kind": '"iepe" or "voltage"',
    "sensitivity": "from its calibration sheet",
    "sensitivity_unit": 'such as "mV/g"',
}


def _volts_per_g(unit: str) -> float:
    """What one of that unit is, however a data sheet spells it."""
    plain = re.sub(r"[\s()^·*]", "", unicodedata.normalize("NFKC", unit).lower()).replace("−", "-")
    match = re.fullmatch(r"(m?)v/(g|m/s2|ms-2)", plain)
    if match is None:
        raise ValueError('must be "mV/g", "V/g", "mV/(m/s²)" or "V/(m/s²)"')
    return (1e-3 if match[1] else 1) * (1 if match[2] == "g" else GRAVITY_M_S2)


def _known_unit(unit: str) -> str:
    _volts_per_g(unit)
    return unit


def _one_terminal(terminal: str) -> str:
    match = re.fullmatch(r"/?([\w-]+/ai)0*(\d+)", terminal.strip(), re.IGNORECASE)
    if match is None:
        raise ValueError('must name one analogue input, such as "cDAQ1Mod1/ai0"')
    return match[1] + match[2]


def host_and_port(address: str, usual_port: int) -> tuple[str, int]:
    match = re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?", address.strip())
    if match is None or not 0 < int(match[2] or usual_port) < 65536:
        raise ValueError(f'must be "host" or "host:port", such as "localhost:{usual_port}"')
    return match[1].strip("[]"), int(match[2] or usual_port)


def _with_port(server: str) -> str:
    host, port = host_and_port(server, GRPC_PORT)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


Terminal = Annotated[str, AfterValidator(_one_terminal)]
ExcitationMa = Annotated[float, Field(ge=0.01, le=20)]


class Wiring(Section):
    """The keys of a [[channels]] entry that describe its hardware."""

    terminal: Terminal | None = None
    kind: SensorKind | None = None
    sensitivity: float | None = Field(None, gt=0)
    sensitivity_unit: Annotated[str, AfterValidator(_known_unit)] | None = None
    inverted: bool = False
    range_v: float = Field(5, gt=0, le=60)
    excitation_ma: ExcitationMa = 2
    input_mode: InputMode = "default"
    coupling: Coupling | None = None


class ThermometerSettings(Section):
    name: str = Field(min_length=1, max_length=200)
    terminal: Terminal
    resistance_ohm: float = Field(gt=0)
    wires: Literal[2, 3, 4]
    excitation_ma: ExcitationMa
    curve: RtdCurve = 3851

    def thermometer(self) -> Thermometer:
        excitation_a = self.excitation_ma / 1000
        return Thermometer(self.name, self.terminal, self.resistance_ohm, self.wires, excitation_a, self.curve)


class NidaqmxSettings(Section):
    server: Annotated[str, AfterValidator(_with_port)] | None = None
    hardware_rate_hz: float = Field(3200, le=102_400)
    rate_hz: int = Field(100, ge=20, le=2000)
    thermometers: tuple[ThermometerSettings, ...] = Field((), max_length=16)

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        if self.hardware_rate_hz < 2 * self.rate_hz:
            raise ValueError(f"hardware_rate_hz must be at least {2 * self.rate_hz}, twice rate_hz")
        return self

    def check(self, channels: Sequence["ChannelSettings"], max_frequencies_hz: Sequence[float | None]) -> None:
        """Refuse wiring that is incomplete, and a band of analysis that the anti-alias filter would cut."""
        self.rig(channels)
        for top_hz in filter(None, max_frequencies_hz):
            if top_hz > FLAT_SHARE * self.rate_hz:
                raise InputError(
                    f"identification.max_frequency_hz is {top_hz:g}, but nidaqmx.rate_hz = {self.rate_hz} only "
                    f"passes {FLAT_SHARE * self.rate_hz:g} Hz; lower the first or raise the second"
                )

    def rig(self, channels: Sequence["ChannelSettings"]) -> Rig:
        accelerometers = tuple(map(_accelerometer, channels))
        thermometers = tuple(probe.thermometer() for probe in self.thermometers)
        _check_sharing(accelerometers, thermometers)
        return Rig(accelerometers, thermometers, self.server, self.hardware_rate_hz, float(self.rate_hz))

    def open(self, channels: Sequence["ChannelSettings"]) -> Driver:
        require_nidaqmx()
        from spanwatch_drivers.nidaq.driver import NidaqmxDriver

        return NidaqmxDriver(self.rig(channels))

    def lines(self, channels: Sequence["ChannelSettings"]) -> list[Line]:
        """The thermometers, if there are any."""
        require_nidaqmx()
        from spanwatch_drivers.nidaq.thermometers import ThermometerLine

        return [ThermometerLine(self.rig(channels))] if self.thermometers else []


def require_nidaqmx() -> None:
    """Without loading it, which takes 15 MB."""
    with needs_extra("ni", "The nidaqmx driver"):
        for package in ("nidaqmx", "grpc"):
            if find_spec(package) is None:
                raise ModuleNotFoundError(name=package)


def _accelerometer(channel: "ChannelSettings") -> Accelerometer:
    if not (channel.terminal and channel.kind and channel.sensitivity and channel.sensitivity_unit):
        missing = [f"{key} ({hint})" for key, hint in HARDWARE_FACTS.items() if getattr(channel, key) is None]
        raise InputError(f"channel {channel.name!r} needs {', '.join(missing)} for the nidaqmx driver")
    return Accelerometer(
        terminal=channel.terminal,
        kind=channel.kind,
        sensitivity_v_per_g=channel.sensitivity * _volts_per_g(channel.sensitivity_unit),
        inverted=channel.inverted,
        range_v=channel.range_v,
        excitation_a=channel.excitation_ma / 1000,
        input_mode=channel.input_mode,
        coupling=channel.coupling,
    )


def _check_sharing(accelerometers: Sequence[Accelerometer], thermometers: Sequence[Thermometer]) -> None:
    terminals = [sensor.terminal for sensor in accelerometers] + [probe.terminal for probe in thermometers]
    for key, values in (("terminal", terminals), ("name", [probe.name for probe in thermometers])):
        uses = Counter(value.casefold() for value in values)
        for value in values:
            if uses[value.casefold()] > 1:
                raise InputError(f"{uses[value.casefold()]} sensors have {key} = {value!r}; give each its own")
    fast_modules = {module_of(sensor.terminal) for sensor in accelerometers}
    for probe in thermometers:
        if module_of(probe.terminal) in fast_modules:
            raise InputError(
                f"the terminal of thermometer {probe.name!r} is on a module with accelerometers; "
                "a module serves one task, so move it to another"
            )
