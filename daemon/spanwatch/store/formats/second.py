"""What release 0.2.0 adds. It takes nothing away, so a reader can lay it over the first format without writing."""

COLUMNS = {
    "deck_windows": ("novelty real", "findings text"),
    "replaced": ("novelty real", "findings text", "temperatures text", "cause text"),
    "alert_records": ("withdrawn text",),
}

TABLES = """
create table acts (
    id integer primary key,
    time text not null,
    action text not null,
    who text not null,
    why text not null,
    deck text,
    details text not null,
    last_window text
);

create table channel_windows (
    window_start text not null references windows on delete cascade,
    deck text not null,
    position integer not null,
    channel text not null,
    rms_m_s2 real,
    used integer not null,
    faults text not null,
    primary key (window_start, deck, position)
) without rowid;

-- Each window's modes in full, and now and then all that was known before a window: what judging again starts from.
create table measurements (window_start text primary key, content blob not null);
create table checkpoints (window_start text primary key, facts text not null, alerts text not null);
create table checkpoint_memories (
    checkpoint text not null references checkpoints on delete cascade,
    deck text not null,
    window_start text not null,
    channels text,
    baseline integer references baselines,
    content blob,
    primary key (checkpoint, deck)
);

-- The numbers behind each verdict in `replaced`.
create table replaced_regions (
    window_start text not null,
    judged text not null,
    deck text not null,
    region integer not null,
    mean real,
    p05 real,
    p25 real,
    p50 real,
    p75 real,
    p95 real,
    damage_probability real
);
create table replaced_modes (
    window_start text not null,
    judged text not null,
    deck text not null,
    mode integer,
    frequency_hz real,
    frequency_std_hz real,
    corrected_hz real,
    damping_ratio real,
    mac real
);

create table replaced_alert_records (id integer not null, replaced text not null, content text not null);

create table event_records (time text not null, kind text not null, message text not null);

create table humidity_readings (
    minute integer not null,
    probe text not null,
    time_s real not null,
    humidity_percent real not null,
    primary key (minute, probe)
) without rowid;

create table shakings (
    started text primary key,
    stage text not null,
    likely text not null,
    duration_s real not null,
    peak_m_s2 real not null,
    peak_channel text not null,
    peaks_m_s2 text not null,
    record text,
    outcome text,
    modes text not null,
    message text not null
) without rowid;

insert into event_records
select json_extract(payload, '$.time'), json_extract(payload, '$.kind'), json_extract(payload, '$.message')
from outbox where topic = 'event';

insert into acts (time, action, who, why, deck, details, last_window)
select acknowledged, 'acknowledge', acknowledged_by, '', deck, json_object('alert', id),
    (select max(window_start) from windows where judged <= acknowledged)
from alert_records where acknowledged is not null
union all
select retired, 'baseline_reset', substr(retired_because, 1, instr(retired_because, ' reset the baseline') - 1),
    substr(retired_because, instr(retired_because, ' reset the baseline') + length(' reset the baseline: ')),
    deck, '{}', (select max(window_start) from deck_windows where baseline = baselines.id)
from baselines where instr(retired_because, ' reset the baseline')
order by 1;
"""

INDEXES = """
create index replaced_windows on replaced (window_start);
create index layouts on outbox (seq) where topic = 'layout';
create index event_times on event_records (time);
create index window_states on windows (window_start, state);
create index deck_novelty on deck_windows (deck, window_start, novelty);
create index alarms on deck_windows (window_start, deck, state) where state in ('damage', 'changed');
create index losses on regions (window_start, deck, region, p50, p95) where p95 < 1;
"""

VIEWS = {
    "alerts": """
        select id, kind, opened, closed, acknowledged, message, deck, severity, subjects, evidence, rivals, next_step
        from alert_records where withdrawn is null""",
    "deck_verdicts": """
        select window_start, d.deck, d.state, d.reason, judged, temperatures, method, provisional, r_hat, ess,
            converged, version, settings, surrogate, baseline, novelty, findings
        from deck_windows d join windows w using (window_start) join setups on setups.id = w.setup""",
    "replaced_verdicts": """
        select window_start, deck, state, reason, judged, replaced, version, settings, surrogate, baseline, novelty,
            findings, temperatures, cause
        from replaced join setups on setups.id = replaced.setup""",
    "replaced_stiffness": """
        select window_start, region, mean, p05, p25, p50, p75, p95, damage_probability, deck, judged
        from replaced_regions""",
    "replaced_frequencies": """
        select window_start, mode, frequency_hz, frequency_std_hz, corrected_hz, damping_ratio, mac, deck, judged
        from replaced_modes""",
    "replaced_alerts": """
        select id, json_extract(content, '$.kind') as kind, json_extract(content, '$.opened') as opened,
            json_extract(content, '$.closed') as closed, json_extract(content, '$.acknowledged') as acknowledged,
            json_extract(content, '$.message') as message, json_extract(content, '$.deck') as deck, replaced
        from replaced_alert_records""",
    "channels": "select window_start, channel, rms_m_s2, used, faults, deck from channel_windows",
    "event_log": "select time, kind, message from event_records",
    "events": """
        select started, stage, likely, duration_s, peak_m_s2, peak_channel, peaks_m_s2, record, outcome, modes, message
        from shakings""",
    "temperatures": """
        select strftime('%Y-%m-%dT%H:%M:%SZ', time_s, 'unixepoch') as time, probe, temperature_c from readings""",
    "humidities": """
        select strftime('%Y-%m-%dT%H:%M:%SZ', time_s, 'unixepoch') as time, probe, humidity_percent
        from humidity_readings""",
    "audit": "select id, time, action, who, why, deck, details, last_window from acts",
}

MIGRATION = "".join(
    [
        *(f"alter table {table} add column {column};" for table, columns in COLUMNS.items() for column in columns),
        TABLES,
        INDEXES,
        *(f"drop view if exists {name}; create view {name} as {query};" for name, query in VIEWS.items()),
    ]
)

_BLANKS = {table: ", ".join(f"null as {column.split()[0]}" for column in columns) for table, columns in COLUMNS.items()}
OVERLAY = "".join(
    [
        "pragma temp_store = memory;",
        *(f"create temp view {table} as select *, {blanks} from main.{table};" for table, blanks in _BLANKS.items()),
        TABLES.replace("create table", "create temp table"),
        *(f"create temp view {name} as {query};" for name, query in VIEWS.items()),
    ]
)
