create table facts (name text primary key, value text not null) without rowid;

-- All that the overview needs of a site is in its one row, however long its history.
create table site_records (
    site text primary key,
    added text not null,
    retired text,
    listed_name text,
    silent_s real not null,
    heard text,
    online integer,
    stream integer,
    messages integer not null default 0,
    repeats integer not null default 0,
    set_aside integer not null default 0,
    name text,
    latitude_deg real,
    longitude_deg real,
    window_s real not null default 1800,
    has_layout integer not null default false,
    stale_after_s real,
    version text,
    problems text not null default '[]',
    window_start text,
    state text,
    reason text
) without rowid;
create index expected_sites on site_records (retired) where retired is null;  -- counted for each new site

create table streams (
    id integer primary key autoincrement,
    site text not null,
    stream text not null,
    highest_seq integer not null default 0,
    messages integer not null default 0,
    unique (site, stream)
);

-- The numbers up to a stream's highest that have not come. `due` is null once the site has shown that it lacks them.
create table gaps (
    stream integer not null references streams on delete cascade,
    first_seq integer not null,
    last_seq integer not null,
    tries integer not null default 0,
    answers integer not null default 0,
    due text,
    primary key (stream, last_seq)
) without rowid;
create index due_gaps on gaps (due) where due is not null;

-- A row with `stream` and `seq` names the message that it came from, so that an older one cannot replace it.
create table latest (
    site text not null,
    topic text not null,
    stream integer not null,
    seq integer not null,
    body text not null,
    primary key (site, topic)
);

create table verdict_records (
    site text not null,
    window_start text not null,
    state text not null,
    reason text not null,
    deck text not null,
    received text not null,
    stream integer not null,
    seq integer not null,
    primary key (site, window_start)
) without rowid;
create index verdict_states on verdict_records (site, window_start, state);

create table replaced (
    site text not null,
    window_start text not null,
    state text not null,
    reason text not null,
    deck text not null,
    received text not null,
    stream integer not null,
    seq integer not null,
    primary key (site, window_start, stream, seq)
) without rowid;

create table deck_records (
    site text not null,
    window_start text not null,
    deck text not null,
    state text not null,
    reason text not null,
    novelty real,
    primary key (site, window_start, deck)
) without rowid;
create index deck_novelty on deck_records (site, deck, window_start, novelty);
create index deck_alarms on deck_records (site, window_start, state) where state in ('damage', 'changed');

create table measurements (
    site text not null,
    window_start text not null,
    temperatures_c text not null,
    humidities_percent text,
    stream integer not null,
    seq integer not null,
    primary key (site, window_start)
) without rowid;

create table mode_records (
    site text not null,
    window_start text not null,
    position integer not null,
    deck text not null,
    mode integer,
    frequency_hz real,
    frequency_std_hz real,
    corrected_hz real,
    damping_ratio real,
    mac real,
    shape_real text not null,
    shape_imag text not null,
    primary key (site, window_start, position)
) without rowid;

create table channel_records (
    site text not null,
    window_start text not null,
    deck text not null,
    channel text not null,
    rms_m_s2 real,
    used integer not null,
    faults text not null,
    primary key (site, window_start, deck, channel)
) without rowid;

create table posteriors (
    site text not null,
    window_start text not null,
    deck text not null,
    method text not null,
    provisional integer not null,
    r_hat real,
    ess real,
    converged integer not null,
    stream integer not null,
    seq integer not null,
    primary key (site, window_start, deck)
) without rowid;

create table region_records (
    site text not null,
    window_start text not null,
    deck text not null,
    region integer not null,
    mean real,
    p05 real,
    p25 real,
    p50 real,
    p75 real,
    p95 real,
    damage_probability real,
    primary key (site, window_start, deck, region)
) without rowid;
create index region_losses on region_records (site, window_start, p50, p95) where p95 < 1;

-- A new database numbers its alerts from 1 again, so `opened` is part of the key.
create table alert_records (
    site text not null,
    id integer not null,
    opened text not null,
    deck text,
    kind text not null,
    severity text not null,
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
    stream integer not null,
    seq integer not null,
    primary key (site, id, opened)
);
create index open_alerts on alert_records (site) where closed is null;

