"""The drivers by name, and how the daemon must treat each."""

from collections.abc import Callable
from dataclasses import dataclass

from spanwatch.settings.hardware import require_nidaqmx
from spanwatch.settings.probes import lines_of
from spanwatch.settings.site import Site
from spanwatch.windows import check_window_size
from spanwatch_drivers.probes.lines import Line
from spanwatch_drivers.protocol import Driver
from spanwatch_models.errors import InputError


@dataclass(frozen=True)
class Source:
    open: Callable[[Site], Driver]  # checks the settings, and touches no hardware
    stall_s: float  # a driver that says nothing for so long is restarted
    is_live: bool = False  # it cannot wait for the analysis, and the wall clock closes its windows
    gives_once: bool = False  # it takes an item as stored when the next is asked for, and may leave a window open
    is_ni: bool = False  # it has thermometers of its own, and a library that only the child should load
    rate_hz: Callable[[Site], float] = lambda site: 0  # if the site file tells it

    def check(self, site: Site) -> None:
        """Refuse settings that cannot work, and a missing extra."""
        check_window_size(self.rate_hz(site), site.acquisition.window.total_seconds(), len(site.channels))
        lines_of(site.probes)
        if self.is_ni:
            require_nidaqmx()
        else:
            self.open(site).close()

    def lines(self, site: Site) -> list[Line]:
        """Of the probes that are read beside the driver. This touches no hardware."""
        return [*(site.nidaqmx.lines(site.channels) if self.is_ni else []), *lines_of(site.probes)]

    def probe_names(self, site: Site) -> list[str]:
        """On those lines."""
        return [rtd.name for rtd in site.nidaqmx.thermometers if self.is_ni] + [probe.name for probe in site.probes]


def _open_folder(site: Site) -> Driver:
    return site.folder.open(site.channel_names, site.recordings.defaults(), site.data_dir / "folder-ledger.db")


SOURCES = {
    "simulated": Source(
        lambda site: site.simulation.open(site), stall_s=120, rate_hz=lambda site: site.simulation.rate_hz
    ),
    "nidaqmx": Source(
        lambda site: site.nidaqmx.open(site.channels),
        stall_s=60,
        is_live=True,
        is_ni=True,
        rate_hz=lambda site: site.nidaqmx.rate_hz,
    ),
    "folder": Source(_open_folder, stall_s=1800, gives_once=True),  # a day-long text file takes minutes to open
}


def source_of(site: Site) -> Source:
    if site.acquisition.driver is None:
        names = ", ".join(f'"{name}"' for name in SOURCES)
        raise InputError(
            f"acquisition.driver is missing. `run` needs it: under [acquisition], set it to one of {names}."
        )
    return SOURCES[site.acquisition.driver]


def stall_s(site: Site) -> float:
    return site.acquisition.stall_seconds or source_of(site).stall_s
