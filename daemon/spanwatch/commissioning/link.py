"""Whether the news can get out."""

import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime

from spanwatch.alerts.targets import load_targets
from spanwatch.commissioning.findings import Check
from spanwatch.problems import CERTIFICATE_NOTICE
from spanwatch.service.publishing import broker
from spanwatch.settings.site import Site
from spanwatch.strict_json import to_json

ANSWER_S = 15


def check_broker(site: Site, is_running: bool) -> Iterator[Check]:
    """It publishes the true `status`, not retained, so that subscribers and the broker keep nothing of it."""
    if site.mqtt is None:
        yield Check("broker", "warning", "There is no [mqtt] table, so nothing is published.")
        return
    address = "{}:{}".format(*site.mqtt.address)
    try:
        with closing(broker.connect(site.mqtt, site.site.id, visitor=True)) as connection:
            expires = connection.certificate_expires()
            yield _publish(connection, address, is_running)
            connection.leave()
    except OSError as error:
        cause = str(error.strerror or error).rstrip(".")
        yield Check("broker", "fix", f"{address}: {cause}. Check the link, the broker and [mqtt].")
        return
    if expires:
        advice = "" if expires > datetime.now(UTC) + CERTIFICATE_NOTICE else " Renew it."
        yield Check("certificate", "fix" if advice else "ok", f"The first to expire does so on {expires:%F}.{advice}")


def _publish(connection: broker.Connection, address: str, is_running: bool) -> Check:
    connection.publish(connection.status_topic, to_json({"online": is_running}), retain=False)
    deadline_s = time.monotonic() + ANSWER_S
    while not connection.answers and time.monotonic() < deadline_s:
        connection.exchange(0.1)
    if not connection.answers:
        return Check("broker", "fix", f"{address} takes the login, but answers no message. Check the broker.")
    if (reason := connection.answers[0][1]).is_failure:
        message = f"{address} denies {connection.status_topic} ({reason}). Let this login write there in its ACL."
        return Check("broker", "fix", message)
    if not connection.version_5:
        message = (
            "takes the login, but under MQTT 3.1.1 a denied message looks accepted. Subscribe, and see one arrive."
        )
        return Check("broker", "warning", f"{address} {message}")
    return Check("broker", "ok", f"{address} takes the login, and accepts a message on {connection.status_topic}.")


def check_targets(site: Site) -> Iterator[Check]:
    if targets := load_targets(site.alerts):
        names = ", ".join(target.name for target in targets)
        yield Check("alerts", "ok", f"They go to target {names}. `spanwatch alerts test` sends each a notification.")
    else:
        told = "only the broker is told" if site.mqtt else "nobody is told"
        yield Check("alerts", "warning", f"There is no target, so {told}. Set alerts.urls_file for mail or a webhook.")
