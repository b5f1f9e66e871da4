"""The dashboard inside the daemon. A port that is taken is no reason to leave the bridge unwatched."""

import logging
import time
from contextlib import ExitStack

from spanwatch.settings.site import Site
from spanwatch_models.errors import InputError

log = logging.getLogger(__name__)

RETRY_S = 30


class HostedDashboard:
    def __init__(self, site: Site) -> None:
        self._site, self._stack, self._due_s = site, ExitStack(), 0.0
        self.address: str | None = None
        self.problem: str | None = None

    def keep_serving(self) -> None:
        if self._site.dashboard is None or self.address or time.monotonic() < self._due_s:
            return
        from spanwatch.web.dashboard import dashboard

        try:
            self.address, self.problem = self._stack.enter_context(dashboard(self._site)), None
            log.info("The dashboard is at %s", self.address)
        except InputError as error:
            if str(error) != self.problem:
                log.error("%s", error)
            self.problem, self._due_s = str(error), time.monotonic() + RETRY_S

    def stop(self) -> None:
        self._stack.close()
