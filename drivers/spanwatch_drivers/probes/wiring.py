"""Where each probe is, and how its values are told."""

from dataclasses import dataclass
from typing import Literal

from spanwatch_drivers.probes.printout import Field

Parity = Literal["none", "even", "odd"]
RegisterKind = Literal["input", "holding"]
RegisterFormat = Literal["int16", "uint16", "float32", "float32_swapped"]


@dataclass(frozen=True)
class Port:
    device: str
    baud: int
    parity: Parity
    stop_bits: int

    @property
    def options(self) -> dict[str, object]:
        """As pyserial and pymodbus name them."""
        return {"baudrate": self.baud, "parity": self.parity[0].upper(), "stopbits": self.stop_bits}


@dataclass(frozen=True)
class PrintedProbe:
    name: str
    temperature_field: Field
    humidity_field: Field


@dataclass(frozen=True)
class ModbusProbe:
    name: str
    device_id: int
    registers: RegisterKind
    format: RegisterFormat
    temperature_register: int
    temperature_scale: float
    temperature_offset_c: float
    humidity_register: int | None
    humidity_scale: float
