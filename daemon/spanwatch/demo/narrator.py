"""Tells the demo's story. What happens to the bridge comes from the script; what spanwatch finds, from MQTT alone."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import pairwise

from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.messages import Body
from spanwatch.settings.script.deck import Crack
from spanwatch.settings.script.timed import Frost
from spanwatch.settings.site import Site

WINDOWS_A_LINE = 6
BAR_PER_LOSS = 60  # characters for a total loss


class Narrator:
    def __init__(self, site: Site, say: Callable[[str], None]) -> None:
        assert site.bridge and site.simulation.start
        self._site, self._say, self._start = site, say, site.simulation.start
        self._edges_m = [float(edge_m) for edge_m in site.bridge.girder().region_edges_m]
        self._frost = next(event for event in site.simulation.script if isinstance(event, Frost))
        self._crack = crack = next(event for event in site.simulation.script if isinstance(event, Crack))
        self._cracked = sum(edge_m <= (crack.from_m + crack.to_m) / 2 for edge_m in self._edges_m)
        self._cues = [
            (0.0, f"Baseline. For {24 * site.baseline.days:g} hours spanwatch learns how this bridge moves."),
            (self._frost.start_days, f"Frost, {self._frost.temperature_c:g} °C. Frozen asphalt stiffens the deck."),
            (self._frost.end_days or crack.start_days, "Thaw."),
            (crack.start_days, f"A crack opens at {crack.from_m:g}–{crack.to_m:g} m, in region {self._cracked}."),
        ]
        self._heard: set[int] = set()
        self._early_alerts: list[Body] = []
        self._told_seq = 0
        self._latest: dict[str, Body] = {}
        self._sound_states: Counter[str] = Counter()
        self._found_after: timedelta | None = None
        self._windows = 0

    def introduce(self, listen_command: str) -> None:
        self._say(
            f"A simulated bridge, {self._edges_m[-1]:g} m long with {len(self._site.channels)} accelerometers, plays "
            "through the real daemon.\nThe daemon is not told the script. The indented lines are what it publishes; "
            f"to see the messages themselves:\n  {listen_command}"
        )

    def hear(self, topic: str, body: Body) -> None:
        if "seq" not in body or body["seq"] in self._heard:
            return
        self._heard.add(body["seq"])
        if topic == "alert":
            self._early_alerts.append(body)
        else:
            self._told_seq = max(self._told_seq, body["seq"])
        if topic == "modes":
            self._give_cues(body)
        elif topic == "posterior" and topic not in self._latest:
            means = [region["mean"] for region in body["regions"]]
            self._say(f"  First posterior: {len(means)} regions, stiffness {min(means):.2f} to {max(means):.2f}.")
        elif topic == "verdict":
            self._tell_verdict(body)
        self._latest[topic] = body
        self._tell_alerts(up_to_seq=self._told_seq + 1)

    def conclude(self) -> None:
        self._tell_alerts(up_to_seq=max(self._heard, default=0))
        regions = self._latest.get("posterior", {}).get("regions", [])
        self._say("\nThe last posterior: each region's loss of stiffness, with its 90 % interval.")
        for region, (from_m, to_m) in zip(regions, pairwise(self._edges_m), strict=False):
            loss, low, high = (round(100 * (1 - region[name])) for name in ("p50", "p95", "p05"))
            bar = "#" * (loss * BAR_PER_LOSS // 100)
            self._say(f"  {region['region']:2}  {from_m:5.1f}–{to_m:5.1f} m  {loss:3} % ({low}–{high}) {bar}".rstrip())
        alarms = sum(self._sound_states[state] for state in STRUCTURAL)
        self._say(f"\nBefore the crack: {alarms} false alarms in {self._sound_states.total()} windows, frost included.")
        if self._found_after is None:
            self._say("The crack was NOT found.")
            return
        weakest = min(regions, key=lambda region: region["p50"])["region"]
        self._say(
            f"The crack in region {self._cracked} was found after {self._found_after / timedelta(hours=1):g} hours, "
            f"and placed in region {weakest}."
        )

    def _tell_alerts(self, up_to_seq: int) -> None:
        """Alerts overtake the messages that wait to be sent, but are told in their turn."""
        for alert in sorted(self._early_alerts, key=lambda alert: alert["seq"]):
            if alert["seq"] <= up_to_seq:
                self._early_alerts.remove(alert)
                self._say(f"  ALERT {alert['change']}, {alert['severity']}: {alert['message']}")

    def _age(self, body: Body) -> timedelta:
        return datetime.fromisoformat(body["window_start"]) - self._start

    def _give_cues(self, body: Body) -> None:
        while self._cues and self._age(body) + self._site.acquisition.window > timedelta(days=self._cues[0][0]):
            self._say("\n" + self._cues.pop(0)[1])

    def _tell_verdict(self, body: Body) -> None:
        state, age = body["state"], self._age(body)
        cracked_for = age + self._site.acquisition.window - timedelta(days=self._crack.start_days)
        if cracked_for <= timedelta(0):
            self._sound_states[state] += 1
        elif state == "damage" and self._found_after is None:
            self._found_after = cracked_for
        is_news = state != self._latest.get("verdict", {}).get("state")
        if is_news or self._windows % WINDOWS_A_LINE == 0:
            reason = f": {body['reason']}" if is_news else ""
            self._say(f"  {self._start + age:%a %H:%M}  {self._measurements()}  {state}{reason}")
        self._windows += 1

    def _measurements(self) -> str:
        modes = self._latest.get("modes", {})
        air_c = next(iter(modes.get("temperatures_c", {}).values()), float("nan"))
        lowest_hz = min((mode["frequency_hz"] for mode in modes.get("modes", [])), default=float("nan"))
        return f"{air_c:5.1f} °C  lowest mode {lowest_hz:.3f} Hz"
