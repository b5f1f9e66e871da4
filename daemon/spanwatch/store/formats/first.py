"""The format of release 0.1.0."""

TABLES = """
create table facts (name text primary key, value text not null) without rowid;
create table health (name text primary key, value text not null, updated text not null) without rowid;

create table setups (id integer primary key, version text not null, settings text not null, unique (version, settings));

create table baselines (
    id integer primary key autoincrement,
    deck text not null,
    window_start text not null,
    cause text not null,
    surrogate text,
    retired text,
    retired_because text,
    content blob not null
);

-- What a deck remembers after a window. The row before the last stays, and so does one before a leap in time.
create table memories (
    id integer primary key autoincrement,
    deck text not null,
    window_start text not null,
    channels text,
    baseline integer references baselines,
    content blob
);

create table windows (
    window_start text primary key,
    state text not null,
    reason text not null,
    deck text not null,
    judged text not null,
    live integer not null,
    setup integer not null references setups,
    coverage text not null,
    temperatures text not null
) without rowid;

create table deck_windows (
    window_start text not null references windows on delete cascade,
    deck text not null,
    state text not null,
    reason text not null,
    surrogate text,
    baseline integer references baselines,
    method text,
    provisional integer,
    r_hat real,
    ess real,
    converged integer,
    primary key (window_start, deck)
) without rowid;

create table modes (
    window_start text not null references windows on delete cascade,
    deck text not null,
    position integer not null,
    mode integer,
    frequency_hz real,
    frequency_std_hz real,
    corrected_hz real,
    damping_ratio real,
    mac real,
    shape_real text not null,
    shape_imag text not null,
    primary key (window_start, deck, position)
) without rowid;

create table regions (
    window_start text not null references windows on delete cascade,
    deck text not null,
    region integer not null,
    mean real,
    p05 real,
    p25 real,
    p50 real,
    p75 real,
    p95 real,
    damage_probability real,
    primary key (window_start, deck, region)
) without rowid;

create table replaced (
    window_start text not null,
    deck text not null,
    state text not null,
    reason text not null,
    judged text not null,
    replaced text not null,
    setup integer not null references setups,
    surrogate text,
    baseline integer references baselines
);

create table unused (window_start text primary key, cause text not null, seconds real not null) without rowid;

create table readings (
    minute integer not null,
    probe text not null,
    time_s real not null,
    temperature_c real not null,
    primary key (minute, probe)
) without rowid;

create table alert_records (
    id integer primary key autoincrement,
    deck text,
    kind text not null,
    severity text not null,
    opened text not null,
    last_seen text not null,
    escalated text,
    closed text,
    closed_because text,
    acknowledged text,
    acknowledged_by text,
    muted_until text,
    message text not null,
    subjects text not null,
    evidence text not null,
    rivals text not null,
    next_step text not null,
    loss real not null,
    published text,
    paged text,
    untold text
);
create index open_alerts on alert_records (id) where closed is null or (untold is not null and published is not null);

create table notifications (
    id integer primary key autoincrement,
    alert integer not null references alert_records,
    change text not null,
    created text not null,
    severity text not null,
    title text not null,
    body text not null,
    reached text not null default '[]',
    attempts integer not null default 0,
    due text,
    problem text
);
create index due_notifications on notifications (id) where due is not null;

create table outbox (
    seq integer primary key autoincrement,
    topic text not null,
    payload text not null,
    retain integer not null,
    priority integer not null,
    settled text,
    problem text
);
create index pending_messages on outbox (priority, seq) where settled is null;
create index settled_messages on outbox (settled) where settled is not null;
create index refused_messages on outbox (seq) where problem is not null;
"""

VIEWS = """
create view verdicts as select window_start, state, reason, deck from windows;

create view frequencies as
select window_start, mode, frequency_hz, frequency_std_hz, corrected_hz, damping_ratio, mac, deck from modes;

create view stiffness as
select window_start, region, mean, p05, p25, p50, p75, p95, damage_probability, deck from regions;

create view alerts as
select id, kind, opened, closed, acknowledged, message, deck, severity, subjects, evidence, rivals, next_step
from alert_records;

create view shapes as select window_start, mode, frequency_hz, shape_real, shape_imag, deck from modes;

create view deck_verdicts as
select window_start, d.deck, d.state, d.reason, judged, temperatures, method, provisional, r_hat, ess, converged,
    version, settings, surrogate, baseline
from deck_windows d join windows w using (window_start) join setups on setups.id = w.setup;

create view replaced_verdicts as
select window_start, deck, state, reason, judged, replaced, version, settings, surrogate, baseline
from replaced join setups on setups.id = replaced.setup;

create view unused_data as select window_start, cause, seconds from unused;
"""
