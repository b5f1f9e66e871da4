"""`spanwatch fleet`."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spanwatch.cli.acts import by_option
from spanwatch.cli.common import FILE, json_option, print_json
from spanwatch.cli.export import text_output
from spanwatch.cli.run import log_to_standard_error, stop_on_signals

if TYPE_CHECKING:
    from spanwatch.fleet.settings import Hub
    from spanwatch.store.database import Database

VIEWS = (
    *("sites", "verdicts", "frequencies", "stiffness", "alerts", "shapes", "channels", "deck_verdicts", "events"),
    *("event_log", "health", "outages", "audit", "replaced_verdicts", "missing_messages", "set_aside"),
)
WAIT = click.FloatRange(0, 3600)
until_option = click.option("--until", metavar="TIME", help="The period's end. A date includes that day.")
hub_argument = click.argument("hub_file", metavar="HUB", type=FILE)
reason_option = click.option("--reason", metavar="TEXT", required=True, help="Why, for the record.")


@click.group("fleet")
def command() -> None:
    """The hub for many bridges. HUB is its TOML file, and ID a site's id."""


@command.command()
@hub_argument
def run(hub_file: Path) -> None:
    """Run the hub: keep the sites' messages, serve the overview, and alert on silence."""
    stop = stop_on_signals()
    log_to_standard_error(logging.INFO)
    from spanwatch.fleet.hub import started
    from spanwatch.fleet.settings import load_hub

    with started(load_hub(hub_file)) as listener:
        listener.run(stop)


@command.command("list")
@hub_argument
@click.argument("site_id", metavar="[ID]", required=False)
@click.option("--all", "with_retired", is_flag=True, help="Include retired sites.")
@json_option
def list_(hub_file: Path, site_id: str | None, with_retired: bool, as_json: bool) -> None:
    """Show the bridges, the worst first, with their open alerts."""
    from spanwatch.fleet import register
    from spanwatch.fleet.standing import hub_problem, standings
    from spanwatch.fleet.wording import standing_lines

    with _reading(hub_file) as (_, db):
        if site_id is not None:
            register.require(db, site_id)
        now = datetime.now(UTC)
        sites, problem = standings(db, now, site_id, with_retired or bool(site_id)), hub_problem(db, now)
    _answer(as_json, {"hub_problem": problem, "sites": sites}, standing_lines(sites), problem)


@command.command()
@hub_argument
@click.argument("site_id", metavar="ID")
@click.argument("alert")
@by_option
@reason_option
@click.option("--wait", "wait_s", metavar="SECONDS", type=WAIT, default=30, show_default=True, help="For its answer.")
@json_option
def ack(hub_file: Path, site_id: str, alert: str, by: str, reason: str, wait_s: float, as_json: bool) -> None:
    """Acknowledge a site's ALERT by its number, or the hub's own with the word `silent`.

    Exits with 1 unless the site has confirmed it.
    """
    from spanwatch.fleet import acts
    from spanwatch.fleet.settings import load_hub
    from spanwatch.fleet.wording import acknowledgement

    hub = load_hub(hub_file)
    if alert.lower() == "silent":
        act = acts.acknowledge_silence(hub, site_id, by, reason)
    elif alert.isdecimal() and len(alert) < 20:
        act = acts.acknowledge(hub, site_id, int(alert), by, reason)
        if act["outcome"] == "waiting" and wait_s:
            click.echo(f"Waiting up to {wait_s:g} s for {site_id} to answer.", err=True)
        act = acts.await_outcome(hub, act, wait_s)
    else:
        raise click.BadParameter("give the alert's number, or the word silent.", param_hint="ALERT")
    _answer(as_json, act, [acknowledgement(act)])
    if act["outcome"] != "done":
        raise SystemExit(1)


@command.command()
@hub_argument
@click.option("--from", "since", metavar="TIME", help="The period's start.  [default: 3 days before its last shock]")
@until_option
@json_option
def quake(hub_file: Path, since: str | None, until: str | None, as_json: bool) -> None:
    """Rank the bridges that felt an earthquake, in the order in which to inspect them."""
    from spanwatch.fleet.quakes import rank
    from spanwatch.fleet.standing import hub_problem
    from spanwatch.fleet.wording import ranking_lines
    from spanwatch.times import typed_period

    with _reading(hub_file) as (hub, db):
        now = datetime.now(UTC)
        ranking, problem = rank(db, now, *typed_period(hub.hub.timezone, since, until)), hub_problem(db, now)
    _answer(as_json, {"hub_problem": problem} | vars(ranking), ranking_lines(ranking, hub.hub.timezone), problem)


