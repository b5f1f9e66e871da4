"""Where notifications go, through Apprise. Their URLs hold passwords, so only their numbers are ever shown."""

import logging
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spanwatch.settings.alerts import AlertSettings
from spanwatch_models.errors import InputError

CREDENTIAL = "alert-urls"
MOST_TARGETS = 100
TIMEOUT_S = 60
NOTIFY_TYPES = {"notice": "info", "warning": "warning", "critical": "failure", "closed": "success"}


@dataclass(frozen=True)
class Target:
    name: str  # such as "2 (E-Mail)": its place in the file, and its kind
    service: Any = field(repr=False)

    def send(self, title: str, body: str, severity: str) -> bool:
        return bool(self.service.notify(body, title, NOTIFY_TYPES[severity], body_format="text", timeout=TIMEOUT_S))


def load_targets(settings: AlertSettings) -> list[Target]:
    """From `alerts.urls_file`, or else the systemd credential: one URL a line, and # starts a comment line."""
    path = settings.urls_file or _credential()
    if path is None:
        return []
    if ":/" in str(path):
        raise InputError("alerts.urls_file must name a file that holds the URLs; keep the URLs out of the site file.")
    try:
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"{path}: {cause}. That file (alerts.urls_file) holds one Apprise URL a line.") from None
    urls = [(number, line) for number, line in enumerate(lines, 1) if line and not line.startswith("#")]
    if not 0 < len(urls) <= MOST_TARGETS:
        raise InputError(f"{path} holds {len(urls)} URLs. Give it from 1 to {MOST_TARGETS}, one a line.")
    return [_target(place, url, f"{path}, line {number}") for place, (number, url) in enumerate(urls, 1)]


def _credential() -> Path | None:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(folder, CREDENTIAL) if folder and Path(folder, CREDENTIAL).exists() else None


def _target(place: int, url: str, where: str) -> Target:
    _silence_libraries()
    from apprise import Apprise

    plugin = Apprise.instantiate(url)
    if plugin is None:
        raise InputError(
            f"{where} is not a URL that Apprise can use. Mail is mailtos://USER:PASSWORD@HOST?to=ADDRESS, "
            "and a webhook is jsons://HOST/PATH."
        )
    return Target(f"{place} ({plugin.service_name})", Apprise(plugin))


def _silence_libraries() -> None:
    """Both write URLs, and the tokens in them, to their logs."""
    for name in ("apprise", "urllib3"):
        logger = logging.getLogger(name)
        logger.propagate = False
        logger.handlers = [logging.NullHandler()]
