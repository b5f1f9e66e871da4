"""A window's record as plain text."""

from collections.abc import Iterable, Iterator
from typing import Any

from spanwatch.alerts.wording import local_time
from spanwatch.settings.site import Site
from spanwatch.store.database import Row

WEAKEST_SHOWN = 3
CAUSES = {"new_data": "for new data", "time_stamp": "for a wrong clock", "redo": "by a redo", None: ""}


def explanation_lines(site: Site, record: Row) -> Iterator[str]:
    judged, degrees_c = local_time(site, record["judged"]), record["temperatures"]
    yield f"The window of {local_time(site, record['window_start'])}: {record['state']}. {record['reason']}"
    yield f"Judged {judged} by spanwatch {record['version']}, from {record['seconds_of_samples']:.0f} s of samples."
    if unused := record["unused_data"]:
        yield f"{unused['seconds']:.0f} s of samples came after the verdict, and were not used."
    yield f"Temperatures: {', '.join(f'{probe} {c:.1f} °C' for probe, c in degrees_c.items()) or 'none'}."
    for deck in record["decks"]:
        title = f"Deck {deck['deck']}: {deck['state']}. {deck['reason']}" if len(record["decks"]) > 1 else "Evidence"
        yield from _section(title, [*_evidence_lines(deck), *_measured_lines(deck), *_model_lines(site, deck)])
    yield from _section("Alerts that were open", (_alert_line(site, alert) for alert in record["alerts"]))
    yield from _section("Earlier verdicts", (_earlier_line(site, earlier) for earlier in record["earlier_verdicts"]))
    yield from _section("What people did", (_act_line(site, act) for act in record["acts"]))
    yield from _section("Settings", _settings_lines(record["settings"]))


def _section(title: str, lines: Iterable[str]) -> list[str]:
    indented = [f"  {line}" for line in lines]
    return ["", title, *indented] if indented else []


def _evidence_lines(deck: Row) -> Iterator[str]:
    if deck["findings"] is None:
        yield "The release that judged this window kept no findings. An alert's own are in `alerts list --all`."
    for finding in deck["findings"] or ():
        yield finding["message"]
        yield from (f"- {line}" for line in finding["evidence"])
        yield from (f"- Other explanation: {line}" for line in finding["rivals"])
    if deck["novelty"] is not None:
        yield f"The control chart stood at {deck['novelty']:.2f}; its limit is 1."


def _measured_lines(deck: Row) -> Iterator[str]:
    for mode in deck["modes"]:
        name = f"Mode {mode['mode']}" if mode["mode"] else "A mode not in the baseline"
        corrected = f", {mode['corrected_hz']:.4f} Hz with the weather taken out" if mode["corrected_hz"] else ""
        yield f"{name}: {mode['frequency_hz']:.4f} Hz{corrected}" + (f", MAC {mode['mac']:.3f}" if mode["mac"] else "")
    for region in sorted(deck["regions"], key=lambda region: -region["damage_probability"])[:WEAKEST_SHOWN]:
        yield (
            f"Region {region['region']}: stiffness {region['p50']:.3f} (90 % within {region['p05']:.3f} to "
            f"{region['p95']:.3f}), probability of a loss {region['damage_probability']:.2f}"
        )
    for channel in deck["channels"]:
        for fault in channel["faults"]:
            yield f"Channel {channel['channel']} {fault['cause']}{'' if channel['used'] else ', and was left out'}."


def _model_lines(site: Site, deck: Row) -> Iterator[str]:
    if baseline := deck["baseline"]:
        retired = baseline["retired"] and f" Retired {local_time(site, baseline['retired'])}: "
        history = f"{retired}{baseline['retired_because']}" if retired else ""
        yield f"Baseline {baseline['id']} ({baseline['cause']}) of {local_time(site, baseline['since'])}.{history}"
    else:
        yield "No baseline was used."
    yield f"Surrogate: SHA-256 {deck['surrogate']}" if deck["surrogate"] else "No surrogate was used."


def _alert_line(site: Site, alert: Row) -> str:
    closed = f", closed {local_time(site, alert['closed'])}" if alert["closed"] else ""
    standing = f"{alert['kind']}, opened {local_time(site, alert['opened'])}{closed}"
    return f"Alert {alert['id']} ({standing}{', withdrawn' * bool(alert['withdrawn'])}): {alert['message']}"


def _earlier_line(site: Site, earlier: Row) -> str:
    replaced = f"replaced {local_time(site, earlier['replaced'])} {CAUSES[earlier['cause']]}".strip()
    origin = f"Issued {local_time(site, earlier['judged'])} by spanwatch {earlier['version']}, {replaced}"
    deck = f"deck {earlier['deck']}, " if len(site.all_decks) > 1 else ""
    return f"{origin}: {deck}{earlier['state']}. {earlier['reason']}"


def _act_line(site: Site, act: Row) -> str:
    details = ({"deck": act["deck"]} if len(site.all_decks) > 1 else {}) | act["details"]
    what = f"{act['action'].replace('_', ' ')} ({_pairs(details)})".removesuffix(" ()")
    return f"{local_time(site, act['time'])}, {act['who']}: {what}. {act['why'] or 'No reason was given.'}"


def _settings_lines(settings: Row) -> Iterator[str]:
    yield _pairs({name: content for name, content in settings.items() if name != "decks"})
    for deck_id, deck in settings["decks"].items():
        prefix = f"{deck_id}, " if len(settings["decks"]) > 1 else ""
        yield from (f"{prefix}{name}: {_pairs(table)}" for name, table in deck.items() if isinstance(table, dict))
        yield f"{prefix}channels: {', '.join(channel['name'] for channel in deck['channels'])}"


def _pairs(table: dict[str, Any], prefix: str = "") -> str:
    return ", ".join(
        _pairs(content, f"{name}.") if isinstance(content, dict) else f"{prefix}{name} = {_short(content)}"
        for name, content in table.items()
        if content not in (None, [], {})
    )


def _short(setting: object) -> str:
    return f"{setting:.10g}" if isinstance(setting, float) else str(setting)
