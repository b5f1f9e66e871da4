"""What the daemon puts right by itself as it starts. The caller holds the site's lock."""

import logging
from contextlib import suppress
from pathlib import Path

from spanwatch.service.archive.reading import samples_of
from spanwatch.service.archive.ring import Ring
from spanwatch.service.archive.samples import SampleStore, pieces_in
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.archive.undated import Undated
from spanwatch.service.events import Events
from spanwatch.settings.fingerprints import damaged_copy, is_damaged, surrogate_paths
from spanwatch.settings.site import Site
from spanwatch.store.database import reading, rows, value
from spanwatch.store.reserve import RESERVE_BYTES
from spanwatch.strict_json import iso_utc
from spanwatch_models.files import whole_file

log = logging.getLogger(__name__)


def make_room_to_start(site: Site) -> None:
    """On a disk that filled while the daemon was down, the database opens only once old samples have made way."""
    samples = samples_of(site)
    archive = samples.folder.parent
    ring = Ring(site, samples, TemperatureStore(archive))
    if archive.exists() and ring.free_bytes() < RESERVE_BYTES:
        ring.trim(may_drop_waiting=False)


def keep_spare_surrogates(site: Site) -> None:
    """Of those that have just been loaded."""
    for path in surrogate_paths(site):
        with suppress(OSError):  # a deck without one, or a full disk
            content, spare = path.read_bytes(), _spare(path)
            if not is_damaged(path) and (not spare.exists() or spare.read_bytes() != content):
                with whole_file(spare) as file:
                    file.write(content)


def replace_damaged_surrogates(site: Site) -> None:
    """Or a flipped bit would end the watching until somebody comes. `status` tells of the file set aside."""
    for path in surrogate_paths(site):
        if is_damaged(path) and _spare(path).exists() and not is_damaged(_spare(path)):
            log.error("%s is damaged. The copy of the last one in use takes its place.", path)
            path.replace(damaged_copy(path))
        if not path.exists() and damaged_copy(path).exists() and _spare(path).exists():  # also after a kill in between
            _spare(path).replace(path)


def queue_unjudged_samples(site: Site) -> None:
    """A database that was put back from a backup lacks the verdicts of the newest archived windows."""
    with reading(site.data_dir) as db:
        last = value(db, "select max(window_start) from windows")
        disbelieved = {row["window_start"] for row in rows(db, "select * from unused where window_start > ?", last)}
    samples = samples_of(site)
    later = (piece for day in samples.days() if last and day.name >= last[:10] for piece in pieces_in(day))
    for start, pieces in samples.by_window(later).items():
        if iso_utc(start) > last and iso_utc(start) not in disbelieved:
            samples.queue_again(pieces)


def tell_of_undatable_samples(samples: SampleStore, events: Events) -> None:
    if seconds := Undated(samples).give_up():
        events.tell(
            "samples_undated",
            f"{seconds:.0f} s of samples cannot be judged: the computer was restarted before its clock had been set. "
            "They are in archive/undated. Give the computer a real-time clock.",
        )


def _spare(surrogate: Path) -> Path:
    return surrogate.with_name(f".{surrogate.name}.spare")