create table event_records (
    site text not null,
    time text not null,
    kind text not null,
    message text not null,
    stream integer not null,
    seq integer not null,
    primary key (site, time, stream, seq)
) without rowid;

create table shaking_records (
    site text not null,
    started text not null,
    stage text,
    likely text,
    duration_s real,
    peak_m_s2 real,
    peak_channel text,
    outcome text,
    modes text,
    message text not null,
    stream integer not null,
    seq integer not null,
    primary key (site, started)
);
create index shakings_by_time on shaking_records (started);

create table refused (
    id integer primary key,
    time text not null,
    site text,
    topic text not null,
    cause text not null,
    detail text not null,
    bytes integer not null,
    beginning text not null
);
create index refused_by_site on refused (site, id);
create table refused_counts (cause text primary key, messages integer not null) without rowid;

-- What people did. The acknowledgement of a site's alert is `waiting` until the site has answered.
create table act_records (
    id integer primary key autoincrement,
    time text not null,
    site text not null,
    action text not null,
    who text not null,
    why text not null,
    outcome text not null,
    answer text,
    alert integer,
    opened text,
    escalated text,
    sent text
);
create index waiting_acts on act_records (site) where outcome = 'waiting';

create table outage_records (
    id integer primary key autoincrement,
    opened text not null,
    grown text not null,
    paged text,
    sites_notified integer not null default 0,
    acknowledged text,
    acknowledged_by text,
    closed text
);

create table silences (
    outage integer not null references outage_records,
    site text not null,
    since text not null,
    ended text
);
create index silences_by_outage on silences (outage);
create unique index lasting_silences on silences (site) where ended is null;

create table notifications (
    id integer primary key autoincrement,
    alert integer not null references outage_records,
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

-- In seconds from 1970. A verdict is current between the first two, unless the site has fallen silent.
create view site_times as
select *, strftime('%s', window_start) - 900 as current_from_s,
    strftime('%s', window_start) + window_s + coalesce(stale_after_s, 2 * window_s) as stale_at_s,
    strftime('%s', coalesce(heard, added)) + silent_s as silent_at_s
from site_records;

create view sites as
select site, coalesce(listed_name, name, site) as name, latitude_deg, longitude_deg, version, heard, online, retired,
    window_start, state, reason,
    coalesce(strftime('%s', 'now') + 0 between current_from_s and min(stale_at_s, silent_at_s), false) as is_current,
    messages, repeats, set_aside
from site_times;

create view verdicts as select site, window_start, state, reason, deck, received from verdict_records;

create view replaced_verdicts as select site, window_start, state, reason, deck, received from replaced;

create view deck_verdicts as
select site, window_start, deck, state, reason, novelty, temperatures_c, humidities_percent, method, provisional, r_hat,
    ess, converged
from deck_records left join measurements using (site, window_start) left join posteriors using (site, window_start, deck);

create view frequencies as
select site, window_start, mode, frequency_hz, frequency_std_hz, corrected_hz, damping_ratio, mac, deck from mode_records;

create view shapes as select site, window_start, mode, frequency_hz, shape_real, shape_imag, deck from mode_records;

create view stiffness as
select site, window_start, region, mean, p05, p25, p50, p75, p95, damage_probability, deck from region_records;

create view channels as select site, window_start, deck, channel, rms_m_s2, used, faults from channel_records;

create view alerts as
select site, id, kind, opened, closed, closed_because, acknowledged, acknowledged_by, message, deck, severity, subjects,
    evidence, rivals, next_step
from alert_records;

create view event_log as select site, time, kind, message from event_records;

create view events as
select site, started, stage, likely, duration_s, peak_m_s2, peak_channel, outcome, modes, message from shaking_records;

create view health as select site, json_extract(body, '$.time') as time, body from latest where topic = 'health';

create view missing_messages as
select site, streams.stream, first_seq, last_seq, due is null as given_up from gaps join streams on streams.id = gaps.stream;

create view set_aside as select time, site, topic, cause, detail, bytes, beginning from refused;

create view outages as
select site, outage, since, ended, opened, acknowledged, acknowledged_by
from silences join outage_records on outage_records.id = silences.outage;

create view audit as select site, time, action, alert, who, why, outcome, answer from act_records;
