"""The simulated sample bridge after years of watching: made-up results, and then a real baseline and real windows."""

from datetime import UTC, datetime, timedelta

from long_record import Spell, fill
from spanwatch import load_site
from spanwatch.demo.sample import write_sample_site
from spanwatch.pipeline import Pipeline
from spanwatch.service.archive.reading import samples_of
from spanwatch.settings.mqtt import MqttSettings
from spanwatch.store.database import writing
from spanwatch.store.outbox import KEEP_SENT, KEPT_EVENTS
from spanwatch.strict_json import iso_utc
from spanwatch.windows import Grid, assemble
from spanwatch_drivers.protocol import Block

YEAR_DAYS, PER_DAY, REAL_WINDOWS = 365.25, 48, 54
SPELLS = [Spell("no_data", 3000, 3100), Spell("changed", 9000, 9200), Spell("damage", 12000, 12600, 0, 10, 0.08)]
LATER = "strftime('%Y-%m-%dT%H:%M:%SZ', {}, :days || ' days')"
TIMES = ("window_start", "judged", "opened", "last_seen", "closed")


def make_old_site(folder, years=10):
    """Writes site.toml and data/ into the folder. The newest window has just ended."""
    site_file, _ = write_sample_site(folder)
    site_file.write_text(site_file.read_text().replace("days = 7", "days = 1"))
    site = load_site(site_file)
    grid = Grid(site.acquisition.window)
    start = grid.start_of(datetime.now(UTC)) - REAL_WINDOWS * grid.length
    if years:
        fill(site, int(YEAR_DAYS * PER_DAY), SPELLS, end=start - timedelta(days=YEAR_DAYS * (years - 1)))
        with writing(site.data_dir) as db:
            for table in ("windows", "deck_windows", "modes", "regions", "channel_windows", "alert_records"):
                repeat_rows(db, table, [YEAR_DAYS * year for year in range(1, years)])
            db.execute("insert into facts values ('window_minutes', '30.0')")
    _watch(site.model_copy(update={"mqtt": MqttSettings(host="localhost")}), start)
    with writing(site.data_dir) as db:
        db.execute("update outbox set settled = ?", (iso_utc(datetime.now(UTC)),))
        if years:
            _add_ballast(db, start)


def repeat_rows(db, table, shifts_days):
    names = [name for (name,) in db.execute("select name from pragma_table_info(?)", [table])]
    columns = [LATER.format(name) if name in TIMES else "null" if name == "id" else name for name in names]
    db.execute(f"create temp table first_year as select * from {table}")
    copy = f"insert into {table} select {', '.join(columns)} from first_year"
    db.executemany(copy, [{"days": days} for days in shifts_days])
    db.execute("drop table first_year")


def _watch(site, first):
    bridge, samples = site.simulation.simulate(site, first), samples_of(site)
    with Pipeline(site) as pipeline:
        for start in (first + index * pipeline.grid.length for index in range(REAL_WINDOWS)):
            block = Block(start, bridge.rate_hz, bridge.samples(start, 1800))
            pipeline.add_readings(bridge.readings(start, start + pipeline.grid.length))
            pipeline.process(assemble(start, pipeline.grid, [block]))
            samples.retire([samples.add(block)])


def _add_ballast(db, real_start):
    """What else such a database holds: each window's modes in full, readings, events and sent messages."""
    made_up = "from windows where window_start < :start"
    minute = "unixepoch(window_start) / 60 + value"
    for sql in (
        f"insert into measurements select window_start, (select content from measurements limit 1) {made_up}",
        f"""insert into readings select {minute}, 'air', 60 * ({minute}), json_extract(temperatures, '$.air')
            from windows, json_each('[0, 5, 10, 15, 20, 25]') where window_start < :start""",
        f"insert into event_records select window_start, 'gap', 'Missed 2 s of samples.' {made_up} limit {KEPT_EVENTS}",
    ):
        db.execute(sql, {"start": iso_utc(real_start)})
    copy = """insert into outbox (topic, payload, retain, priority, settled)
              select topic, payload, retain, priority, settled from outbox where seq <= ?"""
    db.executemany(copy, db.execute("select max(seq) from outbox").fetchall() * KEEP_SENT.days)
