"""<data_dir>/events: a recording of each event, and what the trigger has learned of the traffic."""

import logging
from datetime import datetime

import numpy as np

from spanwatch.settings.site import Site
from spanwatch.store.npz import write_recording
from spanwatch_drivers.protocol import Block
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.files import whole_file

log = logging.getLogger(__name__)

FORMAT = 1


class EventFiles:
    """A full disk costs a record, and never the news of the event."""

    def __init__(self, site: Site) -> None:
        self._site, self.folder = site, site.data_dir / "events"
        self._traffic = self.folder / ".traffic.npz"

    def save_record(self, started_utc: datetime, block: Block) -> str | None:
        """Its path under data_dir. Older records make way for it, and it stays even if it alone passes the cap."""
        path = self.folder / f"{started_utc:%Y%m%dT%H%M%SZ}.npz"
        try:
            room_bytes = self._site.events.max_gigabytes * 1e9 - 4 * block.acceleration_m_s2.size
            for other in sorted(set(self.folder.glob("????????T??????Z.npz")) - {path}, reverse=True):
                if (room_bytes := room_bytes - other.stat().st_size) < 0:
                    other.unlink()
            write_recording(path, block, self._site.channel_names)
        except OSError as error:
            log.error("The record of an event cannot be kept: %s", error)
        return str(path.relative_to(self._site.data_dir)) if path.exists() else None

    def load_traffic(self) -> Array:
        """(slots, channels). With other channels, or a damaged file, the trigger learns afresh."""
        names, version, slots = self._site.channel_names, FORMAT, np.empty((0, len(self._site.channels)))
        try:
            with self._traffic.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                if (version := int(stored["format"])) == FORMAT and tuple(stored["channels"]) == names:
                    slots = stored["slots"]
        except FileNotFoundError:
            pass
        except Exception as error:  # zipfile and numpy raise a dozen kinds at a spoilt header
            log.warning("%s is damaged (%s), so the traffic is learned afresh", self._traffic, error)
        if version != FORMAT:
            raise InputError(f"{self._traffic} comes from a newer spanwatch. Upgrade spanwatch, or delete that file.")
        return slots

    def save_traffic(self, slots: Array) -> None:
        try:
            with whole_file(self._traffic) as file:
                np.savez(file, format=FORMAT, channels=self._site.channel_names, slots=slots.astype(np.float32))
        except OSError as error:
            log.error("%s", error)
