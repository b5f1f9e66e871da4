"""The RTDs of an NI rig, as a line of probes."""

from spanwatch_drivers.nidaq.tasks import read_temperatures_c
from spanwatch_drivers.nidaq.wiring import Rig
from spanwatch_drivers.probes.lines import POLL_S, measured
from spanwatch_drivers.protocol import ProbeReport


class ThermometerLine:
    pause_s = POLL_S

    def __init__(self, rig: Rig) -> None:
        self.names = tuple(probe.name for probe in rig.thermometers)
        self._rig = rig

    def read(self) -> list[ProbeReport]:
        return list(map(measured, self.names, read_temperatures_c(self._rig).tolist()))

    def close(self) -> None:
        pass