@command.command()
@hub_argument
@click.argument("site_id", metavar="ID")
@click.option("--undo", is_flag=True, help="Expect the site again.")
@by_option
@reason_option
@json_option
def retire(hub_file: Path, site_id: str, undo: bool, by: str, reason: str, as_json: bool) -> None:
    """Stop expecting a site. Its history is kept."""
    from spanwatch.fleet import acts
    from spanwatch.fleet.settings import load_hub

    act = acts.retire(load_hub(hub_file), site_id, by, reason, undo)
    _answer(as_json, act, [f"{site_id} is expected again." if undo else f"{site_id} is retired. Its history is kept."])


@command.command(epilog=f"The views are {', '.join(VIEWS)}.")
@hub_argument
@click.argument("view", metavar="VIEW", type=click.Choice(VIEWS, case_sensitive=False))
@click.argument("out", metavar="FILE", type=FILE)
@click.option("--site", "site_id", metavar="ID", help="Only this site.")
@click.option("--from", "since", metavar="TIME", help="The period's start, in the hub's time zone.")
@until_option
@json_option
def export(
    hub_file: Path, view: str, out: Path, site_id: str | None, since: str | None, until: str | None, as_json: bool
) -> None:
    """Write a view of the hub's database to a .csv FILE, or print it for `-`."""
    from spanwatch.fleet.export import export_view
    from spanwatch.times import typed_period

    is_printed = str(out) == "-" and not as_json
    if not (is_printed or out.suffix.lower() == ".csv"):
        raise click.BadParameter("give a file that ends in .csv.", param_hint="FILE")
    with _reading(hub_file) as (hub, db), text_output(out) as file:
        count = export_view(db, view, site_id, *typed_period(hub.hub.timezone, since, until), file)
    if not is_printed:
        _answer(as_json, {"file": out, "rows": count}, [f"Wrote {count} row(s) to {out}."])


@command.command("set-aside")
@hub_argument
@json_option
def set_aside(hub_file: Path, as_json: bool) -> None:
    """Show how many messages were refused and why, and the newest of them."""
    from spanwatch.fleet.standing import refusal_counts
    from spanwatch.fleet.wording import refusal_lines
    from spanwatch.store.database import rows

    with _reading(hub_file) as (_, db):
        counts, newest = refusal_counts(db), rows(db, "select * from set_aside")[::-1]
    _answer(as_json, {"counts": counts, "messages": newest}, refusal_lines(counts, newest))


@command.command()
@hub_argument
@json_option
def test(hub_file: Path, as_json: bool) -> None:
    """Send a test notification to every target of the hub's. Exits with 1 if one fails."""
    from spanwatch.alerts.targets import load_targets
    from spanwatch.fleet.settings import load_hub

    if not (targets := load_targets(load_hub(hub_file).alerts)):
        raise click.UsageError(f"The hub's alerts have nowhere to go. Give urls_file under [alerts] in {hub_file}.")
    text = "This is a test of the hub's alerts. Nothing needs to be done."
    took = {target.name: target.send("spanwatch hub: test", text, "notice") for target in targets}
    lines = [f"Target {name}: {'delivered' if ok else 'FAILED'}." for name, ok in took.items()]
    _answer(as_json, {"targets": [{"target": name, "delivered": ok} for name, ok in took.items()]}, lines)
    if not all(took.values()):
        raise SystemExit(1)


def _answer(as_json: bool, report: object, lines: Iterable[str], warning: str | None = None) -> None:
    if as_json:
        print_json(report)
    else:
        click.echo("\n".join([warning, *lines] if warning else lines))


@contextmanager
def _reading(hub_file: Path) -> Iterator[tuple["Hub", "Database"]]:
    from spanwatch.fleet.schema import FLEET
    from spanwatch.fleet.settings import load_hub
    from spanwatch.store.database import reading

    hub = load_hub(hub_file)
    with reading(hub.data_dir, FLEET) as db:
        yield hub, db
