"""Every channel lost at once: a cut supply, a stolen cable, or a fallen span."""

from datetime import timedelta
from math import inf

from spanwatch.alerts.grounds import Grounds
from spanwatch.alerts.wording import local_time
from spanwatch.lookout.desk import Desk
from spanwatch.service.pulse import FLAT_S, Pulse
from spanwatch.service.sources import source_of

SILENCE_MINUTES = 3  # longer than a restart of a driver that hangs
BACK_S = 600  # so that a loose cable does not alert at every touch


class SignalWatch:
    def __init__(self, desk: Desk, now_s: float) -> None:
        self._desk, self._site = desk, desk.site
        usual_minutes = SILENCE_MINUTES if source_of(desk.site).is_live else inf  # files come when they come
        self._silence_s = 60 * (desk.site.events.silence_minutes or usual_minutes)
        self._heard_s, self._flat_s, self._sound_s = now_s, 0.0, 0.0
        self.last: Pulse | None = None

    def hear(self, pulse: Pulse, now_s: float) -> None:
        flat_s = self._flat_s + pulse.seconds if pulse.is_flat else 0
        if flat_s >= FLAT_S:
            since = local_time(self._site, pulse.end_utc - timedelta(seconds=FLAT_S))
            self._report(f"Every channel is flat or empty, since {since} at least.")
        self.last, self._heard_s, self._flat_s = pulse, now_s, flat_s
        self._sound_s = 0 if pulse.is_flat else self._sound_s + pulse.seconds

    def look(self, now_s: float) -> None:
        if now_s - self._heard_s >= self._silence_s:
            since = local_time(self._site, self.last.end_utc) if self.last else "the daemon started"
            self._report(f"No channel has given a sample since {since}.")
        for alert in self._desk.alerts("signal_lost") if self._sound_s >= BACK_S else ():
            with self._desk.writing() as book:
                book.close(alert, book.now, "The signal is back.")

    def _report(self, evidence: str) -> None:
        self._sound_s = 0
        if self._desk.alerts("signal_lost"):
            return
        grounds = Grounds(
            kind="signal_lost",
            subjects=(),
            severity="critical",
            message=f"{evidence} The bridge is not being watched.",
            evidence=(evidence,),
            rivals=("A failed supply, chassis or cable is far likelier than a failed bridge, but looks the same.",),
            next_step="Run `spanwatch status`. If the bridge shook just before, have it looked at now; "
            "otherwise check the sensors' supply and the logger.",
        )
        with self._desk.writing() as book:
            book.report(None, grounds, book.now)
