"""The windows that outlive the ring."""

from datetime import timedelta

import numpy as np
import pytest

from service.harness import START, plain_site
from spanwatch import load_site
from spanwatch.alerts.book import AlertBook
from spanwatch.alerts.grounds import Grounds
from spanwatch.pipeline import Pipeline
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.reading import archived_blocks, archived_window
from spanwatch.service.archive.ring import Ring
from spanwatch.service.archive.samples import SampleStore
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.store.database import writing
from spanwatch.strict_json import iso_utc
from spanwatch.windows import assemble
from spanwatch_drivers.protocol import Block, Reading

WINDOW = timedelta(minutes=5)
WINDOWS, LEARNING = 100, 48


class Archive:
    """Each window's samples are its number. The first 48 made the baseline."""

    def __init__(self, folder):
        self.site = site = load_site(plain_site(folder, f"[baseline]\ndays = {LEARNING * 5 / 1440}\n"))
        with Pipeline(site) as pipeline:
            for index in (0, WINDOWS - 1):
                pipeline.process(assemble(START + index * WINDOW, pipeline.grid, []))
        with writing(site.data_dir) as db:
            db.execute("update deck_windows set state = 'learning' where window_start < ?", [self.time(LEARNING)])
            db.execute("update alert_records set opened = ''")  # the gap opened one
        archive = open_folder(site.data_dir)
        self.samples, self.temperatures = SampleStore(archive, "abc", pipeline.grid), TemperatureStore(archive)
        self.samples.retire(
            self.samples.add(Block(START + index * WINDOW, 1.0, np.full((300, 3), index))) for index in range(WINDOWS)
        )
        self.window_bytes = next(self.samples.folder.rglob("*.npz")).stat().st_size

    def time(self, index):
        return iso_utc(START + index * WINDOW)

    def alert(self, kind, index):
        with writing(self.site.data_dir) as db:
            book = AlertBook(db, self.site, START + index * WINDOW)
            book.report("main", Grounds(kind, (), "warning", "", (), (), ""), book.now)
            book.close(book.find("main", [kind]), book.now, "")

    def trim(self, ring_windows, kept_windows=WINDOWS):
        sizes = {"max_gigabytes": ring_windows, "keep_gigabytes": kept_windows}
        sizes = {name: (windows + 0.5) * self.window_bytes / 1e9 for name, windows in sizes.items()}
        site = self.site.model_copy(update={"archive": self.site.archive.model_copy(update=sizes)})
        Ring(site, self.samples, self.temperatures).trim(may_drop_waiting=True)
        return [int(block.acceleration_m_s2[0, 0]) for block in archived_blocks(site)]


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path)


def test_an_alerts_windows_and_a_dozen_of_the_baselines_are_found_after_the_ring_has_passed(archive):
    archive.alert("damage", 70)
    archive.trim(ring_windows=70)

    assert archive.trim(ring_windows=2) == [*range(0, LEARNING, 4), *range(62, 74), 98, 99]
    assert np.array_equal(archived_window(archive.site, START + 70 * WINDOW).samples, np.full((300, 3), 70))
    assert archived_window(archive.site, START + 80 * WINDOW).samples.size == 0
    cut = archived_blocks(archive.site, START + 62.5 * WINDOW, START + 63.1 * WINDOW)
    assert [len(block.acceleration_m_s2) for block in cut] == [150, 30]


def test_kept_windows_have_a_cap_and_a_flapping_sensor_pushes_out_no_damage(archive):
    archive.alert("damage", 56)
    for index in (70, 80, 90, 96):
        archive.alert("sensor_fault", index)

    assert archive.trim(ring_windows=0, kept_windows=36) == [*range(0, LEARNING, 4), *range(48, 60), *range(88, 100)]


def test_kept_windows_keep_their_temperatures(archive):
    for day in range(5):
        archive.temperatures.add([Reading(START + timedelta(days=day), "air", day)])
    archive.samples.retire([archive.samples.add(Block(START + timedelta(days=4), 1.0, np.zeros((300, 3))))])

    archive.trim(ring_windows=0)

    assert [path.stem for path in archive.temperatures.logs()] == ["2024-03-01", "2024-03-05"]
