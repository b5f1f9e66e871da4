"""What is connected to which terminal."""

from dataclasses import dataclass
from typing import Literal

GRAVITY_M_S2 = 9.80665
FLAT_SHARE = 0.4  # of the delivered rate: the anti-alias filter passes all below it unchanged
COLDEST_C, HOTTEST_C = -60.0, 100.0  # the range asked of an RTD module

SensorKind = Literal["iepe", "voltage"]
Coupling = Literal["ac", "dc"]
InputMode = Literal["default", "differential", "pseudodifferential", "rse", "nrse"]
RtdCurve = Literal[3750, 3850, 3851, 3911, 3916, 3920, 3928]


@dataclass(frozen=True)
class Accelerometer:
    terminal: str
    kind: SensorKind
    sensitivity_v_per_g: float
    inverted: bool
    range_v: float
    excitation_a: float  # of an IEPE sensor
    input_mode: InputMode
    coupling: Coupling | None  # None leaves the module's own

    @property
    def m_s2_per_unit(self) -> float:
        """NI-DAQmx returns g from an IEPE channel and volts from any other."""
        scale = GRAVITY_M_S2 if self.kind == "iepe" else GRAVITY_M_S2 / self.sensitivity_v_per_g
        return -scale if self.inverted else scale


@dataclass(frozen=True)
class Thermometer:
    name: str
    terminal: str
    resistance_ohm: float  # at 0 °C
    wires: int
    excitation_a: float
    curve: RtdCurve


@dataclass(frozen=True)
class Rig:
    accelerometers: tuple[Accelerometer, ...]
    thermometers: tuple[Thermometer, ...]
    server: str | None  # "host:port" of an NI gRPC Device Server; None for this computer's own driver
    hardware_rate_hz: float  # asked for; the hardware may choose another
    rate_hz: float  # delivered


def module_of(terminal: str) -> str:
    """The "cDAQ1Mod1" of "cDAQ1Mod1/ai0", in lower case: NI-DAQmx ignores case."""
    return terminal.partition("/")[0].lower()
